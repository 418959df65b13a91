"""How many cases have each value, how many may still be missed, and which are the likeliest.

A table can be 99% right and still lack half of a rare finding. The wrong labels of a question are
estimated in accuracy.py. Here they are shared out among its values, as the model's known mistakes
were.
"""

from dataclasses import dataclass

import numpy as np

from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.predictions.table import infer
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.questions import NO, Question, Value
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import select

_PRIOR = 0.5  # mistakes, for each value
# The mistakes that remain are not quite like the known ones, so those count as at most so many.
_MOST_MISTAKES = 4
_MOST_SEARCHED = 20_000  # cases, the most doubtful first


@dataclass(frozen=True)
class ValueCount:
    """`cases` have a value in the final table. About `missed` others have it in truth, with a 95%
    interval from `low` to `high`."""

    question: Question
    column: int  # the question's, in the answer matrix
    value: Value
    cases: int
    missed: int
    low: int
    high: int

    @property
    def label(self) -> str:
        """Such as `Shape: round`; for a tick, `Edge: angular`."""
        return self.question.label + ("" if self.question.is_tick else f": {self.value.name}")

    @property
    def least_found(self) -> float:
        """The share of its cases that has been found, at the interval's worse end."""
        return self.cases / (self.cases + self.high) if self.high else 1.0


def count_values(snapshot: Snapshot, wrong: Array, blank: Array) -> list[ValueCount]:
    """Count each value of each question that is asked, less the outcomes and a tick's `no`.

    `wrong` [DRAWS, Q] are draws of how many of a question's labels are wrong, and `blank` [Q] is
    how many have no value.
    """
    matrix, guesses, rng = snapshot.matrix, snapshot.guesses, np.random.default_rng(3)
    asked, trusted, labels = matrix.asked, matrix.trusted, snapshot.predictions.all_final_labels[0]
    is_mistake = (guesses["value"] != UNKNOWN) & (guesses["value"] != trusted["value"])
    mistakes, sureness = select(trusted, is_mistake), guesses["probability"][is_mistake]
    found = []
    for column, question in enumerate(matrix.questions):
        if question.is_outcome:
            continue
        by_id = np.bincount(labels[:, asked.in_whole[column]], minlength=len(asked.places))
        cases, own = by_id[[value.id for value in question.values]], mistakes["column"] == column
        # What is left open is what the model is sure of, so its sure mistakes say the most.
        weights = np.bincount(mistakes["value"][own], sureness[own] ** 2, len(cases))
        known = weights * min(1, _MOST_MISTAKES / max(1, weights.sum()))
        shares = rng.dirichlet(known + _PRIOR, len(wrong))
        missed = rng.binomial(np.round(wrong[:, [column]]).astype(int), shares)
        missed += rng.binomial(blank[column], rng.dirichlet(cases + _PRIOR, len(wrong)))
        ends = np.quantile(missed, [0.5, 0.025, 0.975], axis=0, method="nearest").T.tolist()
        found += [
            ValueCount(question, column, value, count, *figures)
            for value, count, figures in zip(question.values, cases.tolist(), ends, strict=True)
            if not (question.is_tick and value.name == NO)
        ]
    return found


def search_for(snapshot: Snapshot, value: int) -> tuple[str | None, Array | None]:
    """Return the question to ask in search of the value with this id, and the cases to ask it of.
    Where it waits on every open case for its condition, that is the question which it waits for."""
    asked = snapshot.matrix.asked
    question = next((q for q in asked if any(each.id == value for each in q.values)), None)
    if question is None:
        return None, None
    cases = _likeliest_cases(snapshot, question, [int(asked.places[value])])
    while not len(cases) and (condition := dependences_of(asked).get(question.name)):
        question = condition.parent
        places = [question.value_names.index(name) for name in condition.values]
        cases = _likeliest_cases(snapshot, question, places, is_labelled_last=False)
    return question.asked_as, cases


def _likeliest_cases(
    snapshot: Snapshot, question: Question, values: list[int], *, is_labelled_last: bool = True
) -> Array:
    """Return the cases on which a question can be asked, those likeliest to have one of some values
    first. `values` are places. By default, cases whose label is one of them already come last."""
    matrix, model = snapshot.matrix, snapshot.model
    column = matrix.asked.column_of[question.name]
    rows = np.flatnonzero(matrix.is_open[:, column] & ~matrix.is_waiting[:, column])
    rows = np.sort(rows[np.argsort(-snapshot.doubts["worth"][rows, column])[:_MOST_SEARCHED]])
    chance = np.zeros(len(rows))
    if model:
        outputs, views = snapshot.predictions.outputs, matrix.views[rows]
        for each in infer(snapshot.project, model, outputs, views, matrix.evidence(rows)):
            of_values = each.shown.probabilities[:, outputs.starts[column] + np.array(values)]
            is_labelled = np.isin(each.shown.value[:, column], values)
            chance[each.places] = of_values.sum(1) - (is_labelled & is_labelled_last)
    return matrix.numbers[rows[np.argsort(-chance, kind="stable")]]
