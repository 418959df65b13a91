"""The columns of the exports that are about no one question.

To add one to the final labels, add it to `CASE_COLUMNS`; to the reviews, to `REVIEW_COLUMNS`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ecbm_core.data.tables.exports import VIEW_IDS
from ecbm_core.exchange import checksums
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import FinalLabels, final_numbers
from ecbm_core.records.labels import acceptance_of, status_of
from ecbm_core.records.reviews import Assignment, Review
from ecbm_core.records.statements import ReviewSummary, Statements
from ecbm_core.records.statuses import status_names, statuses
from ecbm_core.schema import Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.images import file_of
from ecbm_core.store.project import ProjectStore

Column = TypeVar("Column")


class CaseBatch:
    """Some cases that are exported together, with all that was said about them."""

    def __init__(self, predictions: Predictions, numbers: Array) -> None:
        project = predictions.project
        self.predictions = predictions
        self.cases = project.cases.among(numbers)
        self.said: Statements = predictions.statements(numbers)
        self.settlements = [*self.said.settlements, *self.said.settled_empty.values()]
        self.assignments = project.assignments.of_cases(numbers.tolist())

    @cached_property
    def final(self) -> FinalLabels:
        return self.predictions.final_labels(self.said)

    def joined(self, separator: str, pieces: Iterable[tuple[int, str]]) -> list[str]:
        """Return, for each case, the distinct texts that are paired with its row."""
        by_row: dict[int, dict[str, None]] = defaultdict(dict)
        for row, text in pieces:
            by_row[row][text] = None
        return [separator.join(by_row.get(row, ())) for row in range(len(self.cases))]

    def questions_where(self, holds: Array) -> list[str]:
        """Return, for each case, the questions for which an array [B, Q] is True."""
        names = [name or "class" for name in self.said.form.by_name]
        return self.joined("; ", ((row, names[q]) for row, q in np.argwhere(holds).tolist()))

    @cached_property
    def _says_anything(self) -> list[bool]:
        said = self.said
        answered = np.append(said.answers["review"], said.measured["review"])
        answers = np.bincount(answered, minlength=len(said.reviews)) + said.is_empty
        return [
            bool(count or review.acceptance or review.note or review.flagged)
            for review, count in zip(self.said.reviews, answers.tolist(), strict=True)
        ]

    def saying_anything(self, *, latest: bool) -> list[ReviewSummary]:
        """Return the reviews that are more than a skip or a crop; or only the latest readings."""
        counts = np.array(self._says_anything, bool) & (self.said.is_latest | (not latest))
        return [self.said.reviews[place] for place in np.flatnonzero(counts)]

    @cached_property
    def seconds(self) -> dict[tuple[int, str, int], float]:
        """By case, reviewer and reading, where it is known. Outside a study only answers are
        timed."""
        said, answers = self.said, self.said.answers[~np.isnan(self.said.answers["seconds"])]
        totals = np.bincount(answers["review"], answers["seconds"]).tolist()
        numbers, found = said.numbers.tolist(), {}
        timed = set(answers["review"].tolist())
        for place, review in enumerate(said.reviews):
            key = numbers[review.row], review.reviewer, review.reading
            own = totals[place] if place in timed else None
            seconds = self.assignments[key].seconds if key in self.assignments else own
            if seconds is not None:
                found[key] = round(seconds, 1)
        return found


def _box(box: tuple[int, ...] | None) -> list[int] | None:
    return list(box) if box else None


def _statuses(batch: CaseBatch) -> list[str]:
    needed = batch.predictions.project.needed_questions(batch.said.form)
    bits = statuses(batch.said, needed).tolist()
    words = {each: "; ".join(status_names(each)) for each in set(bits)}
    return [words[each] for each in bits]


def _latest_times(batch: CaseBatch) -> list[str | None]:
    times: list[str | None] = [None] * len(batch.cases)
    reviewed = [(each.row, each.at) for each in batch.saying_anything(latest=False)]
    for row, at in (*reviewed, *((each.row, each.at) for each in batch.settlements)):
        times[row] = max(times[row] or "", at)
    return times


def _total_seconds(batch: CaseBatch) -> list[float | None]:
    totals: dict[int, float] = {}
    for (case, _, _), seconds in batch.seconds.items():
        totals[case] = round(totals.get(case, 0) + seconds, 1)
    return [totals.get(case.number) for case in batch.cases]


def _latest_crops(batch: CaseBatch) -> list[list[int] | None]:
    crops = ((batch.said.crops.get(row), case) for row, case in enumerate(batch.cases))
    return [None if crop == case.box else _box(crop) for crop, case in crops]


def _model_versions(batch: CaseBatch) -> list[str]:
    is_seen = batch.predictions.predicted(batch.said.numbers, "stamps") > 0
    return [batch.predictions.version if each else "" for each in is_seen.tolist()]


def _view_files(batch: CaseBatch) -> list[str]:
    further = (view.image for case in batch.cases for view in case.further_views)
    names = batch.predictions.project.images.names_of(further)
    return batch.joined(
        "; ",
        (
            (row, file_of(names.get(view.image, case.name) if place else case.name))
            for row, case in enumerate(batch.cases)
            for place, view in enumerate(case.views)
        ),
    )


def _view_ids(case: CaseRecord) -> str:
    """Return the views after the first, by which training on the export finds them."""
    return " ".join(
        image + (f":{','.join(map(str, box))}" if box else "") for image, box in case.further_views
    )


def _checksums(batch: CaseBatch) -> list[str]:
    form, measured = batch.final.form, final_numbers(batch.said, batch.final)
    columns = [*form.value_names[batch.final.value].T]
    columns += [np.where(np.isnan(each), np.array(None), each) for each, _ in measured.values()]
    names = [*form.by_name, *measured]
    rows = zip(batch.cases, *columns, strict=True)
    return [checksums.of_row(zip(names, values, strict=True)) for _, *values in rows]


# These follow `case`, `image`, and the columns about each question.
CASE_COLUMNS: dict[str, Callable[[CaseBatch], Iterable[object]]] = {
    "region": lambda batch: [_box(case.box) for case in batch.cases],
    "group": lambda batch: [case.group for case in batch.cases],
    "reference": lambda batch: [case.reference for case in batch.cases],
    "split": lambda batch: [case.split_in_use for case in batch.cases],
    "review_status": _statuses,
    "reviewers": lambda batch: batch.joined(
        "; ", ((each.row, each.reviewer) for each in batch.saying_anything(latest=True))
    ),
    "notes": lambda batch: batch.joined(
        "\n",
        ((each.row, f"{each.reviewer}: {each.note}") for each in batch.said.latest if each.note),
    ),
    "review_cant_tell": lambda batch: batch.questions_where(batch.final.cant_tell),
    "review_disputes": lambda batch: batch.questions_where(batch.final.is_unsettled),
    "adjudicated_by": lambda batch: batch.joined(
        "; ", ((each.row, each.adjudicator) for each in batch.settlements)
    ),
    "adjudication_note": lambda batch: batch.joined(
        "\n", ((each.row, each.note) for each in batch.settlements if each.note)
    ),
    "review_time": _latest_times,
    "review_seconds": _total_seconds,
    "review_crop": _latest_crops,
    "model_version": _model_versions,
    checksums.COLUMN: _checksums,
    "image_id": lambda batch: [case.image for case in batch.cases],
    "views": lambda batch: [len(case.views) for case in batch.cases],
    "view_files": _view_files,
    VIEW_IDS: lambda batch: [_view_ids(case) for case in batch.cases],
}
_OF_VIEWS = ("views", "view_files", VIEW_IDS)


def in_use(columns: dict[str, Column], project: ProjectStore) -> dict[str, Column]:
    """Return these columns, less those about views where no case has several."""
    unused = () if project.cases.have_views() else _OF_VIEWS
    return {name: column for name, column in columns.items() if name not in unused}


@dataclass(frozen=True)
class ReviewRow:
    """One reading of a case by one person."""

    case: CaseRecord
    review: Review
    assignment: Assignment | None
    place: int | None  # in this reader's order
    seconds: float | None
    is_outside_study: bool = False  # a first reading that the project's study did not assign
    model_version: str = ""  # of the model that gave the values which they didn't


def _status(row: ReviewRow) -> str:
    is_finished = row.assignment and row.assignment.finished and not row.review.flagged
    return "finished" if is_finished else status_of(row.review)


def _saw_model(review: Review) -> bool | None:
    seen = {answer.saw_model for answer in review.answers.values()}
    if review.acceptance or True in seen:
        return True
    return False if seen == {False} else None


REVIEW_COLUMNS: dict[str, Callable[[ReviewRow], object]] = {
    "review_status": _status,
    "reviewer": lambda row: row.review.reviewer,
    "review_time": lambda row: row.review.at,
    "review_crop": lambda row: _box(row.review.crop or row.case.box),
    "note": lambda row: row.review.note,
    "model_version": lambda row: (row.review.acceptance or row).model_version,
    "image_id": lambda row: row.case.image,
    "review_case": lambda row: row.case.number,
    "review_group": lambda row: row.case.group,
    "review_flag": lambda row: row.review.flagged,
    "review_acceptance": lambda row: acceptance_of(row.review),
    "review_reading": lambda row: 0 if row.is_outside_study else row.review.reading,
    "review_saw_model": lambda row: _saw_model(row.review),
    "review_place": lambda row: row.place,
    "review_seconds": lambda row: row.seconds,
    "reference": lambda row: row.case.reference,
    "split": lambda row: row.case.split_in_use,
    "views": lambda row: len(row.case.views),
    VIEW_IDS: lambda row: _view_ids(row.case),
}
