"""Counting a project's cases, listing them under a filter, and finding the next."""

from collections.abc import Collection

import numpy as np

from ecbm_core.inference.posterior import UNCERTAIN_BELOW
from ecbm_core.predictions import assigned
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.final_labels import LabelSource, falls_to_model
from ecbm_core.records.questions import CLASS
from ecbm_core.records.statements import NO_VALUE
from ecbm_core.records.statuses import STATUS_BITS
from ecbm_core.schema import UNKNOWN, Array, Spec
from ecbm_core.store.answer_matrix import SPLITS
from ecbm_core.store.project import ProjectStore

UNUSUAL = "unfamiliar image"
NO_REGION = "no region marked"  # for a model that learned from regions
UNCERTAIN = "uncertain class"
DISPUTED = "reviewers differ"
WARNINGS = (UNUSUAL, NO_REGION, UNCERTAIN, DISPUTED)


class Filter(Spec):
    """Which cases, in which order. None lets any through."""

    status: str | None = None
    class_name: str | None = None  # empty for the cases without one
    group: str | None = None
    assigned_to: str | None = None
    split: str | None = None
    warning: str | None = None
    name: str = ""  # any part of it
    value: tuple[str, str] | None = None  # a concept, and its final label
    least_certain_first: bool = True


def count_disputed(project: ProjectStore) -> int:
    """Count the cases on which people differ, and which nobody has settled."""
    return Search(Predictions(project)).count(Filter(warning=DISPUTED))


class Search:
    """Counts and lists cases. It reads predictions only for a filter or order that needs them."""

    def __init__(self, predictions: Predictions) -> None:
        self._predictions = predictions
        self._matrix = predictions.matrix
        self._form = predictions.questions.whole

    def _final(self, question: str) -> tuple[Array, Array]:
        """Return [N] the id of each case's final label for a question, and if it is the model's."""
        predictions, size = self._predictions, len(self._matrix.numbers)
        if question not in self._form:
            return np.full(size, NO_VALUE), np.zeros(size, bool)
        column = self._form.column_of[question]
        value, source = (self._matrix.arrays[name][:, column] for name in ("label", "source"))
        if not (predictions.model and question in predictions.questions):
            return value, np.zeros(size, bool)
        if dependences_of(self._form):
            values, sources = predictions.all_final_labels
            return values[:, column], sources[:, column] == LabelSource.MODEL
        asked = np.array(predictions.questions.column_of[question])
        predicted = predictions.outputs.ids_of(predictions.table["value"][:, asked], asked)
        is_models = falls_to_model(source, predicted)
        return np.where(is_models, predicted, value), is_models

    def _has_value(self, question: str, value: str) -> Array:
        _, wanted = self._form.known_ids(question, value) or (0, None)
        meant = self._form.remaining[wanted] if wanted else UNKNOWN if value else NO_VALUE
        return self._final(question)[0] == meant

    def has_warning(self, warning: str) -> Array:
        """Return [N] whether each case has this one of WARNINGS."""
        arrays, model = self._matrix.arrays, self._predictions.model
        if warning == DISPUTED:
            return arrays["is_disputed"]
        if model and warning == UNUSUAL:
            return self._predictions.table["is_unusual"]
        if model and warning == NO_REGION and model.manifest.data.on_regions:
            return arrays["is_whole"] & self._predictions.table.is_seen
        if model and warning == UNCERTAIN and CLASS in self._predictions.questions:
            is_unsure = self._predictions.table["probability"][:, 0].round(4) < UNCERTAIN_BELOW
            return self._final(CLASS)[1] & is_unsure
        return np.zeros(len(arrays.numbers), bool)

    def _passes(self, only: Filter) -> Array:
        arrays, cases = self._matrix.arrays, self._predictions.project.cases
        passes = np.ones(len(arrays.numbers), bool)
        if only.status is not None:
            passes &= arrays["status"] & STATUS_BITS.get(only.status, 0) != 0
        if only.split is not None:
            passes &= np.array([only.split == each for each in SPLITS])[arrays["split"]]
        if only.warning is not None:
            passes &= self.has_warning(only.warning)
        if only.class_name is not None:
            passes &= self._has_value(CLASS, only.class_name)
        if only.value:
            passes &= self._has_value(*only.value)
        if only.group is not None:
            passes &= np.isin(arrays.numbers, cases.in_group(only.group))
        if only.assigned_to is not None:
            theirs = assigned.by_person(self._predictions.project).get(only.assigned_to, ())
            passes &= np.isin(arrays.numbers, theirs)
        if only.name.strip():
            passes &= np.isin(arrays.numbers, cases.named(only.name.strip()))
        return passes

    def count(self, only: Filter) -> int:
        return int(np.count_nonzero(self._passes(only)))

    def counts(self, kind: str) -> dict[str, int]:
        """Count the cases by `status`, `split`, `warning` or `class`, less what none of them
        has."""
        if kind == "class":
            sizes = np.bincount(self._final(CLASS)[0])
            return {self._form.value_names[i] or "": int(sizes[i]) for i in np.flatnonzero(sizes)}
        names = {"status": STATUS_BITS, "split": SPLITS[1:], "warning": WARNINGS}[kind]
        counts = {name: self.count(Filter.model_validate({kind: name})) for name in names}
        return {name: count for name, count in counts.items() if count}

    def _order(self, only: Filter) -> Array:
        """Return [N] what the cases are sorted by, before their numbers."""
        if only.least_certain_first and self._predictions.model:
            return self._predictions.table["confidence"]
        return np.zeros(len(self._matrix.numbers), np.float32)

    def numbers(self, only: Filter, *, limit: int | None = None, offset: int = 0) -> list[int]:
        rows = np.flatnonzero(self._passes(only))
        order, end = self._order(only)[rows], len(rows) if limit is None else offset + limit
        if end < len(rows):  # so that only one page's worth is sorted
            is_early = order <= np.partition(order, end)[end]
            rows, order = rows[is_early], order[is_early]
        return self._matrix.numbers[rows[np.argsort(order, kind="stable")[offset:end]]].tolist()

    def following(
        self,
        only: Filter,
        after: int | None,
        *,
        avoid: Collection[int] = (),
        unfinished_by: str | None = None,
    ) -> int | None:
        """Return the case after this one, going round. `unfinished_by` passes over those that this
        person has accepted, and those that they flagged or skipped, unless the filter is for
        such."""
        numbers, passed_over = self._matrix.numbers, np.array([*avoid, after or 0])
        if unfinished_by is not None and only.status not in ("open", "flagged", "skipped"):
            finished = self._predictions.project.reviews.cases_of(unfinished_by, finished=True)
            passed_over = np.append(passed_over, finished)
        passes, order = self._passes(only), self._order(only)
        rows = self._matrix.find(passed_over)
        passes[rows[rows != UNKNOWN]] = False
        (row,) = self._matrix.find(np.array([after or 0]))
        if row != UNKNOWN:
            is_later = order > order[row]
            is_later[row:] |= order[row:] == order[row]
            passes = onward if (onward := passes & is_later).any() else passes
        return int(numbers[np.where(passes, order, np.inf).argmin()]) if passes.any() else None
