"""Where the model looked, as a coloured map with its scale. The Review page, the PNG and the
case's PDF all draw this one."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from ecbm_core.errors import DataError
from ecbm_core.explain.saliency import MANY_VIEWS, Losses, Saliency, without_each_view
from ecbm_core.images.boxes import Box
from ecbm_core.predictions.predictor import features_of_views, stamp_of
from ecbm_core.predictions.scales import scale_of
from ecbm_core.printing.blocks import ColourScale
from ecbm_core.records.questions import CLASS
from ecbm_core.review.reading import Reading
from ecbm_core.review.why import class_in_model, class_today, named
from ecbm_core.schema import Array
from ecbm_core.storage.recent import Recent

_LEAST_PEAK = 0.5  # log-odds; below it, the strongest part is not drawn at full strength
_SCALE_STOPS = 9
_ABOUT_AS_MUCH = 0.25  # of the range of the views' losses
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SALIENCY = Recent[Saliency](8)


@dataclass(frozen=True)
class EvidenceMap:
    """How much each part of what the model saw speaks for a class or a concept's value."""

    label: str  # that class or value
    weights: Array  # [GRID, GRID] from 0 to 1, over `seen`
    peak: float  # the log-odds that are lost by covering a part of weight 1
    seen: Box  # the part of the view that the model saw
    view: int = 0  # its place among the case's
    about_views: str = ""  # a sentence on which view mattered, if there are several

    @property
    def caption(self) -> str:
        is_blank = self.weights.max() * self.peak < math.log(1.05)
        finding = "No single part speaks" if is_blank else "Coloured parts speak"
        text = f"{finding} for “{self.label}”. The map is of the image alone and ignores answers."
        return f"{self.about_views} {text}".strip()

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
    reading: Reading,
    *,
    concept: str | None = None,
    class_name: str | None = None,
    view: int | None = None,
) -> EvidenceMap:
    """Map the evidence for a concept's value, or for a class: by default the leading one.

    Of several views it maps this `view`, or else the one without which most would be lost. The
    first map of a view runs the backbone on a hundred covered copies.
    """
    _, after = reading.predicted()
    concepts = [name for name in reading.inferred if name != CLASS]
    if concepts and (concept in concepts or not reading.classes):
        question = concept if concept in concepts else concepts[0]
        source = reading.outputs.source[question]
        value = after.values[source]
        assert value is not None  # or it would not be among the inferred
        label = named(reading, source, value) or ""
        lost = partial(Losses.of_concept, name=source, value=value)
    elif reading.classes:
        models_class = class_in_model(reading, class_name) or after.top_class
        label, lost = (
            class_today(reading, models_class),
            partial(Losses.of_class, name=models_class),
        )
    else:
        raise DataError("The model predicts nothing that is asked here.")
    assert reading.model is not None
    case, box = reading.case, reading.review.crop or reading.case.box
    if view is not None and view >= len(case.views):
        raise DataError(f"This case has no view {view + 1}.")
    features, about_views = None, ""
    if case.further_views:
        features = features_of_views(reading.project, reading.model.backbone, case, box)
        if features is None:
            raise DataError("The model has not looked at every view yet. Try again in a moment.")
        by_view = lost(without_each_view(reading.model, features))
        best = _middle_of_peak(by_view)
        view, about_views = best if view is None else view, _which_mattered(by_view, best)
    view = view or 0
    grid = lost(_saliency_of(reading, view, features))
    peak = max(float(grid.max()), _LEAST_PEAK)
    size = reading.project.pictures.size(case.views[view].image, case.name)
    seen = reading.seen_box(size, view=view)
    return EvidenceMap(label, grid.clip(0) / peak, peak, seen, view, about_views)


def _middle_of_peak(by_view: Array) -> int:
    """Return the view whose loss is greatest. A frame is left out with its neighbours, so these
    lose about as much, and the one in their middle is meant."""
    is_high = by_view >= by_view.max() - _ABOUT_AS_MUCH * np.ptp(by_view)
    runs = np.cumsum(np.diff(is_high, prepend=False))
    peak = np.flatnonzero(runs == runs[by_view.argmax()])
    return int(peak[len(peak) // 2] if len(by_view) >= MANY_VIEWS else by_view.argmax())


def _which_mattered(by_view: Array, best: int) -> str:
    if by_view[best] < math.log(1.05):
        return "No one view is needed."
    subject = "it and its neighbours" if len(by_view) >= MANY_VIEWS else "it"
    return (
        f"View {best + 1} of {len(by_view)} mattered most: leaving {subject} out divides the odds "
        f"by {_factor(by_view[best])}."
    )


def _saliency_of(reading: Reading, view: int, features: Array | None) -> Saliency:
    """`features` [V, D] are those of each view, if there are several."""
    assert reading.model is not None
    case, crop = reading.case, reading.review.crop
    image_id, box = case.views[view] if view else (case.image, crop or case.box)
    key = reading.model.version, case.views, crop, view, stamp_of(reading.project, image_id)
    if known := _SALIENCY.get(key):
        return known
    others = None if features is None else np.delete(features, view, axis=0)
    with reading.project.pictures.opened(image_id, case.name) as image:
        scale = scale_of(reading.project, image_id)
        return _SALIENCY.put(key, Saliency(reading.model, image, box, others, scale))
