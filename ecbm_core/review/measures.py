"""What a case's mask and the ruler can say to a question that asks for a number."""

from typing import NamedTuple

import numpy as np

from ecbm_core.images import masks
from ecbm_core.images.scale import MILLIMETRES
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import Form
from ecbm_core.schema import Array
from ecbm_core.store.project import ProjectStore

_PIXELS = ("px", "pixels")
_SQUARED = ("²", "^2", "2")


class MaskMeasure(NamedTuple):
    what: str  # `longest diameter` or `area`
    number: float  # in the question's unit


def millimetres_in(unit: str) -> float | None:
    """Return how long a unit is; None if it is no unit of length."""
    return MILLIMETRES.get(unit)


def longest_diameter(points: Array) -> float:
    """Return the greatest distance between any two of some points [N, 2] that span an area."""
    from scipy.spatial import ConvexHull, distance

    return float(distance.pdist(points[ConvexHull(points).vertices]).max())


def from_mask(project: ProjectStore, case: CaseRecord, form: Form) -> dict[str, MaskMeasure]:
    """Measure the marked part that a case is about, for each number whose unit is of length or of
    area. A unit other than pixels needs the image's pixel size."""
    image, names = project.images.find(case.image), project.images.masks(case.image)
    if not (image and names and case.box):
        return {}
    size, parts = project.pictures.size(case.image, case.name), []
    for name in names:
        with project.pictures.opened(name, "The mask") as mask:
            parts.append(masks.part_at(mask, size, case.box))
    part = max(parts, key=lambda each: each.overlap)
    found = {}
    for name, question in form.numbers.items() if part.overlap >= 0.5 else ():
        unit = question.unit or ""
        base = next((unit.removesuffix(end) for end in _SQUARED if unit.endswith(end)), unit)
        length = millimetres_in(base)
        if base in _PIXELS:
            per_pixel = np.ones(2)
        elif length and image.pixel_size:
            per_pixel = np.array(image.pixel_size) / length
        else:
            continue
        if base == unit:
            what, number = "longest diameter", longest_diameter(part.corners * per_pixel)
        else:
            what, number = "area", part.area * float(per_pixel.prod())
        found[name] = MaskMeasure(what, float(f"{number:.3g}"))
    return found
