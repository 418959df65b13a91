"""How much less evidence cases are when they come from few patients."""

import numpy as np

from ecbm_core.inference.binomial import Z_95
from ecbm_core.schema import Array

_DOUBT = 0.5  # mistakes, which are taken to come with all their patient's cases


def freedom_of(patients: Array | float) -> Array:
    """Return the degrees of freedom of a spread over so many patients: half the usual ones. A few
    hard patients make most of it, so it is known less well than a normal variable's would be."""
    return np.maximum((patients - 1) / 2, 1)


def t_95(patients: Array | float) -> Array:
    """Return what takes the place of `Z_95` where a spread is estimated from so many patients."""
    from scipy.special import stdtrit

    return stdtrit(freedom_of(patients), 0.975)


def design_effect(deviations: Array, sizes: Array, if_independent: Array | float) -> Array:
    """Return how many cases are worth one independent case, for a mean over patients' cases.

    Along their first axis, `deviations` has each patient's sum of deviations from the mean, and
    `sizes` their number of cases. `if_independent` is the sum of the cases' squared deviations.

    The estimate is widened for the number of patients, as by Korn and Graubard. It is at most what
    it would be if all of a patient's cases were alike, which is also assumed where nothing shows
    otherwise. A few scattered mistakes show little, so it leans that way until there are many.
    """
    total = np.maximum(sizes.sum(0), 1)
    if_alike = np.maximum((sizes**2).sum(0) / total, 1)
    patients = total / if_alike  # fewer than there are, if some have most of the cases
    variance = (deviations**2).sum(0) * patients / np.maximum(patients - 1, 1)
    estimate = np.maximum((variance + _DOUBT * if_alike) / (if_independent + _DOUBT), 1)
    estimate *= (t_95(patients) / Z_95) ** 2
    is_shown = (if_independent > 0) & (patients >= 2)
    return np.where(is_shown, np.minimum(estimate, if_alike), if_alike)
