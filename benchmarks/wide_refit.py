"""A refit with 300 concepts and 200 classes, beside the same refit in an earlier release.

`run` starts this file as a script on each side, so the script uses only what both sides have.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.results import Result, Table
from benchmarks.simulated import Simulation
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.storage.paths import home
from tests.support.random_models import make_schema, random_data, random_model

_SCHEMA = make_schema([2] * 300, 200)
_CASES = 2000
_DIRECTIONS = 64  # along which the synthetic features mostly differ
_TARGET = 10
# The answers [cases, questions] besides the random ones, and whether it adapts a model.
_PROJECTS: dict[str, tuple[slice | tuple[slice, int], bool]] = {
    "From nothing": (np.s_[:0], False),
    "From nothing, with 60 cases answered whole": (np.s_[:60], False),
    "From nothing, with every class answered": (np.s_[:, 0], False),
    "Adapting a model": (np.s_[:0], True),
}


def _labelled_by(model: Model) -> Dataset:
    """Return synthetic features, with the labels that the model gives to a noisy copy of them."""
    rng = np.random.default_rng(0)
    data = random_data(_SCHEMA, _CASES, model.manifest.energies.features)
    directions = rng.normal(0, _DIRECTIONS**-0.5, (_DIRECTIONS, data.vectors.shape[1]))
    clean = (rng.normal(size=(_CASES, _DIRECTIONS)) @ directions).astype(np.float32)
    chunks = model.solver.chunks(replace(data, features=clean + 0.5 * data.vectors))
    beliefs = (chunk.joint.prediction() for chunk in chunks)
    labels = np.vstack(
        [np.column_stack([each.classes.argmax(1), _SCHEMA.best(each.concepts)]) for each in beliefs]
    )
    features = clean + 0.5 * rng.permutation(data.vectors)
    return replace(data, features=features, classes=labels[:, 0], concepts=labels[:, 1:])


def _refit(further: slice | tuple[slice, int], adapts: bool) -> tuple[float, float]:
    """Return the processor's seconds for a first refit, and the share of right labels after it."""
    model = random_model(home() / "base", _SCHEMA, EnergySpec(features=1), sees_like="blood-cells")
    simulation = Simulation.of(_labelled_by(model), seed=0, model=model if adapts else None)
    wanted = simulation.rng.random(simulation.truth.shape) < 1 / simulation.truth.shape[1]
    wanted[further] = True
    simulation.answer_at_once(wanted, checks=0.12)
    start = time.process_time()
    simulation.project.learn()
    return time.process_time() - start, simulation.share_right()


def run(scratch: Path) -> Result:
    from benchmarks import released  # which the release itself lacks

    rows, faults = [], []
    for name in _PROJECTS:
        (seconds, right), (seconds_before, right_before) = (
            map(float, released.output_of(Path(__file__), name, code=code).split())
            for code in (released.TODAY, released.checkout(scratch))
        )
        ratio = seconds_before / seconds
        times = [f"{each:.1f}" for each in (seconds, seconds_before, ratio)]
        rows.append([name, *times, f"{right:.1%}", f"{right_before:.1%}"])
        if ratio < _TARGET:
            faults.append(f"{name}: {ratio:.1f} times as fast, and should be at least {_TARGET}.")
    header = ["Project", "ECBM (s)", "Baseline (s)", "Ratio", "Labels right", "In the baseline"]
    return Result(tables=[Table(header, rows)], faults=faults)


if __name__ == "__main__":
    print(*_refit(*_PROJECTS[sys.argv[1]]))
