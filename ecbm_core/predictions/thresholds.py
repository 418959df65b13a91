"""The threshold of a project's model, for the sensitivity that its owner has asked for.

It is chosen on the project's cases that have a class, as far as the model has not learned from
them. Where those are too few, it is chosen on the cases that the model's training held out. A model
that was learned here has to be cross-validated, which labelling/learning/risks.py does.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.tables.cells import folded
from ecbm_core.evaluation import threshold
from ecbm_core.evaluation.threshold import HeldOutRisks
from ecbm_core.inference.joint import Joint
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.model.report import OperatingPoint
from ecbm_core.predictions import models
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.table import chunks_of
from ecbm_core.records.decisions import ChosenThreshold, Wish
from ecbm_core.records.form import CLASS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.project import ProjectStore

_MOST_CASES = 3000  # of the positive ones, and of the others


class KnownCases(NamedTuple):
    """N cases whose class is known."""

    rows: Array  # [N] of the matrix, rising
    is_positive: Array  # [N]
    patients: Array  # [N]


def patients_of(project: ProjectStore, numbers: Array) -> Array:
    """Return [N] a number that the cases of one patient share, and so do an image's regions."""
    cases = project.cases.among(numbers)
    by_number = {case.number: case for case in cases}
    groups = [folded(by_number[n].group or "") if n in by_number else "" for n in numbers.tolist()]
    images = [by_number[n].image if n in by_number else "" for n in numbers.tolist()]
    return splits.linked_groups(groups, images) if len(numbers) else numbers


def known_cases(
    project: ProjectStore, matrix: AnswerMatrix, positive: str, left_out: tuple[str, ...]
) -> KnownCases:
    """Return the cases with a reference label, or else a class that nobody disputes. Those are left
    out whose patient was in one of the splits `left_out` of the chosen model's training."""
    classes = matrix.asked.classes
    truth = matrix.truth[:, 0].copy()
    is_seen = np.zeros(len(truth), bool)
    cases = project.cases.among(matrix.numbers)
    for row, case in zip(matrix.rows(np.array([c.number for c in cases], int)), cases, strict=True):
        is_seen[row] = case.model_split in left_out
        if case.reference:
            truth[row] = classes.index(case.reference) if case.reference in classes else UNKNOWN
    candidates = np.flatnonzero((truth != UNKNOWN) | is_seen)
    patients = patients_of(project, matrix.numbers[candidates])
    is_fair = ~np.isin(patients, patients[is_seen[candidates]])
    is_positive = truth[candidates] == classes.index(positive)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_fair))
    some = [shuffled[is_positive[shuffled] == kind][:_MOST_CASES] for kind in (True, False)]
    kept = np.sort(np.concatenate(some))
    return KnownCases(candidates[kept], is_positive[kept], patients[kept])


def risks_of(joint: Joint, outputs: OutputMap, evidence: Array, positive: str) -> Array:
    """Return [2, B] the risks without any answer, and given the `evidence` [B, Q] on concepts."""
    without_class = np.column_stack([np.full(len(evidence), UNKNOWN), evidence[:, 1:]])
    beliefs = joint.prediction(), joint.given(outputs.told(without_class)[:, 1:])
    return np.array([outputs.summed(each)[:, outputs.form.classes.index(positive)] for each in beliefs])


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


def from_training(project: ProjectStore, model: Model, wish: Wish) -> OperatingPoint | None:
    """Return the threshold on the cases that a model's training held out; None if it kept none."""
    asked = project.record().questions.asked_with(model)
    positive = wish.positive_in(asked)
    stored = read_arrays(model.folder, TABLES, threshold.PREFIX)
    if not (stored and positive and wish.sensitivity):
        return None
    own = models.outputs_in(project, model, asked).models_values(CLASS, positive)
    origin = f"held out in the training of '{model.name}'"
    is_positive = np.isin(model.schema.classes, own)
    return HeldOutRisks(**stored).point(is_positive, positive, wish.sensitivity, origin)


def or_from_training(
    point: OperatingPoint, project: ProjectStore, model: Model | None, wish: Wish
) -> OperatingPoint:
    """Return the point if it has a threshold, and else that of the model's training, if any."""
    other = None if point.threshold or not model else from_training(project, model, wish)
    return other if other and other.positive_patients > point.positive_patients else point


def keep_up(project: ProjectStore, matrix: AnswerMatrix, model: Model) -> bool:
    """Choose the threshold of a model that was not learned here, if one is wanted and the known
    classes have changed. In a frozen study it stays. Return whether it was chosen again."""
    wish = models.wish_of(project)
    positive, before = wish.positive_in(matrix.asked), models.threshold_of(project, model)
    if not (positive and wish.sensitivity) or models.was_learned_here(project, model):
        return False
    if before and before.basis and project.study.design().is_frozen:
        return False
    stored = project.features(model.features_key)
    parts = matrix.truth[:, 0], matrix.arrays["reference"], stored.has(matrix.views)
    basis = f"{zlib.crc32(b''.join(part.tobytes() for part in parts)):08x}"
    if before and before.basis == basis:
        return False
    known = known_cases(project, matrix, positive, ("train", "val", "test"))
    outputs = models.outputs_in(project, model, matrix.asked)

    def risks(places: Array, features: Array) -> Array:
        evidence = matrix.evidence(known.rows[places])
        joints = ((c, model.solver.joint(features[c], schema=outputs.schema)) for c in chunks_of(len(places), model.solver.prior))
        return np.hstack([risks_of(joint, outputs, evidence[c], positive) for c, joint in joints])

    scored = measured(project, matrix, known, model.features_key, risks)
    origin = "of this project, which the model has not learned from"
    point = threshold.operating_point(*scored, positive, wish.sensitivity, origin)
    point = or_from_training(point, project, model, wish)
    models.keep_threshold(project, ChosenThreshold(version=model.version, wish=wish, basis=basis, point=point))
    return True
