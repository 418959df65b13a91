"""The cases that a mask makes of its scan, and which of them a table's row is about.

A case names the masks that its region is from, or is to come from, in a column of its own. So a
row's reference label goes to the lesion that the row names, whether the masks or the table came
first. A row that names none of a scan's several lesions labels none of them. All of this runs
within a transaction.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.images.boxes import Box, around, overlap
from ecbm_core.images.paths import is_same_file
from ecbm_core.intake import regions, views
from ecbm_core.records.cases import MASK_COLUMN, NO_LABEL, CaseRecord
from ecbm_core.store.project import ProjectStore

UNSAID = (
    "does not say which one its labels are about, so none has them. Name each region's mask, or "
    "give its box, in a row of its own."
)
_OTHERS_COLUMN = "other_masks"  # those that further rows have named for the image


def _masks_of(case: CaseRecord, column: str = MASK_COLUMN) -> list[str]:
    return files_in(case.columns.get(column, ""))


def _is_among(name: str, others: Iterable[str]) -> bool:
    return any(is_same_file(name, other) for other in others)


def _naming(case: CaseRecord, names: Iterable[str], column: str = MASK_COLUMN) -> CaseRecord:
    known = _masks_of(case, column)
    new = [name for name in names if not _is_among(name, known)]
    return replace(case, columns=case.columns | {column: "; ".join([*known, *new])})


def _has_named_mask(case: CaseRecord) -> bool:
    """Return whether a table has said which mask a case's labels are about."""
    own = _masks_of(case)
    return bool(own and case.box is None) or any(is_tied_by_table(case, mask) for mask in own)


def _is_about_other_mask(case: CaseRecord, mask: str) -> bool:
    """Return whether a table has said that this mask is not a case's own."""
    is_said = _has_named_mask(case) or is_tied_by_table(case, mask)
    return is_said and not _is_among(mask, _masks_of(case))


def _part_lesions(project: ProjectStore, scan: str, unnamed: Collection[int]) -> str:
    """A scan has gained a lesion. Take from its `unnamed` cases the labels, and the regions on
    further views, that may as well be the new one's. Return a note, or nothing."""
    cases, notes = project.cases.of_image(scan), []
    earlier = [case for case in cases if case.number in unnamed]
    if labelled := list(filter(regions.has_labels, earlier)):
        notes.append(f"{cases[0].name} has several regions, and a table {UNSAID}")
    for case in labelled:
        project.cases.save(regions.without_labels(case))
    if holder := next((case for case in cases if case.further_views), None):
        lesions = [case for case in cases if case in earlier or not case.further_views]
        views.share_whole(project, lesions, holder)
        notes.append(views.unpaired_note(holder.name))
    return " ".join(notes)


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
    on_view = views.mark(project, scan, boxes) if is_new and boxes else None
    if on_view is not None and not project.cases.of_image(scan):
        return on_view
    if is_new and boxes:
        boxes = _move_to_redrawn(project, scan, boxes, mask)
    cases = project.cases.of_image(scan)
    whole = next((case for case in cases if case.origin == "image"), None)
    note = on_view or ""
    if not (is_new and boxes):
        marked = [case for case in cases if case.box in boxes]
    elif whole and _is_about_other_mask(whole, mask):  # a further lesion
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
    named = list(filter(_has_named_mask, cases))
    model = next((case for case in named if _is_among(mask, _masks_of(case))), None)
    numbers = {case.number for case in cases}
    for case in marked:
        if model and case.number not in numbers:  # a row is about all the parts of its own mask
            said = {name: cell for name, cell in model.columns.items() if name != MASK_COLUMN}
            case = replace(case, reference=model.reference, columns=said, editions=model.editions)
        elif case.number not in numbers and whole and not named:  # what else is known of the scan
            kept = {n: c for n, c in whole.columns.items() if whole.editions.get(n) == NO_LABEL}
            case = replace(
                case, columns=case.columns | kept, editions=dict.fromkeys(kept, NO_LABEL)
            )
        project.cases.save(_naming(case, [mask]))
    if any(case.number not in numbers for case in marked) and not regions.is_field(cases):
        unnamed = [c.number for c in cases if c.origin in ("image", "mask") and c not in named]
        if whole and not whole.box and project.cases.at(scan, None):  # it still is the whole scan
            unnamed = [number for number in unnamed if number != whole.number]
        note = _part_lesions(project, scan, unnamed) or note
    return note


def cases_of_row(
    project: ProjectStore, image: str, own: Sequence[str], named: Collection[str]
) -> list[CaseRecord]:
    """Return the cases that a row with the masks `own` may be about; none if those are yet to come
    and cannot be awaited. `named` are all the masks that its table names for this image."""
    cases = project.cases.of_image(image)
    if not cases:  # it is a further view
        return project.cases.showing(image)
    if marked := [case for case in cases if is_named_by(case, own)]:
        return marked
    free = [case for case in cases if not is_named_by(case, named)]
    whole = next((case for case in cases if case.box is None), None)
    if own and whole in free:
        return [_naming(whole, own)]
    if own and whole and not free:
        project.cases.save(_naming(whole, own, _OTHERS_COLUMN))
    if regions.is_field(cases):
        return free
    return [case for case in free if case.origin == "image" or not case.box] or free


def is_named_by(case: CaseRecord, masks: Collection[str]) -> bool:
    """Return whether a case's region is from one of these masks."""
    return any(_is_among(mask, masks) for mask in _masks_of(case))
