"""Derived arrays with a row for each case, which follow the record one changed case at a time."""

import threading
import zipfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ecbm_core.errors import StorageError
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.files import new_file
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

_MOST_PENDING = 64  # patches to one array
_FEWEST_TO_SAVE, _SHARE_TO_SAVE = 256, 0.01  # of the rows, that have changed since the last save
_PROJECTS_IN_MEMORY = 8


class _Patch(NamedTuple):
    rows: Array
    values: Array


class CaseArrays:
    """Named arrays over the cases `numbers`. An object never changes, so threads share it.

    Each row has a stamp, which says what it was derived from; 0 is nothing. An array is copied only
    when it is read after a change, so a click pays for none that it doesn't need. A structured
    array is a list with any number of entries for each case, in the order of its field `case`.
    """

    def __init__(self, blank: Mapping[str, Array]) -> None:
        """`blank` has one row of each array, as a new case gets it."""
        self._blank = {"stamps": np.zeros(1, np.int64), **blank}
        self.numbers = np.zeros(0, np.int64)
        self.unsaved = 0  # rows
        self._arrays: dict[str, tuple[Array, tuple[_Patch, ...]]] = {
            name: (row[:0], ()) for name, row in self._blank.items()
        }

    def __getitem__(self, name: str) -> Array:
        array, pending = self._arrays[name]
        if pending:
            array = self._spliced(array, pending) if array.dtype.names else _patched(array, pending)
            self._arrays[name] = array, ()
        return array

    def blank_rows(self, count: int) -> dict[str, Array]:
        """Return so many blank rows of each array."""
        return {name: row.repeat(count, 0) for name, row in self._blank.items()}

    def at(self, name: str, rows: Array) -> Array:
        """Return some rows of one array, with a blank one for each UNKNOWN."""
        found = self._blank[name].repeat(len(rows), 0)
        found[rows != UNKNOWN] = self[name][rows[rows != UNKNOWN]]
        return found

    def _spliced(self, entries: Array, pending: tuple[_Patch, ...]) -> Array:
        """Return a list of entries in which each patch has replaced those of its cases."""
        # As plain bytes, which NumPy copies many times as fast as fields.
        raw = np.dtype((np.void, entries.itemsize))
        cases, parts = self.numbers[:0], []
        for rows, values in reversed(pending):
            is_replaced = np.isin(values["case"], cases)
            parts.append(values.view(raw)[~is_replaced] if is_replaced.any() else values.view(raw))
            cases = np.append(cases, self.numbers[rows])
        new = np.concatenate(parts[::-1])
        if (np.diff(new.view(entries.dtype)["case"]) < 0).any():
            new = new[np.argsort(new.view(entries.dtype)["case"], kind="stable")]
        is_kept = ~np.isin(entries["case"], cases)
        if is_kept.any():
            places = np.searchsorted(entries["case"][is_kept], new.view(entries.dtype)["case"])
            new = np.insert(entries.view(raw)[is_kept], places, new)
        return new.view(entries.dtype)

    def _with(self, numbers: Array, arrays: Mapping[str, Array]) -> "CaseArrays":
        made = CaseArrays(self._blank)
        made.numbers, made.unsaved = numbers, self.unsaved
        made._arrays = self._arrays | {name: (array, ()) for name, array in arrays.items()}
        return made

    def replacing(self, **arrays: Array) -> "CaseArrays":
        return self._with(self.numbers, arrays)

    def over(self, numbers: Array) -> "CaseArrays":
        """Return the same arrays for other cases, with blank rows for the new ones."""
        if numbers is self.numbers:
            return self
        if np.array_equal(numbers, self.numbers):
            return self._with(numbers, {})
        is_kept, is_old = np.isin(self.numbers, numbers), np.isin(numbers, self.numbers)
        arrays = {}
        for name, blank in self._blank.items():
            if blank.dtype.names:
                arrays[name] = self[name][np.isin(self[name]["case"], numbers)]
            else:
                arrays[name] = blank.repeat(len(numbers), 0)
                arrays[name][is_old] = self[name][is_kept]
        return self._with(numbers, arrays)

    def patched(self, rows: Array, values: Mapping[str, Array]) -> "CaseArrays":
        """Return these arrays with new values in some rows. What is not given becomes blank."""
        made = self._with(self.numbers, {})
        made.unsaved += len(rows)
        for name, blank in self._blank.items():
            array, pending = made._arrays[name]
            made._arrays[name] = array, (*pending, _Patch(rows, values.get(name, blank)))
            if len(pending) >= _MOST_PENDING:
                _ = made[name]  # which applies them
        return made

    def save(self, path: Path) -> None:
        with new_file(path) as file:
            arrays = {name: self[name] for name in self._blank}
            np.savez(file, allow_pickle=False, numbers=self.numbers, **arrays)
        self.unsaved = 0

    def loaded(self, path: Path) -> "CaseArrays":
        """Return the arrays in a file; or these, if it is missing or damaged."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            path.open("rb") as file,
            np.load(file) as stored,
        ):
            return self._with(stored["numbers"], {name: stored[name] for name in self._blank})
        return self


def _patched(array: Array, pending: tuple[_Patch, ...]) -> Array:
    array = array.copy()
    for rows, values in pending:
        array[rows] = values
    return array


class _HasArrays(Protocol):
    @property
    def arrays(self) -> CaseArrays: ...


Holder = TypeVar("Holder", bound=_HasArrays)


class ArrayCache(Generic[Holder]):
    """Keeps each project's latest few objects of one kind in memory, by name. With a `folder`, the
    last one's arrays also go there under `derived/`, so that a restart reads only what has
    changed."""

    def __init__(self, folder: str | None, keep: int) -> None:
        self._folder = folder
        self._keep = keep
        self._by_project = Recent[Recent[Holder]](_PROJECTS_IN_MEMORY)
        self._turns: dict[Path, threading.RLock] = {}

    def _of(self, project: ProjectStore) -> Recent[Holder]:
        known = self._by_project.get(project.derived)
        return known or self._by_project.put(project.derived, Recent(self._keep))

    def _path(self, project: ProjectStore, name: str) -> Path:
        return project.derived / str(self._folder) / f"{name}.npz"

    def one_at_a_time(self, project: ProjectStore) -> AbstractContextManager[object]:
        """Make threads take turns, so that they don't all derive the same rows at once. One that is
        within a transaction can't wait, since the other may need its connection."""
        if project.database.is_in_transaction:
            return nullcontext()
        return self._turns.setdefault(project.derived, threading.RLock())

    def last(self, project: ProjectStore, name: str) -> Holder | None:
        return self._of(project).get(name)

    def load(self, project: ProjectStore, name: str, blank: CaseArrays) -> CaseArrays:
        return blank.loaded(self._path(project, name))

    def put(self, project: ProjectStore, name: str, holder: Holder) -> Holder:
        """Keep an object, unless it rests on a transaction that may yet be rolled back."""
        if project.is_writing:
            return holder
        arrays, path = self._of(project).put(name, holder).arrays, self._path(project, name)
        is_behind = arrays.unsaved >= max(_FEWEST_TO_SAVE, _SHARE_TO_SAVE * len(arrays.numbers))
        if self._folder and (is_behind or (len(arrays.numbers) and not path.exists())):
            with suppress(StorageError, OSError):  # it can be made again
                project.derived.mkdir(exist_ok=True)  # which fails if the project has been deleted
                arrays.save(path)
                for old in set(path.parent.glob("*.npz")) - {path}:
                    old.unlink()
        return holder
