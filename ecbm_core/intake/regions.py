"""The cases of one image: the whole of it, or regions. All within a transaction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.boxes import Box, around, holds_middle_of, overlap
from ecbm_core.predictions import models
from ecbm_core.records.cases import (
    MASK_COLUMN,
    NO_LABEL,
    PSEUDONYM_COLUMN,
    CaseRecord,
    RegionOrigin,
)
from ecbm_core.records.clock import now
from ecbm_core.store.project import ProjectStore

_SAME_THING = 0.5  # the overlap of two boxes


def check_box(project: ProjectStore, case: CaseRecord, box: Box | None) -> Box:
    width, height = project.pictures.size(case.image, case.name)
    if box is None or not (0 <= box[0] < box[2] <= width and 0 <= box[1] < box[3] <= height):
        raise DataError(f"The box {box} is not inside the {width} × {height} image.")
    return box


def new_cases(
    project: ProjectStore, image: str, name: str, found: list[Box] | None, group: str | None
) -> None:
    """Make a case for each box that a model has `found`, or else one of the whole image."""
    origin: RegionOrigin = "image" if found is None else "found" if found else "empty"
    boxes: Sequence[Box | None] = found or [None]
    for box in boxes:
        number = project.cases.new_number()
        project.cases.save(CaseRecord(number, image, name, now(), box, origin, group))


def draw(project: ProjectStore, beside: CaseRecord, box: Box | None) -> CaseRecord:
    """Make a case of a region that a person has drawn on the image of `beside`."""
    box = check_box(project, beside, box)
    cases = project.cases.of_image(beside.image)
    has_cells = bool((model := models.current(project)) and model.finder)
    for case in (each for each in cases if has_cells or each.origin == "found"):
        of_whole = project.reviews.stored(case.number) if case.origin == "image" else ()
        if any(each.says_anything for each in of_whole) and is_round_its_cell(project, case, [box]):
            raise DataError("The whole picture stands for that cell, and has its answers.")
        if case.box and _SAME_THING < overlap(box, case.box) < 1:
            raise DataError("That one has been found already. Move its box, or give it a class.")
    for case in cases:
        reviews = project.reviews.stored(case.number) if case.origin == "empty" else None
        if reviews is not None and not any(each.says_anything or each.crop for each in reviews):
            return project.cases.at(case.image, box) or _put_at(project, case, box, "drawn")
    return region_beside(project, beside, box, "drawn")


def is_round_its_cell(project: ProjectStore, case: CaseRecord, boxes: Sequence[Box]) -> bool | None:
    """Return whether one of these boxes is round the cell that a whole picture stands for; None if
    the project's model does not take it for a picture of one cell."""
    model = models.current(project)
    if model and model.finder and not case.box:
        with suppress(ImageError), project.pictures.opened(case.image) as image:
            if model.finder.is_of_one_cell(image):
                cell = model.finder.cells_of(image)[0]
                return any(holds_middle_of(box, cell) for box in boxes)
    return None


def move(project: ProjectStore, case: CaseRecord, box: Box | None, reviewer: str) -> None:
    """Move a region. Its answers stay with it, so it must still be round what they are about."""
    box = check_box(project, case, box)
    if case.box is None:
        raise DataError("Only a region can be moved.")
    other = project.cases.at(case.image, box)
    if other and other.number != case.number:
        raise DataError("Another region lies exactly there.")
    reviews = project.reviews.of_case(case.number).values()
    people = {review.reviewer for review in reviews if review.says_anything}
    if people - {reviewer}:
        raise DataError("Someone else has worked on this region. Draw a new one.")
    if not holds_middle_of(box, case.box):
        if people:
            raise DataError("Your answers are about what is here now. Draw a new region there.")
        for review in reviews:  # an undo or a redo would bring back answers about the old place
            project.reviews.drop_steps(case.number, review)
    _put_at(project, case, box, "drawn")


def is_untouched(project: ProjectStore, case: CaseRecord) -> bool:
    return not project.reviews.log(case.number)


def _put_at(project: ProjectStore, case: CaseRecord, box: Box, origin: RegionOrigin) -> CaseRecord:
    case = replace(case, box=box, origin=origin)
    project.cases.save(case)
    return case


def region_beside(
    project: ProjectStore, beside: CaseRecord, box: Box, origin: RegionOrigin
) -> CaseRecord:
    """Return the case at `box` on the image of `beside`, and make it if there is none.

    A new case gets the group and the split of `beside`, but not its reference label, which may be
    about another region.
    """
    if existing := project.cases.at(beside.image, box):
        return existing
    number = project.cases.new_number()
    patient = {name: cell for name, cell in beside.columns.items() if name == PSEUDONYM_COLUMN}
    new = replace(
        beside, number=number, added=now(), reference=None, columns=patient, further_views=()
    )
    return _put_at(project, new, box, origin)


def in_group(case: CaseRecord, group: str | None) -> CaseRecord:
    """Return a case in another group. Its DICOM patient is kept in a column, so that it still
    holds that patient's cases in one split."""
    if not case.pseudonym or group == case.pseudonym:
        return replace(case, group=group)
    columns = case.columns | {PSEUDONYM_COLUMN: case.pseudonym}
    editions = case.editions | {PSEUDONYM_COLUMN: NO_LABEL}
    return replace(case, group=group, columns=columns, editions=editions)


def is_field(cases: Sequence[CaseRecord]) -> bool:
    """Return whether an image's cases are cells that a model has found. A label of such an image
    is about them all, whereas a scan's may be about any one of its lesions."""
    return any(case.origin == "found" for case in cases)


def without_labels(case: CaseRecord) -> CaseRecord:
    """Return a case without the reference label and the concepts that tables have given it."""
    editions = {name: n for name, n in case.editions.items() if n == NO_LABEL}
    columns = {n: cell for n, cell in case.columns.items() if n in editions or n == MASK_COLUMN}
    return replace(case, reference=None, columns=columns, editions=editions)


def has_labels(case: CaseRecord) -> bool:
    return bool(case.reference or case.labels.keys() - {MASK_COLUMN})


def frame(project: ProjectStore, whole: CaseRecord, boxes: Sequence[Box]) -> CaseRecord:
    """Give the case of a whole image one region round these boxes, and keep its answers.

    Nobody has said which of several lesions the answers are about, so the region holds them all.
    The case keeps its origin, by which a further mask knows to widen it.
    """
    box = around([*boxes, *filter(None, [whole.box])])
    if project.cases.at(whole.image, box):
        return whole
    return _put_at(project, whole, box, whole.origin)


def given_with_image(
    project: ProjectStore, image: str, boxes: Sequence[Box], origin: RegionOrigin
) -> list[CaseRecord]:
    """Return a case for each box that a mask or a table gives.

    A box takes over the case of the whole image, or of a found region that it is round. If
    somebody has worked on that case, the box becomes a new case beside it.
    """
    cases = project.cases.of_image(image)
    free = [case for case in cases if not case.box or case.origin == "found"]
    if cases:
        beside = cases[0]
    else:  # it is a further view
        name = project.images.names_of([image])[image]
        beside = replace(project.cases.showing(image)[0], image=image, name=name)
    given = []
    for box in boxes:
        if existing := project.cases.at(image, box):
            free = [case for case in free if case.number != existing.number]
            given.append(existing)
            continue
        in_its_place = (case for case in free if not case.box or holds_middle_of(box, case.box))
        if taken := next((case for case in in_its_place if is_untouched(project, case)), None):
            free.remove(taken)
        given.append(
            _put_at(project, taken, box, origin)
            if taken
            else region_beside(project, beside, box, origin)
        )
    return given


def delete_case(project: ProjectStore, case: CaseRecord) -> list[str]:
    """Delete a case, and those of its images, with their masks, that no other case shows.

    Return the pictures that the project no longer needs.
    """
    project.cases.delete(case.number)
    pictures = []
    for image in dict.fromkeys(view.image for view in case.views):
        if not project.cases.showing(image):
            pictures += [image, *project.images.masks(image)]
            project.images.delete(image)
    if pictures and case.image not in pictures:  # its pooled features hold some of theirs
        project.erase_features([case.image])
    return pictures
