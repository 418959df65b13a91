"""How well wrong labels are found, by `Project.likely_errors` and by cleanlab on the same features.

5% of each question's labels are changed, and the table is imported as one person's answers. The
ranking's form was chosen on other cells than these, and on no scan.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

from benchmarks.results import Result, Table
from benchmarks.reviewers import REVIEWER
from benchmarks.simulated import Simulation, cells, with_features
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError
from ecbm_core.labelling.likely_errors.listing import ErrorList
from ecbm_core.labelling.likely_errors.scoring import score
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import form_specs
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.review.actions import CaseRef, VerdictAction
from ecbm_core.schema import UNKNOWN, Array
from tests.support import breast

_CHANGED = 0.05
_PENALTIES = (1e-4, 4e-4, 1.6e-3, 6.4e-3)  # scikit-learn's C
_KINDS = ("At random", "To the look-alike", "Borderline cases")
_METHODS = ("self_confidence", "normalized_margin")  # cleanlab's default, and a stronger one


def _scans() -> Dataset:
    """The 252 lesions with their descriptors. Their class is a biopsy's, so it is left out."""
    form = {"class": {"values": ["benign", "malignant"]}, "BIRADS": breast.FORM["category"]}
    form |= {name: spec for name, spec in breast.FORM.items() if name not in ("class", "category")}
    schema = schema_of(form_specs.form_of(form_specs.read(form)))
    data = open_dataset("breast", Options(asked=schema, is_form=True))
    return with_features(data.take(data.classes != UNKNOWN))


def _held_out(inputs: Array, labels: Array, size: int) -> Array:
    """Return [N, size] a logistic regression's probabilities in five folds, under the penalty that
    predicts these labels best."""
    found = np.full((len(_PENALTIES), len(labels), size), 1e-6)
    for fitted, held in KFold(5, shuffle=True, random_state=0).split(inputs):
        model = LogisticRegression(max_iter=200, warm_start=True)
        for place, penalty in enumerate(_PENALTIES):
            model.set_params(C=penalty).fit(inputs[fitted], labels[fitted])
            found[place][np.ix_(held, model.classes_)] = model.predict_proba(inputs[held])
    return found[np.log(found[:, np.arange(len(labels)), labels]).sum(1).argmax()]


def _changed(truth: Array, chances: Array, kind: str, rng: np.random.Generator) -> Array:
    """Return one question's labels with some changed. `chances` are held-out probabilities from the
    true labels, which show the values that look alike and the cases that are hard."""
    labels, size = truth.copy(), chances.shape[1]
    others = np.where(np.arange(size) == truth[:, None], 0, chances)
    weights = others.sum(1) / others.sum() if kind == "Borderline cases" else None
    rows = rng.choice(len(truth), round(_CHANGED * len(truth)), replace=False, p=weights)
    if kind == "At random":
        labels[rows] = (truth[rows] + rng.integers(1, size, len(rows))) % size
    elif kind == "To the look-alike":
        labels[rows] = np.array([others[truth == v].sum(0).argmax() for v in range(size)])[
            truth[rows]
        ]
    else:
        labels[rows] = others[rows].argmax(1)
    return labels


def _work_through(simulation: Simulation) -> list[float]:
    """Let a reviewer who knows the truth go on until errors have become rare. Return how many
    labels they saw and changed, how many wrong ones are left, how many are said to be, and whether
    that range holds."""
    rows, scores, seen = simulation.rows, score(simulation.rows), 0
    while True:
        matrix = Predictions(rows).matrix
        errors = ErrorList(rows, matrix, scores)
        if errors.have_become_rare or not len(errors.open):
            break
        for each in errors.first(10):
            column, seen = matrix.asked.column_of[each.question.name], seen + 1
            action = VerdictAction(
                key=uuid.uuid4().hex,
                kind="verdict",
                cases=[CaseRef(number=each.case)],
                reviewer=REVIEWER,
                question=each.question.name,
                value=each.question.value_names[simulation.truth[each.case - 1, column]],
                was=each.value,
                suggested=each.suggested,
                doubt=each.doubt,
            )
            with suppress(DataError):  # an earlier verdict has switched it off
                simulation.project.perform(action)
    still, left = errors.open, errors.chances.left()
    wrong = (simulation.truth[still["case"] - 1, still["column"]] != still["value"]).sum()
    return [seen, errors.was_wrong.sum(), wrong, left.estimate, left.low <= wrong <= left.high]


def _trials(
    data: Dataset, has_class: bool, seeds: int, scratch: Path
) -> Iterator[tuple[str, Array]]:
    """Yield each kind of change with its figures, as means over the seeds."""
    inputs = PCA(random_state=0).fit_transform(scale(data.vectors)).astype(np.float32)  # lossless
    truth = np.column_stack(
        [data.classes if has_class else np.full(len(data), UNKNOWN), data.concepts]
    )
    sizes, has_label = [len(data.schema.classes), *data.schema.sizes], truth != UNKNOWN
    columns = np.flatnonzero(has_label.any(0))
    chances = {
        q: _held_out(inputs[has_label[:, q]], truth[has_label[:, q], q], sizes[q]) for q in columns
    }
    for kind in _KINDS:
        figures = []
        for seed in range(seeds):
            rng, labels = np.random.default_rng(seed), truth.copy()
            for q in columns:
                labels[has_label[:, q], q] = _changed(
                    truth[has_label[:, q], q], chances[q], kind, rng
                )
            order = np.random.default_rng(seed).permutation(len(data))  # that of the simulation
            figures.append(_trial(Simulation.of(data, seed), labels[order], inputs[order], scratch))
        yield kind, np.mean(figures, 0)


def _trial(simulation: Simulation, labels: Array, inputs: Array, scratch: Path) -> list[float]:
    project, questions = simulation.project, list(simulation.rows.record().questions)
    names = [question.name or "class" for question in questions]
    table = {"image": [f"{row + 1}.jpg" for row in range(len(labels))]}
    for name, question, column in zip(names, questions, labels.T, strict=True):
        table[name] = [(*question.value_names, "")[value] for value in column]
    pd.DataFrame(table).to_csv(scratch / "labels.csv", index=False)
    project.import_answers(scratch / "labels.csv", reviewer=REVIEWER)
    labels = Predictions(simulation.rows).matrix.truth  # less what a changed label switches off
    has_label = labels != UNKNOWN
    is_wrong = (labels != simulation.truth)[has_label]

    listed, ranks = project.likely_errors(labels.size), np.zeros((1 + len(_METHODS), *labels.shape))
    assert len(listed) == has_label.sum()
    ranks[0, listed["case"] - 1, listed["question"].map(names.index)] = -np.arange(len(listed))
    for q in np.flatnonzero(has_label.any(0)):
        own = has_label[:, q]
        chances = _held_out(inputs[own], labels[own, q], len(questions[q].values))
        for place, method in enumerate(_METHODS, 1):
            ranks[place, own, q] = -get_label_quality_scores(labels[own, q], chances, method=method)
    precisions = [average_precision_score(is_wrong, rank[has_label]) for rank in ranks]
    figures = [*precisions, is_wrong.sum(), *_work_through(simulation)]
    simulation.close()
    return figures


def run(scratch: Path) -> Result:
    sets = {
        "200 cells": cells("test", 200),
        "252 scans": _scans(),
        "2,000 cells": cells("test", 2000),
    }
    ranking, stopping, faults = [], [], []
    for name, data in sets.items():
        seeds = 3 if len(data) < 1000 else 1
        for kind, figures in _trials(data, "cells" in name, seeds, scratch):
            ours, *theirs = figures[:3]
            ranking.append([name, kind, *(f"{each:.3f}" for each in figures[:3])])
            covered = f"{figures[-1] * seeds:.0f} of {seeds}"
            stopping.append([name, kind, *(f"{each:.0f}" for each in figures[3:-1]), covered])
            if ours <= max(theirs):
                faults.append(f"{name}, {kind.lower()}: cleanlab's ranking is as good or better.")
    counts = ["Wrong", "Looked at", "Found", "Left", "Said to be left", "Within the range"]
    tables = [
        Table(["Labels of", "Changed", "ECBM", "cleanlab", "cleanlab, by margin"], ranking),
        Table(["Labels of", "Changed", *counts], stopping),
    ]
    return Result(tables=tables, faults=faults)
