"""How likely each answer is to be a mistake, going by its person's second looks.

A person slips to another value on a share e of their answers, and lets a share o of a grid's wrong
values stand. If a model that did not see an answer gives it the probability q, among K values,

    odds(the answer is wrong) = exp(b x + c) (e + o [it confirmed a grid's value])

where x = log((1 - q) / q), less log(K - 1) outside a grid. b and c allow for a model that is too
sure or too modest. A second look is asked blind, so it only slips. Somebody else's answer or
verdict counts as one too. The posterior of (e, o, b, c) is summed over a lattice, for each person.

What was imported under a name has rates of its own. A table can be wrong in just the way that a
model is, as where a finding was overlooked, so there o stands for mistakes that x does not show:

    odds(an imported label is wrong) = exp(b x + c) e + o / 10
"""

import itertools
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from ecbm_core.labelling.calibration import DRAWS, UPPER
from ecbm_core.records.reviews import LOOKS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AT_ODDS, AnswerMatrix, first_values, has_reason

_STEP, _REACH = 0.5, 8  # of x
_X = np.arange(-_REACH, _REACH + _STEP, _STEP)
_KINDS = 3  # of answer: alone or corrected, a confirmed tile, and imported
_UNJUDGED_TILE = 0.75  # q of a confirmed value on which the present model has no view
_DISPUTED_IMPORT = 0.99  # q, which is not known then; at worst, no model would have noticed
# The least e and o that a look's gain is worked out with. So a very surprising answer is asked
# again, however careful its person has been.
_LEAST = (0.004, 0.02)
_LAST_GAIN = 0.25  # of the share of labels that may be wrong
_LOOKS_AT_FIRST = 0.1  # of a person's answers, until the looks have shown how careful they are
_FEWEST_ANSWERS = 50  # in a project. Fewer could only be measured by asking them all again.


class _Looks(IntEnum):
    """What has become of an answer. It is settled once two looks in a row agree."""

    ONCE = 0
    REPEATED = 1
    CHANGED = 2
    WENT_BACK = 3  # to the first value, at the latest look
    SETTLED_AS_AT_FIRST = 4
    SETTLED_OTHERWISE = 5  # also by an adjudicator


_UNSETTLED = (_Looks.ONCE, _Looks.CHANGED, _Looks.WENT_BACK)
_CELLS = len(_Looks) * _KINDS * len(_X)  # for one of `_SHAPES`
# How a question slips: the share of e that falls on it, and the share of that which goes to one
# particular value. It has over two values, has two, or is one of about 2, 4 or 8 ticks.
_SHAPES = ((1, 0.5), (1, 1), (1 / 2, 1), (1 / 4, 1), (1 / 8, 1))


class _Lattice(NamedTuple):
    """G sets of parameters."""

    points: Array  # [4, G] e, o, b and c
    log_prior: Array  # [2, G] for a person's answers, and for imported ones


def _rates(lowest: float, highest: float, none: Array, usual: Array) -> Array:
    """Return rows of a rate and its two prior weights: 0, and a log-normal spread about `usual`."""
    rates = np.geomspace(lowest, highest, 14)[:, None]
    weights = softmax(-0.5 * (np.log(rates / usual) / 1.2) ** 2, axis=0)
    return np.vstack([[0, *none], np.hstack([rates, (1 - none) * weights])])


@cache
def _lattice() -> _Lattice:
    axes = (
        _rates(0.002, 0.3, none=np.array([0.6, 0.1]), usual=np.array([0.02, 0.04])),
        _rates(0.01, 1, none=np.array([0.55, 0.3]), usual=np.array([0.15, 0.15])),
        np.array([(0.25, 0.1), (0.5, 0.25), (0.75, 0.3), (1, 0.25), (1.3, 0.1)])[:, [0, 1, 1]],
        np.array([(-0.7, 0.25), (0, 0.45), (0.7, 0.25), (1.5, 0.05)])[:, [0, 1, 1]],
    )
    points, *weights = np.array(list(itertools.product(*axes))).transpose(2, 1, 0)
    return _Lattice(points, np.log(weights).sum(1))


def _outcomes(points: Array, shape: int) -> tuple[Array, Array]:
    """Return [G, _CELLS] the likelihood of the later looks, and the chance that the value which
    stands is wrong. A cell is an answer's `_Looks`, its kind and its x."""
    (e, o, b, c), (share, to_one_value) = points[:, :, None], _SHAPES[shape]
    e, against = share * e, np.exp(b * _X + c)
    odds = np.hstack([against * e, against * (e + o), against * e + o / 10])
    one, same = np.ones_like(e), to_one_value * e  # `same`: a slip to one particular value
    # For each of `_Looks`: its chance if the first answer was wrong, and if it was right.
    if_wrong = [one, same, 1 - same, (1 - same) * same, (1 - same) * same**2, (1 - same)]
    if_right = [one, 1 - e, e, e * (1 - e), e * (1 - same), e * same]
    wrong = np.stack([odds * each for each in if_wrong], 1)
    either = wrong + np.stack(if_right, 1) + 1e-12
    is_wrong = wrong / either
    for looks, chance in (
        (_Looks.CHANGED, e - same),
        (_Looks.SETTLED_OTHERWISE, (e - same) * same),
    ):
        # The first value is gone. If it was wrong, the new one is wrong too with this chance.
        is_wrong[:, looks] = 1 - is_wrong[:, looks] * (1 - chance)
    return (either / (1 + odds[:, None])).reshape(len(e), -1), is_wrong.reshape(len(e), -1)


class _Tables(NamedTuple):
    log_likelihood: Array  # [_CELLS, G]
    is_wrong: Array  # [_CELLS, G]
    least: Array  # [_CELLS] the chance of being wrong under `_LEAST`


@cache
def _tables(shape: int) -> _Tables:
    likelihood, is_wrong = _outcomes(_lattice().points, shape)
    _, (least,) = _outcomes(np.array([*_LEAST, 1, 0])[:, None], shape)
    return _Tables(
        *(each.T.astype(np.float32, "C") for each in (np.log(likelihood), is_wrong, least))
    )


def _rows(table: str, cells: Array) -> Array:
    """Return the rows of one of the `_Tables` for rising cells, whose shapes may differ."""
    shapes, places = np.divmod(cells, _CELLS)
    wanted = np.unique(shapes).tolist() or [0]
    return np.concatenate([getattr(_tables(s), table)[places[shapes == s]] for s in wanted])


def _looks_in(cells: Array) -> Array:
    return cells % _CELLS // (_KINDS * len(_X))


@dataclass(frozen=True)
class Slips:
    """One person's answers that nobody else has judged, and how many are wrong."""

    places: Array  # [B] in `AnswerMatrix.answers`
    columns: Array  # [B]
    cells: Array  # [B] of the tables
    drawn: Array  # [DRAWS] points of the lattice, from the posterior
    looks_due: int  # to measure this person; 0 once looks have changed an answer, or ruled that out

    def wrong(self, questions: int, among: Array | slice = slice(None)) -> Array:
        """Return [DRAWS, Q] the wrong answers to each question, of all or of those `among` [B]."""
        is_used = np.bincount(self.cells[among]) > 0
        used, rows = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[self.cells[among]]
        counts = np.bincount(rows * questions + self.columns[among], None, len(used) * questions)
        counts = counts.reshape(len(used), questions).astype(float)
        expected = _rows("is_wrong", used)[:, self.drawn].T @ counts
        answers, rng = counts.sum(0), np.random.default_rng(self.drawn[:4])
        return rng.binomial(answers.astype(int), (expected / np.maximum(1, answers)).clip(0, 1))

    def gains(self, quantile: float = UPPER) -> Array:
        """Return [B] the labels that one more look puts right, at a quantile of the posterior. It
        is 0 once two looks in a row agree."""
        used = np.flatnonzero(np.bincount(self.cells))
        looks, is_wrong = _looks_in(used), _rows("is_wrong", used)[:, self.drawn]
        gain = np.quantile(is_wrong, quantile, axis=1, method="nearest")
        least = (looks == _Looks.ONCE) * _rows("least", used)
        by_cell = np.zeros(len(_SHAPES) * _CELLS)
        by_cell[used] = np.maximum(gain, least) * np.isin(looks, _UNSETTLED)
        return by_cell[self.cells]

    def is_worth_a_look(self, target: float) -> Array:
        """Return [B] which answers are worth one more look once nothing else is open. The others
        are too seldom wrong to stand in a target's way."""
        return self.gains() > _LAST_GAIN * (1 - target)

    @property
    def overlooks(self) -> float:
        """The likeliest share of a grid's wrong values that they let stand."""
        return float(np.median(_lattice().points[1, self.drawn]))


def _probabilities(matrix: AnswerMatrix, guesses: Array, sizes: Array) -> Array:
    """Return q for the first value of each of `matrix.answers`, whose questions have `sizes`."""
    answers, trusted = matrix.answers, matrix.trusted
    unjudged = np.where(answers["was_left"], _UNJUDGED_TILE, 1 / sizes)
    if not len(trusted):
        return unjudged
    # A label's trusted answer is its first entry, and the guess is about that.
    place = np.maximum(0, np.cumsum(answers["is_trusted"]) - 1)
    first, own, guess = first_values(answers), trusted.take(place), guesses.take(place)
    of_other = (1 - guess["of_answer"]) / np.maximum(1, sizes - 1)
    q = np.where(first == guess["value"], guess["probability"], of_other)
    q = np.where(first == first_values(own), guess["of_answer"], q)
    is_same_label = (own["case"] == answers["case"]) & (own["column"] == answers["column"])
    unjudged[answers["is_imported"] & ~is_same_label] = _DISPUTED_IMPORT
    return np.where(is_same_label & ~np.isnan(q), q, unjudged)


def _looks(matrix: AnswerMatrix) -> Array:
    """Return the `_Looks` of each of `matrix.answers`."""
    answers = matrix.answers
    is_as_at_first = answers["earlier"] == answers["value"]
    looks = np.select(
        [
            answers["earlier"] == UNKNOWN,
            has_reason(answers, "again"),
            has_reason(answers, "unsettled"),
        ],
        [
            _Looks.ONCE,
            np.where(is_as_at_first, _Looks.REPEATED, _Looks.CHANGED),
            np.where(is_as_at_first, _Looks.WENT_BACK, _Looks.CHANGED),
        ],
        # A change on the Review page after a second look settles it too.
        np.where(is_as_at_first, _Looks.SETTLED_AS_AT_FIRST, _Looks.SETTLED_OTHERWISE),
    )
    by_others = np.flatnonzero(answers["is_seconded"] & (looks == _Looks.ONCE))
    judged = answers.take(by_others)
    final = matrix.stated[matrix.rows(judged["case"]), judged["column"]]
    looks[by_others] = np.select(
        [final == judged["value"], final == AT_ODDS],
        [_Looks.REPEATED, _Looks.CHANGED],
        _Looks.SETTLED_OTHERWISE,
    )
    return looks


def _cells(matrix: AnswerMatrix, guesses: Array, ticks: Array) -> Array:
    is_tile = matrix.answers["was_left"]
    sizes = np.array([len(each.values) for each in matrix.questions], int)[matrix.answers["column"]]
    x = -logit(_probabilities(matrix, guesses, sizes).clip(1e-6, 1 - 1e-6))
    x -= np.where(is_tile, 0, np.log(np.maximum(1, sizes - 1)))
    bins = np.round((x.clip(-_REACH, _REACH) + _REACH) / _STEP).astype(int)
    kind = np.where(matrix.answers["is_imported"], 2, is_tile)
    of_ticks = np.round(np.log2(ticks)).clip(0, len(_SHAPES) - 2).astype(int)
    shapes = (sizes <= 2) + of_ticks[matrix.answers["column"]]
    return shapes * _CELLS + (_KINDS * _looks(matrix) + kind) * len(_X) + bins


def _slips(
    matrix: AnswerMatrix, cells: Array, is_own: Array, seed: int, *, is_imported: bool = False
) -> Slips:
    """Return the slips among the answers that are marked in `is_own`."""
    lattice, answers = _lattice(), matrix.answers
    counts = np.bincount(cells[is_own], minlength=len(_SHAPES) * _CELLS)
    used, by_looks = (
        np.flatnonzero(counts),
        counts.reshape(-1, len(_Looks), _KINDS, len(_X)).sum((0, 3)),
    )
    prior = lattice.log_prior[int(is_imported)]
    posterior = softmax(prior + counts[used] @ _rows("log_likelihood", used))
    is_unknown = [posterior[rate == 0].sum() < UPPER for rate in lattice.points[:2]]
    due = (_LOOKS_AT_FIRST * by_looks.sum(0) - by_looks[_Looks.REPEATED]).clip(0)[:2] @ is_unknown
    evenly = (np.random.default_rng(seed).permutation(DRAWS) + 0.5) / DRAWS
    places = np.flatnonzero(is_own & answers["is_trusted"] & ~answers["is_seconded"])
    return Slips(
        places,
        answers["column"][places],
        cells[places],
        drawn=np.searchsorted(np.cumsum(posterior), evenly),
        looks_due=0 if by_looks[_Looks.CHANGED :].any() else int(due),
    )


class AllSlips(NamedTuple):
    by_person: dict[int, Slips]  # by `person_number`
    imported: list[Slips]  # for each name that labels were imported under

    @property
    def every(self) -> list[Slips]:
        return [*self.by_person.values(), *self.imported]


def slips_in(matrix: AnswerMatrix, guesses: Array, ticks: Array) -> AllSlips:
    """Return the slips of those who have been asked questions, and of imports. An answer that
    somebody chose to give, as on Review, is taken as meant until a second look has changed another
    of theirs. `ticks` [Q] labels come with one answer, and a slip hits one of them."""
    answers, found = matrix.answers, AllSlips({}, [])
    has_value, people = answers["value"] != UNKNOWN, answers["reviewer"]
    is_imported = has_value & answers["is_imported"]
    is_given = has_value & ~is_imported & ~has_reason(answers, "bulk")
    was_asked = is_given & has_reason(answers, "model", "grid", "whole", "check", *LOOKS)
    if was_asked.sum() + is_imported.sum() <= _FEWEST_ANSWERS:
        return found
    cells, was_changed = _cells(matrix, guesses, ticks), first_values(answers) != answers["value"]
    for person in np.unique(people[was_asked]).tolist():
        is_own = is_given & (people == person)
        is_own &= was_asked | (is_own & was_changed).any()
        found.by_person[person] = _slips(matrix, cells, is_own, person)
    for person in np.unique(people[is_imported]).tolist():
        is_own = is_imported & (people == person)
        found.imported.append(_slips(matrix, cells, is_own, person + 1, is_imported=True))
    return found
