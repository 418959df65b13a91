"""From a label's doubt to the chance that it is wrong, and how many wrong labels are left.

A doubted label is often right, since the model errs too. So the chance is calibrated:

    logit chance = shift + slope * logit doubt

The prior puts the share of wrong labels near a first estimate, give or take a factor of 2. Each
label that somebody keeps or changes then updates it, on a grid of shares and slopes.

That curve misses the errors which the model shares, since those are never shown. They are added
to the count: a share of all errors up to twice that of the labels which the model disagrees with.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ecbm_core.schema import Array

_SHARES = np.geomspace(0.0002, 0.4, 60)
_SLOPES = np.geomspace(0.5, 3, 13)
_USUAL_SLOPE = 1.3  # a model that learned from some wrong labels hedges
_PLAUSIBLE = 0.015  # added to the first estimate, which misses the errors that look right
_SPREAD_OF_SHARE, _SPREAD_OF_SLOPE = 0.65, 0.35  # of their logarithms
_BINS = np.linspace(-7, 7, 141)  # of logit doubt
_DRAWS = 4000


def share_of_flips(of_value: Array, of_other: Array, sizes: Array) -> float:
    """Return the share of random flips that best explains some labels, by maximum likelihood.

    The arguments [L] are each label's probability, that of the likeliest other value, and how many
    values there are. A model that learned from flipped labels hedges, so it may be sharpened.
    """
    step = 1 + len(sizes) // 20_000
    own, other, sizes = of_value[::step] + 1e-9, of_other[::step] + 1e-9, sizes[::step]
    rest = np.maximum(1 - own - other, 0)

    def likelihoods(power: float) -> Array:
        right = own**power / (own**power + other**power + rest**power)
        flips = _SHARES[:, None]
        return np.log(right * (1 - flips) + (1 - right) * flips / (sizes - 1)).sum(1)

    return float(_SHARES[np.max([likelihoods(p) for p in (0.7, 1, 1.3, 1.6, 2)], 0).argmax()])


def _bin_of(doubt: Array) -> Array:
    log_odds = logit(np.clip(doubt, *expit(_BINS[[0, -1]])))
    return np.rint(np.interp(log_odds, _BINS, np.arange(len(_BINS)))).astype(int)


@dataclass(frozen=True)
class ErrorsLeft:
    """How many labels are wrong still, with a rough range. That is no confidence interval: the
    labels are looked at by doubt and not at random, so nothing tests the curve on the rest."""

    estimate: int
    low: int
    high: int


class ErrorChances:
    """The calibration, from the doubts [L] of the labels that are open, and those [D] of the ones
    that somebody has looked at, with whether each `was_wrong`."""

    def __init__(self, doubts: Array, decided: Array, was_wrong: Array, share: float) -> None:
        self._open, wrong, right = (
            np.bincount(_bin_of(each), minlength=len(_BINS))
            for each in (doubts, decided[was_wrong], decided[~was_wrong])
        )
        every = self._open + wrong + right + 1e-9
        self._found, self._share_open = wrong.sum(), self._open.sum() / every.sum()
        self._share_doubted = every[_BINS > 0].sum() / every.sum()
        shifts, logits = np.linspace(-25, 10, 141), []
        for slope in _SLOPES:  # find the shift that gives each share
            shares = expit(shifts[:, None] + slope * _BINS) @ every / every.sum()
            logits.append(
                np.interp(np.log(_SHARES), np.log(shares), shifts)[:, None] + slope * _BINS
            )
        log_odds = np.concatenate(logits)  # [slopes x shares, bins]
        off_centre = np.log(_SHARES / (share + _PLAUSIBLE)) / _SPREAD_OF_SHARE
        log_weights = (
            -(
                off_centre**2 + (np.log(_SLOPES / _USUAL_SLOPE)[:, None] / _SPREAD_OF_SLOPE) ** 2
            ).ravel()
            / 2
        )
        log_weights -= np.logaddexp(0, -log_odds) @ wrong + np.logaddexp(0, log_odds) @ right
        weights = np.exp(log_weights - log_weights.max())
        self._weights, self._chances = weights / weights.sum(), expit(log_odds)

    def of(self, doubts: Array) -> Array:
        """Return the chance that labels with these doubts are wrong."""
        return np.interp(
            logit(np.clip(doubts, 1e-6, 1 - 1e-6)), _BINS, self._weights @ self._chances
        )

    def left(self) -> ErrorsLeft:
        rng = np.random.default_rng(0)
        expected = rng.choice(self._chances @ self._open, _DRAWS, p=self._weights)
        shared = rng.uniform(0, 2 * self._share_doubted, _DRAWS) * self._share_open
        expected += shared * (expected + self._found)
        counts = np.minimum(rng.poisson(expected), self._open.sum())
        return ErrorsLeft(*np.quantile(counts, [0.5, 0.05, 0.95]).round().astype(int).tolist())
