"""A group's cases, sorted into rows by their final class, and the count that follows from those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ecbm_core.data.tables.cells import folded
from ecbm_core.inference.posterior import UNCERTAIN_BELOW
from ecbm_core.model.manifest import Advice, Counting
from ecbm_core.predictions import familiarity, models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import ADJUDICATED
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.questions import ARTEFACT, CLASS
from ecbm_core.records.reviews import Label
from ecbm_core.reports.count_report import UNFAMILIAR, Count, Counted

# Why a case is in no class, and so in no count.
WAITING = "Not predicted yet"
NO_CLASS = "No class yet"
DISPUTED = "Reviewers differ"
UNDECIDED = "The adjudicator can't tell"
EMPTY = "No cell found"
# Accepting in bulk is not checking: it can be done without seeing the case.
_CHECKED = ("answered", "accepted", ADJUDICATED)


@dataclass(frozen=True)
class Entry:
    case: CaseRecord
    label: Label  # without a value, if it is not counted
    why_not: str = ""
    is_doubtful: bool = False
    is_unusual: bool = False

    @property
    def is_checked(self) -> bool:
        return self.label.source in _CHECKED


class Gallery:
    """The cases of a `group`, which is a patient or a slide, each with its final class. An empty
    name means the cases in no group, and None all cases."""

    def __init__(self, predictions: Predictions, group: str | None) -> None:
        self._predictions = predictions
        self._advice = predictions.model.manifest.advice if predictions.model else Advice()
        self.group = group
        cases = predictions.project.cases
        self._cases = (
            cases.among(cases.in_group(group))
            if group
            else [case for case in cases if group is None or not case.group]
        )
        self._said = predictions.statements([case.number for case in self._cases])
        self._entries = list(self._in_order())
        self.entries = sorted(self._entries, key=_most_in_need_first)

    def _in_order(self) -> Iterator[Entry]:
        predictions, numbers = self._predictions, self._said.numbers
        final = predictions.final_labels(self._said)
        has_class = CLASS in final.form
        is_disputed = final.is_unsettled[:, :has_class].sum(1)
        is_unusual = predictions.predicted(numbers, "is_unusual").tolist()
        is_waiting = np.isin(numbers, predictions.matrix.numbers[predictions.waiting_rows()])
        for row, case in enumerate(self._cases):
            label = final.label(row, 0) if has_class else NO_LABEL
            entry = Entry(case, label, is_unusual=is_unusual[row])
            is_unsure = (label.probability or 0) < max(UNCERTAIN_BELOW, self._advice.doubt)
            # An answer against another person's acceptance is a dispute too.
            if label.source == "disputed" or is_disputed[row]:
                yield replace(entry, label=NO_LABEL, why_not=DISPUTED)
            elif entry.is_checked:
                why_not = "" if label.value else UNDECIDED
                yield replace(entry, label=label._replace(probability=None), why_not=why_not)
            elif case.origin == "empty":
                yield replace(entry, label=NO_LABEL, why_not=EMPTY)
            elif label.value is None:
                yield replace(entry, why_not=WAITING if is_waiting[row] else NO_CLASS)
            else:
                yield replace(entry, is_doubtful=entry.is_unusual or is_unsure)

    def _rules(self) -> Counting:
        predictions, rules = self._predictions, Counting()
        if predictions.model:
            rules = models.counting_rules(
                predictions.project, predictions.model, predictions.questions
            )
        _, artefact = predictions.questions.today(CLASS, ARTEFACT) or (CLASS, ARTEFACT)
        return rules.model_copy(update={"left_out": (*rules.left_out, artefact)})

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
            checkers=sorted(self._checkers()),
            cautions=self._cautions(has_unchecked=not all(case.is_checked for case in cases)),
        )

    def _checkers(self) -> set[str]:
        """Return the people who stand behind the classes that the cases are counted in."""
        said = self._said
        counted = [entry.label if entry.is_checked else NO_LABEL for entry in self._entries]
        found = {
            each.adjudicator
            for each in said.settlements
            if each.column == 0 and counted[each.row].value
        }
        for entries in (said.latest_of(said.answers), said.latest_of(said.accepted)):
            for place, value in entries[entries["column"] == 0][["review", "value"]].tolist():
                review, name = said.reviews[place], said.form.value_names[value]
                is_seen = entries.dtype == said.answers.dtype or review.acceptance == "accepted"
                label = counted[review.row]
                if is_seen and name and name == label.value and label.source != ADJUDICATED:
                    found.add(review.reviewer)
        return found

    def _cautions(self, *, has_unchecked: bool) -> list[str]:
        notes = []
        if len({folded(entry.case.group or "") for entry in self.entries}) > 1:
            notes.append("This count mixes several patients or slides.")
        for why in (WAITING, NO_CLASS, DISPUTED, UNDECIDED):
            if n := sum(entry.why_not == why for entry in self.entries):
                notes.append(f"{why}, so left out: {n:,}.")
        if has_unchecked and familiarity.is_unfamiliar(self._predictions, self._said.numbers):
            notes.append(UNFAMILIAR)
        return notes


def _most_in_need_first(entry: Entry) -> tuple[bool, bool, float, int]:
    return entry.is_checked, not entry.is_doubtful, entry.label.probability or 1, entry.case.number
