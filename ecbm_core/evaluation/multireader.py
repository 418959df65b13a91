"""Multi-reader, multi-case analysis: figures that hold for other readers like these, too.

This is Obuchowski and Rockette's method with Hillis's degrees of freedom. For J readers' figures,

    variance of their mean = (MS(R) + J max(Cov2, 0)) / J
    degrees of freedom = (J - 1) (J variance / MS(R))^2

where MS(R) is the figures' variance, and Cov2 the mean covariance of two readers' figures, from a
jackknife over patients. Comparing two conditions is the same analysis of each reader's difference.
The interval is taken on the logit scale, which holds the truth more often near 0 and 1.
"""

from typing import NamedTuple

import numpy as np

from ecbm_core.evaluation.intervals import SHARE, SIGNED, Bounds, around
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array


class OverReaders(NamedTuple):
    """The mean of the readers' figures."""

    figure: Figure
    readers: int
    standard_error: float
    freedom: float  # degrees of
    p: float  # two-sided, for a mean of 0


class Figures(NamedTuple):
    accuracy: OverReaders | None
    sensitivity: OverReaders | None = None
    specificity: OverReaders | None = None
    auc: OverReaders | None = None


def over_readers(by_reader: Array, covariance: float, bounds: Bounds) -> OverReaders | None:
    """Analyse readers' figures [J], given their Cov2. None if nothing varies."""
    from scipy.stats import t

    count, mean, between = len(by_reader), float(by_reader.mean()), by_reader.var(ddof=1)
    variance = between / count + max(covariance, 0)
    if variance < 1e-15:
        return None
    freedom = min(1e6, (count - 1) * (count * variance / max(between, 1e-30)) ** 2)
    reach, p = t.ppf(0.975, freedom) * variance**0.5, 2 * t.sf(abs(mean) / variance**0.5, freedom)
    return OverReaders(around(mean, reach, bounds), count, variance**0.5, float(freedom), float(p))


def _jackknifed(scores: Array, counts: Array, patients: Array) -> Array:
    """Return [J, 1 + P] each reader's mean of the `scores` that `counts` marks: over all patients,
    and then without each. NaN where that leaves no case."""
    sums, sizes = (
        np.array([np.bincount(patients, row, patients.max() + 1) for row in each], float)
        for each in (scores * counts, counts)
    )
    sums, sizes = (
        each.sum(1, keepdims=True) - np.pad(each, ((0, 0), (1, 0))) for each in (sums, sizes)
    )
    return sums / np.where(sizes > 0, sizes, np.nan)


def _analysed(jackknifed: Array, bounds: Bounds) -> OverReaders | None:
    whole = jackknifed[~np.isnan(jackknifed).any(1)]
    if len(whole) < 2:
        return None
    patients = whole.shape[1] - 1
    covariances = np.cov(whole[:, 1:]) * (patients - 1) ** 2 / patients
    return over_readers(whole[:, 0], covariances[np.triu_indices(len(whole), 1)].mean(), bounds)


def analyse(
    truth: Array, said: Array, patients: Array, *, positive: int | None, before: Array | None = None
) -> Figures:
    """Analyse the classes that readers `said` [J, N], which are negative where they gave none. With
    an earlier reading, analyse the change over the cases that a reader read both times. A reader
    counts for a figure if it rests on two patients or more."""
    counts = (truth >= 0) & (said >= 0) & (True if before is None else before >= 0)
    if not (is_used := counts.any(0)).any():
        return Figures(None)
    numbers = np.unique(patients[is_used], return_inverse=True)[1]
    bounds = SHARE if before is None else SIGNED

    def right(wanted: Array, among: Array | bool, is_binary: bool) -> Array:
        def hits(classes: Array) -> Array:
            return 1.0 * ((classes == positive if is_binary else classes) == wanted)

        scores = hits(said) - (0 if before is None else hits(before))
        return _jackknifed(scores[:, is_used], (counts & among)[:, is_used], numbers)

    accuracy = _analysed(right(truth, True, False), bounds)
    if positive is None:
        return Figures(accuracy)
    is_positive = truth == positive
    found, cleared = (right(is_positive, kind, True) for kind in (is_positive, ~is_positive))
    return Figures(
        accuracy, *(_analysed(e, bounds) for e in (found, cleared, (found + cleared) / 2))
    )
