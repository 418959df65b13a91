"""The labels that one person stands behind. `final_labels.py` combines everybody's."""

from collections.abc import Iterable

from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.conditions import dependences_of, switched_off
from ecbm_core.records.form import Form
from ecbm_core.records.reviews import Label, Labels, Review

NO_LABEL: Label = Label(None, "none")
NOT_APPLICABLE: Label = Label(None, "not applicable")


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


def own_labels(review: Review, inferred: Labels, form: Form) -> Labels:
    """Return what stands on one person's screen: their answers, else what they accepted, else the
    values that the model has `inferred`. Beside "can't tell" stands the model's estimate."""
    own = accepted(review)
    labels = inferred | own
    for name, value in review.values.items():
        if value is None:
            labels[name] = labels.get(name, NO_LABEL)._replace(source="cant_tell")
        else:
            labels[name] = own[name] = Label(value, "confirmed", 1.0)
    if not (review.is_empty or dependences_of(form)):
        return labels
    # The model's value gives way where it would switch off something that the person has said.
    backed = {*own, *(name for name, number in review.measurements.items() if number is not None)}
    for name, each in reversed(dependences_of(form).items()):
        parent = each.parent.name
        if name in backed and parent not in own:
            backed.add(parent)
            if labels.get(parent, NO_LABEL).value not in (None, *each.values):
                labels[parent] = Label(None, "cant_tell") if parent in review.answers else NO_LABEL
    off = switched_off(form, {name: label.value for name, label in labels.items()})
    return labels | dict.fromkeys(off | ruled_out(review, form), NOT_APPLICABLE)


def ruled_out(review: Review, form: Form) -> set[str]:
    """Return the questions that do not apply by what this person has said."""
    if review.is_empty:
        return {question.name for question in form.everything if not question.is_outcome}
    if not dependences_of(form):
        return set()
    seen = {name: label.value for name, label in accepted(review).items()}
    return switched_off(form, seen | review.values)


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
