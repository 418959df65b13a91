"""Whether two projects show the same picture, so that one would unblind a study of the other.

They do if they hold the same file, or near copies (`images/copies.py`). A case's region counts as a
picture too, since it may have been cut out and saved. A deep image is drawn in each way in which it
may have been exported.
"""

import threading
import time
from collections import defaultdict
from functools import lru_cache

import numpy as np

from ecbm_core.errors import ImageError
from ecbm_core.images import levels
from ecbm_core.images.boxes import Box
from ecbm_core.images.copies import are_copies, candidates_for, sketch_of
from ecbm_core.images.levels import DisplayScale, Scales, Window
from ecbm_core.predictions import copies
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import ViewRecord
from ecbm_core.schema import Array
from ecbm_core.store.answer_matrix import select
from ecbm_core.store.case_arrays import ArrayCache
from ecbm_core.store.features import view_key
from ecbm_core.store.project import ProjectStore

_STEP_SECONDS = 0.5  # of work in one call


def _scales_to_draw(project: ProjectStore, picture: str) -> set[Scales]:
    """Return, for a deep image, the project's scale, its own window and its whole range."""
    if not (summary := project.pictures.summary(picture)):
        return {()}
    kind, (low, high) = summary.span.kind, summary.extent
    windows = summary.own, Window(low=low, high=high)
    scales = [DisplayScale(kind=kind, channels=(each,) * summary.channels) for each in windows]
    shown = levels.scale_among(project.settings.display().scales, kind)
    return {(each,) for each in (*scales, shown) if each}


def _regions_and_deep_images(project: ProjectStore) -> copies.Sketcher:
    @lru_cache(maxsize=1)  # regions follow each other
    def by_box(picture: str) -> dict[Box | None, dict[int, Array]]:
        views = (view for case in project.cases.showing(picture) for view in case.views)
        boxes = {view.box for view in views if view.image == picture and view.box}
        found: dict[Box | None, dict[int, Array]] = defaultdict(dict)
        for scales in _scales_to_draw(project, picture):
            drawing = f"{picture} {levels.digest_of(scales)}"
            with project.pictures.opened(picture, scales=scales) as image:
                if scales:
                    found[None][view_key(drawing, None)] = sketch_of(image)
                for box in boxes:
                    found[box][view_key(drawing, box)] = sketch_of(image.crop(box))
        return found

    def of_view(view: ViewRecord) -> dict[int, Array] | None:
        if not (view.box or project.pictures.summary(view.image)):
            return {} if project.pictures.is_whole(view.image) else None
        try:
            found = by_box(view.image)
        except ImageError:
            return None
        return found[None] | found[view.box]

    return of_view


_SKETCHINGS = (
    copies.WHOLE_PICTURES,
    copies.Sketching(
        _regions_and_deep_images, ArrayCache("signatures/parts", keep=1), follows_scales=True
    ),
)


class _Side:
    """One project of a comparison. An entry is a signature, with the view that it was made from."""

    def __init__(self, project: ProjectStore) -> None:
        self.project = project
        self._signed: list[Array] = []  # the entries of each sketching
        self.entries: Array = np.zeros(0)  # of them all, one for each key
        # The keys that are no copy of any that the other side has cleared.
        self.cleared: set[int] = set()

    def catch_up(self, give_up: float) -> bool | None:
        """Return whether its pictures have changed; None if some still lack their signature."""
        matrix, signed = Predictions(self.project).matrix, []
        for how in _SKETCHINGS:
            seconds = give_up - time.monotonic()
            entries, lacking = copies.signed(
                self.project, matrix, slice(None), seconds=seconds, how=how
            )
            if lacking:
                return None
            signed.append(entries)
        if list(map(id, signed)) == list(map(id, self._signed)):  # they are replaced, never changed
            return False
        entries = np.concatenate(signed)
        keys, first = np.unique(entries["picture"], return_index=True)
        self._signed, self.entries = signed, entries[np.sort(first)]
        self.cleared &= set(keys.tolist())
        return True

    def is_cleared(self) -> Array:
        return np.isin(self.entries["picture"], np.fromiter(self.cleared, np.uint64))

    def sketch(self, entry: Array) -> Array | None:
        """Return None if it has been deleted or lost since it was signed."""
        key = int(entry["picture"])
        for case in self.project.cases.among([int(entry["case"])]):
            for view in case.views[entry["place"] :][:1]:
                for how in _SKETCHINGS:
                    if key in (sketches := how.sketcher_for(self.project)(view) or {}):
                        return sketches[key]
        return None


def _may_be_copies(one: Array | None, other: Array | None) -> bool:
    """A picture that has been lost since it was signed goes by its signature alone."""
    return one is None or other is None or are_copies(one, other)


class _Comparison:
    """What is known of two projects' near copies. It follows their changes."""

    def __init__(self, one: ProjectStore, other: ProjectStore) -> None:
        self._sides = _Side(one), _Side(other)
        self._lock = threading.Lock()
        self._verdict: bool | None = None
        self._settled: tuple[object, bool | None] = None, None  # the revisions, and the verdict

    def verdict(self) -> bool | None:
        projects = [side.project for side in self._sides]
        revisions = [(each.bulk.latest_revision(), each.cases.count()) for each in projects]
        settled_at, verdict = self._settled
        if settled_at == revisions and verdict is not None:
            return verdict
        if not self._lock.acquire(timeout=_STEP_SECONDS):
            return None
        try:
            verdict = self._work(time.monotonic() + _STEP_SECONDS)
            self._settled = revisions, verdict
            return verdict
        finally:
            self._lock.release()

    def _work(self, give_up: float) -> bool | None:
        for side in self._sides:
            has_changed = side.catch_up(give_up)
            if has_changed is not False:
                self._verdict = None
            if has_changed is None:
                return None
        if self._verdict is None:
            self._verdict = self._search(give_up)
        return self._verdict

    def _search(self, give_up: float) -> bool | None:
        """Compare each side's new entries with those that the other has cleared."""
        for side, other in (self._sides[::-1], self._sides):
            new = select(side.entries, ~side.is_cleared())
            known = select(other.entries, other.is_cleared())
            if not len(known):
                side.cleared.update(new["picture"].tolist())
                continue
            signatures = np.asfortranarray(known["signature"])  # they are read word by word
            for place, entry in enumerate(new):
                if place and time.monotonic() > give_up:
                    return None
                close = candidates_for(entry["signature"], signatures)[: copies.MOST_COMPARED]
                own = side.sketch(entry) if len(close) else None
                if any(_may_be_copies(own, other.sketch(each)) for each in known[close]):
                    return True
                side.cleared.add(int(entry["picture"]))
        return False


_comparison = lru_cache(maxsize=256)(_Comparison)


@lru_cache(maxsize=256)
def _share_a_file(one: ProjectStore, other: ProjectStore, _sizes: object) -> bool:
    return not one.images.ids().isdisjoint(other.images.ids())


def share_a_picture(one: ProjectStore, other: ProjectStore) -> bool | None:
    """Return whether two projects show the same picture. None means that this is not known yet:
    a call works for about half a second, and the next goes on from there."""
    sizes = tuple((each.cases.last_number(), each.cases.count()) for each in (one, other))
    return _share_a_file(one, other, sizes) or _comparison(one, other).verdict()
