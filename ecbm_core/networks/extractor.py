"""A backbone made ready for inference, whichever library runs it."""

from abc import ABC, abstractmethod

import numpy as np

from ecbm_core.networks.specs import Preprocessing
from ecbm_core.schema import Array


class Extractor(ABC):
    """[B, S, S, 3] bytes -> [B, D] features. An image's features never depend on the others in its
    batch. Threads can share it."""

    def __init__(self, preprocessing: Preprocessing, device: str, batch_size: int) -> None:
        self.preprocessing = preprocessing
        self.device = device
        self.batch_size = batch_size

    def __call__(self, pixels: Array, *, turns: bool | None = None) -> Array:
        """`turns` averages over four quarter turns; by default as the preprocessing says."""
        views = self._views(turns)
        step = self.images_in_a_batch(turns)
        batches = (pixels[start : start + step] for start in range(0, len(pixels), step))
        return np.concatenate([self._mean_of_views(batch, views) for batch in batches])

    def images_in_a_batch(self, turns: bool | None = None) -> int:
        return max(1, self.batch_size // self._views(turns))

    def _views(self, turns: bool | None) -> int:
        if turns is None:
            turns = self.preprocessing.turns
        return 4 if turns else 1

    def _mean_of_views(self, pixels: Array, views: int) -> Array:
        turned = np.concatenate([np.rot90(pixels, k, (1, 2)) for k in range(views)])
        features = self._features(turned.astype(np.uint8, copy=False))
        return features.reshape(views, len(pixels), -1).mean(0)

    @abstractmethod
    def _features(self, pixels: Array) -> Array:
        """Of at most `batch_size` images."""
