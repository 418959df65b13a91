"""Everything that people have said about some cases, as arrays.

A `row` is a case's place among them, and a `column` a question's place in the project's whole
form. A value is an id. Merged questions and values have been replaced by those that remain.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from ecbm_core.images.boxes import Box
from ecbm_core.records.conditions import dependences_of, switched_off_where
from ecbm_core.records.form import Form
from ecbm_core.records.reviews import Reason
from ecbm_core.schema import Array

NO_VALUE = 0  # in place of a value's id, as for "can't tell"
FOREIGN = -1  # in place of one, for an outcome that is none of its question's values
REASONS: tuple[Reason, ...] = get_args(Reason)

ANSWER = np.dtype(
    [
        ("review", np.int32),  # its place among `Statements.reviews`
        ("column", np.int32),
        ("value", np.int32),
        ("saw_model", np.int8),  # -1 where that is not known
        ("was_suggested", bool),  # it only confirms the value that a grid showed
        ("time", np.float64),  # in seconds since 1970
        ("reason", np.int8),  # its place among REASONS
        ("is_check", bool),  # drawn at random, and answered without the model's value
        ("is_imported", bool),  # at first, though a second look may have changed it
        ("predicted", np.int32),
        ("predicted_probability", np.float64),  # NaN where these two are not known
        ("seconds", np.float64),
        ("earlier", np.int32),
    ]
)
ACCEPTED = np.dtype(
    [("review", np.int32), ("column", np.int32), ("value", np.int32), ("probability", np.float64)]
)

# `column` is a place among the form's numbers, and a `value` of NaN is "can't tell".
MEASURED = np.dtype([("review", np.int32), ("column", np.int32), ("value", np.float64)])


class ReviewSummary(NamedTuple):
    """A `Review` without its values."""

    row: int
    reviewer: str
    reading: int
    at: str
    flagged: bool
    skipped: bool
    crop: Box | None
    note: str
    acceptance: str  # `accepted`, `bulk accepted` or nothing
    accepted_at: str


class Settlement(NamedTuple):
    """The adjudication that counts for one question on one case."""

    row: int
    column: int
    value: int
    adjudicator: str
    at: str
    note: str


@dataclass(frozen=True, eq=False)
class Statements:
    form: Form
    numbers: Array  # [B] of the cases
    reviews: list[ReviewSummary]  # by row, reviewer and reading
    answers: Array  # of ANSWER; at most one for each review and column
    accepted: Array  # of ACCEPTED; the same, and none where the review has an answer
    settlements: list[Settlement]
    measured: Array  # of MEASURED
    empty_marks: Array  # of ANSWER: one for each review that found nothing to describe
    # By row: the adjudication of whether there is anything to describe. Its value is one of
    # ANYTHING's ids, or NO_VALUE.
    settled_empty: dict[int, Settlement]
    # By each outcome's name: [B] what tables gave. That is a value's id, NO_VALUE or FOREIGN; or
    # for a number, itself or NaN.
    outcomes: dict[str, Array]

    @cached_property
    def rows(self) -> Array:
        """The row of each review."""
        return np.array([review.row for review in self.reviews], int)

    @cached_property
    def is_empty(self) -> Array:
        """Whether each review found nothing to describe."""
        return np.isin(np.arange(len(self.reviews)), self.empty_marks["review"])

    @cached_property
    def is_latest(self) -> Array:
        """Whether each review is its reviewer's latest reading of the case. Only those count."""
        who = [(review.row, review.reviewer) for review in self.reviews]
        return np.array([a != b for a, b in zip(who, [*who[1:], None], strict=False)], bool)

    @cached_property
    def latest(self) -> list[ReviewSummary]:
        return [each for each, counts in zip(self.reviews, self.is_latest, strict=True) if counts]

    def latest_of(self, entries: Array) -> Array:
        """Return those of `answers` or `accepted` that count: they are of a latest reading, and
        their value has not been retired."""
        return entries[self.is_latest[entries["review"]] & ~self.form.is_retired[entries["value"]]]

    @cached_property
    def own_values(self) -> Array:
        """[R, Q] the value that each review answered or accepted, or NO_VALUE. An outcome is its
        table's."""
        values = np.full((len(self.reviews), len(self.form)), NO_VALUE, np.int32)
        for entries in (self.accepted, self.answers):
            values[entries["review"], entries["column"]] = entries["value"]
        for name in self.outcomes.keys() & self.form.by_name.keys():
            listed = self.outcomes[name][self.rows]
            values[listed > NO_VALUE, self.form.column_of[name]] = listed[listed > NO_VALUE]
        return values

    def applicable(self) -> "Statements":
        """Return these less what does not apply, going by the other values of the same review."""
        if not (dependences_of(self.form) or self.is_empty.any()):
            return self
        off = switched_off_where(self.form, self.own_values)

        def kept(entries: Array, names: Iterable[str]) -> Array:
            is_off = self.is_empty[entries["review"]]
            for column, name in enumerate(names):
                if name in off:
                    is_off |= (entries["column"] == column) & off[name][entries["review"]]
            return entries[~is_off]

        return replace(
            self,
            answers=kept(self.answers, self.form.by_name),
            accepted=kept(self.accepted, self.form.by_name),
            measured=kept(self.measured, self.form.numbers),
        )

    def cells(self, entries: Array) -> tuple[Array, Array]:
        """Return the row and the column of each of `answers` or `accepted`."""
        return self.rows[entries["review"]], entries["column"]

    def spread_of(self, question: str) -> Array:
        """Return [B] how far apart people's latest numbers for a question are; NaN for under
        two."""
        rows, numbers = self._latest_numbers(question)
        lowest, highest = np.full((2, len(self.numbers)), np.nan)
        np.fmin.at(lowest, rows, numbers)
        np.fmax.at(highest, rows, numbers)
        return np.where(np.bincount(rows, minlength=len(lowest)) > 1, highest - lowest, np.nan)

    def _latest_numbers(self, question: str) -> tuple[Array, Array]:
        found = self.measured[self.measured["column"] == list(self.form.numbers).index(question)]
        found = found[self.is_latest[found["review"]] & ~np.isnan(found["value"])]
        return self.rows[found["review"]], found["value"]

    def measurements_of(self, question: str) -> tuple[Array, Array]:
        """Return [B] the mean of people's latest numbers for a question, or NaN; and how many."""
        (rows, numbers), size = self._latest_numbers(question), len(self.numbers)
        counts = np.bincount(rows, minlength=size)
        return np.bincount(rows, numbers, size) / np.where(counts, counts, np.nan), counts

    @cached_property
    def crops(self) -> dict[int, Box]:
        """By row: the latest crop that a reviewer made."""
        cropped = [review for review in reversed(self.latest) if review.crop]
        cropped.sort(key=lambda review: review.at)
        return {review.row: review.crop for review in cropped if review.crop}
