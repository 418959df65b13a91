"""95% intervals for every cell of a heatmap at once. docs/reference/statistics.md has the
methods."""

from typing import NamedTuple

import numpy as np

from ecbm_core.data import patients
from ecbm_core.inference.binomial import wilson_ends
from ecbm_core.schema import Array


class CellIntervals(NamedTuple):
    """Arrays of one shape, with NaN in the blank cells."""

    value: Array
    low: Array
    high: Array


def wilson(shares: Array, images: Array, design_effect: Array | float = 1.0) -> CellIntervals:
    """Wilson's interval for shares of so many images, which need not be whole numbers."""
    n = np.maximum(images / design_effect, np.clip(images, 1e-9, 1))
    return CellIntervals(shares, *wilson_ends(shares, n))


def difference(first: CellIntervals, second: CellIntervals) -> CellIntervals:
    """Newcombe's interval for the first share minus the second, taken as independent."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return CellIntervals(value, value - below, value + above)


def design_effect(counts: Array, images: Array) -> Array:
    """Return [C] how many images are worth one independent image, in each of C cells. `counts` and
    `images` are [P, C]: each patient's part of a cell's numerator and denominator."""
    total = np.maximum(images.sum(0), 1)
    share = counts.sum(0) / total
    return patients.design_effect(counts - share * images, images, total * share * (1 - share))
