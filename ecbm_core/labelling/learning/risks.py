"""The threshold of a model that a project has learned, by cross-validation over whole patients."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.data import splits
from ecbm_core.evaluation.threshold import operating_point
from ecbm_core.labelling.learning.fitting import Fitting
from ecbm_core.labelling.learning.start import Strengths
from ecbm_core.model.model import Model
from ecbm_core.predictions import models, thresholds
from ecbm_core.predictions.table import chunks_of
from ecbm_core.records.decisions import ChosenThreshold
from ecbm_core.records.form import CLASS
from ecbm_core.schema import Array
from ecbm_core.store.project import ProjectStore

_FOLDS = 5
_ORIGIN = "of this project, by cross-validation with each patient's cases kept together"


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
    patients = thresholds.patients_of(project, matrix.numbers[rows])
    is_positive = np.isin(rows, known.rows[known.is_positive])
    fold = splits.assign_parts(is_positive, patients, [1 / _FOLDS] * _FOLDS)
    fold_of_known = fold[np.searchsorted(rows, known.rows)]
    fold_of_learned = fold[np.searchsorted(rows, fitting.rows)]
    heads = cache(lambda each: fitting.without(fold_of_learned == each, strengths))

    def risks(places: Array, features: Array) -> Array:
        found = np.full((2, len(places)), np.nan)
        inputs, offsets = fitting.basis.reduce(features), start.offsets(features)
        evidence = matrix.evidence(known.rows[places])
        for each in np.unique(fold_of_known[places]) if CLASS in fitting.outputs.source else ():
            head, own = heads(each), np.flatnonzero(fold_of_known[places] == each)
            prior = head.prior(start.schema)
            for some in (own[chunk] for chunk in chunks_of(len(own), prior)):
                energies = -head.logits(start.schema, inputs[some], offsets[some]).astype(float)
                joint = prior.joint(start.schema, *np.hsplit(energies, [len(start.schema.classes)]))
                found[:, some] = thresholds.risks_of(
                    joint, fitting.outputs, evidence[some], positive
                )
        return found

    with threadpool_limits(1, "blas"):
        scored = thresholds.measured(project, matrix, known, model.features_key, risks)
    point = operating_point(*scored, positive, wish.sensitivity, _ORIGIN)
    point = thresholds.or_from_training(point, known, project, start.base)
    return ChosenThreshold(version=model.version, wish=wish, point=point)
