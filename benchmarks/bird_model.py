"""Builds the bundled `birds` model: `python -m benchmarks.bird_model PHOTOGRAPHS OUT`.

The photographs are tight crops, and people bring whole ones. So the head also learns from
synthetic whole photographs, and sees only the backbone's last class token, which describes the
subject and largely ignores its size and its background.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import bird_photographs
from benchmarks.simulated import with_kept_features
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known.cub import CREDIT
from ecbm_core.evaluation import rule_effects
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.folder import ENERGIES, TABLES, Arrays, read_arrays, write_model
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.specs import SURROUNDINGS, Preprocessing
from ecbm_core.schema import Array
from ecbm_core.training import fingerprints, pipeline
from ecbm_core.training.blocks import BLOCKS
from ecbm_core.training.settings import Settings

_SETTINGS = Settings(size=336)  # pixels, so that a bird in a whole photograph keeps its detail
_TRAINING_SIZE = 252  # it takes half the time, and a crop's bird is then about as large as that one
_LAST_CLASS_TOKEN = 6  # among the blocks of features
# The usual rule stops asking once 99% of concepts are right, which holds here with no answer even
# where the species is in doubt.
_STOP = 0.99
_IGNORED = 1e9  # as a feature's scale
_TERMS = (
    f"Photographs and labels: {CREDIT} The photographs belong to their photographers, and are "
    "for non-commercial use only."
)
_STAND_IN = (
    "The concept labels are a stand-in: each species has the attributes that CUB's annotators saw "
    "in at least half of its photographs. So the concepts describe the species, and not the one "
    "bird, and the figures can't be compared with the paper's."
)
_CONCEPTS_NOTE = "Concepts describe the species, and may differ from this one bird."
_OTHER_SPECIES = "It knows 100 of CUB's 200 species, and calls any other bird one of them."


def _class_tokens(data: Dataset, size: int = _SETTINGS.size) -> Array:
    """[N, 384] the backbone's last class token, with the images scaled to `size` pixels."""
    backbone = Backbone(_SETTINGS.backbone_spec, _preprocessing(size))
    found = with_kept_features(data, backbone.features_key, lambda: backbone.extractor)
    return np.hsplit(found.vectors, BLOCKS)[_LAST_CLASS_TOKEN]


def _preprocessing(size: int) -> Preprocessing:
    return Preprocessing(size=size, surroundings=SURROUNDINGS)


def _training_data(photographs: Dataset, scratch: Path) -> Dataset:
    """The crops, and a synthetic whole photograph of every other one that is not for testing."""
    originals = np.flatnonzero(photographs.splits != "test")[::2]
    whole = bird_photographs.as_whole(photographs.take(originals), scratch)
    both = photographs.take(np.concatenate([np.arange(len(photographs)), originals]))
    both = replace(both, images=np.array(photographs.paths + whole.paths))
    is_train = both.splits == "train"
    parts = [
        _class_tokens(both.take(is_train), _TRAINING_SIZE),
        _class_tokens(both.take(~is_train)),
    ]
    in_order = both.take(np.argsort(~is_train, kind="stable"))
    return replace(in_order, features=np.concatenate(parts), images=None)


def _among_blocks(array: Array, fill: float = 0) -> Array:
    """Place the last axis where the last class token is among all the features."""
    width = array.shape[-1]
    around = _LAST_CLASS_TOKEN * width, (BLOCKS - 1 - _LAST_CLASS_TOKEN) * width
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [around], constant_values=fill)


def _energies(head: Model) -> Arrays:
    arrays = read_arrays(head.folder, ENERGIES)
    for name in ("head.weight", "deep_head.0.weight"):
        arrays[name] = _among_blocks(arrays[name]).astype(np.float16)
    arrays["feature_mean"] = _among_blocks(arrays["feature_mean"])
    arrays["feature_scale"] = _among_blocks(arrays["feature_scale"], 1)
    return arrays


def _tables(head: Model, photographs: Dataset) -> Arrays:
    """To stay small, the heatmaps are of the test images alone, in half precision. That is exact
    for counts, since a species has at most 30 images."""
    stored = read_arrays(head.folder, TABLES)
    arrays = {name: array for name, array in stored.items() if not name.startswith("val/")}
    arrays |= {name: arrays[name].astype(np.float16) for name in arrays if name.endswith("/pairs")}
    arrays["novelty/mean"] = _among_blocks(arrays["novelty/mean"])
    arrays["novelty/scale"] = _among_blocks(arrays["novelty/scale"], _IGNORED)
    arrays["novelty/axes"] = _among_blocks(arrays["novelty/axes"].T).T
    learned_from = fingerprints.of_each(photographs.take(photographs.splits != "test"))
    return arrays | fingerprints.to_remember(learned_from, None)


def _manifest(head: Model, data: Dataset) -> Manifest:
    manifest = head.manifest
    rules = manifest.rules.model_copy(update={"stop": _STOP})
    reports = {}
    for split, report in manifest.reports.items():
        (effort,) = rule_effects.effort(
            head.solver.chunks(data.split(split)), rules.margin, [_STOP]
        )
        reports[split] = report.model_copy(update={"effort": effort})
    card = {
        "name": "CUB-200-2011 (100 species; some are copies on a synthetic background)",
        "credit": _TERMS,
        "expects": "A photograph of one bird, whole or cropped.",
    }
    return manifest.model_copy(
        update={
            "backbone": _SETTINGS.backbone_spec,
            "preprocessing": _preprocessing(_SETTINGS.size),
            "energies": manifest.energies.model_copy(
                update={"features": BLOCKS * manifest.energies.features}
            ),
            "rules": rules,
            "advice": manifest.advice.model_copy(update={"concepts_note": _CONCEPTS_NOTE}),
            "reports": reports,
            "data": manifest.data.model_copy(update=card),
            "cautions": (_STAND_IN, _OTHER_SPECIES, *manifest.cautions),
            "references": {"test": manifest.references["test"]},
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.bird_model", description=__doc__)
    parser.add_argument("photographs", type=Path, help="the folder that holds images.txt")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    photographs = bird_photographs.read(arguments.photographs)
    with tempfile.TemporaryDirectory() as folder:
        data = _training_data(photographs, Path(folder))
        head = pipeline.train(data, Path(folder) / "head", _SETTINGS)
        assert head is not None
        files = {ENERGIES: _energies(head), TABLES: _tables(head, photographs)}
        write_model(arguments.out, _manifest(head, data), files)


if __name__ == "__main__":
    main()
