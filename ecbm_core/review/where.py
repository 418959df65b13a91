"""Where the model looked, as a coloured map with its scale. The Review page, the PNG and the
case's PDF all draw this one."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ecbm_core.errors import DataError
from ecbm_core.explain.saliency import Saliency
from ecbm_core.printing.blocks import ColourScale
from ecbm_core.records.form import CLASS
from ecbm_core.review.reading import Reading
from ecbm_core.review.why import class_in_model, class_today, named
from ecbm_core.schema import Array
from ecbm_core.storage.recent import Recent

_LEAST_PEAK = 0.5  # log-odds; below it, the strongest part is not drawn at full strength
_SCALE_STOPS = 9
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SALIENCY = Recent[Saliency](8)


@dataclass(frozen=True)
class EvidenceMap:
    """How much each part of what the model saw speaks for a class or a concept's value."""

    label: str  # that class or value
    weights: Array  # [GRID, GRID] from 0 to 1, over `Reading.seen_box`
    peak: float  # the log-odds that are lost by covering a part of weight 1

    @property
    def caption(self) -> str:
        is_blank = self.weights.max() * self.peak < math.log(1.05)
        finding = "No single part speaks" if is_blank else "Coloured parts speak"
        return f"{finding} for “{self.label}”. The map is of the image alone and ignores answers."

    @property
    def scale(self) -> ColourScale:
        """The colours from weight 0 to 1, and the loss of odds at both ends and in the middle."""
        colours = _colours(np.linspace(0, 1, _SCALE_STOPS))
        return ColourScale(
            title="Covering a part divides the odds by",
            colours=[f"#{bytes(colour).hex()}" for colour in colours],
            ticks=[_factor(share * self.peak) for share in (0, 0.5, 1)],
        )

    @property
    def overlay(self) -> Image.Image:
        """An RGBA picture with one pixel for each part, to be stretched over the image."""
        return Image.fromarray(_colours(self.weights))


def _factor(log_odds: float) -> str:
    """Return a change of odds to two figures, or as a power of ten from a million on."""
    power = log_odds / math.log(10)
    if power >= 6:
        return "10" + str(round(power)).translate(_SUPERSCRIPTS)
    return f"{float(f'{10**power:.2g}'):,.7g}"


def _colours(weights: Array) -> Array:
    """Turn weights [...] into RGBA bytes [..., 4], from clear through green to yellow.

    They are drawn over the image in grey, where a brighter grey would read as tissue.
    """
    channels = 255 * weights**2, 200 + 35 * weights, 130 * (1 - weights), 175 * weights**0.7
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def evidence_map(
    reading: Reading, *, concept: str | None = None, class_name: str | None = None
) -> EvidenceMap:
    """Map the evidence for a concept's value, or for a class: by default the leading one.

    The first map of a case runs the backbone on a hundred covered copies.
    """
    _, after = reading.predicted()
    saliency = _saliency_of(reading)
    concepts = [name for name in reading.inferred if name != CLASS]
    if concepts and (concept in concepts or not reading.classes):
        question = concept if concept in concepts else concepts[0]
        source = reading.outputs.source[question]
        value = after.values[source]
        assert value is not None  # or it would not be among the inferred
        label, grid = named(reading, source, value) or "", saliency.of_concept(source, value)
    elif reading.classes:
        models_class = class_in_model(reading, class_name) or after.top_class
        label, grid = class_today(reading, models_class), saliency.of_class(models_class)
    else:
        raise DataError("The model predicts nothing that is asked here.")
    peak = max(float(grid.max()), _LEAST_PEAK)
    return EvidenceMap(label, grid.clip(0) / peak, peak)


def _saliency_of(reading: Reading) -> Saliency:
    assert reading.model is not None
    case, box = reading.case, reading.review.crop or reading.case.box
    key = reading.model.version, case.image, reading.project.pictures.stamp(case.image), box
    if known := _SALIENCY.get(key):
        return known
    with reading.project.pictures.opened(case.image, case.name) as image:
        return _SALIENCY.put(key, Saliency(reading.model, image, box))
