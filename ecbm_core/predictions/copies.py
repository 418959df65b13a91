"""The near copies among a project's pictures. `images/copies.py` says what those are.

Each picture's signature is kept in `derived/signatures/`. The server makes them while it is idle,
and whoever needs one sooner makes it then.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ecbm_core.data.splits import joined
from ecbm_core.errors import ImageError
from ecbm_core.images import copies
from ecbm_core.images.boxes import Box, overlap
from ecbm_core.images.levels import digest_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord, ViewRecord
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import AnswerMatrix, select
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.features import view_key
from ecbm_core.store.project import ProjectStore

_VIEW = np.dtype(
    [
        ("case", np.int32),
        ("place", np.int32),  # among the case's views
        ("picture", np.uint64),
        ("signature", np.uint64, copies.WORDS),
    ]
)
_BATCH = 200  # cases to a query
_STEP_SECONDS = 0.1  # of work in the background; a click may wait for one step
MOST_COMPARED = 8  # pictures, to find the copies of one
_SAME_REGION = 0.5  # the overlap of two boxes


# Gives a view's sketches, each by a key of what it shows; None if the picture can't be read.
Sketcher = Callable[[ViewRecord], dict[int, Array] | None]


@dataclass(frozen=True)
class Signatures:
    # A row's stamp is from its views' key. If a picture could not be read, it is minus the case's
    # revision, which changes when that picture is restored.
    arrays: CaseArrays


class Sketching(NamedTuple):
    """A way to sketch a project's views, and where the signatures of those sketches are kept."""

    sketcher_for: Callable[[ProjectStore], Sketcher]
    cache: ArrayCache[Signatures]
    follows_scales: bool = False  # its signatures are made again when a display scale changes


_NAME = "signatures"
_VERDICTS = Recent[bool](100_000)  # by two pictures' keys


def _sketch(project: ProjectStore, picture: str) -> Array | None:
    with suppress(ImageError), project.pictures.opened(picture) as image:
        return copies.sketch_of(image)
    return None


def _whole_pictures(project: ProjectStore) -> Sketcher:
    @lru_cache(maxsize=1)  # regions follow each other
    def of_picture(picture: str) -> dict[int, Array] | None:
        sketch = _sketch(project, picture)
        return None if sketch is None else {view_key(picture, None): sketch}

    return lambda view: of_picture(view.image)


WHOLE_PICTURES = Sketching(_whole_pictures, ArrayCache(_NAME, keep=1))


def _stored(project: ProjectStore, matrix: AnswerMatrix, how: Sketching) -> CaseArrays:
    last, blank = how.cache.last(project, _NAME), CaseArrays({"views": np.zeros(0, _VIEW)})
    return (last.arrays if last else how.cache.load(project, _NAME, blank)).over(matrix.numbers)


def lacks_signature(project: ProjectStore, matrix: AnswerMatrix) -> Array:
    """Return [N] the cases whose pictures have not been looked at yet."""
    return _stored(project, matrix, WHOLE_PICTURES)["stamps"] == 0


def _cases(
    project: ProjectStore, numbers: Array, places: Array
) -> Iterator[tuple[int, CaseRecord]]:
    """Yield some places among `numbers`, each with its case, unless that has been deleted."""
    for start in range(0, len(places), _BATCH):
        some = places[start : start + _BATCH]
        place_of = dict(zip(numbers[some].tolist(), some.tolist(), strict=True))
        yield from ((place_of[case.number], case) for case in project.cases.among(numbers[some]))


def signed(
    project: ProjectStore,
    matrix: AnswerMatrix,
    rows: Array | slice,
    progress: Progress = silent,
    seconds: float = math.inf,
    how: Sketching = WHOLE_PICTURES,
) -> tuple[Array, int]:
    """Make the signatures that some rows lack, for at most so long. Return a _VIEW for all that
    there are, and how many of the rows still lack theirs."""
    arrays = _stored(project, matrix, how)
    known, numbers = arrays["stamps"][rows], matrix.numbers[rows]
    wanted = (matrix.arrays["own_view"][rows] >> np.uint64(2)).astype(np.int64) + 1
    wanted += digest_of(project.settings.display().scales) if how.follows_scales else 0
    if_unreadable = -1 - matrix.arrays["stamps"][rows]
    stale = np.flatnonzero((known != wanted) & (known != if_unreadable))
    sketches_of, previous = how.sketcher_for(project), ""
    views: list[tuple[int, int, int, Array]] = []
    stamps: dict[int, int] = {}
    give_up = time.monotonic() + seconds
    for index, case in _cases(project, numbers, stale):
        # Not among a picture's regions, or each step would decode it again.
        if stamps and case.image != previous and time.monotonic() > give_up:
            break
        progress(Step("Looking for copies", len(stamps), len(stale)))
        stamps[case.number], previous = wanted[index], case.image
        for place, view in enumerate(case.views):
            if (sketches := sketches_of(view)) is None:
                stamps[case.number] = if_unreadable[index]
            for key, sketch in (sketches or {}).items():
                if (signature := copies.signature_of(sketch)).any():
                    views.append((case.number, place, key, signature))
    if stamps:
        made = {"stamps": np.array(list(stamps.values())), "views": np.array(views, _VIEW)}
        arrays = arrays.patched(matrix.rows(np.array(list(stamps))), made)
    how.cache.put(project, _NAME, Signatures(arrays))
    return arrays["views"], len(stale) - len(stamps)


def sign_some(project: ProjectStore, matrix: AnswerMatrix) -> bool:
    """Make some of the missing signatures. Return whether more are missing."""
    return signed(project, matrix, slice(None), seconds=_STEP_SECONDS)[1] > 0


def _is_copy(project: ProjectStore, views: Array, one: int, other: int) -> bool:
    """Return whether two of these `views` are of near copies."""
    pair = views[[one, other]]
    key = frozenset(pair["picture"].tolist())
    if (verdict := _VERDICTS.get(key)) is not None:
        return verdict
    sketches = [
        _sketch(project, view.image)
        for each in pair
        for case in project.cases.among([each["case"]])
        for view in case.views[each["place"] :][:1]
    ]
    if len(sketches) < 2 or any(each is None for each in sketches):  # deleted or lost meanwhile
        return False
    return _VERDICTS.put(key, copies.are_copies(*sketches))


def with_copies_joined(
    project: ProjectStore,
    matrix: AnswerMatrix,
    numbers: Array,
    groups: Array,
    progress: Progress = silent,
) -> Array:
    """Return the `groups` [N] of some cases, with those made one that show near copies."""
    rows = matrix.find(numbers)
    views, _ = signed(project, matrix, rows[rows != UNKNOWN], progress)
    views = select(views, np.isin(views["case"], numbers))
    _, first, picture = np.unique(views["picture"], return_index=True, return_inverse=True)
    pictures = views.take(first)
    original = copies.originals(pictures["signature"], partial(_is_copy, project, pictures))
    has_copy = (np.bincount(original) > 1)[original[picture]]
    order = np.argsort(numbers)
    places = order[np.searchsorted(numbers, views["case"][has_copy], sorter=order)]
    return joined(groups, places, original[picture[has_copy]])


def cases_or_copies(
    project: ProjectStore, matrix: AnswerMatrix, numbers: Array, progress: Progress = silent
) -> Array:
    """Return [N] each case's place, or that of its first near copy, to deal folds by. If that would
    leave nothing to hold out, each case is by itself."""
    alone = np.arange(len(numbers))
    groups = with_copies_joined(project, matrix, numbers, alone, progress)
    return groups if groups.any() else alone


def _is_same_part(project: ProjectStore, one: CaseRecord, other: CaseRecord) -> bool:
    """Return whether two cases on copies of a picture are about the same part of it."""
    if not (one.box and other.box):
        return True
    try:
        scale = np.divide(project.pictures.size(one.image), project.pictures.size(other.image))
    except ImageError:  # it was lost since they were compared
        return False
    box: Box = tuple(np.ceil(np.tile(scale, 2) * other.box).astype(int).tolist())
    return overlap(one.box, box) > _SAME_REGION


def copies_of(
    project: ProjectStore, matrix: AnswerMatrix, case: int, likely: list[int]
) -> list[int]:
    """Return the cases whose first view is a near copy of this one's. Of the cases that have no
    signature yet, only the `likely` ones are looked at."""
    rows = matrix.find(np.array([case, *likely]))
    views, _ = signed(project, matrix, rows[rows != UNKNOWN])
    own = np.flatnonzero(views["case"] == case)[:1]
    if not len(own) or views["place"][own[0]]:
        return []
    close = copies.candidates_for(views["signature"][own[0]], views["signature"])
    close = close[(views["picture"][close] != views["picture"][own]) & (views["place"][close] == 0)]
    one_of_each = dict(zip(views["picture"][close].tolist(), close.tolist(), strict=True))
    pictures = [
        picture
        for picture, place in islice(one_of_each.items(), MOST_COMPARED)
        if _is_copy(project, views, own[0], place)
    ]
    is_copy = np.isin(views["picture"][close], np.array(pictures, np.uint64))
    record, others = project.cases.get(case), project.cases.among(views["case"][close[is_copy]])
    return [each.number for each in others if _is_same_part(project, record, each)]
