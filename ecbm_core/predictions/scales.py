"""The scale at which each of a project's images is shown to a model that finds cells.

A scale that a person gives is in the record. The rest is derived: each image is measured once, and
then shares the scale of its slide. Slides with few images share the project's.
"""

import hashlib
import json
import math
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import DataError, ImageError
from ecbm_core.finding import scales
from ecbm_core.finding.scales import Scale
from ecbm_core.networks.specs import Finder
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.storage.database import explained
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore

_FEWEST = 5  # images, for a slide to have a scale of its own
_WORTH_CHANGING = math.log(1.03)  # since the backbone must then run again
_WORTH_SEARCHING = math.log(1.15)  # within this, a finder sees the same objects
_SETTLING = threading.RLock()


class _Image(NamedTuple):
    measured: Scale
    used: float
    is_given: bool
    is_at_home: bool = False  # by its colours, which are read with its scale


class _Stored(NamedTuple):
    state: str  # of the cases and their slides, then
    images: dict[str, _Image]


def _file(project: ProjectStore) -> Path:
    return project.derived / "scales" / "images.json"


@lru_cache(maxsize=8)
def _read(file: Path, version: object) -> _Stored:
    state, images = json.loads(file.read_bytes())
    return _Stored(state, {key: _Image(Scale(*m), *rest) for key, (m, *rest) in images.items()})


def _stored(project: ProjectStore) -> _Stored:
    with suppress(OSError, ValueError, TypeError):
        status = (file := _file(project)).stat()
        return _read(file, (status.st_ino, status.st_mtime_ns))
    return _Stored("", {})


def scale_of(project: ProjectStore, image: str) -> float | None:
    """Return an image's scale; None until it has been settled. The record is not read."""
    known = _stored(project).images.get(image)
    return known.used if known else None


def moved_from(project: ProjectStore, earlier: dict[str, float | None]) -> list[str]:
    """Return the images whose scale is now far from an earlier one. None stands for the scale that
    an image has when it is measured alone."""
    now = _stored(project).images
    return [
        image
        for image, scale in earlier.items()
        if (known := now.get(image))
        and abs(math.log(known.used / (scale or known.measured.width))) > _WORTH_SEARCHING
    ]


def is_given(project: ProjectStore, image: str) -> bool:
    known = _stored(project).images.get(image)
    return bool(known and known.is_given)


def is_at_home(project: ProjectStore, image: str) -> bool:
    """Return whether the finder has taken an image for its own laboratory's."""
    known = _stored(project).images.get(image)
    return bool(known and known.is_at_home)


def give(project: ProjectStore, finder: Finder, image: str, width: float | None) -> list[str]:
    """Set the scale of an image, and of those of its slide that share its scale. None goes back to
    what is measured. Return those images."""
    scales.check(width, finder.ruler)
    settle(project, finder)
    slides, scale = project.cases.groups_by_image(), scale_of(project, image)
    if image not in slides:
        raise DataError("That image has been deleted.")
    group = folded(slides[image])
    images = [e for e in slides if folded(slides[e]) == group and scale_of(project, e) == scale]
    with project.transaction():
        for each in images:
            project.images.give_scale(each, width)
    settle(project, finder, is_forced=True)
    return images


def settle(
    project: ProjectStore, finder: Finder, progress: Progress = silent, *, is_forced: bool = False
) -> None:
    """Measure the images that are new, and follow those that have moved to another slide. Those
    whose scale changes lose their features."""
    if not finder.ruler:
        return
    sizes = project.cases.last_number(), project.cases.groups()
    state = hashlib.sha256(ascii(sizes).encode()).hexdigest()
    if _stored(project).state == state and not is_forced:
        return
    slides, before = project.cases.groups_by_image(), _stored(project).images
    measured = {image: before[image].measured for image in slides.keys() & before.keys()}
    at_home = {image for image in measured if before[image].is_at_home}
    for image in [each for each in slides if each not in measured]:
        progress(Step("Measuring the magnification", len(measured), len(slides)))
        with suppress(ImageError), project.pictures.opened(image) as picture:
            measured[image] = finder.measure(picture)
            at_home |= {image} if finder.is_from_home(picture) else set()
    with _SETTLING:
        before, given = _stored(project).images, project.images.given_scales()
        after: dict[str, _Image] = {}
        for images in _sets({image: slides[image] for image in measured}):
            after |= _shared({image: measured[image] for image in images}, slides, before, given)
        if project.study.design().is_frozen and not is_forced:  # its predictions must not move
            after |= {image: before[image] for image in after.keys() & before.keys()}
        after = {e: known._replace(is_at_home=e in at_home) for e, known in after.items()}
        changed = [e for e in after if e not in before or before[e].used != after[e].used]
        with explained(project.derived):
            for folder in (project.derived, _file(project).parent):
                folder.mkdir(exist_ok=True)  # never the project's own, which may have been deleted
        write_file(_file(project), json.dumps([state, after]).encode())
        _forget_features(project, changed)


def _sets(slides: dict[str, str]) -> Iterable[list[str]]:
    by_slide: dict[str, list[str]] = defaultdict(list)
    for image, slide in slides.items():
        by_slide[folded(slide)].append(image)
    rest = [image for images in by_slide.values() if len(images) < _FEWEST for image in images]
    return [rest, *(images for images in by_slide.values() if len(images) >= _FEWEST)]


def _shared(
    measured: dict[str, Scale],
    slides: dict[str, str],
    before: dict[str, _Image],
    given: dict[str, float],
) -> dict[str, _Image]:
    """Return the scales of one set. An image that is added to a slide whose scale a person gave
    takes that scale too."""
    alike: dict[float, list[str]] = defaultdict(list)
    for image, width in zip(measured, scales.shared(list(measured.values())), strict=True):
        alike[width].append(image)
    made = {}
    for width, images in alike.items():
        by_slide: dict[str, list[float]] = defaultdict(list)
        for image in given.keys() & images:
            by_slide[folded(slides[image])].append(given[image])
        earlier = [before[e].used for e in images if e in before and not before[e].is_given]
        kept = next((e for e in earlier if abs(math.log(e / width)) < _WORTH_CHANGING), width)
        for image in images:
            theirs = by_slide[folded(slides[image])]
            is_new_to_them = theirs and (image not in before or before[image].is_given)
            used = given.get(image) or (median(theirs) if is_new_to_them else None)
            made[image] = _Image(measured[image], used or kept, bool(used))
    return made


def _forget_features(project: ProjectStore, images: list[str]) -> None:
    if images and (project.derived / "features").exists():
        project.erase_features(images)
        with project.transaction():
            project.cases.touch_showing(images)
