"""The cases that a table makes of several images: those in one row, and rows that share an id."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import views
from ecbm_core.records.cases import CaseRecord, ViewRecord
from ecbm_core.store.project import ProjectStore

_BATCH = 200  # cases to a transaction


def own_first(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each row's images, with one that no other row has in front, where there is one.

    A row's labels go to its first image, and two lesions may share an overview photograph.
    """
    uses = Counter(image for images in rows for image in set(images))
    return [sorted(dict.fromkeys(images), key=lambda image: uses[image] > 1) for images in rows]


def join_rows(
    project: ProjectStore,
    cases: Sequence[Sequence[int]],
    described: Mapping[int, Sequence[ViewRecord]],
    images: Sequence[Sequence[str]],
) -> Iterator[tuple[int, str]]:
    """Make one case of each list of rows. Yield a row and a note, where there is one.

    `described` has the regions of each row's first image, and `images` each row's files.
    """
    for start in range(0, len(cases), _BATCH):
        with project.transaction():
            for rows in cases[start : start + _BATCH]:
                used = list(filter(described.__contains__, rows))
                try:
                    notes = _join(project, [(described[row], images[row][1:]) for row in used])
                except DataError as error:
                    notes = [str(error)]
                yield from ((rows[0], note) for note in notes)


def _join(
    project: ProjectStore, rows: Sequence[tuple[Sequence[ViewRecord], Sequence[str]]]
) -> list[str]:
    """Join some rows' own regions and further images. Where a row has several regions, none is
    paired with a region elsewhere: each stays a case, and shows the row's further images whole."""
    found, notes = [], []
    for own, further in rows:
        if len(own) == 1:
            found += [*own, *(v for image in further for v in views.views_on(project, image))]
        elif further or len(rows) > 1:
            whole = [ViewRecord(f) for image in further for f in project.images.frames(image)]
            for view in own if whole else ():
                notes += views.join(project, [view, *whole])
            notes.append(views.unpaired_note(project.images.names_of([own[0].image])[own[0].image]))
    return notes + (views.join(project, found) if len(found) > 1 else [])


def holding(project: ProjectStore, image: str, box: Box) -> CaseRecord | None:
    """Return the case that an earlier table has given this box as a further view."""
    cases = project.cases.showing(image)
    return next((case for case in cases if (image, box) in case.further_views), None)


def mark_every_frame(project: ProjectStore, frames: Sequence[str], box: Box) -> None:
    """Give the case of a box on a file's first frame that box on the others, as training does,
    unless they are cases of their own."""
    later = frames[1:]
    if later and not any(map(project.cases.of_image, later)):
        size = project.pictures.size(frames[0])
        views.join(
            project, [ViewRecord(f, box) for f in frames if project.pictures.size(f) == size]
        )
