"""A group's cases, sorted into rows by their final class, and the count that follows from those."""

from collections.abc import Iterable
from dataclasses import dataclass

from ecbm_core.inference.posterior import UNCERTAIN_BELOW
from ecbm_core.model.manifest import Advice, Counting
from ecbm_core.predictions import familiarity
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import labels, wording
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import ARTEFACT, CLASS
from ecbm_core.records.reviews import Label, Review
from ecbm_core.reports.count_report import UNFAMILIAR, Count, Counted
from ecbm_core.store.search import Filter
from ecbm_core.studies import adjudication

# Why a case is in no class, and so in no count.
WAITING = "Not predicted yet"
NO_CLASS = "No class yet"
DISPUTED = "Reviewers differ"
UNDECIDED = "The adjudicator can't tell"
EMPTY = "No cell found"
# Accepting in bulk is not checking: it can be done without seeing the case.
_CHECKED = ("answered", "accepted", labels.ADJUDICATED)


@dataclass(frozen=True)
class Entry:
    case: CaseRecord
    label: Label  # without a value, if it is not counted
    why_not: str = ""
    is_doubtful: bool = False

    @property
    def is_checked(self) -> bool:
        return self.label.source in _CHECKED


class Gallery:
    """`group` is a patient or a slide. Empty means the cases in none, and None all cases."""

    def __init__(self, predictions: Predictions, group: str | None) -> None:
        self._predictions = predictions
        self._advice = predictions.model.manifest.advice if predictions.model else Advice()
        self.group = group
        self._disputed = set(predictions.project.search.numbers(Filter(warning=labels.DISPUTED)))
        self.entries = sorted(map(self._entry, self._cases()), key=_most_in_need_first)

    def _cases(self) -> Iterable[CaseRecord]:
        project = self._predictions.project
        if self.group:
            return filter(
                None, map(project.cases.find, project.search.numbers(Filter(group=self.group)))
            )
        return (case for case in project.cases if self.group is None or not case.group)

    def _entry(self, case: CaseRecord) -> Entry:
        predictions = self._predictions
        label = wording.labels_today(case.labels, predictions.questions).get(CLASS, labels.NO_LABEL)
        if label.source == "disputed" or self._is_class_disputed(case):
            return Entry(case, labels.NO_LABEL, DISPUTED)
        if label.source == labels.ADJUDICATED and label.value is None:
            return Entry(case, label, UNDECIDED)
        if label.source in _CHECKED:
            return Entry(case, label)
        if case.origin == "empty":
            return Entry(case, labels.NO_LABEL, EMPTY)
        if label.value is None:
            is_waiting = not predictions.is_current(case.model_version)
            return Entry(case, label, WAITING if is_waiting else NO_CLASS)
        if label.source == "bulk accepted":
            label = label._replace(probability=self._probability_when_accepted(case))
        is_unsure = (label.probability or 0) < max(UNCERTAIN_BELOW, self._advice.doubt)
        return Entry(case, label, is_doubtful=case.unusual or is_unsure)

    def _reviews(self, case: CaseRecord) -> list[Review]:
        """In today's names."""
        reviews = self._predictions.project.reviews.of_case(case.number).values()
        return [wording.review_today(review, self._predictions.questions) for review in reviews]

    def _is_class_disputed(self, case: CaseRecord) -> bool:
        """An answer against another person's acceptance is a dispute too."""
        if case.number not in self._disputed:
            return False
        return CLASS in labels.unsettled(case, self._reviews(case))

    def _probability_when_accepted(self, case: CaseRecord) -> float:
        accepted = (labels.accepted(review).get(CLASS) for review in self._reviews(case))
        return min((label.probability or 0 for label in accepted if label), default=0)

    def _rules(self) -> Counting:
        """In today's names."""
        rules, questions = self._advice.counting, self._predictions.questions

        def today(names: Iterable[str]) -> tuple[str, ...]:
            found = (questions.today(CLASS, name) or (CLASS, name) for name in names)
            return tuple(value for _, value in found if value)

        return rules.model_copy(
            update={
                "per_hundred": today(rules.per_hundred),
                "left_out": today([*rules.left_out, ARTEFACT]),
            }
        )

    def count(self) -> Count:
        predictions = self._predictions
        project, model = predictions.project, predictions.model
        cases = [
            Counted(entry.case.image, entry.label.value, entry.is_checked, entry.is_doubtful)
            for entry in self.entries
            if entry.label.value
        ]
        return Count(
            title=f"Count for {self.group or project.name}",
            classes=predictions.questions.classes,
            cases=cases,
            rules=self._rules(),
            model=f"{model.name}, version {model.version}" if model else "",
            checkers=sorted({name for entry in self.entries for name in self._checkers(entry)}),
            cautions=self._cautions(has_unchecked=not all(case.is_checked for case in cases)),
        )

    def _checkers(self, entry: Entry) -> list[str]:
        """Those who stand behind the class that it is counted in."""
        if not (entry.is_checked and entry.label.value):
            return []
        if entry.label.source == labels.ADJUDICATED:
            settled = adjudication.settled(self._predictions.project, entry.case.number)
            return [settled[CLASS].adjudicator]
        return [
            review.reviewer
            for review in self._reviews(entry.case)
            if labels.opinion(review).get(CLASS) == entry.label.value
        ]

    def _cautions(self, *, has_unchecked: bool) -> list[str]:
        project, model = self._predictions.project, self._predictions.model
        notes = []
        if len({entry.case.group for entry in self.entries}) > 1:
            notes.append("This count mixes several patients or slides.")
        for why in (WAITING, NO_CLASS, DISPUTED, UNDECIDED):
            if n := sum(entry.why_not == why for entry in self.entries):
                notes.append(f"{why}, so left out: {n:,}.")
        cases = [entry.case for entry in self.entries]
        if has_unchecked and model and familiarity.are_unfamiliar(project, model, cases):
            notes.append(UNFAMILIAR)
        return notes


def _most_in_need_first(entry: Entry) -> tuple[bool, bool, float, int]:
    return entry.is_checked, not entry.is_doubtful, entry.label.probability or 1, entry.case.number
