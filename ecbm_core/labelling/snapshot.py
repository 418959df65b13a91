"""A project at one moment, as asking and measuring need it: its answers, and its model's doubts."""

from dataclasses import dataclass

import numpy as np

from ecbm_core.labelling.calibration import LEAST_DOUBT, ErrorRates, calibrate, log_odds
from ecbm_core.labelling.empty_cases import UnseenEmpty, unseen_empty
from ecbm_core.labelling.learning.guesses import fair_checks, guesses_of, known_cases
from ecbm_core.labelling.slips import AllSlips, slips_in
from ecbm_core.model.model import Model
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.conditions import dependences_of, switched_off_where
from ecbm_core.records.final_labels import LabelSource
from ecbm_core.records.form import Form
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.answer_matrix import LabelState, select
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.project import ProjectStore

_BIN = 0.25  # of log odds, within which labels count as alike
_HALF = round(-float(log_odds(np.array(LEAST_DOUBT))) / _BIN)
BIN_LOG_ODDS = _BIN * np.arange(-_HALF, _HALF + 1)
# The kinds of label, after the bins of those that are open and have a value.
# UNCOUNTED is what nobody could tell, what does not apply, and an outcome.
BLANK, ANSWERED, DISPUTED, UNCOUNTED, KINDS = len(BIN_LOG_ODDS) + np.arange(5)
_HELD_UP = 0.5  # the share of a question's worth that goes to the one it waits for
_UNDESCRIBED = 0.1  # what a concept is worth, of a class that was learned without any


@dataclass(frozen=True, eq=False)
class Doubts:
    """`kind` [N, Q] sorts each label by its doubt, or by why it has none. `worth` [N, Q] is the
    chance that an answer changes it. A blank label is sure to change, unless the model has yet to
    see its image. `is_askable` [N, Q] marks the open questions that are known to apply.

    A question of several values is asked by its first open tick, which has the worth of them all.
    One that others wait for has some of their worth."""

    arrays: CaseArrays


_CACHE = ArrayCache[Doubts](None, keep=1)


def links_of(asked: Form) -> list[tuple[int, int]]:
    """Return the column of each question that has a condition, and that of its parent. A parent
    comes before its children."""
    return [
        (asked.column_of[name], asked.column_of[each.parent.name])
        for name, each in dependences_of(asked).items()
        if name in asked
    ]


def _doubts(predictions: Predictions, rows: Array, model: Model | None) -> dict[str, Array]:
    matrix, table, asked = predictions.matrix, predictions.table, predictions.questions
    state, stated, value = matrix.state[rows], matrix.stated[rows], table["value"][rows]
    doubt = 1 - np.where(stated == UNKNOWN, table["probability"][rows], table["of_stated"][rows])
    blank = np.broadcast_to(table.is_seen[rows, None], doubt.shape).astype(np.float32)
    if model and model.manifest.advice.undescribed and matrix.asked.classes:
        is_undescribed = (value[:, 0] != UNKNOWN) & (value[:, 1:] == UNKNOWN).all(1)
        blank[is_undescribed, 1:] = _UNDESCRIBED

    is_open = state == LabelState.OPEN
    is_waiting = matrix.is_waiting[rows, : len(asked)]
    is_uncounted = (state >= LabelState.CANT_TELL) | asked.is_outcome
    if links := links_of(asked):
        source = predictions.final_in_rows(rows)[1][:, asked.in_whole]
        is_uncounted |= source == LabelSource.NOT_APPLICABLE
        value = np.where(source == LabelSource.NONE, UNKNOWN, value)
        doubt[source == LabelSource.NONE] = np.nan
    for child, parent in links:  # a value is right only if its question does apply
        of_parent = np.where(is_waiting[:, child], np.nan_to_num(doubt[:, parent]), 0)
        doubt[:, child] += (1 - doubt[:, child]) * of_parent

    # An accepted value that no model has a view on is taken as a toss-up, until checks say more.
    kind = np.round(log_odds(np.nan_to_num(doubt, nan=0.5)) / _BIN).astype(np.int16) + _HALF
    kind[(stated < 0) & ((stated != UNKNOWN) | (value == UNKNOWN))] = BLANK
    is_given = (state == LabelState.TRUSTED) | (state == LabelState.DOUBTED)
    kind[is_given] = ANSWERED
    kind[state == LabelState.DISPUTED] = DISPUTED
    kind[is_uncounted] = UNCOUNTED
    worth, is_askable = np.where(np.isnan(doubt), blank, doubt), is_open & ~is_waiting
    for child, parent in reversed(links):
        is_held_up = is_waiting[:, child] & is_open[:, child] & ~is_uncounted[:, child]
        worth[:, parent] += _HELD_UP * is_held_up * worth[:, child]
    for ticks in asked.ticks.values():
        columns = asked.columns_asked_with(ticks[0])
        of_ticks = is_askable[:, columns]
        is_askable[:, columns] = of_ticks & (of_ticks.cumsum(1) == 1)
        worth[:, columns] = (worth[:, columns] * of_ticks).sum(1, keepdims=True)
    return {"kind": kind, "worth": worth, "is_askable": is_askable}


class Snapshot:
    """A project's answers as they are now, with the predictions that are quick to have."""

    def __init__(self, project: ProjectStore) -> None:
        self.project = project
        self.predictions = predictions = Predictions(project)
        # A model that can't run counts as none, so that labelling goes on.
        self.model = predictions.model if predictions.warm_up() else None
        self.matrix, self.table = predictions.matrix, predictions.table

    @cached_property
    def doubts(self) -> CaseArrays:
        """The arrays of `Doubts`. Only the rows that have changed are worked out again."""
        matrix, table, size = self.matrix, self.table, (1, len(self.matrix.asked))
        name = f"{self.model and self.model.version} {matrix.layout}"
        last = _CACHE.last(self.project, name)
        blank: dict[str, Array] = {
            "kind": np.zeros(size, np.int16),
            "worth": np.zeros(size, np.float32),
            "is_askable": np.zeros(size, bool),
        }
        arrays = (last.arrays if last else CaseArrays(blank)).over(matrix.numbers)
        stamps = 2 * matrix.arrays["stamps"] + table.is_seen
        if len(rows := np.flatnonzero(arrays["stamps"] != stamps)):
            changed = _doubts(self.predictions, rows, self.model)
            arrays = arrays.patched(rows, changed | {"stamps": stamps[rows]})
        return _CACHE.put(self.project, name, Doubts(arrays)).arrays

    @cached_property
    def unseen_empty(self) -> UnseenEmpty | None:
        return unseen_empty(self.matrix)

    @cached_property
    def worth(self) -> Array:
        """[N, Q] the doubts' `worth`, with the chance that a case has nothing to describe."""
        worth, empty = self.doubts["worth"], self.unseen_empty
        return worth + np.float32(empty.share) * empty.is_unseen[:, None] if empty else worth

    @cached_property
    def ticks(self) -> Array:
        """[Q] the labels that come with one answer: all the ticks of a question, and else 1."""
        asked = self.matrix.asked
        return np.array([len(asked.columns_asked_with(each)) for each in asked], int)

    @cached_property
    def stakes(self) -> Array:
        """[Q] the labels that a wrong answer spoils: its own, and those that it switches."""
        stakes = np.ones(len(self.matrix.asked))
        for child, parent in reversed(links_of(self.matrix.asked)):
            stakes[parent] += stakes[child]
        return stakes

    @cached_property
    def numbers_due(self) -> Array:
        """[N, M] the numbers that are missing, unless the final labels switch them off."""
        due, asked = self.matrix.lacks_number.copy(), self.matrix.asked
        if asked.numbers.keys() & dependences_of(asked.whole).keys():
            off = switched_off_where(asked.whole, self.predictions.all_final_labels[0])
            for place, name in enumerate(asked.numbers):
                due[:, place] &= ~off.get(name, np.False_)
        return due

    @cached_property
    def guesses(self) -> Array:
        """One for each of `matrix.trusted`."""
        return guesses_of(self.project, self.matrix, self.model)

    @cached_property
    def checks(self) -> Array:
        """Which of `matrix.trusted` say how good the model is."""
        is_fair = fair_checks(self.project, self.matrix, self.model)
        return is_fair & (self.guesses["value"] != UNKNOWN)

    @cached_property
    def is_known(self) -> Array:
        """[N] whether the model has learned from an answer on the case."""
        return known_cases(self.project, self.model, self.matrix)

    @cached_property
    def error_rates(self) -> ErrorRates:
        """How often the model is wrong, as the random checks show. Where the answer is "can't
        tell", the model's value is not what a reviewer would give, and counts as wrong."""
        matrix, places = self.matrix, np.flatnonzero(self.checks)
        checks, guesses = matrix.trusted.take(places), self.guesses.take(places)
        untold, probability, is_known = self._untold_checks(checks["time"].min(initial=np.inf))
        return calibrate(
            x=log_odds(1 - np.append(guesses["probability"], probability).astype(float)),
            is_known=np.append(guesses["knew_case"], is_known),
            columns=np.append(checks["column"], untold["column"]),
            cases=np.append(checks["case"], untold["case"]),
            is_wrong=np.append(guesses["value"] != checks["value"], np.ones(len(untold), bool)),
            questions=len(matrix.questions),
        )

    def _untold_checks(self, since: float) -> tuple[Array, Array, Array]:
        """Return the checks that nobody could tell, the probability of the model's value on each,
        and whether it knows their cases. It has not learned from them."""
        matrix, answers = self.matrix, self.matrix.answers
        found = select(answers, answers["is_check"] & (answers["value"] == UNKNOWN))
        rows = matrix.rows(found["case"])
        probability = self.table["probability"][rows, found["column"]]
        is_kept = matrix.state[rows, found["column"]] == LabelState.CANT_TELL
        is_kept &= (found["time"] >= since) & ~np.isnan(probability)
        return found[is_kept], probability[is_kept], self.is_known[rows[is_kept]]

    @cached_property
    def slips(self) -> AllSlips:
        """How often people are wrong, as their second looks show."""
        return slips_in(self.matrix, self.guesses, self.ticks)
