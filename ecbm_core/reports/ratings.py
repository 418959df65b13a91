"""What everybody said about every case, as the statistics need it.

An array has an entry for each case. A value is a place among its question's values.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecbm_core.predictions import models
from ecbm_core.records.form import Form
from ecbm_core.records.questions import ANYTHING, CLASS, Question
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.reports.given_values import AnswerMode, ReaderPass, given_values
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.answer_matrix import READ_AT_ONCE, select
from ecbm_core.store.project import ProjectStore

CANT_TELL = -2
FIRST, SECOND = 1, 2  # readings; what a reader says after the study is neither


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
        kept = (each for each in stored.kept_with(self.model).everything if not each.retired)
        self.questions = Form(kept, stored.edition, stored)
        self._columns = project.cases.as_columns()
        self.numbers = np.array(self._columns.numbers, dtype=int)
        patients, self.grouped, _ = self._columns.patients
        self.patient_count = int(patients.max(initial=-1)) + 1
        self.patients = patients if self.patient_count > 1 else np.arange(len(patients))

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
        for start in range(0, len(self), READ_AT_ONCE):
            some = self.numbers[start : start + READ_AT_ONCE]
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
    numbers: dict[str, dict[ReaderPass, Array]]  # the same for numbers, with NaN for none
    unblinded: int  # how many answers are left out, as given outside a study's readings

    def classes_in_reading(self, reading: int) -> dict[str, Ratings]:
        """As `in_reading`, for the class. "Nothing to describe" comes as one more class, after the
        form's, since it is a reader's call too."""
        if CLASS not in self.ratings:  # nobody was asked for it
            return {}
        found, further = self.in_reading(CLASS, reading), len(self.cases.questions.classes)
        for reader, (values, how) in self.in_reading(ANYTHING.name, reading).items():
            own = found.get(reader) or Ratings(np.full_like(values, UNKNOWN), np.zeros_like(how))
            is_empty = values == 1
            found[reader] = Ratings(
                np.where(is_empty, further, own.values), np.where(is_empty, how, own.how)
            )
        return found

    def in_reading(self, question: str, reading: int) -> dict[str, Ratings]:
        """Return a question's ratings in one reading, by reader in alphabetical order."""
        by_pass = self.ratings.get(question, {})
        return {each.reader: by_pass[each] for each in sorted(by_pass) if each.reading == reading}

    @cached_property
    def passes(self) -> list[ReaderPass]:
        return sorted(set[ReaderPass]().union(*self.ratings.values(), *self.numbers.values()))

    @property
    def readers(self) -> list[str]:
        return sorted({reader_pass.reader for reader_pass in self.passes})

    def count(self, how: AnswerMode, reading: int, reader: str | None = None) -> int:
        """Count the values that were given in this way, "can't tell" among them."""
        return sum(
            int((ratings.how == how).sum())
            for question, by_pass in self.ratings.items()
            if question != ANYTHING.name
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
    that were accepted with the case open, or only confirmed in a grid. In a project with a study,
    only the readings that it assigned count."""
    form, last = cases.questions, len(cases.questions.whole)  # the last row is for ANYTHING
    shape, measured = (last + 1, len(cases)), (len(form.whole.numbers), len(cases))
    numbers: dict[ReaderPass, Array] = defaultdict(lambda: np.full(measured, np.nan))
    values: dict[ReaderPass, Array] = defaultdict(lambda: np.full(shape, UNKNOWN, np.int16))
    modes: dict[ReaderPass, Array] = defaultdict(lambda: np.zeros(shape, np.int8))
    unblinded = 0
    with project.snapshot() as snapshot:
        design = snapshot.study.design()
        given = given_values(snapshot, form, cases.numbers, kept=not design.has_washout)
        for place, key in enumerate(given.passes):
            counted = cases.numbers if key.reading <= SECOND else cases.numbers[:0]
            if design.readers:
                counted = np.intersect1d(counted, snapshot.assignments.cases_of(*key))
            theirs = [given.arrays[name] for name in ("values", "empty_marks", "numbers")]
            theirs = [select(each, each["pass"] == place) for each in theirs]
            said, marks, own = (select(each, np.isin(each["case"], counted)) for each in theirs)
            unblinded += int(theirs[0]["is_answer"].sum() - said["is_answer"].sum())
            places = np.where(said["value"] == NO_VALUE, CANT_TELL, form.places[said["value"]])
            counts = (places != UNKNOWN) & ((said["mode"] != AnswerMode.ACCEPTED) | accepted_too)
            said, places = select(said, counts), places[counts]
            rows = np.searchsorted(cases.numbers, said["case"])
            for cells, value, mode in (
                ((said["column"], rows), places, said["mode"]),
                ((last, rows[places >= 0]), 0, said["mode"][places >= 0]),
                ((last, np.searchsorted(cases.numbers, marks["case"])), 1, marks["mode"]),
            ):
                values[key][cells], modes[key][cells] = value, mode
            if len(own):
                numbers[key][own["column"], np.searchsorted(cases.numbers, own["case"])] = own[
                    "value"
                ]
        # A second reading starts with the blind answers, which stand only once it is finished.
        for reader, unfinished in snapshot.assignments.unfinished_second_readings().items():
            begun, is_unfinished = ReaderPass(reader, SECOND), np.isin(cases.numbers, unfinished)
            if begun in values:
                values[begun][:, is_unfinished], modes[begun][:, is_unfinished] = UNKNOWN, 0
            if begun in numbers:
                numbers[begun][:, is_unfinished] = np.nan
    ratings: dict[str, dict[ReaderPass, Ratings]] = defaultdict(dict)
    rows_of = dict(zip(form.by_name, form.in_whole, strict=True))
    if any((each[last] == 1).any() for each in values.values()):
        rows_of[ANYTHING.name] = last
    for name, column in rows_of.items():
        for key in (each for each in values if modes[each][column].any()):
            ratings[name][key] = Ratings(values[key][column], modes[key][column])
    by_number = {
        name: {key: each[place] for key, each in sorted(numbers.items())}
        for place, name in enumerate(form.whole.numbers)
        if name in form.numbers and any(np.isfinite(each[place]).any() for each in numbers.values())
    }
    return ReaderRatings(cases, dict(ratings), by_number, unblinded)
