"""A project's answers as arrays: N cases by Q questions, in today's names."""

import sys
import zlib
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import cached_property

import numpy as np

from ecbm_core.images.boxes import Box
from ecbm_core.predictions.predictor import seen_box
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import Form, Question
from ecbm_core.records.reviews import Adjudication, Answer, Review
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.learning import LogMark
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import adjudication

AT_ODDS = -2  # in place of a value, where people have accepted different ones


class State(IntEnum):
    OPEN = 0  # nobody has answered, though somebody may have accepted a value
    TRUSTED = 1  # adjudicated, or answered with nobody behind another value. Only these teach.
    DOUBTED = 2  # answered, but another value was accepted, or it was seen in another crop
    DISPUTED = 3  # answered differently
    CANT_TELL = 4


ANSWER = np.dtype(
    [
        ("case", np.int64),
        ("column", np.int32),
        ("value", np.int16),  # UNKNOWN for "can't tell"
        ("earlier", np.int16),  # the first value, if it was asked again
        ("time", np.float64),
        ("reason", object),
        ("reviewer", object),
        ("is_check", bool),  # drawn at random, and answered without the model's value
        ("was_left", bool),  # it began as the model's value, which a grid showed
    ]
)


@dataclass(frozen=True, eq=False)
class AnswerMatrix:
    """It never changes, so threads share it."""

    asked: Form
    numbers: Array  # [N] of the cases, rising
    state: Array  # [N, Q]
    stated: Array  # [N, Q] the final label, where people gave or accepted it; else UNKNOWN
    read_at: Array  # [N] the log's row when each case was last read
    crops: dict[int, Box]  # by case, where the model is shown a reviewer's crop
    answers: Array  # of ANSWER
    mark: LogMark

    @cached_property
    def questions(self) -> list[Question]:
        return list(self.asked)

    @cached_property
    def column_of(self) -> dict[str, int]:
        return {question.name: column for column, question in enumerate(self.questions)}

    @cached_property
    def is_open(self) -> Array:
        return self.state == State.OPEN

    @cached_property
    def truth(self) -> Array:
        """[N, Q] what may be learned from; UNKNOWN elsewhere."""
        return np.where(self.state == State.TRUSTED, self.stated, UNKNOWN)

    @cached_property
    def evidence(self) -> Array:
        """[N, Q] the answers that a case's other labels are inferred from."""
        return np.where(np.isin(self.state, [State.TRUSTED, State.DOUBTED]), self.stated, UNKNOWN)

    @cached_property
    def trusted(self) -> Array:
        """Of ANSWER: for each trusted label, the first answer that gave it, or the check."""
        answers = self.answers
        truth = self.truth[self.rows(answers["case"]), answers["column"]]
        answers = answers[(truth != UNKNOWN) & (truth == answers["value"])]
        answers = answers[np.lexsort((answers["time"], ~answers["is_check"]))]
        _, first = np.unique(self.keys(answers["case"], answers["column"]), return_index=True)
        return answers[first]

    @cached_property
    def digest(self) -> str:
        """Of all that a refit learns from."""
        trusted = self.trusted
        parts = [trusted[name].tobytes() for name in ("case", "column", "value")]
        names = repr([(each.name, each.value_names) for each in self.questions]).encode()
        return f"{zlib.crc32(b''.join([*parts, names, repr(self.crops).encode()])):08x}"

    def trusting_only(self, kept: Array) -> "AnswerMatrix":
        """As if, of `trusted`, only those that are `kept` had been given."""
        answers = self.trusted[kept]
        state = np.full_like(self.state, State.OPEN)
        state[self.rows(answers["case"]), answers["column"]] = State.TRUSTED
        return replace(self, state=state, answers=answers)

    def rows(self, numbers: Array) -> Array:
        return np.searchsorted(self.numbers, numbers)

    def keys(self, numbers: Array, columns: Array) -> Array:
        """One number for each pair of a case and a question."""
        return numbers.astype(np.int64) * len(self.questions) + columns


_LATEST = Recent[AnswerMatrix](4)  # by project


def matrix_of(project: ProjectStore, asked: Form, progress: Progress = silent) -> AnswerMatrix:
    """Only the cases that have changed since the last call are read."""
    key = project.home, project.id
    matrix = _LATEST.get(key)
    is_same = matrix and (matrix.asked is asked or matrix.asked.to_json() == asked.to_json())
    news = project.learning.changed_since(matrix.mark) if matrix and is_same else None
    if matrix is None or news is None:
        matrix = _blank(asked)
        mark = project.learning.latest_mark()  # first, so that no later change is missed
        news = set(project.reviews.cases_reviewed_by(at_least=1)), mark
    changed, mark = news
    matrix = _with_todays_cases(project, matrix)
    if changed:
        matrix = _with_cases_read(project, replace(matrix, mark=mark), changed, progress)
    return _LATEST.put(key, matrix)


def _blank(asked: Form) -> AnswerMatrix:
    return AnswerMatrix(
        asked=asked,
        numbers=np.zeros(0, np.int64),
        state=np.zeros((0, len(asked)), np.int8),
        stated=np.zeros((0, len(asked)), np.int16),
        read_at=np.zeros(0, np.int64),
        crops={},
        answers=np.zeros(0, ANSWER),
        mark=LogMark(),
    )


def realigned(array: Array, old: Array, new: Array, fill: float) -> Array:
    """A copy of an array whose rows were the cases `old`, with rows for the cases `new`."""
    if old is new:
        return array.copy()
    moved = np.full((len(new), *array.shape[1:]), fill, array.dtype)
    moved[np.isin(new, old)] = array[np.isin(old, new)]
    return moved


def _with_todays_cases(project: ProjectStore, matrix: AnswerMatrix) -> AnswerMatrix:
    old = matrix.numbers
    # A number is never used again, so these two tell whether any case has come or gone.
    extent = project.search.count_of(labels.ALL), project.learning.highest_case()
    if extent == (len(old), old.max(initial=0)):
        return matrix
    new = project.learning.case_numbers()
    return replace(
        matrix,
        numbers=new,
        state=realigned(matrix.state, old, new, State.OPEN),
        stated=realigned(matrix.stated, old, new, UNKNOWN),
        read_at=realigned(matrix.read_at, old, new, 0),
        answers=matrix.answers[np.isin(matrix.answers["case"], new)],
    )


def _with_cases_read(
    project: ProjectStore, matrix: AnswerMatrix, changed: set[int], progress: Progress
) -> AnswerMatrix:
    state, stated, read_at = matrix.state.copy(), matrix.stated.copy(), matrix.read_at.copy()
    crops = {number: box for number, box in matrix.crops.items() if number not in changed}
    answers = [matrix.answers[~np.isin(matrix.answers["case"], list(changed))]]
    rows = np.flatnonzero(np.isin(matrix.numbers, list(changed)))
    for done, row in enumerate(rows):
        progress(Step("Reading the answers", done, len(rows)))
        case = project.cases.find(int(matrix.numbers[row]))
        if case is None:
            continue
        reviews = list(project.reviews.of_case(case.number).values())
        box = seen_box(case, reviews)
        if box and box != case.box:
            crops[case.number] = box
        settled = adjudication.settled(project, case.number) if labels.is_adjudicated(case) else {}
        state[row], stated[row] = _labels_of(case, reviews, settled, matrix.questions)
        read_at[row] = matrix.mark.row
        answers.append(_answers_of(case, reviews, settled, matrix))
    return replace(
        matrix,
        state=state,
        stated=stated,
        read_at=read_at,
        crops=crops,
        answers=np.concatenate(answers),
    )


def _index(question: Question, value: str | None) -> int:
    """UNKNOWN for a value that has been retired, too."""
    return question.value_names.index(value) if value in question.value_names else UNKNOWN


def _labels_of(
    case: CaseRecord,
    reviews: list[Review],
    settled: dict[str, Adjudication],
    questions: list[Question],
) -> tuple[list[State], list[int]]:
    final = labels.final_labels(reviews, {}) | labels.settled_labels(settled)
    answered = {name for review in reviews for name in labels.answered(review)}
    touched = {name for review in reviews for name in review.answers}
    box = seen_box(case, reviews)
    saw_the_same = [review for review in reviews if (review.crop or case.box) == box]
    doubted = answered - {name for review in saw_the_same for name in labels.answered(review)}
    doubted.update(labels.disagreements(map(labels.opinion, reviews)))
    states, values = [], []
    for question in questions:
        label = final.get(question.name, labels.NO_LABEL)
        value = AT_ODDS if label.source == "disputed" else _index(question, label.value)
        if question.name in settled:
            state = State.CANT_TELL if value == UNKNOWN else State.TRUSTED
        elif question.name not in answered:
            state = State.CANT_TELL if question.name in touched else State.OPEN
        elif value == AT_ODDS:
            state = State.DISPUTED
        elif value == UNKNOWN or question.name in doubted:
            state = State.DOUBTED
        else:
            state = State.TRUSTED
        states.append(state)
        values.append(value)
    return states, values


def _was_left(answer: Answer) -> bool:
    is_from_grid = answer.reason in ("grid", "again") and bool(answer.saw_model)
    first = answer.earlier or answer.value
    return is_from_grid and first is not None and first == answer.predicted


def _answers_of(
    case: CaseRecord, reviews: list[Review], settled: dict[str, Adjudication], matrix: AnswerMatrix
) -> Array:
    def entry(reviewer: str, column: int, answer: Answer) -> tuple[object, ...]:
        question = matrix.questions[column]
        return (
            case.number,
            column,
            _index(question, answer.value),
            _index(question, answer.earlier),
            datetime.fromisoformat(answer.at).timestamp(),
            sys.intern(answer.reason),
            reviewer,
            answer.chance is not None,
            _was_left(answer),
        )

    entries = [
        entry(sys.intern(review.reviewer), matrix.column_of[name], answer)
        for review in reviews
        for name, answer in review.answers.items()
        if name in matrix.column_of
    ]
    entries += [
        entry(each.adjudicator, matrix.column_of[name], Answer(each.value, each.at))
        for name, each in settled.items()
        if name in matrix.column_of
    ]
    return np.array(entries, ANSWER)
