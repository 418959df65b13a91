"""The scored labels that are still open, in order, each with why it is doubted."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ecbm_core.labelling.likely_errors.remaining import ErrorChances
from ecbm_core.labelling.likely_errors.scoring import Scores, gives_away, is_checkable
from ecbm_core.records.questions import Question
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix, select
from ecbm_core.store.project import ProjectStore

RECENT = 30  # verdicts, by which it is judged whether errors have become rare
_RARE = 1  # errors among them
_FEW_EXPECTED = 3
_FEWEST_ALIKE = 5  # other cases, for their labels to be quoted
_LOWERED = 0.7  # of its probability, which the other labels must leave a label to speak against it


@dataclass(frozen=True)
class Precedent:
    """How the other cases are labelled that share one of this case's other labels."""

    question: Question
    value: str
    cases: int
    with_value: int
    with_suggested: int


@dataclass(frozen=True)
class LikelyError:
    case: int
    question: Question
    value: str
    suggested: str
    probability: float  # that the value is wrong
    doubt: float
    of_value_by_image: float
    of_suggested_by_image: float
    is_opposed: bool  # by the case's other labels


class ErrorList:
    """Some scores, as they apply to the answers and the verdicts of this moment."""

    def __init__(self, project: ProjectStore, matrix: AnswerMatrix, scores: Scores) -> None:
        self._matrix = matrix
        labels = scores.labels
        rows = matrix.find(labels["case"])
        labels, rows = select(labels, rows != UNKNOWN), rows[rows != UNKNOWN]
        cells, checkable = (rows, labels["column"]), is_checkable(matrix)
        self.open = select(labels, checkable[cells] & (matrix.stated[cells] == labels["value"]))
        self.unscored = int(checkable.sum()) - len(self.open)
        verdicts = np.array(project.adjudications.verdicts(), float).reshape(-1, 2)
        decided, self.was_wrong = verdicts[:, 0], verdicts[:, 1] > 0  # the latest last
        self.chances = ErrorChances(self.open["doubt"], decided, self.was_wrong, scores.share_wrong)

    @property
    def have_become_rare(self) -> bool:
        """Whether the latest verdicts found hardly an error, and few are expected of as many more.
        The second fails when new labels have come in since."""
        if len(self.was_wrong) < RECENT or self.was_wrong[-RECENT:].sum() > _RARE:
            return False
        return bool(self.chances.of(self.open["doubt"][:RECENT]).sum() <= _FEW_EXPECTED)

    def first(self, count: int, left_out: Collection[tuple[int, int]] = ()) -> list[LikelyError]:
        """Return the likeliest errors. `left_out` are pairs of a case and a question's id."""
        some, found = self.open[: count + len(left_out)], []
        for each, chance in zip(some, self.chances.of(some["doubt"]).tolist(), strict=True):
            question = self._matrix.questions[each["column"]]
            if (each["case"], question.id) not in left_out:
                found.append(_described(each, question, chance))
        return found[:count]

    def precedent(self, error: LikelyError) -> Precedent | None:
        """Return the case's other label beside which the doubted one is rarest, compared with the
        suggestion. None unless the other labels speak against it."""
        matrix, question = self._matrix, error.question
        column, row = matrix.asked.column_of[question.name], matrix.rows(np.array([error.case]))
        own = np.where(gives_away(matrix.asked)[column], UNKNOWN, matrix.evidence(row)[0])
        labels = matrix.truth[:, column].copy()
        labels[row] = UNKNOWN
        value, suggested = map(question.value_names.index, (error.value, error.suggested))
        found = []
        for other in np.flatnonzero(own >= 0) if error.is_opposed else ():
            alike = labels[(matrix.truth[:, other] == own[other]) & (labels != UNKNOWN)]
            counts = len(alike), int((alike == value).sum()), int((alike == suggested).sum())
            if len(alike) >= _FEWEST_ALIKE and counts[1] < counts[2]:
                asked = matrix.questions[other]
                found.append(Precedent(asked, asked.value_names[own[other]], *counts))
        return min(found, key=lambda p: (p.with_value + 1) / (p.with_suggested + 1), default=None)


def _described(score: Array, question: Question, chance: float) -> LikelyError:
    return LikelyError(
        case=int(score["case"]),
        question=question,
        value=question.value_names[score["value"]],
        suggested=question.value_names[score["suggested"]],
        probability=chance,
        doubt=float(np.clip(score["doubt"], 0, 1)),
        of_value_by_image=float(score["of_value_by_image"]),
        of_suggested_by_image=float(score["of_suggested_by_image"]),
        is_opposed=bool(score["of_value"] < _LOWERED * score["of_value_by_image"]),
    )
