"""The sums and the cases behind the heatmaps of a project's own cases."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import block_diag

from ecbm_core.data.kinds import with_kinds
from ecbm_core.explain.cell_cases import (
    CaseLabels,
    HeatmapCell,
    HeatmapNames,
    ImageWeights,
    expected_weights,
)
from ecbm_core.explain.heatmaps import KINDS
from ecbm_core.explain.image_sets import ImageSet
from ecbm_core.explain.typical import commonest_combinations
from ecbm_core.model.manifest import Combination
from ecbm_core.model.tables import EnergySums, Tables, count_tables, heatmap_items
from ecbm_core.predictions import models
from ecbm_core.records.form import Form
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.records.questions import CLASS
from ecbm_core.reports.model_answers import ModelAnswers
from ecbm_core.reports.results import Results
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Schema

_FEW_CASES = 20
_HOW_TO_LABEL = (
    "Labels come from people's answers, or from an added table with a reference class and a "
    "column for each concept. The model's values don't count, even if accepted."
)


def why_absent(questions: Form, kind: str) -> str | None:
    """Return why a project with these questions has no heatmap of this kind; None if it has one."""
    if not questions.concepts:
        return "Heatmaps show concepts, and this project asks only for a class."
    if KINDS[kind].is_by_class and len(questions.classes) < 2:
        return "This heatmap is drawn by class, and this project asks only for concepts."
    return None


class ProjectTables(ImageSet):
    """A project's cases that have a concept labelled, by a table or else by people.

    With `model_only`, it is all the cases and no labels, so that model and labels are never
    compared over different sets. A heatmap that is not by class takes every case for one class,
    so a case counts whether or not its own is known.
    """

    def __init__(self, results: Results, kind: str, *, model_only: bool = False) -> None:
        self._results = results
        questions, truth = results.cases.questions, results.truth
        asked = schema_of(questions)
        rows = asked.classes if KINDS[kind].is_by_class else NO_CLASSES
        self.schema = with_kinds(asked.concepts, rows, like=asked)
        unknown = np.full(len(results.cases), UNKNOWN)
        self._labels = {q.name: unknown if model_only else truth.of(q) for q in questions}
        is_labelled = np.any([self._labels[name] >= 0 for name in self.schema.names], axis=0)
        self._is_counted = is_labelled | model_only
        self.model_only = model_only
        self.how_to_label = _HOW_TO_LABEL
        self.owner = results.project.name
        self.noun = "cases" if model_only else "labelled cases"
        self.total = int(self._is_counted.sum())
        self.patients = results.cases.patients
        self.numbers = results.cases.numbers  # [N] of every case, counted or not
        self._tables = cache(self._sum)
        model, self._undescribed = results.cases.model, []
        if model and CLASS in questions:
            classes = models.outputs_in(results.project, model, questions).value
            lacking = np.flatnonzero(
                np.isin(model.schema.classes, model.manifest.advice.undescribed)
            )
            self._undescribed = sorted(set(classes[lacking].tolist()) - {UNKNOWN})
        if self.schema.has_classes:
            self.undescribed = tuple(questions.classes[y] for y in self._undescribed)

    def tables(self, source: str) -> Tables | None:
        return self._tables(source)

    def case_labels(self, source: str) -> CaseLabels | None:
        values, is_counted, model = self._labels, self._is_counted, self._results.model
        if source != "labels":
            if model is None:
                return None
            values = {name: model.values(name) for name in self._labels}
            is_counted = is_counted & np.any([values[n] >= 0 for n in self.schema.names], axis=0)
            if self._undescribed:
                is_counted &= ~np.isin(values[CLASS], self._undescribed)
        own_classes = values[CLASS] if self.schema.has_classes else 0
        concepts = np.column_stack([values[name] for name in self.schema.names])
        concepts = self.schema.possible(concepts, own_classes)
        return CaseLabels(self.schema, concepts, np.where(is_counted, own_classes, UNKNOWN))

    def weights(self, source: str, cell: HeatmapCell) -> ImageWeights:
        """Return how much each of the project's cases adds to a cell of this source's heatmap."""
        if source != "energies":
            cases = self.case_labels(source)
            assert cases is not None
            return cases.weights(cell)
        model = self._results.model
        assert model is not None
        names = _heatmap_names(self.schema, model)
        weights = np.zeros((2, len(self.numbers)))
        for places, joint in model.joints(self._is_counted):
            weights[:, places] = expected_weights(joint, cell, names)
        return ImageWeights(*weights)

    def typical(self, y: int) -> tuple[Combination, ...]:
        cases = self.case_labels("labels")
        assert cases is not None
        return commonest_combinations(self.schema, cases.concepts[cases.classes == y], y)

    def remarks(self, within: int | None) -> list[str]:
        if self.model_only:
            return []
        cases = self.case_labels("labels")
        assert cases is not None
        among = cases.classes != UNKNOWN if within is None else cases.classes == within
        remarks = []
        if among.sum() >= _FEW_CASES:
            source = "from an added table, or else from " if self._has_table() else ""
            remarks.append(f"The labels are {source}people's answers.")
        elif among.any():
            remarks.append(f"Too few are labelled to tell much. {_HOW_TO_LABEL}")
        trained_on = int((self._results.cases.splits[among] == "train").sum())
        if trained_on and self._results.model:
            remarks.append(
                f"Cases marked for training, where the model may look too good: {trained_on:,}."
            )
        if within is None and (unlabelled := len(self.numbers) - self.total):
            remarks.append(f"Cases with no concept labelled are left out: {unlabelled:,}.")
        return remarks

    def _has_table(self) -> bool:
        cases = self._results.project.cases
        return self._results.has_references or bool(cases.column_names())

    def _sum(self, source: str) -> Tables | None:
        if source == "energies":
            model = self._results.model
            return _from_energies(self.schema, model, self._is_counted) if model else None
        cases = self.case_labels(source)
        return count_tables(self.schema, source, cases.concepts, cases.classes) if cases else None


def _heatmap_names(schema: Schema, model: ModelAnswers) -> HeatmapNames:
    """Return what turns the model's outputs into a heatmap's values and classes, less the classes
    that it has no concepts for."""
    own, outputs = model.model.schema, model.outputs
    stands_for = outputs.place[:, None] == np.arange(outputs.sizes.sum())  # [T, V]
    of_classes, of_values = np.vsplit(stands_for.astype(float), [len(own.classes)])
    count = len(outputs.form.classes)
    classes = of_classes[:, :count] if schema.has_classes else np.ones((len(own.classes), 1))
    is_described = ~np.isin(own.classes, model.model.manifest.advice.undescribed)
    return HeatmapNames(
        of_values[:, count:][:, heatmap_items(schema)], classes * is_described[:, None]
    )


def _from_energies(schema: Schema, model: ModelAnswers, counts: Array) -> Tables:
    """Return the model's own sums, added up where values have been merged."""
    own, names = model.outputs.schema, _heatmap_names(schema, model)
    own_items = np.flatnonzero(names.values.any(1))
    merge = names.values[own_items]  # [the model's items, I]
    sums = EnergySums(own, own_items)
    for _, joint in model.joints(counts):
        sums.add(joint)
    summed = sums.tables()
    pairs = merge.T @ np.tensordot(names.classes.T, summed.pairs, 1) @ merge
    tables = Tables(schema, "energies", heatmap_items(schema), summed.mass @ names.classes, pairs)
    # [the model's G, G]. A concept that the model lacks is blank, as one without labels is.
    sources = [model.outputs.source.get(name) for name in schema.names]
    is_source = np.array([[name == each for each in sources] for name in own.names], float)
    is_source = is_source.reshape(len(own.names), len(sources))
    is_known = is_source.any(0)
    if summed.known is not None:
        known = np.tensordot(names.classes.T, summed.known, 1)
        return replace(tables, known=block_diag(merge, is_source).T @ known @ is_source)
    if is_known.all():
        return tables
    showing = np.hstack([tables.singles, tables.mass[:, None] * is_known])
    return replace(tables, known=showing[:, :, None] * is_known)
