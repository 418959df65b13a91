"""The threshold of a project's model, for the sensitivity that its owner has asked for.

It is chosen on the project's cases that have a class, as far as the model has not learned from
them. Where those are too few, it is chosen on the cases that the model's training held out. A model
that was learned here has to be cross-validated, which labelling/learning/risks.py does.
"""

import zlib
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.evaluation import threshold
from ecbm_core.evaluation.threshold import HeldOutRisks
from ecbm_core.inference.joint import Joint
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.model.report import OperatingPoint
from ecbm_core.predictions import models
from ecbm_core.predictions.confirmed import only_confirmed
from ecbm_core.predictions.copies import with_copies_joined
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.table import chunks_of
from ecbm_core.records.decisions import ChosenThreshold
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.cases import CaseColumns
from ecbm_core.store.project import ProjectStore

_MOST_CASES = 3000  # of the positive ones, and of the others
_LOOKED_AT = Recent[Hashable](64)  # by project: its state when `keep_up` last found nothing new


class KnownCases(NamedTuple):
    """N cases whose class is known."""

    rows: Array  # [N] of the matrix, rising
    is_positive: Array  # [N]
    patients: Array  # [N]
    has_left_out: bool  # others were in the model's training


def _by_row(columns: CaseColumns, numbers: Array, field: Sequence[str | None]) -> Array:
    """Return one of the `columns` for these cases, with "" for none."""
    by_number = dict(zip(columns.numbers, field, strict=True))
    return np.array([by_number.get(number) or "" for number in numbers.tolist()], str)


def _renumbered(patients: Array) -> Array:
    """Return the patients numbered from 0 in a shuffled order, since folds go by these numbers."""
    distinct, places = np.unique(patients, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[places]


def patients_of(project: ProjectStore, matrix: AnswerMatrix, numbers: Array) -> Array:
    """Return [N] a number from 0 that the cases of one patient share, and their near copies."""
    patients = project.cases.as_columns().patients_of(numbers)
    return _renumbered(with_copies_joined(project, matrix, numbers, patients))


def known_cases(
    project: ProjectStore, matrix: AnswerMatrix, positive: str, *, is_trained: bool
) -> KnownCases:
    """Return the cases with a reference label, or else a class that nobody disputes and that was
    not only confirmed in a grid. For a model that `is_trained` already, a patient is left out who
    is marked for training or validation. Near copies are of one patient."""
    columns, classes = project.cases.as_columns(), matrix.asked.classes
    patients = columns.patients_of(matrix.numbers)
    references, splits = (
        _by_row(columns, matrix.numbers, each) for each in (columns.references, columns.splits)
    )
    answered = np.array([*classes, ""])[
        np.where(only_confirmed(matrix), UNKNOWN, matrix.truth)[:, 0]
    ]
    truth = np.where(references == "", answered, references)
    is_marked = np.isin(splits, ["train", "val"]) & is_trained
    used = np.flatnonzero(np.isin(truth, classes) | np.isin(patients, patients[is_marked]))
    patients[used] = with_copies_joined(project, matrix, matrix.numbers[used], patients[used])
    is_seen = np.isin(patients, patients[is_marked])
    fair = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(truth, classes) & ~is_seen))
    is_positive = truth == positive
    some = [fair[is_positive[fair] == kind][:_MOST_CASES] for kind in (True, False)]
    rows = np.sort(np.concatenate(some))
    numbered = _renumbered(patients[rows])
    return KnownCases(rows, is_positive[rows], numbered, bool(is_seen.any()))


def risks_of(joint: Joint, outputs: OutputMap, evidence: Array, positive: str) -> Array:
    """Return [2, B] the risks without any answer, and given the `evidence` [B, Q] on concepts."""
    without_class = np.column_stack([np.full(len(evidence), UNKNOWN), evidence[:, 1:]])
    beliefs = joint.prediction(), joint.given(outputs.told(without_class)[:, 1:])
    return np.array(
        [outputs.summed(each)[:, outputs.form.classes.index(positive)] for each in beliefs]
    )


def measured(
    project: ProjectStore,
    matrix: AnswerMatrix,
    known: KnownCases,
    features_key: str,
    risks: Callable[[Array, Array], Array],
) -> tuple[Array, Array, Array]:
    """Return the risks [2, N], the truth and the patients of the known cases that have features.
    `risks` takes some places among the known cases, and their features."""
    stored, found = project.features(features_key), np.full((2, len(known.rows)), np.nan)
    for places, features in stored.batches(matrix.views[known.rows]) if stored.version else ():
        found[:, places] = risks(places, features)
    is_scored = np.isfinite(found[0])
    return found[:, is_scored], known.is_positive[is_scored], known.patients[is_scored]


def or_from_training(
    point: OperatingPoint, known: KnownCases, project: ProjectStore, model: Model | None
) -> OperatingPoint:
    """Return the point that was chosen on the `known` cases, or else that on the cases which a
    model's training held out. Those are other images, so they serve only where they have more
    positives, and the project has too few or is what the model was trained on."""
    if model is None or (point.threshold and not known.has_left_out):
        return point
    if not (stored := read_arrays(model.folder, TABLES, threshold.PREFIX)):
        return point
    outputs = models.outputs_in(project, model, project.record().questions.asked_with(model))
    is_positive = np.isin(model.schema.classes, outputs.models_values(CLASS, point.positive))
    origin = f"that the training of '{model.name}' held out"
    other = HeldOutRisks(**stored).point(is_positive, point.positive, point.wanted, origin)
    return other if other.positive_patients > point.positive_patients else point


def keep_up(project: ProjectStore, matrix: AnswerMatrix, model: Model) -> bool:
    """Choose the threshold of a model that was not learned here, if one is wanted and the known
    cases have changed. In a frozen study it stays. Return whether it was chosen again."""
    wish, stored = models.wish_of(project), project.features(model.features_key)
    positive, before = wish.positive_in(matrix.asked), models.threshold_of(project, model)
    if not (positive and wish.sensitivity) or models.was_learned_here(project, model):
        return False
    state = project.record().revision, stored.version
    if before and (_LOOKED_AT.get(project.folder) == state or project.study.design().is_frozen):
        return False
    known = known_cases(project, matrix, positive, is_trained=True)
    positives = known.rows[known.is_positive]  # which alone move the threshold
    parts = known.is_positive, stored.has(matrix.views[known.rows]), matrix.evidence(positives)
    basis = f"{zlib.crc32(b''.join(part.tobytes() for part in parts)):08x}"
    if before and before.basis == basis:
        _LOOKED_AT.put(project.folder, state)
        return False
    outputs = models.outputs_in(project, model, matrix.asked)

    def risks(places: Array, features: Array) -> Array:
        found, evidence = np.full((2, len(places)), np.nan), matrix.evidence(known.rows[places])
        for some in chunks_of(len(places), model.solver.prior) if CLASS in outputs.source else ():
            joint = model.solver.joint(features[some], schema=outputs.schema)
            found[:, some] = risks_of(joint, outputs, evidence[some], positive)
        return found

    scored = measured(project, matrix, known, model.features_key, risks)
    origin = "of this project that the model has not learned from"
    point = threshold.operating_point(*scored, positive, wish.sensitivity, origin)
    point = or_from_training(point, known, project, model)
    chosen = ChosenThreshold(version=model.version, wish=wish, basis=basis, point=point)
    models.keep_threshold(project, chosen)
    return True
