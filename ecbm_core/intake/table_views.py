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
    described: Mapping[int, ViewRecord],
    images: Sequence[Sequence[str]],
) -> Iterator[tuple[int, str]]:
    """Make one case of each list of rows. Yield a row and the reason, where that can't be done.

    `described` has the view that each row's labels went to, and `images` each row's files.
    """
    for start in range(0, len(cases), _BATCH):
        with project.transaction():
            for rows in cases[start : start + _BATCH]:
                found: list[ViewRecord] = []
                for row in filter(described.__contains__, rows):
                    found.append(described[row])
                    found += [
                        v for image in images[row][1:] for v in views.views_on(project, image)
                    ]
                try:
                    if len(found) > 1:
                        views.join(project, found)
                except DataError as error:
                    yield rows[0], str(error)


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
