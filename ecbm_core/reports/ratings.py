"""What everybody said about every case, as the statistics need it.

An array has an entry for each case. A value is a place among its question's values.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ecbm_core.predictions import models
from ecbm_core.records.form import Form, Question
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.project import ProjectStore

CANT_TELL = -2
_CASES = 2000  # to a query
FIRST, SECOND = 1, 2  # readings; what a reader says after the study is neither


class AnswerMode(IntEnum):
    """How a value was given."""

    NOT_AT_ALL = 0
    ALONE = 1
    WITH_MODEL = 2
    NOT_RECORDED = 3  # whether they saw the model
    ACCEPTED = 4


# By an answer's `saw_model`, which is 0, 1 or -1.
_MODES = np.array([AnswerMode.ALONE, AnswerMode.WITH_MODEL, AnswerMode.NOT_RECORDED])


class ReaderPass(NamedTuple):
    """One reader's first reading of the cases, or their second."""

    reader: str
    reading: int


class Ratings(NamedTuple):
    """One reader's values for one question, in one reading of the cases."""

    values: Array
    how: Array

    def given(self, *hows: AnswerMode) -> Array:
        """Return the values that were given in these ways, and UNKNOWN elsewhere."""
        return np.where(np.isin(self.how, hows), self.values, UNKNOWN)


class ReportCases:
    """A project's cases and questions at one moment. A retired question is left out, but not a
    retired value, which somebody may have given."""

    def __init__(self, project: ProjectStore) -> None:
        self.model = models.current(project)
        self._model_edition = models.edition_of(project, self.model) if self.model else None
        stored = project.record().questions
        kept = (each for each in stored.kept_with(self.model) if not each.retired)
        self.questions = Form(kept, stored.edition, stored)
        self._columns = project.cases.as_columns()
        self.numbers = np.array(self._columns.numbers, dtype=int)
        self.grouped = self._columns.grouped
        seen: dict[str, int] = {}
        self.patients = np.array([seen.setdefault(p, len(seen)) for p in self._columns.patients])
        self.patient_count = len(seen)

    def __len__(self) -> int:
        return len(self.numbers)

    def code(self, question: str, value: str, *, of_model: bool) -> tuple[str, int] | None:
        """Return the question and the value's place that some names stand for, which are the
        form's or the model's. None if they aren't counted."""
        today = self.questions.today(question, value, self._model_edition if of_model else None)
        if not (today and today[1]):
            return None
        return today[0], self.questions.by_name[today[0]].value_names.index(today[1])

    def statements(self, project: ProjectStore) -> Iterator[tuple[int, Statements]]:
        """Yield all that was said about the cases, some at a time, with the place of the first."""
        for start in range(0, len(self), _CASES):
            some = self.numbers[start : start + _CASES]
            yield start, project.bulk.statements(some, self.questions.whole, details=False)

    @cached_property
    def references(self) -> Array:
        """[N] the place of each case's reference class, or UNKNOWN."""
        place_of = {name: place for place, name in enumerate(self.questions.classes)}
        return np.array(
            [place_of.get(name or "", UNKNOWN) for name in self._columns.references], int
        )

    @property
    def foreign_references(self) -> int:
        """How many reference labels are none of the project's classes."""
        return sum(map(bool, self._columns.references)) - int((self.references >= 0).sum())

    @cached_property
    def splits(self) -> Array:
        return np.array([split or "" for split in self._columns.splits], dtype=str)


@dataclass(frozen=True)
class ReaderRatings:
    cases: ReportCases
    ratings: dict[str, dict[ReaderPass, Ratings]]  # by question; only where something was said

    def in_reading(self, question: str, reading: int) -> dict[str, Ratings]:
        """Return a question's ratings in one reading, by reader in alphabetical order."""
        by_pass = self.ratings.get(question, {})
        return {each.reader: by_pass[each] for each in sorted(by_pass) if each.reading == reading}

    @cached_property
    def passes(self) -> list[ReaderPass]:
        return sorted({reader_pass for each in self.ratings.values() for reader_pass in each})

    @property
    def readers(self) -> list[str]:
        return sorted({reader_pass.reader for reader_pass in self.passes})

    def count(self, how: AnswerMode, reading: int, reader: str | None = None) -> int:
        """Count the values that were given in this way, "can't tell" among them."""
        return sum(
            int((ratings.how == how).sum())
            for by_pass in self.ratings.values()
            for reader_pass, ratings in by_pass.items()
            if reader_pass.reading == reading and reader in (None, reader_pass.reader)
        )


def values_in_use(question: Question, *given: Array) -> Array:
    """Return [V] whether each value counts: a retired one only if one of these arrays holds it."""
    return np.array(
        [
            not value.retired or any((each == v).any() for each in given)
            for v, value in enumerate(question.values)
        ]
    )


def read_ratings(project: ProjectStore, cases: ReportCases, *, accepted_too: bool) -> ReaderRatings:
    """Return the answers of the first and second readings; with `accepted_too`, also the values
    that were accepted with the case open."""
    form, shape = cases.questions, (len(cases.questions.whole), len(cases))
    values: dict[ReaderPass, Array] = defaultdict(lambda: np.full(shape, UNKNOWN, np.int16))
    modes: dict[ReaderPass, Array] = defaultdict(lambda: np.zeros(shape, np.int8))
    with project.snapshot() as snapshot:
        for start, said in cases.statements(snapshot):
            keys = [ReaderPass(review.reviewer, review.reading) for review in said.reviews]
            passes = {key: place for place, key in enumerate(dict.fromkeys(keys))}
            whose = np.array([passes[key] for key in keys], int)
            was_open = np.array([each.acceptance == "accepted" for each in said.reviews], bool)
            accepted = said.accepted[was_open[said.accepted["review"]] & accepted_too]
            for entries, mode in (
                (accepted, np.full(len(accepted), AnswerMode.ACCEPTED)),
                (said.answers, _MODES[said.answers["saw_model"]]),
            ):
                ids, (rows, columns) = entries["value"], said.cells(entries)
                places = np.where(ids == NO_VALUE, CANT_TELL, form.places[ids])
                for key in (each for each in passes if each.reading <= SECOND):
                    counts = (whose[entries["review"]] == passes[key]) & (places != UNKNOWN)
                    cells = columns[counts], start + rows[counts]
                    values[key][cells], modes[key][cells] = places[counts], mode[counts]
        # A second reading starts with the blind answers, which stand only once it is finished.
        for reader, numbers in snapshot.assignments.unfinished_second_readings().items():
            if (begun := ReaderPass(reader, SECOND)) in values:
                is_unfinished = np.isin(cases.numbers, numbers)
                values[begun][:, is_unfinished], modes[begun][:, is_unfinished] = UNKNOWN, 0
    ratings: dict[str, dict[ReaderPass, Ratings]] = defaultdict(dict)
    for name, column in zip(form.by_name, form.in_whole, strict=True):
        for key in (each for each in values if modes[each][column].any()):
            ratings[name][key] = Ratings(values[key][column], modes[key][column])
    return ReaderRatings(cases, dict(ratings))
