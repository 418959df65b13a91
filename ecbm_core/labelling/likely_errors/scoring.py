"""Scores each answered label by a model that was fitted without its case, or a near copy.

With p the model's probabilities, given the image and the case's other labels:

    doubt = (1 + p(the likeliest other value) - p(the label)) / 2

So a label is doubted when one other value is clearly better, and not merely because it is one of
many that could be right. No outcome is among the other labels, or findings would be corrected
towards the biopsy.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.inference.joint import Joint
from ecbm_core.labelling.learning.fitting import Fitting
from ecbm_core.labelling.learning.head import Head
from ecbm_core.labelling.learning.refit import prepare
from ecbm_core.labelling.likely_errors.remaining import share_of_flips
from ecbm_core.predictions import models
from ecbm_core.predictions.copies import cases_or_copies
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.final_labels import LabelSource
from ecbm_core.records.form import Form
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import SPLITS, AnswerMatrix, LabelState, matrix_of
from ecbm_core.store.project import ProjectStore

_FOLDS = 5
_MOST_ROUNDS = 24  # of hiding labels; a longer form hides several questions in each
_NUMBERS_PER_CHUNK = 4_000_000

SCORE = np.dtype(
    [
        ("case", np.int32),
        ("column", np.int16),
        ("value", np.int16),
        ("suggested", np.int16),  # the likeliest other value
        ("doubt", np.float32),
        ("of_value", np.float32),  # its probability, given the image and the other labels
        ("of_suggested", np.float32),
        ("of_value_by_image", np.float32),  # and given the image alone
        ("of_suggested_by_image", np.float32),
    ]
)


@dataclass(frozen=True, eq=False)
class Scores:
    labels: Array  # of SCORE, the most doubted first
    share_wrong: float  # a first estimate, from the scores alone
    layout: str  # of the matrix that they were made from
    digest: str


_LATEST = Recent[Scores](4)


def is_checkable(matrix: AnswerMatrix) -> Array:
    """Return [N, Q] the final labels that people answered, and that nobody disputes or has
    settled."""
    is_answered = matrix.arrays["source"][:, matrix.asked.in_whole] == LabelSource.ANSWERED
    return is_answered & (matrix.state == LabelState.TRUSTED) & ~matrix.asked.is_outcome


def latest_scores(project: ProjectStore, matrix: AnswerMatrix) -> Scores | None:
    """Return the scores that were made last, if they are for this form. They may lack the newest
    answers, and then have another digest than the matrix."""
    scores = _LATEST.get(project.folder)
    return scores if scores and scores.layout == matrix.layout else None


def score(project: ProjectStore, progress: Progress = silent) -> Scores:
    """Return scores for the answers as they are now. If those have changed, it takes about as long
    as a refit."""
    predictions = Predictions(project)
    matrix = matrix_of(project, predictions.questions, progress)
    last = latest_scores(project, matrix)
    if last and last.digest == matrix.digest:
        return last
    base = models.chosen_behind(project, predictions.model)
    has_seen_labels = base and (
        (matrix.arrays["split"] == SPLITS.index("trained on")).any()
        or models.learned_from_answers(project, base)
    )
    base = None if has_seen_labels else base
    prepared = prepare(project, matrix, base, progress) or prepare(project, matrix, None, progress)
    parts = [np.zeros(0, SCORE)]
    if prepared:
        backbone, fitting = prepared
        wanted = np.unique(matrix.rows(matrix.trusted["case"]))
        stored = project.features(backbone.features_key)
        fold_of = np.zeros(len(matrix.numbers), int)
        dealt = np.union1d(wanted, fitting.rows)
        groups = cases_or_copies(project, matrix, matrix.numbers[dealt], progress)
        shuffled = np.random.default_rng(0).permutation(np.unique(groups))
        fold_of[dealt[shuffled]] = np.arange(len(shuffled)) % _FOLDS
        fold_of[dealt] = fold_of[dealt[groups]]
        with threadpool_limits(1, "blas"):  # the other cores are for people's clicks
            strengths = fitting.best_strengths()
            for fold in range(_FOLDS):
                head = fitting.without(fold_of[fitting.rows] == fold, strengths)
                rows = wanted[fold_of[wanted] == fold]
                for found, features in stored.batches(matrix.views[rows]):
                    size = max(1, _NUMBERS_PER_CHUNK // max(1, head.theta.size))
                    for start in range(0, len(found), size):
                        progress(Step("Checking the labels", fold, _FOLDS))
                        some = slice(start, start + size)
                        joint = _joint(fitting, head, features[some])
                        parts.append(_scored(fitting, joint, rows[found[some]]))
    labels = np.concatenate(parts)
    labels = labels[np.lexsort((labels["column"], labels["case"], -labels["doubt"]))]
    sizes = np.array([len(question.values) for question in matrix.asked], int)
    share = share_of_flips(labels["of_value"], labels["of_suggested"], sizes[labels["column"]])
    return _LATEST.put(project.folder, Scores(labels, share, matrix.layout, matrix.digest))


def _joint(fitting: Fitting, head: Head, features: Array) -> Joint:
    schema = fitting.start.schema
    energies = -head.logits(schema, fitting.basis.reduce(features), fitting.start.offsets(features))
    return head.prior(schema).joint(schema, *np.hsplit(energies, [len(schema.classes)]))


def gives_away(asked: Form) -> Array:
    """Return [Q, Q] whether a question's label is given away by another's: by its own, and by that
    of any question that depends on it."""
    found = np.eye(len(asked), dtype=bool)
    for name, each in reversed(dependences_of(asked).items()):
        if name in asked:
            found[asked.column_of[each.parent.name]] |= found[asked.column_of[name]]
    return found


def _scored(fitting: Fitting, joint: Joint, rows: Array) -> Array:
    """Return a SCORE for each trusted answer of the cases in `rows`, whose `joint` this is."""
    matrix, outputs = fitting.matrix, fitting.outputs
    truth, evidence = matrix.truth_of(rows), matrix.evidence(rows)
    is_wanted = (truth != UNKNOWN) & ~matrix.asked.is_outcome & (outputs.sizes > 1)
    by_image, hiding = outputs.summed(joint.prediction()), gives_away(matrix.asked)
    parts = [np.zeros(0, SCORE)]
    columns = np.flatnonzero(is_wanted.any(0))
    for turn in range(min(len(columns), _MOST_ROUNDS)):
        hidden = columns[turn::_MOST_ROUNDS]
        told = outputs.told(np.where(hiding[hidden].any(0), UNKNOWN, evidence))
        by_both = outputs.summed(joint.given(told[:, 1:], told[:, 0]))
        for column in hidden:
            cases, first = np.flatnonzero(is_wanted[:, column]), outputs.starts[column]
            value, others = (
                truth[cases, column],
                by_both[cases, first : first + outputs.sizes[column]],
            )
            others[np.arange(len(cases)), value] = -1
            part = np.zeros(len(cases), SCORE)
            part["case"], part["column"] = matrix.numbers[rows[cases]], column
            part["value"], part["suggested"] = value, others.argmax(1)
            for name in ("value", "suggested"):
                part[f"of_{name}"] = by_both[cases, first + part[name]]
                part[f"of_{name}_by_image"] = by_image[cases, first + part[name]]
            part["doubt"] = (1 + part["of_suggested"] - part["of_value"]) / 2
            parts.append(part)
    return np.concatenate(parts)
