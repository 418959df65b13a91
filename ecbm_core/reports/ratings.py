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
from ecbm_core.records.form import Form
from ecbm_core.records.questions import ANYTHING, CLASS, Question
from ecbm_core.records.reviews import AFTER_THE_STUDY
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

    def statements(
        self, project: ProjectStore, *, kept: bool = True
    ) -> Iterator[tuple[int, Statements]]:
        """Yield all that was said about the cases, some at a time, with the place of the first."""
        for start in range(0, len(self), _CASES):
            some = self.numbers[start : start + _CASES]
            yield (
                start,
                project.bulk.statements(some, self.questions.whole, details=False, kept=kept),
            )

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
        is_study = bool(design.readers)
        for start, said in cases.statements(snapshot, kept=not design.has_washout):
            assigned = snapshot.assignments.of_cases(said.numbers.tolist())
            keys = [
                ReaderPass(each.reviewer, each.reading)
                if not is_study or (said.numbers[each.row], each.reviewer, each.reading) in assigned
                else ReaderPass(each.reviewer, AFTER_THE_STUDY)
                for each in said.reviews
            ]
            passes = {key: place for place, key in enumerate(dict.fromkeys(keys))}
            whose = np.array([passes[key] for key in keys], int)
            is_after = np.array([key.reading > SECOND for key in keys], bool)
            unblinded += int(is_after[said.answers["review"]].sum())
            was_open = np.array([each.acceptance == "accepted" for each in said.reviews], bool)
            accepted = said.accepted[was_open[said.accepted["review"]] & accepted_too]
            is_suggested = said.answers["was_suggested"]
            own, confirmed = said.answers[~is_suggested], said.answers[is_suggested & accepted_too]
            for entries, mode in (
                (accepted, np.full(len(accepted), AnswerMode.ACCEPTED)),
                (confirmed, np.full(len(confirmed), AnswerMode.ACCEPTED)),
                (own, _MODES[own["saw_model"]]),
            ):
                ids, (rows, columns) = entries["value"], said.cells(entries)
                places = np.where(ids == NO_VALUE, CANT_TELL, form.places[ids])
                for key in (each for each in passes if each.reading <= SECOND):
                    counts = (whose[entries["review"]] == passes[key]) & (places != UNKNOWN)
                    cells = columns[counts], start + rows[counts]
                    values[key][cells], modes[key][cells] = places[counts], mode[counts]
                    is_described = counts & (places >= 0)
                    cells = last, start + rows[is_described]
                    values[key][cells], modes[key][cells] = 0, mode[is_described]
            for key in (each for each in passes if each.reading <= SECOND):
                marks = said.empty_marks[whose[said.empty_marks["review"]] == passes[key]]
                if len(marks):
                    cells = last, start + said.rows[marks["review"]]
                    values[key][cells], modes[key][cells] = 1, _MODES[marks["saw_model"]]
                own = said.measured[whose[said.measured["review"]] == passes[key]]
                if len(own):
                    numbers[key][own["column"], start + said.rows[own["review"]]] = own["value"]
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
