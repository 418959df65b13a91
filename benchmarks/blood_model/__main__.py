"""From the first stage, which knows WBCAtt's five types, to the bundled model."""

import argparse
import hashlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks.blood_model import fitting, pictures, tuning
from benchmarks.blood_model.advice import ADVICE, EXPECTS
from benchmarks.blood_model.data import FINDER, SCHEMA, home_cells
from benchmarks.blood_model.lessons import lessons
from benchmarks.blood_model.measuring import measure_again
from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.evaluate import HeldOut, Part
from ecbm_core.model.folder import TABLES, read_arrays, serialise
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.resnet.onnx_extractor import OnnxExtractor
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import Preprocessing, features_key
from ecbm_core.progress import silent
from ecbm_core.schema import Array
from ecbm_core.storage.paths import home
from ecbm_core.training import calibrate, finish
from ecbm_core.training.features import attach, cached_features
from ecbm_core.training.novelty import fit_novelty

_NOVELTY_AXES = 200  # more than usual, since recolouring makes any picture look more like a film
_FLAGGED = 0.04  # of the validation cells; more than usual for the same reason
# The validation cells show only a dozen changed values, too few to vouch for a narrow margin.
_MARGINS = (0.7, 0.8, 0.9)
_UNSEEN_SEED = 1000  # for pictures that the backbone was not tuned on
# A project that names one of these versions moves on to this model.
_REPLACES = ("ac139b6be1f4", "b3ff82092cb2", "69fef9087f93", "e04017a8616b")
_CAUTION = (
    "These figures are for cells from the laboratory that it was trained on. They don't apply to "
    "another laboratory's, where it is wrong far more often."
)


def _manifest(first: Manifest, preprocessing: Preprocessing, data: Dataset) -> Manifest:
    card = {
        "name": "WBCAtt and other cells from its laboratory",
        "expects": EXPECTS,
        "counts": {split: len(data.split(split)) for split in ("train", "val", "test")},
    }
    return first.model_copy(
        update={
            "vocabulary": SCHEMA,
            "preprocessing": preprocessing,
            "energies": fitting.spec_after(first.energies),
            "advice": ADVICE,
            "replaces": _REPLACES,
            "data": first.data.model_copy(update=card),
            "cautions": (_CAUTION,),
        }
    )


def make(first: ecbm_core.Model, out: Path) -> None:
    assert first.manifest.backbone
    preprocessing = Preprocessing(size=first.preprocessing.size, turns=True, finder=FINDER)
    data = home_cells()
    train = data.split("train")
    kept_in = home() / "cache" / "blood-model" / first.version
    cells = pictures.cells_of(train, kept_in)
    backbone, tuned = tuning.tuned(first, train, cells, kept_in)
    extractor = OnnxExtractor(first.manifest.backbone, backbone, preprocessing)
    digest = hashlib.sha256(serialise(backbone)).hexdigest()
    key = features_key(first.manifest.backbone, preprocessing, digest)

    def as_seen(split: str) -> Dataset:
        part = data.split(split)
        return attach(part, cached_features(part.views, key, lambda: extractor, silent))

    def features_of(drawing: pictures.Drawing, drawn: list[pictures.Cell]) -> Array:
        """[N, D] in one turn each, at a quarter of the cost of all four."""
        file = kept_in / f"{key}-{drawing.__name__}.npy"
        if not file.exists():
            rng = np.random.default_rng(_UNSEEN_SEED)
            pixels = pictures.draw(drawing, drawn, preprocessing.size, rng)
            np.save(file, extractor(pixels, turns=False))
        return np.load(file)

    val = as_seen("val")
    calibrate.fit_weights(tuned, [calibrate.Fold(tuned, val)])
    at_home = features_of(pictures.at_home, cells)
    restained = features_of(pictures.restained, cells)
    lymphocytes = [cell for cell in cells if cell.name == "Lymphocyte"]
    strangers = features_of(pictures.as_blast, lymphocytes)
    manifest = _manifest(first.manifest, preprocessing, data)
    energies = fitting.fit(tuned, manifest.energies, lessons(train, at_home, restained, strangers))
    sets = {"val": HeldOut([Part(Solver(energies), val)])}
    rules = calibrate.choose_rules(sets["val"], _MARGINS)
    manifest = manifest.model_copy(update={"rules": rules})
    novelty = fit_novelty(at_home, val.vectors, most_axes=_NOVELTY_AXES, flagged=_FLAGGED)
    together = read_arrays(first.folder, TABLES, "together/")
    sets["test"] = HeldOut([Part(Solver(energies), as_seen("test"))])
    finish.measure_and_save(
        out,
        manifest,
        energies=energies,
        backbone=backbone,
        tables=finish.under("together", together) | finish.under("novelty", asdict(novelty)),
        sets=sets,
        progress=silent,
    )
    measure_again(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.blood_model", description=__doc__)
    parser.add_argument("first_stage", help="a model trained with --preset blood-cells")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    make(ecbm_core.load(arguments.first_stage), arguments.out)
