"""From what people said, and what the model infers, to a case's final labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from ecbm_core.inference.posterior import UNCERTAIN_BELOW
from ecbm_core.records.cases import CaseRecord, Mark
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.reviews import Adjudication, Label, Labels, Review

STATUSES = ("open", "answered", "accepted", "bulk accepted", "skipped", "flagged")
UNUSUAL = "unfamiliar image"
NO_REGION = "no region marked"  # for a model that learned from regions
UNCERTAIN = "uncertain class"
DISPUTED = "reviewers differ"
WARNINGS = (UNUSUAL, NO_REGION, UNCERTAIN, DISPUTED)
ALL = Mark("all", "")
NO_LABEL = Label(None, "none")
ADJUDICATED = "adjudicated"  # a final label's source

Opinion = dict[str, str]  # the values that one person stands behind, by question


def answered(review: Review) -> Opinion:
    return {name: value for name, value in review.values.items() if value is not None}


def accepted(review: Review) -> Labels:
    """What this person let stand, less what they have since answered or said they can't tell."""
    labels = review.acceptance.labels if review.acceptance else {}
    return {name: label for name, label in labels.items() if name not in review.answers}


def opinion(review: Review) -> Opinion:
    """Their answers, and what they accepted with the case in front of them."""
    if review.acceptance is None or review.acceptance.in_bulk:
        return answered(review)
    seen = {name: label.value for name, label in accepted(review).items() if label.value}
    return seen | answered(review)


def _votes(opinions: Iterable[Opinion]) -> dict[str, set[str]]:
    votes = defaultdict(set)
    for each in opinions:
        for name, value in each.items():
            votes[name].add(value)
    return votes


def disagreements(opinions: Iterable[Opinion]) -> list[str]:
    """The questions on which people stand behind different values."""
    return [name for name, values in _votes(opinions).items() if len(values) > 1]


def agreed_answers(reviews: Sequence[Review]) -> Opinion:
    votes = _votes(map(answered, reviews))
    return {name: values.pop() for name, values in votes.items() if len(values) == 1}


def is_adjudicated(case: CaseRecord) -> bool:
    return any(label.source == ADJUDICATED for label in case.labels.values())


def settled_labels(settled: Mapping[str, Adjudication]) -> Labels:
    """They go over `final_labels`. An adjudicator who can't tell leaves no value."""
    return {name: Label(each.value, ADJUDICATED) for name, each in settled.items()}


def unsettled(case: CaseRecord, reviews: Sequence[Review]) -> list[str]:
    """The disputed questions that nobody has adjudicated."""
    disputed = disagreements(map(opinion, reviews)) if len(reviews) > 1 else []
    return [name for name in disputed if case.labels.get(name, NO_LABEL).source != ADJUDICATED]


def own_labels(review: Review) -> Labels:
    """What stands on one person's screen: their answers, else what they accepted, else the
    model's values. Beside "can't tell" stands the model's estimate."""
    labels = review.inferred | accepted(review)
    for name, value in review.values.items():
        if value is None:
            labels[name] = labels.get(name, NO_LABEL)._replace(source="cant_tell")
        else:
            labels[name] = Label(value, "confirmed", 1.0)
    return labels


def final_labels(reviews: Sequence[Review], inferred: Labels) -> Labels:
    """People's answers, else what they accepted, else the model's values. Where the strongest of
    these differ, there is none."""
    final = {name: Label(each.value, "model", each.probability) for name, each in inferred.items()}
    weakest_first: dict[str, list[Opinion]] = {"bulk accepted": [], "accepted": [], "answered": []}
    for review in reviews:
        weakest_first["answered"].append(answered(review))
        if review.acceptance:
            source = "bulk accepted" if review.acceptance.in_bulk else "accepted"
            values = {name: label.value for name, label in accepted(review).items() if label.value}
            weakest_first[source].append(values)
    for source, opinions in weakest_first.items():
        for name, votes in _votes(opinions).items():
            final[name] = Label(votes.pop(), source) if len(votes) == 1 else Label(None, "disputed")
    return final


def statuses(reviews: Sequence[Review], needed: Set[str]) -> list[str]:
    """Each that holds for any of the reviews, in the order of `STATUSES`. `answered` takes an
    answer to each question that is `needed`."""
    found = set()
    for review in reviews:
        if review.acceptance:
            found.add("bulk accepted" if review.acceptance.in_bulk else "accepted")
        elif review.answers and review.answers.keys() >= needed:
            found.add("answered")
        if review.flagged:
            found.add("flagged")
    if not found and any(review.skipped for review in reviews):
        found.add("skipped")
    return [status for status in STATUSES if status in found] or ["open"]


def is_uncertain(label: Label) -> bool:
    return label.source == "model" and (label.probability or 0) < UNCERTAIN_BELOW


def model_mark(version: str, questions: Form) -> Mark:
    """What a case's stored labels follow from. So an edit of the questions, like a new model,
    leaves every case waiting without touching one."""
    return Mark("model", f"{version}#{questions.edition}" if questions.edition else version)


def marks_of(
    case: CaseRecord,
    reviews: Sequence[Review],
    questions: Form,
    needed: Set[str] | None = None,
) -> set[Mark]:
    marks = {ALL, model_mark(case.model_version, questions)}
    marks.update(Mark("status", status) for status in statuses(reviews, needed or questions.own))
    case_class = case.labels.get(CLASS, NO_LABEL)
    marks.add(Mark("class", case_class.value or ""))
    if case.group:
        marks.add(Mark("group", case.group))
    if case.split:
        marks.add(Mark("split", "trained on" if case.split == "train" else "held out"))
    if case.unusual:
        marks.add(Mark("warning", UNUSUAL))
    if is_uncertain(case_class):
        marks.add(Mark("warning", UNCERTAIN))
    if unsettled(case, reviews):
        marks.add(Mark("warning", DISPUTED))
    return marks
