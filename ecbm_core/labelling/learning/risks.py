"""Cross-validation of a project's learned model over whole patients: for its threshold, for
the reports' figures on the cases that it learned from, and for its own report once it is saved."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.evaluation.threshold import operating_point
from ecbm_core.inference.joint import Joint
from ecbm_core.labelling.learning.fitting import Fitting
from ecbm_core.labelling.learning.start import Strengths
from ecbm_core.model.model import Model
from ecbm_core.predictions import models, thresholds
from ecbm_core.predictions.copies import cases_or_copies
from ecbm_core.predictions.table import chunks_of
from ecbm_core.records.decisions import ChosenThreshold
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import Array, Schema
from ecbm_core.store.project import ProjectStore

_FOLDS = 5
_ORIGIN = "of this project, by cross-validation with each patient's cases kept together"


def _dealt(patients: Array, strata: Array) -> Array:
    """Return each case's fold. Within a stratum, patients are dealt in the order of their first
    cases, so that a new answer moves nobody, and with that the threshold, for no reason."""
    _, first, whose = np.unique(patients, return_index=True, return_inverse=True)
    stratum = np.full(len(first), strata.min())
    np.maximum.at(stratum, whose, strata)
    fold = np.empty(len(first), int)
    fold[np.lexsort((first, -stratum))] = np.arange(len(first)) % _FOLDS
    return fold[whose]


class Folds:
    """Heads that each leave out a fifth of the patients of some `rows` of the matrix, which rise
    and include all that are learned from. Each of the `strata` is spread evenly over the folds.
    Near copies are of one patient. If there is only one patient, cases are dealt instead."""

    def __init__(
        self,
        project: ProjectStore,
        fitting: Fitting,
        strengths: Strengths,
        rows: Array,
        strata: Array,
    ) -> None:
        self._fitting, self._rows = fitting, rows
        matrix, numbers = fitting.matrix, fitting.matrix.numbers[rows]
        self.patients = thresholds.patients_of(project, matrix, numbers)
        if not self.patients.any():
            self.patients = cases_or_copies(project, matrix, numbers)
        self._fold = _dealt(self.patients, strata)
        learned = self.of(fitting.rows)
        self.head = cache(lambda each: fitting.without(learned == each, strengths))

    @classmethod
    def of_learned(cls, project: ProjectStore, fitting: Fitting, strengths: Strengths) -> "Folds":
        """Return folds of the cases that are learned from, with each class spread evenly."""
        rows = fitting.rows
        return cls(project, fitting, strengths, rows, fitting.matrix.truth[rows, 0])

    def of(self, rows: Array) -> Array:
        """Return the fold of each of some of the rows."""
        return self._fold[np.searchsorted(self._rows, rows)]

    def joints(
        self, rows: Array, features: Array, schema: Schema | None = None
    ) -> Iterator[tuple[Array, Joint]]:
        """Yield places among some of the rows, with their joint from a head that never saw them.
        `schema` is the fitted one with a project's rules."""
        fitting, fold = self._fitting, self.of(rows)
        schema = schema or fitting.start.schema
        inputs, offsets = fitting.basis.reduce(features), fitting.start.offsets(features)
        for each in np.unique(fold):
            head, own = self.head(each), np.flatnonzero(fold == each)
            prior = head.prior(schema)
            for some in (own[chunk] for chunk in chunks_of(len(own), prior)):
                energies = -head.logits(schema, inputs[some], offsets[some]).astype(float)
                yield some, prior.joint(schema, *np.hsplit(energies, [len(schema.classes)]))


def cross_validated(
    project: ProjectStore, fitting: Fitting, strengths: Strengths, model: Model
) -> ChosenThreshold | None:
    """Return the threshold for the `model` that `fitting` gives; None if none is wanted."""
    matrix, start, wish = fitting.matrix, fitting.start, models.wish_of(project)
    positive = wish.positive_in(matrix.asked)
    if not (positive and wish.sensitivity):
        return None
    known = thresholds.known_cases(project, matrix, positive, is_trained=bool(start.base))
    rows = np.union1d(known.rows, fitting.rows)
    strata = np.isin(rows, known.rows).astype(int) + np.isin(rows, known.rows[known.is_positive])
    folds = Folds(project, fitting, strengths, rows, strata)

    def risks(places: Array, features: Array) -> Array:
        found, evidence = np.full((2, len(places)), np.nan), matrix.evidence(known.rows[places])
        has_class = CLASS in fitting.outputs.source
        for some, joint in folds.joints(known.rows[places], features) if has_class else ():
            found[:, some] = thresholds.risks_of(joint, fitting.outputs, evidence[some], positive)
        return found

    with threadpool_limits(1, "blas"):
        scored = thresholds.measured(project, matrix, known, model.features_key, risks)
    point = operating_point(*scored, positive, wish.sensitivity, _ORIGIN)
    point = thresholds.or_from_training(point, known, project, start.base)
    return ChosenThreshold(version=model.version, wish=wish, point=point)
