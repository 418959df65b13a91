"""The paper's Table 1 for ECBM: `python -m benchmarks table1 DATA`. It needs a GPU, and days."""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracies import Accuracies, accuracies
from benchmarks.results import Table
from ecbm_core import DataError, Model
from ecbm_core.cli.common import note, shown_progress
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.model.folder import MANIFEST
from ecbm_core.storage.paths import home
from ecbm_core.training import pipeline
from ecbm_core.training.features import as_seen_by
from ecbm_core.training.settings import Settings, make_settings

_SEEDS = 5
_CELEBA_SIZE = 64
# Concept, overall concept and class accuracy, as Xu et al. (2024) give them.
_PUBLISHED = {
    "CUB": {
        "CBM": ("0.964", "0.364", "0.759"),
        "ProbCBM": ("0.946", "0.360", "0.718"),
        "PCBM": ("", "", "0.635"),
        "CEM": ("0.965", "0.396", "0.796"),
        "ECBM": ("0.973", "0.713", "0.812"),
    },
    "CelebA": {
        "CBM": ("0.837", "0.381", "0.246"),
        "ProbCBM": ("0.867", "0.473", "0.299"),
        "PCBM": ("", "", "0.150"),
        "CEM": ("0.867", "0.457", "0.330"),
        "ECBM": ("0.876", "0.478", "0.343"),
    },
    "AwA2": {
        "CBM": ("0.979", "0.803", "0.907"),
        "ProbCBM": ("0.959", "0.719", "0.880"),
        "PCBM": ("", "", "0.862"),
        "CEM": ("0.978", "0.796", "0.908"),
        "ECBM": ("0.979", "0.854", "0.912"),
    },
}
_NAMES = {"CUB-200-2011": "CUB", "CelebA": "CelebA", "AwA2": "AwA2"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks table1", description=__doc__)
    parser.add_argument("data", nargs="+", help="the folder of CUB, CelebA or AwA2")
    parser.add_argument("--seeds", type=int, choices=range(1, 101), default=_SEEDS, metavar="N")
    smaller = parser.add_argument_group("for a trial, which is then no longer the paper's protocol")
    smaller.add_argument("--backbone")
    smaller.add_argument("--no-pretrained", dest="pretrained", action="store_false", default=None)
    for name in ("epochs", "size", "stages", "hidden"):
        smaller.add_argument(f"--{name}", type=int)
    return parser


def _measured(data: Dataset, settings: Settings) -> Accuracies:
    """A finished seed is kept, and an unfinished one resumes."""
    run = hashlib.sha256(f"{data.split_digest()} {settings!r}".encode()).hexdigest()[:16]
    folder: Path = home() / "cache" / "table1" / run
    with shown_progress() as progress:
        if not (folder / MANIFEST).exists():
            pipeline.train(data, folder, settings, progress=progress, notify=note)
        model = Model(folder)
        test = as_seen_by(model, data.split("test"), progress)
    return accuracies(model.schema, model.solver.chunks(test, "gradient"))


def _table(source: str, seeds: int, departures: dict[str, Any]) -> str:
    data = open_dataset(source)
    name = _NAMES.get(data.name)
    if name is None:
        raise DataError(f"{source} is not CUB, CelebA or AwA2, as their owners ship them.")
    given: dict[str, Any] = ({"size": _CELEBA_SIZE} if name == "CelebA" else {}) | departures
    runs = [_measured(data, make_settings("paper", seed=seed, **given)) for seed in range(seeds)]
    ours = [f"{np.mean(shares):.3f} ± {np.std(shares):.3f}" for shares in zip(*runs, strict=True)]
    rows = [[f"{method}, published", *figures] for method, figures in _PUBLISHED[name].items()]
    table = Table([name, "Concept", "Overall concept", "Class"], [*rows, ["ECBM, ours", *ours]])
    caption = f"Ours: {len(data):,} images of {len(data.schema.classes)} classes, {seeds} seeds."
    if departures or seeds != _SEEDS:
        listed = ", ".join(f"{key} = {value}" for key, value in departures.items())
        caption += f" This is not the paper's protocol: {listed or f'that has {_SEEDS} seeds'}."
    return f"{table.markdown()}\n\n{caption}\n"


def main(arguments: list[str]) -> int:
    options = vars(_parser().parse_args(arguments))
    sources, seeds = options.pop("data"), options.pop("seeds")
    departures = {name: value for name, value in options.items() if value is not None}
    for source in sources:
        print(_table(source, seeds, departures), flush=True)
    return 0
