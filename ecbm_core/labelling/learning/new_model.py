"""Training a new model on a project, as the Train page does: what it learns from, what could
flatter its figures, and which cases it has seen."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecbm_core.data.dataset import Dataset, Problem, first_few
from ecbm_core.data.tables.cells import LabelledConcept
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses import doubts
from ecbm_core.errors import DataError
from ecbm_core.intake import class_tables, tables
from ecbm_core.labelling.learning.dataset import Selection, project_dataset
from ecbm_core.model.model import Model
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Schema
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore


def training_data(project: ProjectStore, selection: Selection) -> Dataset:
    """Return a project's labelled cases, with the questions and values that they can teach."""
    data, origin = _learnable(project_dataset(project, selection)), class_tables.origin(project)
    data = replace(data, problems=(*_leaks(data, origin.per_class), *data.problems))
    if not selection.table:
        return data
    choices = tables.saved_choices(project).but(regions=selection.regions)
    roles = {name: str(each.role) for name, each in choices.columns.items()}
    return replace(data, choices=choices, columns=roles, credit=origin.credit)


def _used(values: tuple[str, ...], labels: Array) -> tuple[tuple[str, ...], Array]:
    """Return the values that some case has, and the labels as places among those."""
    used = np.unique(labels[labels != UNKNOWN])
    places = np.where(labels == UNKNOWN, UNKNOWN, np.searchsorted(used, labels))
    return tuple(values[v] for v in used), places


def _learnable(data: Dataset) -> Dataset:
    """Leave out the values that no case has, and the questions that have fewer than two left."""
    names, classes = _used(data.schema.classes, data.classes)
    left_out = ["the class"] if data.schema.has_classes and len(names) < 2 else []
    concepts, columns = [], []
    for concept, labels in zip(data.schema.concepts, data.concepts.T, strict=True):
        values, places = _used(concept.values, labels)
        if len(values) < 2:
            left_out.append(f"'{concept.name}'")
        else:
            concepts.append(concept.model_copy(update={"values": values}))
            columns.append(places)
    if len(names) < 2 and not concepts:
        raise DataError("No question has two different labels yet, so there is nothing to learn.")
    note = f"Not learned, for lack of two different labels: {first_few(left_out, 12)}."
    return replace(
        data,
        schema=Schema(concepts=tuple(concepts), classes=names if len(names) > 1 else NO_CLASSES),
        concepts=np.array(columns, dtype=int).reshape(len(columns), len(data)).T,
        classes=classes,
        problems=(*data.problems, *[Problem("not learned", note)] * bool(left_out)),
    )


def _leaks(data: Dataset, per_class: tuple[str, ...]) -> list[Problem]:
    """Concepts that were given `per_class` follow the class on purpose."""
    by_title = defaultdict(list)
    for concept, labels in zip(data.schema.concepts, data.concepts.T, strict=True):
        if concept.name not in per_class:
            by_title[concept.group or concept.name].append(LabelledConcept(concept, labels))
    problems = list(doubts.about_leaks(by_title, data.classes))
    for title, (first, *_) in by_title.items():
        problems += doubts.about_unseen(title, TextColumn.of(first.concept.values))
    return problems


def _splits_file(project: ProjectStore, model: Model) -> Path:
    return project.derived / "splits" / f"{model.version}.json"


def remember_splits(project: ProjectStore, model: Model, data: Dataset) -> None:
    """Keep each case's split, until the project takes up the model that was trained with it."""
    rows = [(v.path.name, v.crop, split) for v, split in zip(data.views, data.splits, strict=True)]
    write_file(_splits_file(project, model), json.dumps(rows).encode())


def mark_splits(project: ProjectStore, model: Model) -> None:
    """If a model was trained on this project, mark its cases as trained on or held out, so that no
    figure counts those that it has learned. An image's other cases are marked with it."""
    file = _splits_file(project, model)
    if not file.exists():
        return
    by_image: dict[str, dict[object, str]] = defaultdict(dict)
    for image, box, split in json.loads(file.read_bytes()):
        by_image[image][box and tuple(box)] = split
    with project.transaction():
        for case in (case for case in project.cases if case.image in by_image):
            splits = by_image[case.image]
            of_image = "train" if "train" in splits.values() else min(splits.values())
            if (split := splits.get(case.box, of_image)) != case.split:
                project.cases.save(replace(case, split=split))
    file.unlink(missing_ok=True)
