"""95% intervals in which a patient's cases count as one piece of evidence, not as several.

`patients` is [N] a number for each case. Where every case has its own, each interval here is the
textbook one. docs/reference/statistics.md has the methods.
"""

from functools import lru_cache

import numpy as np

from ecbm_core.inference.binomial import Z_95, wilson_ends
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array

RESAMPLES = 2000
MOST_UNITS = 1000  # more patients are resampled in so many random batches


def numbered(patients: Array) -> Array:
    """From 0 without gaps. A lone patient can't be compared with others, so their cases are."""
    numbers = np.unique(patients, return_inverse=True)[1]
    return numbers if numbers.any() else np.arange(len(patients))


def wilson(p: float, n: float) -> Figure:
    """Return a share of `n` cases with Wilson's interval. `n` need not be whole."""
    low, high = wilson_ends(p, n)
    return Figure(value=p, low=float(low), high=float(high))


def effective_size(scores: Array, patients: Array) -> float:
    """How many independent cases would give the mean of `scores` as precisely."""
    patients = numbered(patients)
    deviations = scores - scores.mean()
    if not deviations.any():  # nothing shows how alike a patient's cases are, so assume wholly
        return float(patients.max() + 1)
    design_effect = (np.bincount(patients, deviations) ** 2).sum() / (deviations**2).sum()
    return len(scores) / max(1.0, design_effect)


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
    value: float, influence: Array, patients: Array, *, lowest: float = 0
) -> Figure | None:
    """A normal interval, from how far each case moves the value. None if no case moves it."""
    by_patient = np.bincount(numbered(patients), influence)
    if np.allclose(by_patient, 0, atol=1e-12):
        return None
    reach = Z_95 * np.sqrt(len(by_patient) * by_patient.var(ddof=1))
    return Figure(value=value, low=max(lowest, value - reach), high=min(1, value + reach))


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


def bootstrapped(samples: Array) -> Figure | None:
    """A percentile interval, from a figure's value in each row of `draws`."""
    value = samples[0]
    if np.isnan(value):
        return None
    low, high = np.nanquantile(samples, [0.025, 0.975])
    return Figure(value=value, low=min(low, value), high=max(high, value))


def ratio(top: Array, bottom: Array) -> Array:
    """NaN where the bottom is 0."""
    return np.where(bottom > 0, top / np.maximum(bottom, 1e-9, dtype=float), np.nan)
