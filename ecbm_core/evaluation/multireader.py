"""Multi-reader, multi-case analysis: figures that hold for other readers like these, too.

This is Obuchowski and Rockette's method with Hillis's degrees of freedom. For J readers' figures,

    variance of their mean = (MS(R) + J max(Cov2, 0)) / J
    degrees of freedom = (J - 1) (J variance / MS(R))^2

where MS(R) is the figures' variance, and Cov2 the mean covariance of two readers' figures, from a
jackknife over patients. Comparing two conditions is the same analysis of each reader's difference.
The interval is taken on the logit scale, which holds the truth more often near 0 and 1.

With few readers or patients that interval is too narrow. Readers who agree by chance make MS(R)
small, which lowers the variance and raises the degrees of freedom at once; and Cov2 is taken as
known. So the reported interval is widened, and the published test is given beside it:

    MS(R) is at least Var - Cov2, which the cases alone give it; Var is a reader's own variance
    1 / degrees of freedom = w / (J - 1) + (1 - w) / (the patients' degrees of freedom)

where w is the share of the variance that comes from MS(R). This weighs the two parts as Cochran and
Cox's test weighs their t values. The degrees of freedom are never more than Hillis's.
"""

from typing import NamedTuple

import numpy as np

from ecbm_core.data.patients import freedom_of
from ecbm_core.evaluation.intervals import SHARE, SIGNED, Bounds, around, effective_count
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array

_NO_VARIANCE = 1e-15


class TTest(NamedTuple):
    figure: Figure
    standard_error: float
    freedom: float  # degrees of
    p: float  # two-sided, for a mean of 0


class OverReaders(NamedTuple):
    """The mean of the readers' figures: a `TTest` that is widened for few readers and patients."""

    figure: Figure
    standard_error: float
    freedom: float
    p: float
    readers: int
    hillis: TTest | None  # as published; None where that finds no variance


class Figures(NamedTuple):
    accuracy: OverReaders | None
    sensitivity: OverReaders | None = None
    specificity: OverReaders | None = None
    auc: OverReaders | None = None


class _Jackknife(NamedTuple):
    figures: Array  # [J, 1 + P] over all patients, and then without each; NaN without a case
    patients: float  # how many they rest on


def _t_test(mean: float, variance: float, freedom: float, bounds: Bounds) -> TTest:
    from scipy.stats import t

    error = float(variance**0.5)
    figure = around(mean, t.ppf(0.975, freedom) * error, bounds)
    return TTest(figure, error, float(freedom), float(2 * t.sf(abs(mean) / error, freedom)))


def over_readers(
    by_reader: Array, variance: float, covariance: float, patients: float, bounds: Bounds
) -> OverReaders | None:
    """Analyse readers' figures [J], given their Var and Cov2. None if nothing varies."""
    count, mean, between = len(by_reader), float(by_reader.mean()), by_reader.var(ddof=1)
    of_cases, hillis = max(covariance, 0), None
    if (total := between / count + of_cases) > _NO_VARIANCE:
        freedom = min(1e6, (count - 1) * (count * total / max(between, 1e-30)) ** 2)
        hillis = _t_test(mean, total, freedom, bounds)
    of_readers = max(between, variance - of_cases) / count
    if (total := of_readers + of_cases) <= _NO_VARIANCE:
        return None
    freedom = total / (of_readers / (count - 1) + of_cases / float(freedom_of(patients)))
    freedom = min(freedom, hillis.freedom) if hillis else freedom
    return OverReaders(*_t_test(mean, total, freedom, bounds), count, hillis)


def _jackknifed(scores: Array, counts: Array, patients: Array) -> _Jackknife:
    """Return each reader's mean of the `scores` that `counts` marks."""
    sums, sizes = (
        np.array([np.bincount(patients, row, patients.max() + 1) for row in each], float)
        for each in (scores * counts, counts)
    )
    sums, sizes = (
        each.sum(1, keepdims=True) - np.pad(each, ((0, 0), (1, 0))) for each in (sums, sizes)
    )
    count = effective_count(patients[counts.any(0)]) if counts.any() else 0
    return _Jackknife(sums / np.where(sizes > 0, sizes, np.nan), count)


def _analysed(jackknifed: _Jackknife, bounds: Bounds) -> OverReaders | None:
    whole = jackknifed.figures[~np.isnan(jackknifed.figures).any(1)]
    if len(whole) < 2:
        return None
    patients = whole.shape[1] - 1
    covariances = np.cov(whole[:, 1:]) * (patients - 1) ** 2 / patients
    own, shared = np.diag(covariances).mean(), covariances[np.triu_indices(len(whole), 1)].mean()
    return over_readers(whole[:, 0], own, shared, jackknifed.patients, bounds)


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

    def right(wanted: Array, among: Array | bool, is_binary: bool) -> _Jackknife:
        def hits(classes: Array) -> Array:
            return 1.0 * ((classes == positive if is_binary else classes) == wanted)

        scores = hits(said) - (0 if before is None else hits(before))
        return _jackknifed(scores[:, is_used], (counts & among)[:, is_used], numbers)

    accuracy = _analysed(right(truth, True, False), bounds)
    if positive is None:
        return Figures(accuracy)
    is_positive = truth == positive
    found, cleared = (right(is_positive, kind, True) for kind in (is_positive, ~is_positive))
    both = _Jackknife((found.figures + cleared.figures) / 2, min(found.patients, cleared.patients))
    return Figures(accuracy, *(_analysed(each, bounds) for each in (found, cleared, both)))
