"""Making one case of several views, and a case of each again.

Answers are about all that their case shows, so no case that somebody has worked on is deleted or
divided here.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box, around, overlap
from ecbm_core.intake import regions
from ecbm_core.records.cases import CaseRecord, ViewRecord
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


def join(project: ProjectStore, views: Sequence[ViewRecord]) -> None:
    """Within a transaction: make these views one case, in place of those that they have been.

    Raise a DataError, and change nothing, if that would lose something that is known of one.
    """
    views = list(dict.fromkeys(views))
    standing = {
        view: case for view in views if (case := project.cases.at(*view) or _whole(project, view))
    }
    cases = list({case.number: case for case in standing.values()}.values())
    if not cases:
        return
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
    marked = {view.image for view in views if view.box}
    held = {view: (view, *case.further_views) for view, case in standing.items()}
    views = [each for view in views for each in held.get(view, [view])]
    views = [view for view in views if view.box or view.image not in marked]
    for other in cases:
        if other.number != kept.number:
            project.cases.delete(other.number)
            kept = _with_facts_of(kept, other)
    own = next(view for view, case in standing.items() if case.number == kept.number)
    kept = replace(kept, box=own.box)
    further = tuple(view for view in dict.fromkeys(views) if view != own)
    if len(cases) > 1 or further != kept.further_views:
        project.cases.save(kept)
        project.cases.save_views(kept.number, further)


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
    """Make one case of each of these files, or one of each frame. Return notes on the refusals."""
    notes = []
    for image in images:
        try:
            with project.transaction():
                if how == "one":
                    join(project, views_on(project, image))
                else:  # in one group, so that one file's frames stay in one split
                    frames = [[frame] for frame in project.images.frames(image)]
                    divide(project, frames, project.images.names_of([image]).get(image))
        except DataError as error:
            notes.append(str(error))
    return notes


def arrange_series(
    project: ProjectStore, series: Sequence[Sequence[str]], how: CasesOf
) -> list[str]:
    """Make one case of each series, or one of each file. Return notes on the refusals."""
    notes = []
    for images in series:
        try:
            with project.transaction():
                if how == "one":
                    join(project, [view for image in images for view in views_on(project, image)])
                else:
                    divide(project, [project.images.frames(image) for image in images])
        except DataError as error:
            notes.append(str(error))
    return notes


def mark(project: ProjectStore, image: str, boxes: Sequence[Box]) -> bool:
    """Within a transaction: narrow an image that is a further view to these boxes, unless it has a
    region elsewhere. Return whether there was such a view."""
    box, is_marked = around(boxes), False
    for case in project.cases.showing(image):
        further = []
        for view in case.further_views:
            is_meant = view.image == image and (view.box is None or overlap(view.box, box) > 0)
            further.append(ViewRecord(image, box) if is_meant else view)
            is_marked |= is_meant
        if tuple(further) != case.further_views:
            project.cases.save_views(case.number, further)
    return is_marked
