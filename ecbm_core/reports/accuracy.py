"""Readers, the model, and readers with the model, against the reference class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ecbm_core.evaluation import diagnostic, multireader
from ecbm_core.evaluation.diagnostic import Difference
from ecbm_core.evaluation.intervals import share
from ecbm_core.model.report import Diagnostic, Figure, Guessing
from ecbm_core.records.questions import CLASS
from ecbm_core.reports.given_values import AnswerMode
from ecbm_core.reports.model_answers import ModelAnswers
from ecbm_core.reports.ratings import CANT_TELL, FIRST, SECOND, ReaderRatings, ReportCases
from ecbm_core.schema import UNKNOWN, Array

EVERYONE = "All readers"
ALONE, ASSISTED, NOT_RECORDED = "alone", "with the model", "help not recorded"
CHANGE = "with the model less alone"
# In a second reading. One for which the model could not run is given alone, and is left out.
_ASSISTED_AGAIN = (AnswerMode.WITH_MODEL, AnswerMode.NOT_RECORDED, AnswerMode.ACCEPTED)


class Arm(NamedTuple):
    """Somebody's classes under one condition. Pooled readers have a row each."""

    who: str
    condition: str
    classes: Array  # [rows, N]
    accepted: int = 0  # of them, were the model's and were let stand
    probabilities: Array | None = None  # [N, Y]

    @property
    def name(self) -> str:
        return f"{self.who}, {self.condition}" if self.condition else self.who


class Performance(NamedTuple):
    arm: Arm
    cases: int
    cant_tell: int
    accuracy: Figure
    guessing: Guessing
    figures: Diagnostic | None  # None without a positive class


@dataclass(frozen=True)
class ReferenceAccuracy:
    positive: str | None
    readers: list[Performance]
    model: list[Performance]
    guessing: Performance
    assistance: dict[str, Difference]  # by reader; pooled, under an empty name
    over_readers: dict[str, multireader.Figures]  # by condition, and for the CHANGE

    @property
    def rows(self) -> list[Performance]:
        return [*self.readers, *self.model, self.guessing]


def measure(
    said: ReaderRatings, model: ModelAnswers | None, positive: str | None
) -> ReferenceAccuracy:
    """Compare the readers and the model with the reference labels. `said` holds accepted values
    too: a reader who lets the model's class stand has decided on it, and counting only their
    corrections would be counting only the hard cases."""
    cases = said.cases
    y = None if positive is None else cases.questions.classes.index(positive)
    readers = _reader_arms(said)
    was_read = np.zeros(len(cases), dtype=bool)
    for arm in readers:
        was_read |= (arm.classes >= 0).any(0)

    def measured(arms: Sequence[Arm]) -> list[Performance]:
        return [found for arm in arms if (found := _performance(cases, arm, y))]

    is_held_out = (cases.references >= 0) & (cases.splits != "train")
    guessed = is_held_out if is_held_out.any() else cases.references >= 0
    commonest = diagnostic.commonest(cases.references[guessed])
    guesses = np.where(guessed, commonest, UNKNOWN)[None]
    (guessing,) = measured(
        [Arm(f"Always guessing {cases.questions.classes[commonest]}", "", guesses)]
    )
    return ReferenceAccuracy(
        positive=positive,
        readers=measured(readers),
        model=measured(list(_model_arms(cases, model, was_read))) if model else [],
        guessing=guessing,
        assistance=_assistance(said, y),
        over_readers=_over_readers(said, readers, y),
    )


def _reader_arms(said: ReaderRatings) -> list[Arm]:
    has_reference = said.cases.references >= 0
    first, second = said.classes_in_reading(FIRST), said.classes_in_reading(SECOND)
    arms = []
    for reader, ratings in first.items():
        assisted = ratings.given(AnswerMode.WITH_MODEL, AnswerMode.ACCEPTED)
        is_accepted = ratings.how == AnswerMode.ACCEPTED
        if later := second.get(reader):
            was_read_again = np.isin(later.how, _ASSISTED_AGAIN)
            assisted = np.where(was_read_again, later.values, assisted)
            is_accepted = np.where(was_read_again, later.how == AnswerMode.ACCEPTED, is_accepted)
        arms += [
            Arm(reader, ALONE, ratings.given(AnswerMode.ALONE)[None]),
            Arm(reader, ASSISTED, assisted[None], int((is_accepted & has_reference).sum())),
            Arm(reader, NOT_RECORDED, ratings.given(AnswerMode.NOT_RECORDED)[None]),
        ]
    arms = [arm for arm in arms if (arm.classes[0][has_reference] >= 0).any()]
    pooled = []
    for condition in (ALONE, ASSISTED, NOT_RECORDED):
        alike = [arm for arm in arms if arm.condition == condition]
        if len(alike) > 1:
            classes = np.vstack([arm.classes for arm in alike])
            pooled.append(Arm(EVERYONE, condition, classes, sum(arm.accepted for arm in alike)))
    return arms + pooled


def _model_arms(cases: ReportCases, model: ModelAnswers, was_read: Array) -> Iterator[Arm]:
    classes = model.values(CLASS)
    who = "The model" if model.is_independent else "The model (not independent)"
    if model.is_cross_validated:
        who = "The model (cross-validated)"
    is_counted = (classes >= 0) & (cases.references >= 0)
    is_held_out = is_counted & (cases.splits != "train")
    parts = {"": is_held_out}
    if (is_held_out & ~was_read).any():
        parts["on the cases that were read"] = is_held_out & was_read
    parts["on cases marked for training"] = is_counted & ~is_held_out
    for condition, among in parts.items():
        said = np.where(among, classes, UNKNOWN)[None]
        yield Arm(who, condition, said, probabilities=model.probabilities.get(CLASS))


def _performance(cases: ReportCases, arm: Arm, y: int | None) -> Performance | None:
    has_reference = cases.references >= 0
    rows, places = np.nonzero((arm.classes >= 0) & has_reference)
    truth, patients = cases.references[places], cases.patients[places]
    said = arm.classes[rows, places]
    accuracy = share(truth == said, patients)
    if accuracy is None:
        return None
    figures = None
    if y is not None:
        scores = said == y if arm.probabilities is None else arm.probabilities[places, y]
        figures = diagnostic.diagnostic(truth == y, said == y, patients, scores)
        if arm.probabilities is not None:
            figures = figures.model_copy(update={"roc": diagnostic.roc(truth == y, scores)})
    guessed_right = truth == diagnostic.commonest(truth)
    return Performance(
        arm=arm,
        cases=len(places),
        cant_tell=int(((arm.classes == CANT_TELL) & has_reference).sum()),
        accuracy=accuracy,
        guessing=diagnostic.against_guessing(truth == said, guessed_right, patients),
        figures=figures,
    )


def _read_twice(said: ReaderRatings) -> dict[str, tuple[Array, Array]]:
    """Return by reader the classes that they gave alone, and then with the model."""
    first = said.classes_in_reading(FIRST)
    return {
        reader: (first[reader].given(AnswerMode.ALONE), later.given(*_ASSISTED_AGAIN))
        for reader, later in said.classes_in_reading(SECOND).items()
        if reader in first
    }


def _assistance(said: ReaderRatings, y: int | None) -> dict[str, Difference]:
    """Measure what the model's help changed, over the cases that a reader gave a class both alone
    and then with it."""
    paired = {}
    for reader, classes in _read_twice(said).items():
        columns = np.stack([said.cases.references, *classes, said.cases.patients])
        if (is_paired := (columns >= 0).all(0)).any():
            paired[reader] = columns[:, is_paired]
    if len(paired) > 1:
        paired[""] = np.hstack(list(paired.values()))
    return {who: diagnostic.difference(*columns, positive=y) for who, columns in paired.items()}


def _over_readers(
    said: ReaderRatings, arms: Sequence[Arm], y: int | None
) -> dict[str, multireader.Figures]:
    analyse = partial(
        multireader.analyse, said.cases.references, patients=said.cases.patients, positive=y
    )
    found = {arm.condition: analyse(arm.classes) for arm in arms if len(arm.classes) > 1}
    if twice := list(_read_twice(said).values()):
        alone, assisted = np.swapaxes(twice, 0, 1)
        found[CHANGE] = analyse(assisted, before=alone)
    return {condition: figures for condition, figures in found.items() if any(figures)}
