"""Making one case of several views, and a case of each again.

Answers are about all that their case shows, so no case that somebody has worked on is deleted or
divided here.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ecbm_core.data.dataset import SPLITS, first_few
from ecbm_core.data.tables.cells import folded, key
from ecbm_core.data.tables.exports import LEFT_OUT
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box, overlap
from ecbm_core.intake import regions
from ecbm_core.records.cases import MASK_COLUMN, CaseRecord, ViewRecord
from ecbm_core.records.clock import now
from ecbm_core.store.project import ProjectStore

CasesOf = Literal["one", "each"]  # one case with several views, or a case for each


class SeriesFile(NamedTuple):
    """A DICOM file's place in its series."""

    series: str  # a hash of its id
    instance: int
    name: str
    image: str

    @classmethod
    def of(cls, series_id: str, instance: int, name: str, image: str) -> "SeriesFile":
        series = hashlib.sha256(series_id.encode(errors="replace")).hexdigest()[:16]
        return cls(series, instance, name, image)


def in_series(files: Sequence[SeriesFile]) -> list[list[str]]:
    """Return the images of each series that has several, in the order of their instances."""
    found: dict[str, dict[str, None]] = {}
    for file in sorted(files):
        found.setdefault(file.series, {})[file.image] = None
    return [list(images) for images in found.values() if len(images) > 1]


def views_on(project: ProjectStore, image: str) -> list[ViewRecord]:
    """Return what a file adds to a case: each frame's region if it has just one, else all of it."""
    found = []
    for frame in project.images.frames(image):
        shown = (view for case in project.cases.showing(frame) for view in case.views)
        marked = {view for view in shown if view.image == frame}
        if marked:
            found.append(marked.pop() if len(marked) == 1 else ViewRecord(frame))
    return found


def _is_in_use(project: ProjectStore, case: CaseRecord) -> bool:
    is_dealt = project.assignments.of_cases([case.number])
    return bool(is_dealt) or not regions.is_untouched(project, case)


def _whole(project: ProjectStore, view: ViewRecord) -> CaseRecord | None:
    """Return the case of the whole image, which gives way to a region unless it is in use."""
    case = project.cases.at(view.image, None)
    return case if case and not _is_in_use(project, case) else None


def join(project: ProjectStore, views: Sequence[ViewRecord]) -> list[str]:
    """Within a transaction: make these views one case, in place of those that they have been.
    Return notes on the labels and answers whose meaning that changes.

    Raise a DataError, and change nothing, if that would lose something that is known of one.
    """
    views = list(dict.fromkeys(views))
    standing = {
        view: case for view in views if (case := project.cases.at(*view) or _whole(project, view))
    }
    cases = list({case.number: case for case in standing.values()}.values())
    if not cases:
        return []
    in_use = [case for case in cases if _is_in_use(project, case)]
    causes = {
        "people have worked on them separately": len(in_use) > 1,
        "their reference labels differ": len({c.reference for c in cases} - {None}) > 1,
        "their groups differ": len(
            {folded(c.group) for c in cases if c.group and c.group != c.pseudonym}
        )
        > 1,
        "their DICOM patient ids differ": len({c.pseudonym for c in cases} - {""}) > 1,
    }
    if cause := next(filter(causes.get, causes), None):
        raise DataError(f"{cases[0].name} and {cases[1].name} stay apart, since {cause}.")
    kept, *_ = in_use or cases
    # A crop lies on its case's first view, which therefore stays first.
    is_cropped = any(entry.action == "crop" for entry in project.reviews.log(kept.number))
    first = kept if is_cropped else cases[0]
    own = next(view for view, case in standing.items() if case == first)
    further = tuple(view for view in _with_held(views, standing) if view != own)
    if len(cases) == 1 and further == kept.further_views:
        return []
    joined = replace(first, number=kept.number, box=own.box)
    for other in cases:
        joined = _with_facts_of(joined, other)
        if other.number != kept.number:
            project.cases.delete(other.number)
    joined, differing = _with_labels_of(joined, cases)
    project.cases.save(joined)
    project.cases.save_views(kept.number, further)
    seen_in = {case.model_split for case in cases}
    project.cases.save_model_split(kept.number, next((s for s in SPLITS if s in seen_in), None))

    notes = []
    if differing:
        names = first_few([f"“{name}”" for name in differing], 8)
        notes.append(f"The views of {joined.name} differ in {names}, which is now unknown for it.")
    if in_use and len(further) > len(kept.further_views):
        notes.append(
            f"{kept.name} had been worked on, and its answers are now about a case of "
            f"{len(further) + 1} views. Check that they still hold."
            + " It stays the first view, since it has been cropped."
            * (first != cases[0])
        )
    return notes


def _with_held(
    views: Sequence[ViewRecord], standing: Mapping[ViewRecord, CaseRecord]
) -> list[ViewRecord]:
    """Return these views in their order, each followed by the others that its case has. A region
    takes the place of its whole image."""
    wanted, marked = set(views), {view.image for view in views if view.box}
    found = []
    for view in views:
        held = standing[view].further_views if view in standing else ()
        found += [view, *(each for each in held if each not in wanted)]
    return [view for view in dict.fromkeys(found) if view.box or view.image not in marked]


def _with_labels_of(case: CaseRecord, parts: Sequence[CaseRecord]) -> tuple[CaseRecord, list[str]]:
    """Return a case with the tables' labels of its `parts`, and the columns in which those differ.
    Nobody has said which of two holds for the whole, so it is unknown."""
    said: dict[str, dict[str, CaseRecord]] = {}
    for part in parts:
        for name, cell in part.labels.items():
            if name != MASK_COLUMN and cell != LEFT_OUT:
                said.setdefault(name, {}).setdefault(key(cell), part)
    columns, editions = dict(case.columns), dict(case.editions)
    differing = [name for name, by_value in said.items() if len(by_value.keys() - {""}) > 1]
    for name, by_value in said.items():
        part = by_value[max(by_value)]  # a value comes before a word for "unknown"
        columns[name] = LEFT_OUT if name in differing else part.columns[name]
        editions.pop(name, None)
        if name in part.editions:
            editions[name] = part.editions[name]
    return replace(case, columns=columns, editions=editions), differing


def _with_facts_of(case: CaseRecord, other: CaseRecord) -> CaseRecord:
    """Fill a case's gaps from another. If either is held out, so is the case."""
    is_named = case.group and case.group != case.pseudonym
    case = regions.in_group(case, case.group if is_named else other.group or case.group)
    splits = [split for split in ("test", "val", "train") if split in (case.split, other.split)]
    editions = {name: n for name, n in other.editions.items() if name not in case.columns}
    return replace(
        case,
        reference=case.reference or other.reference,
        split=splits[0] if splits else None,
        columns=other.columns | case.columns,
        editions=case.editions | editions,
    )


def divide(project: ProjectStore, parts: Sequence[Sequence[str]], group: str | None = None) -> None:
    """Within a transaction: where a case shows several of these lists of images, make a case of
    each. They keep what a table has said, and get this `group` if they have none."""
    part_of = {image: place for place, images in enumerate(parts) for image in images}
    showing = (case for images in parts for case in project.cases.showing(images[0]))
    for case in {case.number: case for case in showing}.values():
        by_part: dict[int, list[ViewRecord]] = {}
        for view in case.views:
            by_part.setdefault(part_of.get(view.image, part_of.get(case.image, 0)), []).append(view)
        if len(by_part) == 1:
            continue
        if _is_in_use(project, case):
            raise DataError(f"{case.name} stays one case, since people have worked on it as one.")
        names = project.images.names_of(view.image for view in case.views)
        for first, *further in by_part.values():
            new = replace(case, group=case.group or group)
            if first != case.views[0]:
                if project.cases.at(*first):
                    continue
                new = replace(
                    new,
                    number=project.cases.new_number(),
                    image=first.image,
                    box=first.box,
                    origin="mask" if first.box else "image",
                    name=names.get(first.image, case.name),
                    added=now(),
                )
            project.cases.save(new)
            project.cases.save_views(new.number, further)


def arrange_frames(project: ProjectStore, images: Sequence[str], how: CasesOf) -> list[str]:
    """Make one case of each of these files, or one of each frame. Return notes for the user."""
    notes = []
    for image in images:
        try:
            with project.transaction():
                if how == "one":
                    notes += join(project, views_on(project, image))
                else:  # in one group, so that one file's frames stay in one split
                    frames = [[frame] for frame in project.images.frames(image)]
                    divide(project, frames, project.images.names_of([image]).get(image))
        except DataError as error:
            notes.append(str(error))
    return notes


def arrange_series(
    project: ProjectStore, series: Sequence[Sequence[str]], how: CasesOf
) -> list[str]:
    """Make one case of each series, or one of each file. Return notes for the user."""
    notes = []
    for images in series:
        try:
            with project.transaction():
                if how == "one":
                    shown = [view for image in images for view in views_on(project, image)]
                    notes += join(project, shown)
                else:
                    divide(project, [project.images.frames(image) for image in images])
        except DataError as error:
            notes.append(str(error))
    return notes


def mark(project: ProjectStore, image: str, boxes: Sequence[Box]) -> str | None:
    """Within a transaction: give a new mask's region to the case that has this image as a further
    view. With several regions or several cases, nothing says which belong together, so the view is
    the whole image. Return a note, which may be empty; or None if the mask is about no such view.
    """
    holders = [c for c in project.cases.showing(image) if image in dict(c.further_views)]
    is_only_one = len(holders) == len(boxes) == len(project.images.masks(image)) == 1
    is_marked = is_unsure = False
    for case in holders:
        further = list(case.further_views)
        for place, view in enumerate(further):
            if view.image != image:
                continue
            met = [box for box in boxes if view.box and overlap(view.box, box)]
            if is_only_one and (met or not view.box):
                further[place], is_marked = ViewRecord(image, boxes[0]), True
            elif len(met) == 1:  # the same lesion, drawn again
                further[place], is_marked = ViewRecord(image, met[0]), True
            elif not view.box or (case.origin != "box" and not _is_in_use(project, case)):
                further[place], is_unsure = ViewRecord(image), True
        if tuple(further) != case.further_views:
            project.cases.save_views(case.number, further)
    if is_unsure:
        return unpaired_note(project.images.names_of([image])[image])
    return "" if is_marked else None


def unpaired_note(name: str) -> str:
    return (
        f"Nothing says which region of {name} belongs with which on the other views, so further "
        "views are shown whole. To pair them, give each region a row, and a lesion's rows one id."
    )


def share_whole(project: ProjectStore, lesions: Sequence[CaseRecord], of: CaseRecord) -> None:
    """Within a transaction: give the `lesions` of one image the further views `of` a case on it,
    each as a whole image. A lesion that somebody has worked on stays as it is."""
    whole = [ViewRecord(image) for image in dict(of.further_views)]
    for case in lesions:
        if not _is_in_use(project, case):
            project.cases.save_views(case.number, whole)
