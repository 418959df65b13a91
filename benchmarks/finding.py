"""Finding objects: blood cells from a laboratory that the finder has never seen, before and after
five corrected fields; and breast lesions from 20 boxed scans."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import ecbm_core
from benchmarks.blood_finder.sources import BOXED
from benchmarks.blood_finder.training import weights_without
from benchmarks.results import Measurement, Result, Table, at_least
from benchmarks.smears import marked_fields, matching
from ecbm_core.finding import scales
from ecbm_core.finding.lessons import Lesson, adapted
from ecbm_core.finding.trained import TrainedFinder
from ecbm_core.images.boxes import Box, around, holds_middle_of
from ecbm_core.images.decode import open_image
from ecbm_core.images.files import regions_in
from ecbm_core.storage.paths import data_home

_SIZES = (0.25, 0.5, 1, 2)
_NAMES = {"bccd": "BCCD", "aslan": "Aslan"}
_CORRECTED, _BOXED_SCANS = 5, 20


class _Field(NamedTuple):
    image: Image.Image
    cells: list[Box]
    scale: float


class _Score(NamedTuple):
    marked: int
    found: int
    hits: int
    near: int  # marked boxes that hold the middle of a found one, however it fits

    @classmethod
    def of(cls, pairs: Iterable[tuple[Sequence[Box], list[Box]]]) -> "_Score":
        totals = np.zeros(4, int)
        for marked, found in pairs:
            hits = len({matching(box, found) for box in marked} - {None})
            near = sum(any(holds_middle_of(box, each) for each in found) for box in marked)
            totals += len(marked), len(found), hits, near
        return cls(*totals.tolist())

    def figures(self) -> tuple[float, float, float]:
        return self.hits / self.marked, self.hits / max(1, self.found), self.near / self.marked


def _fields(finder: TrainedFinder, source: str, size: float) -> list[_Field]:
    images, cells = [], []
    for path, marked in marked_fields(source).items():
        image = open_image(path)
        shape = round(image.width * size), round(image.height * size)
        images.append(image.resize(shape, Image.Resampling.LANCZOS))
        cells.append([tuple(round(size * edge) for edge in each.box) for each in marked])
    widths = scales.shared([finder.measure(image) for image in images])
    return list(map(_Field, images, cells, widths))  # type: ignore[arg-type]


def _score(finder: TrainedFinder, fields: list[_Field]) -> _Score:
    return _Score.of((each.cells, finder.search(each.image, each.scale).objects) for each in fields)


def _cells(source: str) -> Iterator[tuple[str, _Score, tuple[float, float]]]:
    finder, name = TrainedFinder.load(weights_without(source)), _NAMES[source]
    for size in _SIZES:
        yield f"{name}, at {size}×", _score(finder, _fields(finder, source, size)), (0.95, 0.92)
    # A simulated reviewer corrects the first fields that need it, and if need be checks others.
    fields = _fields(finder, source, 1)
    fields.sort(key=lambda each: len(set(_score(finder, [each])[:3])) == 1)
    taught, rest = fields[:_CORRECTED], fields[_CORRECTED:]
    better = adapted(finder, [(e.image, Lesson(e.cells, scale=e.scale)) for e in taught])
    yield f"{name}, less five fields", _score(finder, rest), (0, 0)
    yield f"{name}, once those are corrected", _score(better, rest), (0.98, 0.95)


def _lesions() -> _Score:
    """Every other scan is added, and the masks of 20 of them."""
    folder = data_home() / "breast" / "scans"
    scans = sorted(folder.glob("*.jpg"))[::2]
    masks = {scan.name: sorted(folder.glob(f"{scan.stem}_*.png")) for scan in scans}
    boxed = [name for name in masks if masks[name]][::6][:_BOXED_SCANS]
    project = ecbm_core.Project.create("lesions", form={"class": {"values": ["benign", "other"]}})
    project.add(scans)
    project.add([mask for name in boxed for mask in masks[name]])
    project.find_objects()
    table = project.labels().dropna(subset="region")
    return _Score.of(
        (
            [around(regions_in(mask, open_image(scan).size)) for mask in masks[scan.name]],
            [tuple(box) for box in table["region"][table["image"] == scan.name]],
        )
        for scan in scans
        if scan.name not in boxed
    )


def run(scratch: Path) -> Result:
    scores = [each for source in BOXED for each in _cells(source)]
    scores.append((f"Breast lesions, from {_BOXED_SCANS} scans", _lesions(), (0, 0)))
    rows = []
    faults: list[str] = []
    for name, score, targets in scores:
        rows.append([name, str(score.marked), *(f"{each:.1%}" for each in score.figures())])
        for what, figure, least in zip(
            ("recall", "precision"), score.figures(), targets, strict=False
        ):
            checked = Measurement(f"{name}: {what}", figure, form=".1%", target=at_least(least))
            faults += filter(None, [checked.miss()])
    header = ["", "Objects", "Recall", "Precision", "Recall of any box on the object"]
    return Result(tables=[Table(header, rows)], faults=faults)
