"""Ready-made features, to use in place of a data set's images."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.errors import DataError
from ecbm_core.schema import Array


def with_features(data: Dataset, path: Path) -> Dataset:
    """`path` is a .npy, or a .npz with `features`: one row per image. In a .npz, `image_id` may say
    which images they belong to, counting from 1 in the order that the data set lists them."""
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"features": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        features = arrays["features"].astype(np.float32)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is not a .npy file, or a .npz with a `features` array.") from error
    if "image_id" in arrays:
        if not _are_ids(arrays["image_id"], len(data)):
            raise DataError(f"{path.name}: image_id must hold whole numbers from 1 to {len(data)}.")
        data = data.take(arrays["image_id"] - 1)
    if features.ndim != 2 or len(features) != len(data) or not np.isfinite(features).all():
        raise DataError(
            f"{path.name} must hold a row of finite numbers for each of {len(data)} images, but "
            f"its shape is {features.shape}, or it holds NaN."
        )
    return replace(data, features=features, images=None, further_views=None)


def _are_ids(ids: Array, n_images: int) -> bool:
    if ids.dtype.kind not in "iu" or ids.ndim != 1:
        return False
    return bool(((ids >= 1) & (ids <= n_images)).all())
