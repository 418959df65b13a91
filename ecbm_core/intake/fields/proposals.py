"""Looks for objects again, with what the finder has learned, in the images that nobody has checked.

A box that a person has made, or said anything about, stays as it is.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from PIL import Image

from ecbm_core.errors import DataError, ImageError
from ecbm_core.finding import from_boxes
from ecbm_core.finding.maps import Maps
from ecbm_core.images.boxes import Box, holds_middle_of, overlap
from ecbm_core.intake import regions
from ecbm_core.intake.fields.checks import checkers_of
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import finders, models, scales
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord, RegionOrigin
from ecbm_core.store.project import ProjectStore

_UNCHANGED = 0.5  # the overlap of a box with the one that was found before


@dataclass
class Proposed:
    """What came of looking again.

    >>> print(Proposed(images=3, added=2, removed=1))
    Searched 3 images. New boxes: 2. Taken away: 1.
    """

    images: int = 0
    added: int = 0
    removed: int = 0

    def __str__(self) -> str:
        images = f"{self.images:,} image{'' if self.images == 1 else 's'}"
        return f"Searched {images}. New boxes: {self.added:,}. Taken away: {self.removed:,}."


Search = Callable[[Image.Image, list[CaseRecord]], list[Box] | None]  # None leaves an image alone


def find_the_rest(
    project: ProjectStore,
    images: Sequence[str],
    maps: Callable[[], Maps],
    progress: Progress = silent,
) -> Proposed:
    """Search some images. Unless the project's model has a finder, one is learned on `maps`."""
    _check_no_study(project)
    if finder := finders.current(project, progress):
        scales.settle(project, finder, progress)
        return _find_cells(project, finder, images, progress)
    lessons = finders.lessons_of(project)
    if not any(lesson.objects for lesson in lessons.values()):
        raise DataError("There is no box to learn from yet. Draw a few first.")
    learned = from_boxes.learn(maps(), lambda: finders.pictures_of(project, lessons, progress))
    return _search(project, images, lambda picture, _: learned.search(picture), "image", progress)


def rescale(
    project: ProjectStore, image: str, width: float | None, progress: Progress = silent
) -> Proposed:
    """Correct the scale of an image's slide, and search its images again."""
    _check_no_study(project)
    model = models.current(project)
    if not (model and model.finder and model.finder.ruler):
        raise DataError("This project's model has no scale to correct.")
    images = scales.give(project, model.finder, image, width)
    finder = finders.current(project, progress) or model.finder  # learned at the new scale
    return _find_cells(project, finder, images, progress)


def follow_scale(
    project: ProjectStore, finder: Finder, new: Sequence[str], progress: Progress = silent
) -> Proposed:
    """Let new images, each searched at its own scale, take part in their slides' scales. Search
    again those images of these slides whose scale then proves to be another."""
    if not (new and finder.ruler) or project.study.design().is_running:
        return Proposed()
    slides = project.cases.groups_by_image()
    theirs = {slides.get(image) for image in new}
    before = {e: scales.scale_of(project, e) for e in slides if slides[e] in theirs}
    scales.settle(project, finder, progress)
    moved = scales.moved_from(project, before | dict.fromkeys(new))
    return _find_cells(project, finder, moved, progress)


def _check_no_study(project: ProjectStore) -> None:
    if project.study.design().is_running:
        raise DataError("A study is running, so its cases must stay as they are.")


def _find_cells(
    project: ProjectStore, finder: Finder, images: Sequence[str], progress: Progress
) -> Proposed:
    """Search some images at their slides' scales, which must have been settled."""

    def search(picture: Image.Image, cases: list[CaseRecord]) -> list[Box] | None:
        scale = scales.scale_of(project, cases[0].image)
        is_whole = any(case.origin == "image" for case in cases)
        if is_whole and finder.is_of_one_cell(picture, scale):
            return None
        return finder.cells_of(picture, scale)

    return _search(project, images, search, "empty", progress)


def _search(
    project: ProjectStore,
    images: Sequence[str],
    search: Search,
    if_none: RegionOrigin,
    progress: Progress,
) -> Proposed:
    """`if_none` is the origin that an image's case gets when its last box goes."""
    proposed = Proposed()
    for done, image in enumerate(images):
        progress(Step("Finding the rest", done, len(images)))
        boxes = None
        if cases := _open_cases(project, image):
            with suppress(ImageError), project.pictures.opened(image) as picture:
                boxes = search(picture, cases)
        if boxes is not None:
            with project.transaction():
                if cases := _open_cases(project, image):  # somebody may have checked it meanwhile
                    _apply(project, cases, boxes, proposed, if_none)
    return proposed


def _open_cases(project: ProjectStore, image: str) -> list[CaseRecord]:
    """Return an image's cases; none if it has been checked, or came with its regions."""
    cases = project.cases.of_image(image)
    is_settled = any(case.origin in ("mask", "box") or case.further_views for case in cases)
    return [] if is_settled or checkers_of(project, cases) else cases


def _is_free(project: ProjectStore, case: CaseRecord) -> bool:
    """Return whether nothing would be lost with a case."""
    is_held = project.assignments.of_case(case.number) or project.adjudications.of_case(case.number)
    return not is_held and not regions.has_labels(case) and regions.is_untouched(project, case)


def _apply(
    project: ProjectStore,
    cases: list[CaseRecord],
    boxes: list[Box],
    proposed: Proposed,
    if_none: RegionOrigin,
) -> None:
    spare, kept = [], []
    for case in cases:
        is_found_again = case.box and any(overlap(case.box, box) > _UNCHANGED for box in boxes)
        if case.origin != "drawn" and not is_found_again and _is_free(project, case):
            spare.append(case)
        elif case.box:
            kept.append(case.box)
    new = [
        b for b in boxes if not any(holds_middle_of(b, k) or holds_middle_of(k, b) for k in kept)
    ]
    proposed.images += 1
    proposed.added += len(new)
    proposed.removed += sum(case.origin == "found" for case in spare if case.box)
    # A new box is a new case, so that an answer that is on its way can't land on another object.
    whole = next((case for case in spare if not case.box), None)
    for box in new:
        if whole:
            project.cases.save(replace(whole, box=box, origin="found"))
            spare.remove(whole)
            whole = None
        else:
            regions.region_beside(project, cases[0], box, "found")
    for case in (each for each in spare if each.box):
        if len(project.cases.of_image(case.image)) > 1:
            project.cases.delete(case.number)
        else:
            project.cases.save(replace(case, box=None, origin=if_none))
