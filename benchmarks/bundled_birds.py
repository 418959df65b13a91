"""The bundled `birds` model on CUB's test split: crops, and synthetic whole photographs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks import bird_photographs
from benchmarks.cells import unrelated_images
from benchmarks.results import Measurement, Result, at_least, below
from benchmarks.simulated import with_features
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.interventions import Scenario, curves
from ecbm_core.storage.paths import data_home

_WHOLE_EVERY = 4  # one in so many test crops is made into a whole photograph
_CHANGED_EVERY = 10  # and one in so many has its breast's colour changed
_BREAST, _BELLY = "has_breast_color", "has_belly_color"


def _accuracy(model: Model, data: Dataset, kind: str, least: float) -> Iterator[Measurement]:
    margin = model.manifest.rules.margin
    (curve,) = curves(model.schema, model.solver.chunks(data), [Scenario()], margin, up_to=3)
    images = f"of {len(data):,}"
    unaided, answered = curve.class_accuracy[0], curve.class_accuracy[3]
    yield Measurement(
        f"{kind}: species right", unaided, form=".2%", detail=images, target=at_least(least)
    )
    yield Measurement(
        f"{kind}: after 3 answers", answered, form=".2%", target=at_least(least + 0.04)
    )
    yield Measurement(f"{kind}: unusual", model.novelty.unusual(data.vectors).mean(), form=".1%")


def _following_the_breast(model: Model, data: Dataset) -> Iterator[Measurement]:
    """Each bird is given every breast colour that it is not shown with, in place of its own."""
    breast, belly = (
        [concept.name for concept in model.schema.concepts if concept.group == group]
        for group in (_BREAST, _BELLY)
    )
    moves = []
    for features in data.vectors[::_CHANGED_EVERY]:
        case = model.observe_features(features)
        before = case.posterior()
        shown = [name for name in breast if before.values[name] == "yes"]
        for colour in set(breast) - set(shown):
            after = case.posterior(dict.fromkeys(shown, "no") | {colour: "yes"})
            has_belly_moved = any(after.values[name] != before.values[name] for name in belly)
            moves.append((after.top_class != before.top_class, has_belly_moved))
    for what, share in zip(("species", "belly's colour"), np.mean(moves, 0), strict=True):
        yield Measurement(f"Another breast colour changes the {what}", share, form=".1%")


def run(scratch: Path) -> Result:
    model = ecbm_core.load("birds")
    test = bird_photographs.read(data_home() / "bird_dataset").split("test")
    crops = with_features(test, model)
    some = test.take(np.arange(0, len(test), _WHOLE_EVERY))
    whole = with_features(bird_photographs.as_whole(some, scratch), model)
    unrelated = np.array([model.observe(image).unusual for image in unrelated_images()]).mean()
    megabytes = sum(file.stat().st_size for file in model.folder.iterdir()) / 1e6
    return Result(
        [
            *_accuracy(model, crops, "Crops", 0.95),
            *_accuracy(model, whole, "Synthetic whole photographs", 0.93),
            Measurement("Unrelated images: unusual", unrelated, form=".1%"),
            *_following_the_breast(model, crops),
            Measurement("Size (MB)", megabytes, form=".1f", target=below(15)),
        ]
    )
