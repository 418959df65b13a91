"""The labels that one person stands behind. `final_labels.py` combines everybody's."""

from collections.abc import Iterable

from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.reviews import Label, Labels, Review

NO_LABEL: Label = Label(None, "none")


def answered(review: Review) -> dict[str, str]:
    """Return a person's answers by question, without "can't tell"."""
    return {name: value for name, value in review.values.items() if value is not None}


def accepted(review: Review) -> Labels:
    """Return what a person let stand, less what they have answered or said they can't tell."""
    labels = review.acceptance.labels if review.acceptance else {}
    return {name: label for name, label in labels.items() if name not in review.answers}


def opinion(review: Review) -> dict[str, str]:
    """Return a person's answers, and what they accepted with the case in front of them."""
    if review.acceptance is None or review.acceptance.in_bulk:
        return answered(review)
    seen = {name: label.value for name, label in accepted(review).items() if label.value}
    return seen | answered(review)


def own_labels(review: Review, inferred: Labels) -> Labels:
    """Return what stands on one person's screen: their answers, else what they accepted, else the
    values that the model has `inferred`. Beside "can't tell" stands the model's estimate."""
    labels = inferred | accepted(review)
    for name, value in review.values.items():
        if value is None:
            labels[name] = labels.get(name, NO_LABEL)._replace(source="cant_tell")
        else:
            labels[name] = Label(value, "confirmed", 1.0)
    return labels


def acceptance_of(review: Review) -> str:
    """Return `accepted`, `bulk accepted` or nothing."""
    if review.acceptance is None:
        return ""
    return "bulk accepted" if review.acceptance.in_bulk else "accepted"


def status_of(review: Review) -> str:
    """Return a review's status in one word. A flag comes before all else."""
    if review.flagged:
        return "flagged"
    return acceptance_of(review) or ("skipped" if review.skipped else "open")


def seen_boxes(case: CaseRecord, reviews: Iterable[Review[int]]) -> set[Box | None]:
    """Return the parts of a case that its reviewers look at: their crops, or its own extent."""
    return {review.crop or case.box for review in reviews}
