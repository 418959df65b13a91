"""How both fitters use the order of a question's values.

A parameter with an entry for each value is fitted as a sum of cosines along the scale. The slowest
rises from one end to the other: it is a direction that the values share, as in ordinal regression.
Each quicker one is scaled down, so a ridge penalty holds it more firmly. Neighbouring values then
learn from each other's cases, and with enough cases each value can still go its own way.
"""

from functools import lru_cache

import numpy as np

from ecbm_core.schema import Array, Schema

_FALL = 1.0  # the j-th cosine is scaled by j to the power of minus this


@lru_cache
def smoother(size: int) -> Array:
    """Return the symmetric matrix [V, V] that scales the cosines. It keeps a constant as it is, and
    the total variance too."""
    pace = np.arange(1, size)
    cosines = np.cos(np.pi * np.outer(np.arange(size) + 0.5, pace) / size) * np.sqrt(2 / size)
    gains = pace**-_FALL
    return 1 / size + (cosines * gains / np.sqrt((gains**2).mean())) @ cosines.T


def _smoothed(x: Array, starts: Array, sizes: Array) -> Array:
    smooth = x.copy() if len(starts) else x
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        smooth[..., start : start + size] = x[..., start : start + size] @ smoother(size)
    return smooth


def along_values(schema: Schema, x: Array) -> Array:
    """Turn parameters [..., K] into their effect, or a gradient by that into one by them."""
    return _smoothed(x, schema.starts[schema.ordered], schema.sizes[schema.ordered])


def along_classes(schema: Schema, x: Array) -> Array:
    """As `along_values`, for [Y, ...]."""
    if not schema.class_is_ordered:
        return x
    return np.tensordot(smoother(len(x)), x, 1).astype(x.dtype)


def along_outputs(schema: Schema, x: Array) -> Array:
    """As `along_values`, for [R, Y + K]."""
    if not schema.has_order:
        return x
    of_classes, of_values = np.hsplit(x, [len(schema.classes)])
    return np.hstack([along_classes(schema, of_classes.T).T, along_values(schema, of_values)])
