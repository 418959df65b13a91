"""One backbone's features of a project's images, in `derived/features/<the features' key>/`.

`vectors` holds the numbers, and `index` an ENTRY for each vector. Both are only appended to. A
vector is known by the image and the box that it is of, so it never goes stale, and one that fails
its checksum counts as missing. A case of several views has a vector for each, and one that pools
them, which is erased with its first image.

A vector is stored as little-endian float32. A wide one takes half of that: it is a float32 step,
and each number as an int16 multiple of it, which is off by at most 1/65,534 of the largest number.
"""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from ecbm_core.errors import StorageError
from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import ViewRecord
from ecbm_core.schema import Array
from ecbm_core.storage.database import explained

ENTRY = np.dtype(
    [("view", "<u8"), ("image", "<u8"), ("offset", "<u8"), ("width", "<u4"), ("checksum", "<u4")]
)
_WIDEST_EXACT = 1536
_READ = 256  # vectors at a time
_BACKBONES_KEPT = 2

Seen = tuple[str, Box | None] | tuple[str, Box | None, tuple[ViewRecord, ...]]


def view_key(image: str, box: Box | None, further: Sequence[ViewRecord] = ()) -> int:
    """Return the number that an image, or a box on it, is known by; or, with a case's `further`
    views, the number of them all."""
    text = f"{image} {','.join(map(str, box))}" if box else image
    if further:
        text += "".join(f" + {view.image} {view.box}" for view in further)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _words(width: int) -> int:
    """Return how many words of four bytes a stored vector takes."""
    return width if width <= _WIDEST_EXACT else 1 + (width + 1) // 2


def _encoded(vectors: Array) -> Array:
    count, width = vectors.shape
    if width <= _WIDEST_EXACT:
        return np.ascontiguousarray(vectors, "<f4").view("<u4")
    words = np.zeros((count, _words(width)), "<u4")
    step = np.maximum(np.abs(vectors).max(1, keepdims=True) / 32767, 1e-30).astype(np.float32)
    words.view("<f4")[:, :1] = step
    words.view("<i2")[:, 2 : 2 + width] = np.rint(vectors / step)
    return words


def _decoded(words: Array, width: int) -> Array:
    if width <= _WIDEST_EXACT:
        return words.view("<f4")
    return words.view("<i2")[:, 2 : 2 + width] * words.view("<f4")[:, :1]


def as_stored(vectors: Array) -> Array:
    """Return features [B, D] as they will be read back, so that a prediction never depends on
    whether they have been stored yet."""
    return _decoded(_encoded(vectors), vectors.shape[1])


def _checksums(views: Array, words: Array) -> Array:
    return words.sum(1, dtype=np.uint32) + views.astype(np.uint32)


def _entries(folder: Path) -> Array:
    """Return the index, less an entry that a killed process left half written."""
    with suppress(FileNotFoundError):
        content = (folder / "index").read_bytes()
        return np.frombuffer(content, ENTRY, len(content) // ENTRY.itemsize)
    return np.zeros(0, ENTRY)


@lru_cache(maxsize=4)
def _sorted_entries(folder: Path, version: object) -> tuple[Array, Array]:
    """Return the views' keys, rising, and the latest entry of each. `version` is for the cache."""
    latest_first = _entries(folder)[::-1]
    views, places = np.unique(latest_first["view"], return_index=True)
    return views, latest_first.take(places)


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def version(self) -> tuple[int, ...]:
        """A value that changes when a vector is added or erased. It is empty until there is one."""
        with suppress(OSError):
            status = (self._folder / "index").stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return ()

    def _find(self, views: Array) -> tuple[Array, Array]:
        """Return the places in `views` of those that have an entry, and their entries."""
        known, entries = _sorted_entries(self._folder, self.version)
        if not len(known):
            return np.zeros(0, int), entries
        nearest = np.searchsorted(known, views).clip(max=len(known) - 1)
        places = np.flatnonzero(known[nearest] == views)
        return places, entries.take(nearest[places])

    def has(self, views: Array) -> Array:
        """Return whether each of these views has features."""
        found = np.zeros(len(views), bool)
        found[self._find(views)[0]] = True
        return found

    def batches(self, views: Array) -> Iterator[tuple[Array, Array]]:
        """Yield places [B] in `views` and their features [B, D], less the views that have none.

        The file is read and not mapped, so that memory holds one batch however large it is.
        """
        places, entries = self._find(views)
        widths = np.sort(entries["width"])
        for start in range(0, len(places), _READ):
            some, width = entries[start : start + _READ], int(widths[len(widths) // 2])
            vectors = np.zeros((len(some), _words(width)), "<u4")
            with suppress(OSError), (self._folder / "vectors").open("rb", buffering=0) as file:
                for vector, offset in zip(vectors, some["offset"].tolist(), strict=True):
                    file.seek(offset)
                    file.readinto(vector.data)
            is_sound = _checksums(some["view"], vectors) == some["checksum"]
            if not is_sound.all():
                with suppress(StorageError):  # so that they are computed again
                    self._erase("view", some["view"][~is_sound], overwrite=False)
                vectors = vectors[is_sound]
            if len(vectors):
                yield places[start : start + _READ][is_sound], _decoded(vectors, width)

    def read(self, views: Array) -> tuple[Array, Array]:
        """Return all of `batches` at once."""
        parts = list(self.batches(views))
        if not parts:
            return np.zeros(0, int), np.zeros((0, 0), np.float32)
        places, vectors = zip(*parts, strict=True)
        return np.concatenate(places), np.concatenate(vectors)

    def get(self, image: str, box: Box | None, further: Sequence[ViewRecord] = ()) -> Array | None:
        _, vectors = self.read(np.array([view_key(image, box, further)], np.uint64))
        return vectors[0] if len(vectors) else None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with explained(self._folder):
            for folder in (self._folder.parents[1], self._folder.parent, self._folder):
                folder.mkdir(exist_ok=True)  # never the project's own, which may have been deleted
            with FileLock(self._folder / "lock"):
                yield

    def add(self, views: Sequence[Seen], vectors: Array) -> None:
        """Store the features [B, D] of some images, each with the arguments of `view_key`."""
        is_first = not self.version
        words = _encoded(vectors)
        entries = np.zeros(len(views), ENTRY)
        entries["view"] = np.array([view_key(*view) for view in views], np.uint64)
        entries["image"] = np.array([view_key(view[0], None) for view in views], np.uint64)
        entries["width"] = vectors.shape[1]
        entries["checksum"] = _checksums(entries["view"], words)
        with self._locked():
            with (self._folder / "vectors").open("ab") as file:
                entries["offset"] = file.tell() + words[0].nbytes * np.arange(len(views))
                file.write(words.data)
            with (self._folder / "index").open("ab") as file:
                file.truncate(file.tell() - file.tell() % ENTRY.itemsize)
                file.write(entries.tobytes())
        if is_first:
            indexes = self._folder.parent.glob("*/index")
            for old in sorted(indexes, key=lambda each: each.stat().st_mtime)[:-_BACKBONES_KEPT]:
                shutil.rmtree(old.parent, ignore_errors=True)

    def erase(self, images: Sequence[str]) -> None:
        """Overwrite the features of these images, and of every box on them."""
        keys = np.array([view_key(image, None) for image in images], np.uint64)
        self._erase("image", keys, overwrite=True)

    def _erase(self, field: str, keys: Array, *, overwrite: bool) -> None:
        with self._locked():
            entries = _entries(self._folder)
            for place in np.flatnonzero(np.isin(entries[field], keys)).tolist():
                _, _, offset, width, _ = entries[place].tolist()
                if overwrite:
                    _blank_out(self._folder / "vectors", offset, 4 * _words(width))
                _blank_out(self._folder / "index", place * ENTRY.itemsize, ENTRY.itemsize)
        _sorted_entries.cache_clear()


def _blank_out(path: Path, offset: int, size: int) -> None:
    with suppress(FileNotFoundError), path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))
