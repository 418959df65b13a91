"""From a model's own doubt to how often it is wrong, as the random checks show.

    logit P(wrong) = x + a + k * known + t * x + b . stretches(x) + c[question],    x = logit(doubt)

`known` says that the model has learned from other answers on the case, which can make it too sure.
The coefficients have Gaussian priors around 0, and their posterior is taken as Gaussian (Laplace).
The prior on `a` is wide, so without checks the model's confidence says next to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ecbm_core.schema import Array

DRAWS = 500
UPPER = 0.975  # the quantile at a 95% interval's upper end
_KNOTS = np.array([-6.0, -4.0, -2.0, -0.5])
LEAST_DOUBT = 1e-4
_LEVEL = 2.0  # prior standard deviations: of a,
_KNOWN = 0.5  # of k,
_TEMPERATURE = 0.7  # of t, since a model can be too modest or too sure all along,
_SLOPE = 0.35  # of the slope beside each knot,
_QUESTION = 0.5  # and of c
# Of the log odds, between the cross-validated guesses and the final model's. With few answers, the
# quarter that a fold leaves out changes a model more.
_MISMATCH = 0.18
_EARLY_MISMATCH = 5.0  # over the root of the checks
_MOST_MISMATCH = 0.5
# Of their slope, over the root of the checks. It counts most for the sure labels that stay open.
_SLOPE_MISMATCH = 2.0


def log_odds(doubt: Array) -> Array:
    return logit(np.clip(doubt, LEAST_DOUBT, 1 - LEAST_DOUBT))


def _terms(x: Array, is_known: Array) -> Array:
    """Return the regression's inputs [B, P]: 1, known, x, and how far x has gone along each stretch
    between the knots."""
    edges = np.concatenate([[-np.inf], _KNOTS, [np.inf]])
    middle = np.clip(_KNOTS[2], edges[:-1], edges[1:])
    stretches = np.clip(x[:, None], edges[:-1], edges[1:]) - middle
    return np.column_stack([np.ones(len(x)), is_known, x - _KNOTS[2], stretches])


@dataclass(frozen=True)
class ErrorRates:
    shared: Array  # [DRAWS, P] from the posterior
    by_question: Array  # [DRAWS, Q]
    clustering: float  # by how much a case's labels going wrong together widens a variance

    def chance_wrong(self, x: Array, is_known: Array, columns: Array) -> Array:
        """Return [DRAWS, B] the chance that labels with the log odds of doubt `x` [B] are wrong."""
        return expit(x + self.shared @ _terms(x, is_known).T + self.by_question[:, columns])


def _mismatch(checks: int) -> float:
    return float(np.clip(_EARLY_MISMATCH / np.sqrt(1 + checks), _MISMATCH, _MOST_MISMATCH))


def calibrate(
    x: Array, is_known: Array, columns: Array, cases: Array, is_wrong: Array, questions: int
) -> ErrorRates:
    """Fit the model's error rates to the random checks. Each argument but the last has an entry for
    each check."""
    terms = _terms(x, is_known)
    shared = terms.shape[1]
    design = np.hstack([terms, np.eye(questions)[columns]])
    slopes = [_SLOPE] * (len(_KNOTS) + 1)
    spread = np.array([_LEVEL, _KNOWN, _TEMPERATURE, *slopes, *[_QUESTION] * questions])
    precision = np.diag(spread**-2.0)
    best = np.zeros(len(spread))
    for _ in range(30):
        p = expit(x + design @ best)
        information = design.T * (p * (1 - p)) @ design
        step = np.linalg.solve(
            information + precision, design.T @ (is_wrong - p) - precision @ best
        )
        best += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    residuals = is_wrong - p
    by_case = np.bincount(np.unique(cases, return_inverse=True)[1], residuals)
    clustering = max(1.0, ((by_case**2).sum() + 1) / ((residuals**2).sum() + 1))
    covariance = np.linalg.inv(information / clustering + precision)
    # Where mistakes are rare the posterior is skewed, and its mean lies below its peak.
    variances = ((design @ covariance) * design).sum(1)
    skew = design.T @ (variances * p * (1 - p) * (1 - 2 * p)) / clustering
    mean = best - covariance @ skew / 2
    covariance[0, 0] += _mismatch(len(x)) ** 2
    steeper = mean.copy()  # coefficients that add the whole curve once more, with x itself
    steeper[[0, 2]] += _KNOTS[2], 1
    covariance += np.outer(steeper, steeper) * _SLOPE_MISMATCH**2 / (1 + len(x))
    draws = np.random.default_rng(0).multivariate_normal(mean, covariance, DRAWS, method="cholesky")
    return ErrorRates(draws[:, :shared], draws[:, shared:], clustering)
