"""The columns of the exports that are about no one question.

To add one to the final labels, add it to `CASE_COLUMNS`; to the reviews, to `REVIEW_COLUMNS`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ecbm_core.predictions.predictor import seen_box
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.reviews import Adjudication, Assignment, Review


@dataclass(frozen=True)
class CaseRow:
    case: CaseRecord
    questions: Form
    needed: set[str]  # to be `answered`
    readings: list[Review]  # each person's, the earliest first
    assignments: list[Assignment]
    settled: dict[str, Adjudication]  # by question

    @property
    def reviews(self) -> list[Review]:
        """Each person's latest reading."""
        return list({review.reviewer: review for review in self.readings}.values())

    def assignment_of(self, review: Review) -> Assignment | None:
        wanted = review.reviewer, review.reading
        return next((a for a in self.assignments if (a.reviewer, a.reading) == wanted), None)


@dataclass(frozen=True)
class ReviewRow:
    whole: CaseRow
    review: Review
    place: int | None = None  # in this reader's order

    @property
    def case(self) -> CaseRecord:
        return self.whole.case

    @property
    def assignment(self) -> Assignment | None:
        return self.whole.assignment_of(self.review)


def _cant_tell(row: CaseRow) -> list[str]:
    """The questions on which somebody could not tell. Their final label may be the model's."""
    names = (name for review in row.reviews for name, value in review.values.items() if not value)
    return [name or "class" for name in dict.fromkeys(names)]


def status_of(review: Review) -> str:
    """In one word, as `review_status` has it. A flag comes first."""
    if review.flagged:
        return "flagged"
    return acceptance_of(review) or ("skipped" if review.skipped else "open")


def acceptance_of(review: Review) -> str:
    if review.acceptance is None:
        return ""
    return "bulk accepted" if review.acceptance.in_bulk else "accepted"


def _status(row: ReviewRow) -> str:
    is_finished = row.assignment and row.assignment.finished and not row.review.flagged
    return "finished" if is_finished else status_of(row.review)


def _box(box: tuple[int, ...] | None) -> list[int] | None:
    return list(box) if box else None


def _latest_crop(row: CaseRow) -> list[int] | None:
    box = seen_box(row.case, row.reviews)
    return None if box == row.case.box else _box(box)


def _reference(row: CaseRow) -> str | None:
    """One that names a class follows that class's name, so the two can be compared."""
    today = row.questions.today(CLASS, row.case.reference)
    return today[1] if today else row.case.reference


def _version(review: Review) -> str:
    return review.acceptance.model_version if review.acceptance else review.model_version


def _total(times: Iterable[float | None]) -> float | None:
    known = [seconds for seconds in times if seconds is not None]
    return round(sum(known), 1) if known else None


def _seconds(row: CaseRow, review: Review) -> float | None:
    """Outside a study only the answers are timed."""
    if assignment := row.assignment_of(review):
        return _total([assignment.seconds])
    return _total(answer.seconds for answer in review.answers.values())


def _saw_model(review: Review) -> bool | None:
    seen = {answer.saw_model for answer in review.answers.values()}
    if review.acceptance or True in seen:
        return True
    return False if seen == {False} else None


def _latest(row: CaseRow) -> str | None:
    said = [review.at for review in row.readings if review.says_anything]
    return max([*said, *(each.at for each in row.settled.values())], default=None)


def _settlements(row: CaseRow, field: str) -> Iterable[str]:
    return filter(None, dict.fromkeys(getattr(each, field) for each in row.settled.values()))


# These follow `case`, `image`, and the columns about each question.
CASE_COLUMNS: dict[str, Callable[[CaseRow], object]] = {
    "region": lambda row: _box(row.case.box),
    "group": lambda row: row.case.group,
    "reference": _reference,
    "split": lambda row: row.case.split,
    "review_status": lambda row: "; ".join(labels.statuses(row.reviews, row.needed)),
    "reviewers": lambda row: "; ".join(r.reviewer for r in row.reviews if r.says_anything),
    "notes": lambda row: "\n".join(f"{r.reviewer}: {r.note}" for r in row.reviews if r.note),
    "review_cant_tell": lambda row: "; ".join(_cant_tell(row)),
    "review_disputes": lambda row: "; ".join(
        name or "class" for name in labels.unsettled(row.case, row.reviews)
    ),
    "adjudicated_by": lambda row: "; ".join(_settlements(row, "adjudicator")),
    "adjudication_note": lambda row: "\n".join(_settlements(row, "note")),
    "review_time": _latest,
    "review_seconds": lambda row: _total(_seconds(row, review) for review in row.readings),
    "review_crop": _latest_crop,
    "model_version": lambda row: row.case.model_version,
    "image_id": lambda row: row.case.image,
}
ReviewColumns = dict[str, Callable[[ReviewRow], object]]
# `ecbm queue export` has exactly these, which programs rely on.
QUEUE_COLUMNS: ReviewColumns = {
    "review_status": lambda row: status_of(row.review),
    "reviewer": lambda row: row.review.reviewer,
    "review_time": lambda row: row.review.at,
    "review_crop": lambda row: _box(row.review.crop or row.case.box),
    "note": lambda row: row.review.note,
    "model_version": lambda row: _version(row.review),
    "image_id": lambda row: row.case.image,
}
REVIEW_COLUMNS: ReviewColumns = QUEUE_COLUMNS | {
    "review_status": _status,
    "review_case": lambda row: row.case.number,
    "review_group": lambda row: row.case.group,
    "review_flag": lambda row: row.review.flagged,
    "review_acceptance": lambda row: acceptance_of(row.review),
    "review_reading": lambda row: row.review.reading,
    "review_saw_model": lambda row: _saw_model(row.review),
    "review_place": lambda row: row.place,
    "review_seconds": lambda row: _seconds(row.whole, row.review),
    "reference": lambda row: _reference(row.whole),
    "split": lambda row: row.case.split,
}
