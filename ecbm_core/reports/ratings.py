"""What everybody said about every case, as arrays in today's names.

An array has an entry for each case. A value is a place among its question's values.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ecbm_core.predictions import models
from ecbm_core.records import wording
from ecbm_core.records.form import CLASS, Form, Question
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore

CANT_TELL = -2
FIRST, SECOND = 1, 2  # readings; what a reader says after the study is neither


class AnswerMode(IntEnum):
    """A value was given."""

    NOT_AT_ALL = 0
    ALONE = 1
    WITH_MODEL = 2
    NOT_RECORDED = 3  # whether they saw the model
    ACCEPTED = 4


class ReaderPass(NamedTuple):
    reader: str
    reading: int


class Ratings(NamedTuple):
    """Of one question, in one sitting."""

    values: Array
    how: Array

    def given(self, *hows: AnswerMode) -> Array:
        """UNKNOWN where it was given otherwise."""
        return np.where(np.isin(self.how, hows), self.values, UNKNOWN)


class ReportCases:
    """A project's cases and questions at one moment. A retired question is left out, but not a
    retired value, which somebody may have given."""

    def __init__(self, project: ProjectStore) -> None:
        self.model = models.current(project)
        stored = project.record().questions
        kept = (each for each in stored.kept_with(self.model) if not each.retired)
        self.questions = Form(kept, stored.edition)
        self._columns = project.tallies.cases()
        self.numbers = np.array(self._columns.numbers, dtype=int)
        self.grouped = self._columns.grouped
        seen: dict[str, int] = {}
        self.patients = np.array([seen.setdefault(p, len(seen)) for p in self._columns.patients])
        self.patient_count = len(seen)

    def __len__(self) -> int:
        return len(self.numbers)

    def places(self, numbers: list[int]) -> Array:
        """UNKNOWN for a case that has been added since."""
        found = self.numbers.searchsorted(numbers)
        return np.where(found < len(self), found, UNKNOWN)

    def code(self, question: str, value: str | None) -> tuple[str, int] | None:
        """Stored names as today's question and the value's place. None if they aren't counted."""
        today = self.questions.today(question, value)
        if today is None:
            return None
        name, meant = today
        values = self.questions.by_name[name].value_names
        return name, CANT_TELL if meant is None else values.index(meant)

    @cached_property
    def references(self) -> Array:
        """The true class."""
        given = self._columns.references
        found = {name: self.code(CLASS, name) for name in set(given) if name}
        place_of = {name: coded[1] for name, coded in found.items() if coded}
        return np.array([place_of.get(name or "", UNKNOWN) for name in given], dtype=int)

    @property
    def foreign_references(self) -> int:
        """How many are none of the project's classes."""
        return sum(map(bool, self._columns.references)) - int((self.references >= 0).sum())

    @cached_property
    def splits(self) -> Array:
        return np.array([split or "" for split in self._columns.splits], dtype=str)


@dataclass(frozen=True)
class ReaderRatings:
    cases: ReportCases
    ratings: dict[str, dict[ReaderPass, Ratings]]  # by question; only where something was said

    def in_reading(self, question: str, reading: int) -> dict[str, Ratings]:
        """By reader, in alphabetical order."""
        sittings = sorted(self.ratings.get(question, {}).items(), key=lambda item: item[0])
        return {sitting.reader: each for sitting, each in sittings if sitting.reading == reading}

    @cached_property
    def sittings(self) -> list[ReaderPass]:
        return sorted({sitting for each in self.ratings.values() for sitting in each})

    @property
    def readers(self) -> list[str]:
        return sorted({sitting.reader for sitting in self.sittings})

    def count(self, how: AnswerMode, reading: int, reader: str | None = None) -> int:
        """Of the values that were given in this way, "can't tell" among them."""
        return sum(
            int((ratings.how == how).sum())
            for by_sitting in self.ratings.values()
            for sitting, ratings in by_sitting.items()
            if sitting.reading == reading and reader in (None, sitting.reader)
        )


def values_in_use(question: Question, *given: Array) -> Array:
    """[V] False for a retired value that none of these arrays holds."""
    return np.array(
        [
            not value.retired or any((each == v).any() for each in given)
            for v, value in enumerate(question.values)
        ]
    )


def read_ratings(project: ProjectStore, cases: ReportCases, *, accepted_too: bool) -> ReaderRatings:
    with project.snapshot() as snapshot:

        def blank() -> Ratings:
            return Ratings(np.full(len(cases), UNKNOWN, np.int16), np.zeros(len(cases), np.int8))

        ratings: dict[str, dict[ReaderPass, Ratings]] = defaultdict(lambda: defaultdict(blank))
        if accepted_too:  # first, so that an answer goes over it
            for (sitting, name, value), numbers in _accepted(snapshot, cases).items():
                _enter(ratings[name][sitting], cases.places(numbers), value, AnswerMode.ACCEPTED)
        # Of one person's answers to two merged questions, the later counts.
        merged = [name for each in cases.questions if each.merged for name in each.names]
        hows = {False: AnswerMode.ALONE, True: AnswerMode.WITH_MODEL, None: AnswerMode.NOT_RECORDED}
        for same in snapshot.tallies.answers(by_time=merged):
            if coded := cases.code(same.question, same.value):
                name, value = coded
                own = ratings[name][ReaderPass(same.reviewer, same.reading)]
                _enter(own, cases.places(same.cases), value, hows[same.saw_model])
        # A second reading starts with the blind answers, which stand only once it is finished.
        for reader, numbers in snapshot.tallies.unfinished_second_readings().items():
            for by_sitting in ratings.values():
                if begun := by_sitting.get(ReaderPass(reader, SECOND)):
                    _enter(begun, cases.places(numbers), UNKNOWN, AnswerMode.NOT_AT_ALL)
    return ReaderRatings(cases, {name: dict(by_sitting) for name, by_sitting in ratings.items()})


def _enter(ratings: Ratings, places: Array, value: int, how: AnswerMode) -> None:
    places = places[places != UNKNOWN]
    ratings.values[places] = value
    ratings.how[places] = how


def _accepted(
    project: ProjectStore, cases: ReportCases
) -> dict[tuple[ReaderPass, str, int], list[int]]:
    """The cases on which each value was accepted."""
    by_names = defaultdict(list)
    for each in project.tallies.acceptances():
        if each.reading <= SECOND:
            sitting = ReaderPass(each.reviewer, each.reading)
            for name, label in wording.still_asked(each.labels, cases.questions).items():
                by_names[sitting, name, label.value].append(each.case)
    return {
        (sitting, *coded): numbers
        for (sitting, name, value), numbers in by_names.items()
        if value and (coded := cases.code(name, value))
    }
