"""A project's display scales, through which people and the backbone see its deep images.

A scale that a person chose comes first, and then one that the model was trained on. Any other is
automatic: it follows the images that are added, until a model has learned or a study runs.
"""

from collections.abc import Iterable, Mapping

from ecbm_core.errors import DataError
from ecbm_core.images import levels
from ecbm_core.images.levels import DisplayScale, Scales, Span
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import DISPLAY, DisplaySettings

_TOLERANCE = 0.1  # of a window's width. An automatic scale makes no smaller move.
BEYOND = (
    "Some images are brighter or darker than the project's display scale shows. All their values "
    "are kept. To widen the scale, open one in Review and press Light."
)


def cover(project: ProjectStore, spans: Mapping[str, Span]) -> list[str]:
    """Within the transaction that adds these deep images: let the automatic scales follow them.
    Return notes for the user."""
    if not spans:
        return []
    for image, span in spans.items():
        project.images.note_span(image, span)
    scales = follow(project, {span.kind for span in spans.values()})
    return [BEYOND] * any(_is_beyond(span, scales) for span in spans.values())


def follow(project: ProjectStore, kinds: Iterable[str]) -> Scales:
    """Within a transaction: fit the automatic scales of these kinds to the images that the project
    has now. Return all its scales."""
    settings = project.settings.display()
    has_learned = any(use.is_learned for use in project.history.entries()[:1])
    is_held = has_learned or _is_in_a_study(project)
    moved, gone = [], set()
    for kind in set(kinds) - {*settings.chosen, *settings.trained_on}:
        present = levels.scale_among(settings.scales, kind)
        if present and is_held:
            continue
        wanted = _automatic(project, kind)
        moved += [each for each in wanted if not (present and _is_near(present, each))]
        if not wanted:
            gone.add(kind)
    scales = levels.merged(moved, [each for each in settings.scales if each.kind not in gone])
    _save(project, settings.model_copy(update={"scales": scales}))
    return scales


def _automatic(project: ProjectStore, kind: str) -> Scales:
    return levels.shared_scales(project.images.spans(kind))


def _is_near(one: DisplayScale, other: DisplayScale) -> bool:
    first, second = one.channels[0], other.channels[0]
    gap = max(abs(first.low - second.low), abs(first.high - second.high))
    return gap <= _TOLERANCE * (first.high - first.low)


def _is_beyond(span: Span, scales: Scales) -> bool:
    scale = levels.scale_among(scales, span.kind)
    if scale is None or span.kind in (levels.CT, levels.WINDOWED):  # a window shows only a part
        return False
    low, high = min(w.low for w in scale.channels), max(w.high for w in scale.channels)
    return max(low - span.low, span.high - high) > _TOLERANCE * (high - low)


def _is_in_a_study(project: ProjectStore) -> bool:
    design = project.study.design()
    return design.is_running or design.is_frozen


def choose(project: ProjectStore, kind: str, scale: DisplayScale | None) -> None:
    """Show all images of a kind through this scale; or, with None, through an automatic one."""
    with project.transaction():
        if _is_in_a_study(project):
            raise DataError("The project's display scale stays as it is while its study runs.")
        settings, spans = project.settings.display(), project.images.spans(kind)
        if not spans or (scale and (scale.kind, len(scale.channels)) != (kind, spans[0].channels)):
            raise DataError("The project has no images that this display scale fits.")
        if scale and any(window.low >= window.high for window in scale.channels):
            raise DataError("A window must be wider than 0.")
        if scale and not any(window.is_shown for window in scale.channels):
            raise DataError("At least one channel must be shown.")
        others = [each for each in settings.scales if each.kind != kind]
        changed = DisplaySettings(
            scales=levels.merged([scale] if scale else _automatic(project, kind), others),
            chosen=(*(each for each in settings.chosen if each != kind), *[kind] * bool(scale)),
            trained_on=tuple(each for each in settings.trained_on if each != kind),
        )
        _save(project, changed)


def take_up(project: ProjectStore, model: Model) -> None:
    """Within a transaction: show images as a model was trained on them, unless a person chose."""
    settings = project.settings.display()
    own = [scale for scale in model.scales if scale.kind not in settings.chosen]
    scales, kinds = levels.merged(own, settings.scales), tuple(scale.kind for scale in own)
    _save(project, DisplaySettings(scales=scales, chosen=settings.chosen, trained_on=kinds))


def has_moved_since(project: ProjectStore, model: Model | None) -> bool:
    """Return whether a learned model was fitted on other scales than the project has now."""
    is_learned = model is not None and learned.origin_of(model) is not None
    return bool(model and is_learned and model.scales != project.settings.display().scales)


def _save(project: ProjectStore, settings: DisplaySettings) -> None:
    """The cases whose pictures change then wait for new features and predictions."""
    before = project.settings.display()
    if settings == before:
        return
    project.settings.put(DISPLAY, settings)
    for kind in {scale.kind for scale in {*before.scales} ^ {*settings.scales}}:
        project.erase_features(project.images.touch_kind(kind))
