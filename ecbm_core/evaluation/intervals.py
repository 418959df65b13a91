"""95% intervals in which a patient's cases count as one piece of evidence, not as several.

`patients` is [N] a number for each case. Where every case has its own, a share's interval is the
textbook one. docs/reference/statistics.md has the methods.
"""

from functools import lru_cache

import numpy as np

from ecbm_core.data.patients import design_effect, t_95
from ecbm_core.inference.binomial import wilson_ends
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array

RESAMPLES = 2000
MOST_UNITS = 1000  # more patients are resampled in so many random batches
Bounds = tuple[float, float]  # the lowest and the highest that a figure can be
SHARE, SIGNED, POSITIVE = (0.0, 1.0), (-1.0, 1.0), (0.0, np.inf)


def numbered(patients: Array) -> Array:
    """From 0 without gaps. If all the data is one patient's, it tells of that patient alone, and
    their cases count singly."""
    numbers = np.unique(patients, return_inverse=True)[1]
    return numbers if numbers.any() else np.arange(len(patients))


def wilson(p: float, n: float) -> Figure:
    """Return a share of `n` cases with Wilson's interval. `n` need not be whole."""
    low, high = wilson_ends(p, n)
    return Figure(value=p, low=float(low), high=float(high))


def effective_size(scores: Array, patients: Array) -> float:
    """How many independent cases would give the mean of `scores` as precisely."""
    patients, deviations = np.unique(patients, return_inverse=True)[1], scores - scores.mean()
    by_patient, sizes = np.bincount(patients, deviations), np.bincount(patients)
    return len(scores) / float(design_effect(by_patient, sizes, (deviations**2).sum()))


def effective_count(patients: Array) -> float:
    """Return how many patients there are; fewer, if some have most of the cases."""
    sizes = np.unique(patients, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def around(value: float, reach: float, bounds: Bounds) -> Figure:
    """Return the interval `value` ± `reach`, carried over to the logit scale between a figure's
    bounds. A loss has no upper one and a long tail, and takes the scale of its reciprocal."""
    lowest, highest = bounds
    below, above = value - lowest, highest - value
    if min(below, above) <= 0:
        low, high = value - reach, value + reach
    elif above == np.inf:
        low, high = (
            lowest + below / (1 + reach / below),
            lowest + below / max(0.1, 1 - reach / below),
        )
    else:
        odds = np.log(below / above) + np.array([-1, 1]) * reach * (1 / below + 1 / above)
        low, high = lowest + (highest - lowest) * (1 + np.tanh(odds / 2)) / 2
    return Figure(value=value, low=np.clip(low, lowest, value), high=np.clip(high, value, highest))


def _from_spread(value: float, spread: float, patients: float, bounds: Bounds) -> Figure:
    """Return the interval for a spread over so many patients, which understates the true one."""
    return around(value, spread * patients / (patients - 1) * float(t_95(patients)), bounds)


def share(hits: Array, patients: Array | None = None) -> Figure | None:
    """The share of True, with Wilson's interval; None if there is nothing to count."""
    if len(hits) == 0:
        return None
    n = len(hits) if patients is None else effective_size(hits, patients)
    return wilson(float(hits.mean()), n)


def paired_difference(hits: Array, others: Array, patients: Array) -> Figure | None:
    """The share of `hits` less that of `others` on the same cases, with Newcombe's interval."""
    if len(hits) == 0:
        return None
    n = effective_size(hits.astype(float) - others, patients)
    one, other = wilson(float(hits.mean()), n), wilson(float(others.mean()), n)
    covariance = (hits & others).mean() - one.value * other.value
    if covariance > 0:  # Newcombe's correction for continuity
        covariance = max(0, covariance - 0.5 / n)
    spread = hits.std() * others.std()
    correlation = covariance / spread if spread else 0

    def reach(a: float, b: float) -> float:
        return np.sqrt(max(0, a**2 - 2 * correlation * a * b + b**2))

    difference = one.value - other.value
    return Figure(
        value=difference,
        low=difference - reach(one.value - one.low, other.high - other.value),
        high=difference + reach(one.high - one.value, other.value - other.low),
    )


def midway(one: Figure | None, other: Figure | None) -> Figure | None:
    """The mean of two independent figures, whose intervals are squared and added."""
    if one is None or other is None:
        return None
    value = (one.value + other.value) / 2
    below = np.hypot(one.value - one.low, other.value - other.low) / 2
    above = np.hypot(one.high - one.value, other.high - other.value) / 2
    return Figure(value=value, low=value - below, high=value + above)


def by_influence(
    value: float, influence: Array, patients: Array, count: float, bounds: Bounds
) -> Figure | None:
    """Return an interval from how far each case moves the value, and the `count` of patients that
    its spread rests on. None if no case moves it."""
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], influence)
    if np.allclose(by_patient, 0, atol=1e-12) or count < 2:
        return None
    return _from_spread(value, np.sqrt((by_patient**2).sum()), count, bounds)


def resampling_units(patients: Array) -> Array:
    """[N] the unit that each case is drawn with: its patient, or a batch of whole patients."""
    patients = numbered(patients)
    count = patients.max() + 1
    if count <= MOST_UNITS:
        return patients
    return np.random.default_rng(0).permutation(count)[patients] % MOST_UNITS


@lru_cache(maxsize=2)
def draws(units: int, resamples: int = RESAMPLES) -> Array:
    """[R + 1, units] how often each unit is drawn; the first row is the data as it is."""
    drawn = np.random.default_rng(0).integers(units, size=(resamples, units))
    counts = [np.bincount(row, minlength=units) for row in drawn]
    return np.vstack([np.ones(units), *counts])


def bootstrapped(samples: Array, patients: Array, bounds: Bounds) -> Figure | None:
    """Return an interval from the spread of a figure over the rows of `draws`."""
    if np.isnan(value := float(samples[0])):
        return None
    count = max(2, effective_count(numbered(patients)))
    return _from_spread(value, float(np.nanstd(samples)), count, bounds)


def ratio(top: Array, bottom: Array) -> Array:
    """NaN where the bottom is 0."""
    return np.where(bottom > 0, top / np.maximum(bottom, 1e-9, dtype=float), np.nan)
