"""The near copies among image files. `images/copies.py` says what those are."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from ecbm_core.errors import ImageError
from ecbm_core.images import copies
from ecbm_core.images.decode import open_image
from ecbm_core.schema import Array

_BATCH = 256  # files at a time
_NONE = bytes(8 * copies.WORDS)


def _sketch(path: Path) -> Array | None:
    with suppress(ImageError):  # which is reported when the image is used
        return copies.sketch_of(open_image(path))
    return None


@lru_cache(maxsize=50_000)
def _remembered_signature(path: Path, *version: int) -> bytes:
    """Cache a signature, since a command may read its table twice. `version` is for the key."""
    sketch = _sketch(path)
    return _NONE if sketch is None else copies.signature_of(sketch).tobytes()


def _signature(path: Path) -> bytes:
    with suppress(OSError):
        status = path.stat()
        return _remembered_signature(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _NONE


def _signatures(paths: Sequence[Path]) -> Array:
    with ThreadPoolExecutor(4) as pool:
        batches = (paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH))
        found = b"".join(each for some in batches for each in pool.map(_signature, some))
    return np.frombuffer(found, np.uint64).reshape(-1, copies.WORDS)


def originals_of(paths: Sequence[Path], signatures: Array | None = None) -> dict[Path, Path]:
    """Return for each of some different files the first that it is a near copy of, or itself. A
    file is judged by its first frame. Every one is decoded, unless the `signatures` are given."""
    sketch_of = lru_cache(maxsize=_BATCH)(_sketch)
    first = copies.originals(
        _signatures(paths) if signatures is None else signatures,
        lambda one, other: copies.are_copies(sketch_of(paths[one]), sketch_of(paths[other])),
    )
    return {path: paths[place] for path, place in zip(paths, first.tolist(), strict=True)}
