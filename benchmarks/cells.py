"""The bundled blood-cell model on the official test split."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageFilter
from sklearn.datasets import load_sample_images

import ecbm_core
from benchmarks.results import Measurement, Result, at_least, at_most, below
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import drawn_birds
from ecbm_core.data.sources import open_dataset
from ecbm_core.evaluation.evaluate import HeldOut, Part, evaluate
from ecbm_core.explain import heatmaps
from ecbm_core.model.report import Report
from ecbm_core.model.tables import build_tables
from ecbm_core.training.features import as_seen_by

_EOSINOPHIL_GRANULES = {"granule_colour": "red", "granule_type": "round"}
_BASOPHIL_GRANULES = {"granule_colour": "purple", "granule_type": "coarse"}


def _accuracy(report: Report) -> list[Measurement]:
    macro_f1 = report.macro_f1
    assert macro_f1 and report.class_accuracy
    curve = next(curve for curve in report.curves if curve.is_typical)
    return [
        Measurement(
            "Concept macro-F1",
            macro_f1.value,
            form=".2%",
            detail=f"95% interval {macro_f1.low:.1%} to {macro_f1.high:.1%}",
            target=at_least(0.915),
        ),
        Measurement(
            "Class accuracy, with all 8 classes allowed",
            report.class_accuracy.value,
            form=".2%",
            target=at_least(0.99),
        ),
        Measurement(
            "All 11 right after the 3 most uncertain are answered",
            curve.overall_concept_accuracy[3],
            form=".1%",
            target=at_least(0.95),
        ),
    ]


def _class_follows(held_out: HeldOut) -> Measurement:
    """Give each cell an eosinophil's granules, and each eosinophil a basophil's."""
    schema = held_out.schema
    eosinophil = schema.class_index("Eosinophil")
    basophil = schema.class_index("Basophil")
    followed = []
    for chunk in held_out.chunks():
        is_eosinophil = chunk.classes == eosinophil
        answers = np.where(
            is_eosinophil[:, None],
            schema.encode(_BASOPHIL_GRANULES),
            schema.encode(_EOSINOPHIL_GRANULES),
        )
        expected = np.where(is_eosinophil, basophil, eosinophil)
        followed.append(chunk.joint.given(answers).classes.argmax(1) == expected)
    return Measurement(
        "The class follows another type's granules",
        np.concatenate(followed).mean(),
        form=".1%",
        target=at_least(0.95),
    )


def _propagation(report: Report) -> Measurement:
    assert report.propagation
    repaired = report.propagation.repaired
    return Measurement(
        "Values that propagation breaks",
        report.propagation.broken,
        form="d",
        detail=f"it repairs {repaired}",
        target=below(repaired),
    )


def _heatmap_errors(held_out: HeldOut) -> Iterator[Measurement]:
    """The model's heatmaps against the labels'."""
    tables = build_tables(held_out.schema, held_out.chunks())
    by_formula = {
        "p(cₖ given y)": heatmaps.class_concept,
        "p(cₖ given cₖ′)": heatmaps.concept_concept,
    }
    for formula, heatmap_of in by_formula.items():
        gap = heatmap_of(tables["energies"]).minus(heatmap_of(tables["labels"]))
        error = float(np.nanmean(np.abs(gap.values)))
        yield Measurement(f"Mean L1 of {formula}", error, form=".4f", target=at_most(0.01))


def _effort(report: Report) -> list[Measurement]:
    assert report.effort
    return [
        Measurement(
            "Labels right when nothing more is asked",
            report.effort.labels_right,
            form=".2%",
            target=at_least(0.99),
        ),
        Measurement("Answers per image until then", report.effort.answers, target=at_most(1.7)),
    ]


def unrelated_images() -> Iterator[Image.Image]:
    """100 crops of three photographs, 50 drawn birds, 25 blurred noises and 25 plain colours."""
    rng = np.random.default_rng(0)
    photos = [Image.fromarray(array) for array in load_sample_images().images]
    photos.append(Image.open(Path(matplotlib.get_data_path()) / "sample_data" / "grace_hopper.jpg"))
    for i in range(100):
        photo = photos[i % len(photos)]
        side = int(rng.integers(120, 420))
        left = int(rng.integers(photo.width - side))
        top = int(rng.integers(photo.height - side))
        yield photo.crop((left, top, left + side, top + side))
    for seed in range(50):
        yield drawn_birds.sample(seed).drawing.image
    for i in range(25):
        noise = Image.fromarray(rng.integers(0, 256, (360, 360, 3), dtype=np.uint8))
        yield noise.filter(ImageFilter.GaussianBlur(radius=i / 5))
        colour = tuple(rng.integers(0, 256, 3).tolist())
        yield Image.new("RGB", (360, 360), colour)


def _warnings(model: ecbm_core.Model, test: Dataset) -> list[Measurement]:
    """How often an image is called unusual, rightly and wrongly."""
    unrelated = np.array([model.observe(image).unusual for image in unrelated_images()])
    cells = model.novelty.unusual(test.vectors)
    return [
        Measurement(
            "Unrelated images flagged", unrelated.mean(), form=".1%", target=at_least(0.95)
        ),
        Measurement("Test cells flagged", cells.mean(), form=".1%", target=at_most(0.05)),
    ]


def run(scratch: Path) -> Result:
    model = ecbm_core.load("blood-cells")
    test = as_seen_by(model, open_dataset("wbcatt").split("test"))
    held_out = HeldOut([Part(model.solver, test)])
    report = evaluate(held_out, model.manifest.rules)
    measurements = [
        *_accuracy(report),
        _class_follows(held_out),
        _propagation(report),
        *_heatmap_errors(held_out),
        *_effort(report),
        *_warnings(model, test),
    ]
    return Result(measurements)
