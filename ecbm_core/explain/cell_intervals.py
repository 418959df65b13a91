"""95% intervals for every cell of a heatmap at once. docs/reference/statistics.md has the
methods."""

from typing import NamedTuple

import numpy as np

from ecbm_core.inference.binomial import Z_95, wilson_ends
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
    """[C] how many images are worth one independent image, in each of C cells.

    `counts` and `images` are [P, C]: each patient's part of a cell's numerator and denominator.
    The estimate is widened for the number of patients, as by Korn and Graubard. It is at most
    what it would be if all of a patient's images were alike, which is also assumed where nothing
    shows otherwise.
    """
    from scipy.special import stdtrit

    total = np.maximum(images.sum(0), 1)
    share = counts.sum(0) / total
    if_alike = np.maximum((images**2).sum(0) / total, 1)
    patients = total / if_alike  # fewer than there are, if some have most of the images
    freedom = np.maximum(patients - 1, 1)
    variance = ((counts - share * images) ** 2).sum(0) * patients / freedom
    binomial = total * share * (1 - share)
    estimate = np.maximum(variance / np.maximum(binomial, 1e-12), 1)
    estimate *= (stdtrit(freedom, 0.975) / Z_95) ** 2
    return np.where((binomial > 0) & (patients >= 2), np.minimum(estimate, if_alike), if_alike)
