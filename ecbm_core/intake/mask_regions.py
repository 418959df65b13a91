"""The cases that a mask makes of its scan, and which of them a table's row is about.

A case names the masks that its region is from, or is to come from, in a column of its own. So a
row's reference label goes to the lesion that the row names, whether the masks or the table came
first. All of this runs within a transaction.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.images.boxes import Box, around, overlap
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.images.matching import is_same_file, stem_of
from ecbm_core.intake import regions, views
from ecbm_core.records.cases import PSEUDONYM_COLUMN, CaseRecord
from ecbm_core.store.project import ProjectStore

MASK_COLUMN = "region_mask"
_OTHERS_COLUMN = "other_masks"  # those that further rows have named for the image
_NEIGHBOURS = 25  # cases on either side, from which it is learned how a scan's own mask is named


def _masks_of(case: CaseRecord, column: str = MASK_COLUMN) -> list[str]:
    return files_in(case.columns.get(column, ""))


def _is_among(name: str, others: Iterable[str]) -> bool:
    return any(is_same_file(name, other) for other in others)


def _naming(case: CaseRecord, names: Iterable[str], column: str = MASK_COLUMN) -> CaseRecord:
    known = _masks_of(case, column)
    new = [name for name in names if not _is_among(name, known)]
    return replace(case, columns=case.columns | {column: "; ".join([*known, *new])})


def _is_described_with(case: CaseRecord, mask: str) -> bool:
    """Return whether what a table has said of a case also holds for this mask's regions."""
    if _is_among(mask, _masks_of(case)):
        return True
    cells = (cell for name, cell in case.columns.items() if name != MASK_COLUMN)
    listed = [file for cell in cells for file in files_in(cell) if IMAGE_NAME.search(file)]
    if case.origin == "image":
        return not _is_among(mask, listed)
    return case.origin == "mask" and not any(_is_among(own, listed) for own in _masks_of(case))


def _namings(case: CaseRecord) -> set[str]:
    """Return what a case's masks are called besides their scan's name, such as `_tumor`."""
    return {stem_of(mask).replace(stem_of(case.name), "") for mask in _masks_of(case)}


def _further_lesions(project: ProjectStore, cases: Sequence[CaseRecord]) -> list[CaseRecord]:
    """Return those of a scan's cases that a row which names no mask is not about.

    The scan's own mask is the one that is named as the masks of scans with only one are. If that
    does not tell them apart, the row is about them all.
    """
    if len({mask for case in cases for mask in _masks_of(case)}) < 2:
        return []
    around_it = range(cases[0].number - _NEIGHBOURS, cases[0].number + _NEIGHBOURS)
    alone = [c for c in project.cases.among(around_it) if len(project.images.masks(c.image)) == 1]
    usual = {naming for case in alone for naming in _namings(case)}
    further = [case for case in cases if _masks_of(case) and usual.isdisjoint(_namings(case))]
    return further if any(usual & _namings(case) for case in cases) else []


def _take_back_labels(project: ProjectStore, scan: str, model: CaseRecord) -> None:
    """Take from a scan's further lesions what they have only because it was said of the scan."""
    cases = project.cases.of_image(scan)
    if any(is_tied_by_table(case, mask) for case in cases for mask in _masks_of(case)):
        return
    for case in _further_lesions(project, cases):
        if case.reference == model.reference:
            kept = {
                n: case.columns[n] for n in (MASK_COLUMN, PSEUDONYM_COLUMN) if n in case.columns
            }
            project.cases.save(replace(case, reference=None, columns=kept))


def cases_from(project: ProjectStore, scan: str, mask: str) -> list[CaseRecord]:
    """Return the cases of a scan whose regions come from the mask of this name."""
    cases = project.cases.of_image(scan)
    return [case for case in cases if case.box and _is_among(mask, _masks_of(case))]


def is_tied_by_table(case: CaseRecord, mask: str) -> bool:
    """Return whether a table has said that this mask belongs to the case's image."""
    columns = case.columns.keys() - {MASK_COLUMN}
    return any(_is_among(mask, _masks_of(case, column)) for column in columns)


def withdraw(project: ProjectStore, case: CaseRecord, mask: str) -> None:
    """Take a mask's region away. An image's last case becomes the whole image again."""
    others = [name for name in _masks_of(case) if not is_same_file(name, mask)]
    columns = {name: cell for name, cell in case.columns.items() if name != MASK_COLUMN}
    case = replace(case, columns=columns)
    if others:
        project.cases.save(_naming(case, others))
    elif len(project.cases.of_image(case.image)) > 1:
        project.cases.delete(case.number)
    else:
        project.cases.save(replace(case, box=None, origin="image"))


def _move_to_redrawn(
    project: ProjectStore, scan: str, boxes: Sequence[Box], mask: str
) -> Sequence[Box]:
    """Move the cases of an earlier mask of this name to the boxes that they overlap most.

    Return the boxes that are to be cases: none, if one case already stands for them all.
    """
    earlier = [case for case in cases_from(project, scan, mask) if len(_masks_of(case)) == 1]
    if [case.origin for case in earlier] == ["image"]:  # one region round all that is marked
        if not project.cases.at(scan, around(boxes)):
            project.cases.save(replace(earlier[0], box=around(boxes)))
        return []
    stale = {case.box: case for case in earlier if case.box and case.box not in boxes}
    free = {box for box in boxes if not project.cases.at(scan, box)}
    is_one_region = len(earlier) == len(boxes) == 1
    for old, new in sorted(product(stale, sorted(free)), key=lambda pair: -overlap(*pair)):
        if old in stale and new in free and (is_one_region or overlap(old, new)):
            project.cases.save(replace(stale.pop(old), box=new))
            free.remove(new)
    for case in stale.values():
        if regions.is_untouched(project, case):
            withdraw(project, case, mask)
    return boxes


def follow(
    project: ProjectStore, scan: str, boxes: Sequence[Box], mask: str, *, is_new: bool
) -> str:
    """Give a scan the regions of the mask of this name. Return a note for the user, or nothing.

    A mask that is not new brings back no region that somebody has moved or deleted. A new one
    under a name that is known is a redrawing, so its cases move and keep their answers.
    """
    if is_new and boxes and views.mark(project, scan, boxes):
        return ""
    if is_new and boxes:
        boxes = _move_to_redrawn(project, scan, boxes, mask)
    cases = project.cases.of_image(scan)
    described = [case for case in cases if _is_described_with(case, mask)]
    whole = next((case for case in cases if case.origin == "image"), None)
    note = ""
    if not (is_new and boxes):
        marked = [case for case in cases if case.box in boxes]
    elif whole and whole not in described:  # a further lesion, beside the one that a row is about
        marked = [regions.region_beside(project, whole, box, "mask") for box in boxes]
    elif whole and not regions.is_untouched(project, whole):
        marked = [regions.frame(project, whole, boxes)]
        if marked[0].box not in boxes or (whole.box and whole.box != marked[0].box):
            note = (
                f"{whole.name} had been worked on before its masks came, so it stays one case, "
                "with one region round all that they mark."
            )
    else:
        marked = regions.given_with_image(project, scan, boxes, "mask")
    model = next((c for c in described if c.reference or c.columns.keys() - {MASK_COLUMN}), None)
    numbers = {case.number for case in cases}
    for case in marked:
        if model and case.number not in numbers:
            said = {name: cell for name, cell in model.columns.items() if name != MASK_COLUMN}
            case = replace(case, reference=model.reference, columns=said, editions=model.editions)
        project.cases.save(_naming(case, [mask]))
    if model and any(case.number not in numbers for case in marked):
        _take_back_labels(project, scan, model)
    return note


def cases_of_row(
    project: ProjectStore, image: str, own: Sequence[str], named: Collection[str]
) -> list[CaseRecord]:
    """Return the cases that a row with the masks `own` is about; none if those are yet to come and
    cannot be awaited. `named` are all the masks that its table names for this image."""
    cases = project.cases.of_image(image)
    if not cases:  # it is a further view
        return project.cases.showing(image)
    if marked := [case for case in cases if any(_is_among(m, own) for m in _masks_of(case))]:
        return marked
    free = [case for case in cases if not any(_is_among(m, named) for m in _masks_of(case))]
    whole = next((case for case in cases if case.box is None), None)
    if own and whole in free:
        return [_naming(whole, own)]
    if own and whole and not free:
        project.cases.save(_naming(whole, own, _OTHERS_COLUMN))
    further = [] if named else _further_lesions(project, cases)
    return [case for case in free if case not in further]
