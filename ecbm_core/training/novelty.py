"""Fits the distance behind the warning about an unfamiliar image."""

from dataclasses import replace

import numpy as np

from ecbm_core.inference.doubts import Novelty
from ecbm_core.schema import Array

_AXES = 64
_FLAGGED = 0.02  # of held-out images, which sets the threshold


def fit_novelty(
    train: Array, held_out: Array, *, most_axes: int = _AXES, flagged: float = _FLAGGED
) -> Novelty:
    """The distance from the features `train` [N, D], and its threshold from `held_out`."""
    from sklearn.utils.extmath import randomized_svd  # which takes seconds to import

    train = train.astype(np.float32)
    mean = train.mean(0)
    spread = train.std(0)
    scale = spread + 0.1 * spread.mean() + 1e-6
    z = (train - mean) / scale
    rank = max(1, min(most_axes, len(z) // 8, z.shape[1] // 2))
    _, singular, axes = randomized_svd(z, rank, n_iter=2, random_state=0)
    along = singular**2 / len(z)
    across = (z.var(0).sum() - along.sum()) / max(1, z.shape[1] - rank)
    variances = np.maximum(np.append(along, across), 1e-4)
    novelty = Novelty(mean, scale, axes.T, variances, threshold=np.ones(1))
    threshold = np.quantile(novelty.distance(held_out), [1 - flagged], method="higher")
    return replace(novelty, threshold=threshold)
