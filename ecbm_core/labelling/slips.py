"""How likely each answer is to be a mistake, going by its person's second looks.

A person slips to another value on a share e of their answers, and lets a share o of a grid's wrong
values stand. If a model that did not see an answer gives it the probability q, among K values,

    odds(the answer is wrong) = exp(b x + c) (e + o [it confirmed a grid's value])

where x = log((1 - q) / q), less log(K - 1) outside a grid. b and c allow for a model that is too
sure or too modest. A second look is asked blind, so it only slips. The posterior of (e, o, b, c) is
summed exactly over a lattice, for each person.
"""

import itertools
import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from ecbm_core.labelling.calibration import DRAWS, UPPER
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix, has_reason

_STEP, _REACH = 0.5, 8  # of x
_X = np.arange(-_REACH, _REACH + _STEP, _STEP)
_UNJUDGED_TILE = 0.75  # q of a confirmed value on which the present model has no view
# However careful somebody has been, a very surprising answer is worth a look, as if e and o were:
_LEAST = (0.004, 0.02)
_LAST_GAIN = 0.25  # of the share of labels that may be wrong
# A small project can't show that mistakes are rare. So they count as none once second looks at
# these shares of the answers have changed nothing: of those beyond the first few, and of tiles.
_FIRST_FEW, _ENOUGH_LOOKS = 50, (0.1, 0.125)


class _Looks(IntEnum):
    """What has become of an answer."""

    ONCE = 0
    REPEATED = 1
    CHANGED = 2
    CHANGED_BACK = 3  # by a third look
    CHANGED_TWICE = 4  # the third look too differs from the first


class _Lattice(NamedTuple):
    """G sets of parameters. A cell is an answer's `_Looks`, whether it was a tile, and its x."""

    e: Array  # [G]
    o: Array  # [G]
    log_prior: Array  # [G]
    log_likelihood: Array  # [G, cells] of the later looks
    is_wrong: Array  # [G, cells] the chance that the value which stands is wrong
    least: Array  # [cells] the same under `_LEAST`


def _rates(none: float, usual: float, lowest: float, highest: float) -> list[tuple[float, float]]:
    """Return rates with their prior weights: 0, and a log-normal spread about the usual one."""
    rates = np.geomspace(lowest, highest, 14)
    weights = softmax(-0.5 * (np.log(rates / usual) / 1.2) ** 2)
    return [(0, none), *zip(rates, (1 - none) * weights, strict=True)]


def _outcomes(e: Array, o: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """Return [G, cells] the likelihood, and the chance of being wrong. Each argument is [G, 1]."""
    odds = np.hstack([np.exp(b * _X + c) * rate for rate in (e, e + o)])
    one, same = np.ones_like(e), e / 2  # `same`: a slip to one particular value
    # For each of `_Looks`: its chance if the first answer was wrong, and if it was right.
    if_wrong = [one, same, 1 - same, (1 - same) * same, (1 - same) * (1 - same)]
    if_right = [one, 1 - e, e, e * (1 - e), e * e]
    wrong = np.stack([odds * each for each in if_wrong], 1)
    either = wrong + np.stack(if_right, 1) + 1e-12
    is_wrong = wrong / either
    for looks in (_Looks.CHANGED, _Looks.CHANGED_TWICE):  # the first value is gone
        is_wrong[:, looks] = 1 - is_wrong[:, looks] * (1 - same)
    return (either / (1 + odds[:, None])).reshape(len(e), -1), is_wrong.reshape(len(e), -1)


@cache
def _lattice() -> _Lattice:
    axes = (
        _rates(none=0.6, usual=0.02, lowest=0.002, highest=0.3),
        _rates(none=0.55, usual=0.15, lowest=0.01, highest=1),
        [(0.25, 0.1), (0.5, 0.25), (0.75, 0.3), (1, 0.25), (1.3, 0.1)],
        [(-0.7, 0.25), (0, 0.45), (0.7, 0.25), (1.5, 0.05)],
    )
    points, weights = np.array(list(itertools.product(*axes))).transpose(2, 1, 0)
    likelihood, is_wrong = _outcomes(*points[:, :, None])
    _, (least,) = _outcomes(*np.array([*_LEAST, 1, 0])[:, None, None])
    log_likelihood, is_wrong = (each.astype(np.float32) for each in (np.log(likelihood), is_wrong))
    return _Lattice(points[0], points[1], np.log(weights).sum(0), log_likelihood, is_wrong, least)


@dataclass(frozen=True)
class Slips:
    """One person's answers that nobody else has given or settled, and how many are wrong."""

    places: Array  # [B] in `AnswerMatrix.trusted`
    columns: Array  # [B]
    cells: Array  # [B] of the lattice
    drawn: Array  # [DRAWS] points of the lattice, from the posterior
    looks_due: int  # before they count as careful; 0 once they do, or a look has changed something

    def wrong(self, questions: int, among: Array | slice = slice(None)) -> Array:
        """Return [DRAWS, Q] the wrong answers to each question, of all or of those `among` [B]."""
        used, cells = np.unique(self.cells[among], return_inverse=True)
        counts = np.zeros((len(used), questions))
        np.add.at(counts, (cells, self.columns[among]), 1)
        expected = _lattice().is_wrong[np.ix_(self.drawn, used)] @ counts
        answers, rng = counts.sum(0), np.random.default_rng(self.drawn[:4])
        return rng.binomial(answers.astype(int), (expected / np.maximum(1, answers)).clip(0, 1))

    def gains(self, quantile: float = UPPER) -> Array:
        """Return [B] the labels that one more look puts right, at a quantile of the posterior. It
        is 0 where two looks agree, and after three."""
        lattice = _lattice()
        cells = np.flatnonzero(np.bincount(self.cells))
        looks, gain = cells // (2 * len(_X)), lattice.is_wrong[np.ix_(self.drawn, cells)]
        gain -= (looks == _Looks.CHANGED) * lattice.e[self.drawn, None]  # a third may slip too
        least = (looks == _Looks.ONCE) * lattice.least[cells]
        by_cell = np.zeros(len(lattice.least))
        by_cell[cells] = np.maximum(np.quantile(gain, quantile, axis=0, method="nearest"), least)
        by_cell[cells[(looks != _Looks.ONCE) & (looks != _Looks.CHANGED)]] = 0
        return by_cell[self.cells]

    def is_worth_a_look(self, target: float) -> Array:
        """Return [B] where a look is, once nothing else is open. The others are too seldom wrong to
        stand in a target's way."""
        return self.gains() > _LAST_GAIN * (1 - target)

    @property
    def overlooks(self) -> float:
        """The likeliest share of a grid's wrong values that they let stand."""
        return float(np.median(_lattice().o[self.drawn]))


def _cells(matrix: AnswerMatrix, guesses: Array) -> Array:
    answers = matrix.trusted
    is_tile = answers["was_left"]
    values = np.array([len(each.values) for each in matrix.questions], int)[answers["column"]]
    unjudged = np.where(is_tile, _UNJUDGED_TILE, 1 / values)
    q = np.where(np.isnan(guesses["of_answer"]), unjudged, guesses["of_answer"])
    x = -logit(q.clip(1e-6, 1 - 1e-6)) - np.where(is_tile, 0, np.log(np.maximum(1, values - 1)))
    bins = np.round((x.clip(-_REACH, _REACH) + _REACH) / _STEP).astype(int)
    # A change on the Review page after a second look settles it, as a third look does.
    looks = np.where(has_reason(answers, "again"), _Looks.REPEATED, _Looks.CHANGED_BACK)
    looks = (looks + (answers["earlier"] != answers["value"])) * (answers["earlier"] != UNKNOWN)
    return (2 * looks + is_tile) * len(_X) + bins


def _posterior(counts: Array) -> tuple[Array, int]:
    """Return the posterior [G] and `Slips.looks_due`, given a person's answers in each cell."""
    lattice, by_looks = _lattice(), counts.reshape(len(_Looks), 2, -1).sum(2)
    used, looks_due = np.flatnonzero(counts), 0
    log_p = lattice.log_prior + lattice.log_likelihood[:, used] @ counts[used]
    if not by_looks[_Looks.CHANGED :].any():
        enough = (by_looks.sum(0) - [_FIRST_FEW, 0]) * _ENOUGH_LOOKS
        for rate, due in zip(lattice[:2], enough - by_looks[_Looks.REPEATED], strict=True):
            if due <= 0:
                log_p[rate > 0] = -np.inf
            elif softmax(log_p)[rate == 0].sum() < UPPER:
                looks_due += math.ceil(due)
    return softmax(log_p), looks_due


def slips_by_person(matrix: AnswerMatrix, guesses: Array) -> dict[int, Slips]:
    """Return the slips of each person who has been asked questions, by `person_key`. An answer that
    they chose to give, as on Review, is taken as meant until a second look has changed another."""
    answers, cells = matrix.trusted, _cells(matrix, guesses)
    was_asked = has_reason(answers, "model", "grid", "whole", "check", "again", "third")
    was_changed = (answers["earlier"] != UNKNOWN) & (answers["earlier"] != answers["value"])
    is_given = ~has_reason(answers, "imported", "bulk")
    found = {}
    for person in np.unique(answers["reviewer"][was_asked]).tolist():
        is_own = answers["reviewer"] == person
        is_own &= is_given if (is_own & was_changed).any() else was_asked
        counts = np.bincount(cells[is_own], minlength=len(_Looks) * 2 * len(_X))
        evenly = (np.random.default_rng(person).permutation(DRAWS) + 0.5) / DRAWS
        posterior, looks_due = _posterior(counts)
        drawn = np.searchsorted(np.cumsum(posterior), evenly)
        places = np.flatnonzero(is_own & answers["is_single"])
        found[person] = Slips(places, answers["column"][places], cells[places], drawn, looks_due)
    return found
