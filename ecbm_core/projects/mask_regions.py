"""The cases that a mask makes of its scan, and which of them a table's row is about.

A case names the masks that its region is from, or is to come from, in a column of its own. So a
row's reference label goes to the lesion that the row names, whether the masks or the table came
first. All of this runs within a transaction.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ecbm_core.data.tables.region_columns import files_in
from ecbm_core.images.boxes import Box
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.images.matching import is_same_file
from ecbm_core.projects import regions
from ecbm_core.projects.predictions import Predictions
from ecbm_core.projects.records import CaseRecord

MASK_COLUMN = "region_mask"
_OTHERS_COLUMN = "other_masks"  # those that further rows have named for the image


def _masks_of(case: CaseRecord, column: str = MASK_COLUMN) -> list[str]:
    return files_in(case.columns.get(column, ""))


def _is_among(name: str, others: Iterable[str]) -> bool:
    return any(is_same_file(name, other) for other in others)


def _naming(case: CaseRecord, names: Iterable[str], column: str = MASK_COLUMN) -> CaseRecord:
    known = _masks_of(case, column)
    new = [name for name in names if not _is_among(name, known)]
    return replace(case, columns=case.columns | {column: "; ".join([*known, *new])})


def _is_described_with(case: CaseRecord, mask: str) -> bool:
    """Whether what a table has said of a case also holds for this mask's regions."""
    if _is_among(mask, _masks_of(case)):
        return True
    cells = (cell for name, cell in case.columns.items() if name != MASK_COLUMN)
    listed = [file for cell in cells for file in files_in(cell) if IMAGE_NAME.search(file)]
    if case.origin == "image":
        return not _is_among(mask, listed)
    return case.origin == "mask" and not any(_is_among(own, listed) for own in _masks_of(case))


def follow(
    predictions: Predictions, scan: str, boxes: Sequence[Box], mask: str, *, is_new: bool
) -> str:
    """Give a scan the regions of the mask of this name. Return a note for the user, or nothing.

    A mask that is not new brings back no region that somebody has moved or deleted.
    """
    project = predictions.project
    cases = project.cases.of_image(scan)
    described = [case for case in cases if _is_described_with(case, mask)]
    whole = next((case for case in cases if case.origin == "image"), None)
    note = ""
    if not (is_new and boxes):
        marked = [case for case in cases if case.box in boxes]
    elif whole and whole not in described:  # a further lesion, beside the one that a row is about
        marked = [regions.region_beside(predictions, whole, box, "mask") for box in boxes]
    elif whole and not regions.is_untouched(project, whole):
        marked = [regions.frame(predictions, whole, boxes)]
        if marked[0].box not in boxes or (whole.box and whole.box != marked[0].box):
            note = (
                f"{whole.name} had been worked on before its masks came, so it stays one case, "
                "with one region round all that they mark."
            )
    else:
        marked = regions.given_with_image(predictions, scan, boxes, "mask")
    model = next((c for c in described if c.reference or c.columns.keys() - {MASK_COLUMN}), None)
    numbers = {case.number for case in cases}
    for case in marked:
        if model and case.number not in numbers:
            said = {name: cell for name, cell in model.columns.items() if name != MASK_COLUMN}
            case = replace(case, reference=model.reference, columns=said)
        predictions.resave(_naming(case, [mask]))
    return note


def cases_of_row(
    predictions: Predictions, image: str, own: Sequence[str], named: Collection[str]
) -> list[CaseRecord]:
    """Return the cases that a row with the masks `own` is about; none if those are yet to come and
    cannot be awaited. `named` are all the masks that its table names for this image."""
    cases = predictions.project.cases.of_image(image)
    if marked := [case for case in cases if any(_is_among(m, own) for m in _masks_of(case))]:
        return marked
    free = [case for case in cases if not any(_is_among(m, named) for m in _masks_of(case))]
    whole = next((case for case in cases if case.box is None), None)
    if own and whole in free:
        return [_naming(whole, own)]
    if own and whole and not free:
        predictions.resave(_naming(whole, own, _OTHERS_COLUMN))
    return free
