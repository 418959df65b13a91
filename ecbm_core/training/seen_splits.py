"""How a model knows the split that each image was in, so that a project can mark its cases.

`fingerprints` go by the pixels, which takes decoding every image. These keys go by the file's
content, as a project's ids of images do, and so a project can look them up at once.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from ecbm_core.data.dataset import SPLITS, Dataset
from ecbm_core.images.boxes import Box
from ecbm_core.images.files import frame_ids
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.schema import Array
from ecbm_core.storage.paths import picture_path

_STORED_AS = "seen_splits/"


def _keys(image: str, box: Box | None) -> list[int]:
    """Return the key of a region, and then that of its image."""
    texts = f"{image} {[int(side) for side in box or ()]}", image
    return [int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) for text in texts]


def _image_ids(path: Path, frames: int) -> list[str]:
    """Return the ids that a project gives to the first frames of a file."""
    if path == picture_path(path.name, path.parent.parent):  # a project's own, named by its id
        return [path.name] * frames
    with suppress(OSError):
        return frame_ids(path.read_bytes(), frames)
    return [""] * frames


def to_remember(data: Dataset, start: Model | None) -> dict[str, Array]:
    """Return the keys of each split, for a new model's tables. They are sorted, so that none can
    be matched to a row. What `start` was trained on stays so."""
    keys: dict[str, set[int]] = {split: set() for split in SPLITS}
    if start:
        keys["train"] = {key for key, split in known_to(start).items() if split == "train"}
    if data.images is not None:
        cases = data.cases
        frames: dict[Path, int] = {}
        for view in (view for case in cases for view in case):
            frames[view.path] = max(frames.get(view.path, 0), view.frame + 1)
        ids = {path: _image_ids(path, count) for path, count in frames.items()}
        for case, split in zip(cases, data.splits, strict=True):
            for view in case:
                keys[split].update(_keys(ids[view.path][view.frame], view.crop))
    return {_STORED_AS + name: np.array(sorted(k), np.uint64) for name, k in keys.items() if k}


@lru_cache(maxsize=4)
def _read(folder: Path, _version: str) -> dict[int, str]:
    stored = read_arrays(folder, TABLES, _STORED_AS)
    in_order = [split for split in reversed(SPLITS) if split in stored]  # so that "train" wins
    return {key: split for split in in_order for key in stored[split].tolist()}


def known_to(model: Model) -> dict[int, str]:
    """Return each key's split. A bundled model, or one from an earlier release, has none."""
    return _read(model.folder, model.version)


def split_of(known: dict[int, str], views: Iterable[tuple[str, Box | None]]) -> str | None:
    """Return the split of a case with these images and regions; None if the model has seen none.
    A region that it has not seen goes by its image, and one view that it learned from is enough."""
    found = {next((known[k] for k in _keys(*view) if k in known), None) for view in views}
    return next((split for split in SPLITS if split in found), None)
