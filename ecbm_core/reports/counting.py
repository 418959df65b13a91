"""A group's cases, sorted into rows by their final class, and the count that follows from those."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ecbm_core.data.tables.cells import folded
from ecbm_core.finding.scales import scale_in_words
from ecbm_core.images.boxes import Box
from ecbm_core.inference.posterior import UNCERTAIN_BELOW
from ecbm_core.intake import groups, regions
from ecbm_core.intake.fields.checks import checkers_of
from ecbm_core.model.manifest import Advice, Counting
from ecbm_core.predictions import familiarity, models, scales
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import ADJUDICATED
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.questions import ARTEFACT, CLASS
from ecbm_core.records.reviews import Label
from ecbm_core.reports.count_report import (
    EMPTY,
    UNFAMILIAR,
    Count,
    Counted,
    LeftOut,
)
from ecbm_core.review.fields import has_boxes

# Why a case is in no class, and so in no count.
WAITING = "Not predicted yet"
NO_CLASS = "No class yet"
DISPUTED = "Reviewers differ"
UNDECIDED = "The adjudicator can't tell"
NO_MORE = "No cell, as a person confirmed"
REPLACED = "Whole pictures whose cells have boxes"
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
        self.field_checkers = checkers_of(predictions.project, self._cases)
        _, artefact = predictions.questions.today(CLASS, ARTEFACT) or (CLASS, ARTEFACT)
        self._artefact = artefact or ARTEFACT
        self._has_finder = bool(predictions.model and predictions.model.finder)
        self._entries = self._counted_once(list(self._in_order()))
        self.fields: dict[str, list[Entry]] = {}  # by image, where cells are found in the images
        self.finds = self._has_finder or has_boxes(predictions.project)
        for entry in self._entries if self.finds else ():
            self.fields.setdefault(entry.case.image, []).append(entry)
        self.entries = sorted(self._entries, key=_most_in_need_first)

    def _in_order(self) -> Iterator[Entry]:
        predictions, numbers = self._predictions, self._said.numbers
        final = predictions.final_labels(self._said)
        has_class = CLASS in final.form
        is_disputed = final.is_unsettled[:, :has_class].sum(1)
        is_unusual = predictions.predicted(numbers, "is_unusual").tolist()
        is_waiting = np.isin(numbers, predictions.matrix.numbers[predictions.waiting_rows()])
        cases = predictions.project.cases
        has_searched = not self._has_finder and len(cases.from_origins(("found",))) > 0
        for row, case in enumerate(self._cases):
            # Where boxes are counted, a whole picture is an object only to a model that finds one.
            counts_boxes = has_searched or case.image in self.field_checkers
            lacks_box = counts_boxes and not (case.box or self._has_finder)
            label = final.label(row, 0) if has_class else NO_LABEL
            entry = Entry(case, label, is_unusual=is_unusual[row])
            limits = self._advice.limits(
                is_at_home=scales.is_at_home(predictions.project, case.image)
            )
            is_unsure = (label.probability or 0) < max(UNCERTAIN_BELOW, limits.doubt)
            # An answer against another person's acceptance is a dispute too.
            if label.source == "disputed" or is_disputed[row]:
                yield replace(entry, label=NO_LABEL, why_not=DISPUTED)
            elif entry.is_checked:
                why_not = "" if label.value else UNDECIDED
                yield replace(entry, label=label._replace(probability=None), why_not=why_not)
            elif case.origin == "empty" or lacks_box:
                is_sure = case.image in self.field_checkers
                yield replace(entry, label=NO_LABEL, why_not=NO_MORE if is_sure else EMPTY)
            elif label.value is None:
                yield replace(entry, why_not=WAITING if is_waiting[row] else NO_CLASS)
            else:
                yield replace(entry, is_doubtful=entry.is_unusual or is_unsure)

    def _counted_once(self, entries: list[Entry]) -> list[Entry]:
        """Leave out the case of a whole image where boxes on that image stand for its cells."""
        boxes: dict[str, list[Box]] = defaultdict(list)
        for entry in entries:
            if entry.case.box and entry.label.value != self._artefact:
                boxes[entry.case.image].append(entry.case.box)
        return [
            replace(entry, label=NO_LABEL, why_not=REPLACED, is_doubtful=False)
            if self._is_replaced(entry.case, boxes[entry.case.image])
            else entry
            for entry in entries
        ]

    def _is_replaced(self, case: CaseRecord, boxes: list[Box]) -> bool:
        """A picture of one cell still stands for that cell while no box is round it."""
        if case.box or not boxes:
            return False
        return regions.is_round_its_cell(self._predictions.project, case, boxes) is not False

    def _rules(self) -> Counting:
        predictions, rules = self._predictions, Counting()
        if predictions.model:
            rules = models.counting_rules(
                predictions.project, predictions.model, predictions.questions
            )
        return rules.model_copy(update={"left_out": (*rules.left_out, self._artefact)})

    def count(self) -> Count:
        predictions = self._predictions
        project, model = predictions.project, predictions.model
        cases = [
            Counted(entry.case.name, entry.label.value, entry.is_checked, entry.is_doubtful)
            for entry in self._entries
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
            scale=self._scale(),
            images=len({case.image for case in self._cases}),
            fields=[self.field_checkers.get(image, ()) for image in self.fields],
            left_out=list(self._left_out()),
        )

    def _scale(self) -> str:
        project, model = self._predictions.project, self._predictions.model
        known = {
            image: width for image in self.fields if (width := scales.scale_of(project, image))
        }
        if not (model and model.finder and model.finder.ruler):
            return ""
        is_given = any(scales.is_given(project, image) for image in known)
        return scale_in_words(model.finder.ruler, list(known.values()), is_given=is_given)

    def _left_out(self) -> Iterator[LeftOut]:
        names: dict[str, list[str]] = defaultdict(list)
        for entry in self._entries:
            if entry.why_not not in ("", REPLACED):  # whose cells are counted
                names[entry.why_not].append(entry.case.name)
        unnamed = 0
        for group in dict.fromkeys(folded(case.group or "") for case in self._cases):
            files = groups.not_added(self._predictions.project, group)
            unnamed += files.unnamed
            for name, why in files.reasons.items():
                names[why].append(name)
        yield from (LeftOut(why, each) for why, each in names.items())
        if unnamed:
            yield LeftOut("Further files that were not added", [], unnamed)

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
        elif self.fields and not self._cases[0].group:
            notes.append("These images have no patient's name, and may be several patients'.")
        if self._has_finder and (stacks := sum(bool(case.further_views) for case in self._cases)):
            notes.append(f"Files whose frames are counted as one cell: {stacks:,}.")
        if has_unchecked and familiarity.is_unfamiliar(self._predictions, self._said.numbers):
            notes.append(UNFAMILIAR)
        return notes


def _most_in_need_first(entry: Entry) -> tuple[bool, bool, float, int]:
    return entry.is_checked, not entry.is_doubtful, entry.label.probability or 1, entry.case.number
