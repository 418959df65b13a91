"""A project as data to train on: what people answered, and nothing that a model said."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.labels import seen_boxes
from ecbm_core.records.statements import NO_VALUE
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Concept, Schema
from ecbm_core.store.project import ProjectStore

_FEWEST = 10  # cases to train on
_FEWEST_GROUPS = 8  # to split and to cross-validate
_TEST_ONE_IN = 5
_CAUTION = (
    "The figures cover only what people answered. Where the model chose the questions, those are "
    "the hard ones."
)


def project_dataset(project: ProjectStore) -> Dataset:
    """Return the cases that have an undisputed or adjudicated answer. Every other label is
    UNKNOWN."""
    asked = Predictions(project).questions
    schema = _schema(asked)
    with project.snapshot() as snapshot:
        said = snapshot.bulk.statements(snapshot.reviews.cases(), asked.whole, details=False)
        cases = snapshot.cases.among(said.numbers)
    final = peoples_labels(said)
    is_undisputed = (final.source >= LabelSource.ANSWERED) & ~final.is_unsettled
    labels = np.where(is_undisputed, asked.places[final.value], UNKNOWN)[:, asked.in_whole]
    crops: list[set[Box | None]] = [set() for _ in cases]  # that those who answered were looking at
    answers = said.latest_of(said.answers)
    for review in (said.reviews[i] for i in set(answers["review"][answers["value"] != NO_VALUE])):
        crops[review.row].add(review.crop or cases[review.row].box)
    labelled = np.flatnonzero((labels != UNKNOWN).any(1))
    rows = [row for row in labelled if len(crops[row]) <= 1]
    if len(rows) < _FEWEST:
        raise DataError(
            f"{len(rows)} cases of the project '{project.name}' have an answer that nobody "
            f"disputes, and it takes {_FEWEST} to train. Accepted values don't count."
        )

    boxes = [next(iter(crops[row]), cases[row].box) for row in rows]
    cases, has_class = [cases[row] for row in rows], CLASS in asked
    classes = labels[rows, 0].astype(int) if has_class else np.full(len(rows), UNKNOWN)
    groups = _groups(cases)
    marks = np.array([case.split or "" for case in cases])
    split_of = splits.following_marks(_lasting_splits(cases, classes, groups), marks, groups)
    check_enough_left(split_of, marks, project.name)
    return Dataset(
        name=f"the answers in {project.name}",
        schema=schema,
        concepts=labels[rows, has_class:].astype(int),
        classes=classes,
        splits=split_of,
        images=np.array([project.pictures.path(case.image) for case in cases]),
        crops=np.fromiter(boxes, dtype=object),
        patients=groups,
        problems=_cropped_differently(len(labelled) - len(rows)),
        cautions=(_CAUTION,),
    )


def stored_features(project: ProjectStore, key: str) -> Iterator[tuple[View, Array]]:
    """Yield the features that a project has of its reviewed cases, so that no backbone need run."""
    stored = project.features(key)
    for case in project.cases.among(project.reviews.cases()):
        for box in seen_boxes(case, project.reviews.stored(case.number)):
            if (features := stored.get(case.image, box)) is not None:
                yield View(project.pictures.path(case.image), box), features


def check_enough_left(split_of: Array, marks: Array, project_name: str) -> None:
    """Say so, if it is the project's held-out marks that leave too few cases to train on."""
    held_out = np.isin(marks, ["val", "test"]).sum()
    if held_out and (split_of == "train").sum() < _FEWEST:
        raise DataError(
            f"{held_out} of these {len(marks)} cases are marked held out in the project "
            f"'{project_name}', which leaves fewer than {_FEWEST} to train on. Answer some others."
        )


def _schema(questions: Form) -> Schema:
    concepts = [
        Concept(name=q.name, values=q.value_names, group=q.group) for q in questions.concepts
    ]
    return Schema(concepts=tuple(concepts), classes=questions.classes or NO_CLASSES)


def _cropped_differently(count: int) -> tuple[Problem, ...]:
    note = f"Cases left out because reviewers cropped them differently: {count:,}."
    return (Problem("different crops", note),) if count else ()


def _groups(cases: Sequence[CaseRecord]) -> Array:
    """Return [N] a number that a group's cases share. So do an image's regions, unless the images
    are too few to hold any out."""
    named = [folded(case.group or "") for case in cases]
    groups = splits.linked_groups(named, [case.image for case in cases])
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else splits.linked_groups(named)


def _lasting_splits(cases: Sequence[CaseRecord], classes: Array, groups: Array) -> Array:
    """Return each case's split, by a hash, so that a case which one run held out is held out by the
    next too. Where chance makes that lopsided, the rule for tables applies."""
    is_shared = len(set(groups)) <= len({case.image for case in cases})
    first_of = dict(zip(groups[::-1], cases[::-1], strict=True))
    keys = [first_of[group] for group in groups]
    names = [
        case.group or (case.image if is_shared else f"{case.image} {case.box}") for case in keys
    ]
    hashes = np.array([hashlib.sha256(name.encode()).digest()[0] for name in names])
    is_test = hashes % _TEST_ONE_IN == 0
    if 0 < is_test.mean() < 0.4:
        return np.where(is_test, "test", "train")
    return splits.default_splits(classes, groups)
