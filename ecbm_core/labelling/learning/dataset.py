"""A project as data to train on: people's answers and tables' labels, never a model's values."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.data.tables import exports
from ecbm_core.data.tables.cells import folded
from ecbm_core.data.tables.guesses.groups import possible_leaks
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.intake.table_labels import TableLabels
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.labels import seen_boxes
from ecbm_core.records.statements import NO_VALUE
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Concept, Schema, Spec
from ecbm_core.store.project import ProjectStore

_FEWEST = 10  # cases to train on
_FEWEST_GROUPS = 8  # to split and to cross-validate
_TEST_ONE_IN = 5
_CAUTION = (
    "The figures cover only what people answered. Where the model chose the questions, those are "
    "the hard ones."
)


class Selection(Spec):
    """What of a project to train on."""

    answers: bool = True  # those that nobody disputes, and adjudicated ones
    table: bool = False  # reference labels and concept columns; they come before answers
    left_out: tuple[str, ...] = ()  # concepts, or groups of them
    regions: bool = True  # False takes whole images


def project_dataset(project: ProjectStore, selection: Selection | None = None) -> Dataset:
    """Return the cases that have a label; by default, an answer. Every other label is UNKNOWN."""
    selection = selection or Selection()
    asked = Predictions(project).questions
    kept = [q for q in asked if {q.name, q.group}.isdisjoint(selection.left_out)]
    if not kept:
        raise DataError(f"The project '{project.name}' has no questions to learn.")
    asked = Form(kept, asked.edition, asked.whole)
    with project.snapshot() as snapshot:
        numbers = snapshot.cases.numbers() if selection.table else snapshot.reviews.cases()
        said = snapshot.bulk.statements(numbers, asked.whole, details=False)
        cases = snapshot.cases.among(said.numbers)
    final = peoples_labels(said)
    is_answer = (final.source >= LabelSource.ANSWERED) & ~final.is_unsettled & selection.answers
    answered = np.where(is_answer, asked.places[final.value], UNKNOWN)[:, asked.in_whole]
    table = TableLabels(cases if selection.table else (), said.numbers.tolist(), asked)
    listed = (
        _from_table(table, cases, asked) if selection.table else np.full_like(answered, UNKNOWN)
    )
    labels = np.where(listed != UNKNOWN, listed, answered)
    crops: list[set[Box | None]] = [set() for _ in cases]  # that those who answered were looking at
    answers = said.latest_of(said.answers)
    for review in (said.reviews[i] for i in set(answers["review"][answers["value"] != NO_VALUE])):
        if (labels[review.row] != listed[review.row]).any():
            crops[review.row].add(review.crop or cases[review.row].box)
    labelled = np.flatnonzero((labels != UNKNOWN).any(1))
    rows = [row for row in labelled.tolist() if len(crops[row]) <= 1]
    if len(rows) < _FEWEST:
        kinds = ["a label from a table"] * selection.table
        kinds += ["an answer that nobody disputes"] * selection.answers
        raise DataError(
            f"{len(rows)} cases of the project '{project.name}' have {' or '.join(kinds)}, and it "
            f"takes {_FEWEST} to train. Accepted values don't count."
        )

    references = [case.reference for case in cases if case.reference and selection.table]
    n_foreign = sum(name not in asked.classes for name in references)
    boxes = [next(iter(crops[row]), said.crops.get(row, cases[row].box)) for row in rows]
    n_cases, cases, has_class = len(cases), [cases[row] for row in rows], CLASS in asked
    classes = labels[rows, 0].astype(int) if has_class else np.full(len(rows), UNKNOWN)
    groups = _groups(cases)
    marks = np.array([case.split or "" for case in cases])
    uses_table, uses_answers = (listed != UNKNOWN).any(), (labels != listed).any()
    if uses_table:
        proposed = splits.default_splits(classes, groups)
    else:
        proposed = _lasting_splits(cases, classes, groups)
    split_of = splits.following_marks(proposed, marks, groups)
    check_enough_left(split_of, marks, project.name)
    counts = {
        f"Of {n_cases:,} cases, left out because they have no label": (n_cases - len(labelled))
        * selection.table,
        "Cases left out because reviewers cropped them differently": len(labelled) - len(rows),
        "Reference labels left out because they are none of the project's classes": n_foreign,
        "Answers left out because the table says otherwise": (
            (answered != UNKNOWN) & (answered != labels)
        ).sum(),
        "Cases marked for training that are held out with the rest of their patient or image": (
            (marks == "train") & (split_of != "train")
        ).sum(),
    }
    problems = [Problem("left out", f"{what}: {n:,}.") for what, n in counts.items() if n]
    titles = {title for q in asked.whole for title in (q.name, q.group)}
    other_columns = [name for name in table.sheet.columns if name not in titles]
    if not exports.is_export(table.sheet):  # most of an export's columns repeat by chance
        problems += possible_leaks(table.sheet.take(rows), other_columns, split_of)
    return Dataset(
        name=f"the {'answers' if uses_answers else 'table'} in {project.name}",
        schema=_schema(asked),
        concepts=labels[rows, has_class:].astype(int),
        classes=classes,
        splits=split_of,
        images=np.array([project.pictures.path(case.image) for case in cases]),
        crops=np.fromiter(boxes, dtype=object) if selection.regions else None,
        patients=groups,
        problems=tuple(problems),
        cautions=() if uses_table else (_CAUTION,),
    )


def _from_table(table: TableLabels, cases: Sequence[CaseRecord], asked: Form) -> Array:
    """Return [N, Q] the cases' reference labels and their concepts, as tables gave them."""
    place_of = {name: place for place, name in enumerate(asked.classes)}
    references = np.array([place_of.get(case.reference or "", UNKNOWN) for case in cases], int)
    return np.column_stack([references if q.name == CLASS else table.of(q) for q in asked])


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
