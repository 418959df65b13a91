"""How a model knows the images that it learned from, without their names or their pixels.

A fingerprint is 8 bytes of a hash of the decoded pixels. So it holds for a renamed file, and for
one that was saved again without loss, but not for a resized or recompressed copy.
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from PIL import Image

from ecbm_core.data.dataset import Dataset, View
from ecbm_core.errors import ImageError
from ecbm_core.images.decode import open_image
from ecbm_core.images.levels import is_flat
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.schema import Array

_STORED_AS = "trained_on/fingerprints"
_UNREADABLE = 0


def _fingerprint(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def of_image(image: Image.Image) -> int:
    return _fingerprint(repr(image.size).encode() + image.tobytes())


def _of_view(view: View) -> int:
    try:
        image = open_image(view.path, frame=view.frame)
    except ImageError:
        return _UNREADABLE
    if view.frame and is_flat(image):  # unrelated loops may each have a blank frame
        return _UNREADABLE
    return of_image(image)


def of_views(views: Sequence[View]) -> Array:
    """Return the fingerprint of each view's whole picture."""
    whole = [view._replace(crop=None) for view in views]
    distinct = list(dict.fromkeys(whole))
    with ThreadPoolExecutor(4) as pool:
        found = dict(zip(distinct, pool.map(_of_view, distinct), strict=True))
    return np.array([found[view] for view in whole], dtype=np.uint64)


def of_each(data: Dataset) -> Array:
    """Return the fingerprints of all the views, row after row; or of ready-made features, if those
    stand in their place."""
    if data.images is None:
        found = [_fingerprint(vector.astype("<f4").tobytes()) for vector in data.vectors]
        return np.array(found, dtype=np.uint64)
    return of_views([view for case in data.cases for view in case])


def _known_to(model: Model | None) -> Array:
    stored = read_arrays(model.folder, TABLES, _STORED_AS) if model else {}
    return stored.get("", np.zeros(0, dtype=np.uint64))


@lru_cache(maxsize=4)
def known_to(model: Model) -> frozenset[int]:
    """Return the fingerprints of the images that a model learned from, or was tuned on."""
    return frozenset(_known_to(model).tolist())


def to_remember(fingerprints: Array, start: Model | None) -> dict[str, Array]:
    """For the model's tables. They are sorted, so that none can be matched to a row."""
    everything = np.union1d(fingerprints, _known_to(start))
    return {_STORED_AS: everything[everything != _UNREADABLE]}


def trained_on(model: Model, data: Dataset) -> Array:
    """[N] whether the model is known to have learned from, or been tuned on, any view of a row."""
    known = _known_to(model)
    if not len(known):
        return np.zeros(len(data), dtype=bool)
    sizes = 1 if data.images is None else np.array([len(case) for case in data.cases], int)
    rows = np.repeat(np.arange(len(data)), sizes)
    return np.isin(np.arange(len(data)), rows[np.isin(of_each(data), known)])
