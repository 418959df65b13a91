"""What a model that starts afresh can learn from a project's labels."""

from dataclasses import replace

import numpy as np

from ecbm_core.data.dataset import Dataset, Problem, first_few
from ecbm_core.data.kinds import with_kinds
from ecbm_core.errors import DataError
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, readable


def _used(values: tuple[str, ...], labels: Array) -> tuple[tuple[str, ...], Array]:
    """Return the values that some case has, and the labels as places among those."""
    used = np.unique(labels[labels != UNKNOWN])
    places = np.where(labels == UNKNOWN, UNKNOWN, np.searchsorted(used, labels))
    return tuple(values[v] for v in used), places


def learnable(data: Dataset) -> Dataset:
    """Leave out the values that no case has, and the questions that have fewer than two left."""
    names, classes = _used(data.schema.classes, data.classes)
    left_out = ["the class"] if data.schema.has_classes and len(names) < 2 else []
    concepts, columns = [], []
    for concept, labels in zip(data.schema.concepts, data.concepts.T, strict=True):
        values, places = _used(concept.values, labels)
        if len(values) < 2:
            left_out.append(f"'{readable(concept.name)}'")
        else:
            concepts.append(concept.model_copy(update={"values": values}))
            columns.append(places)
    if len(names) < 2 and not concepts:
        raise DataError("No question has two different labels yet, so there is nothing to learn.")
    note = f"Not learned, for lack of two different labels: {first_few(left_out, 12)}."
    problems = (*data.problems, Problem("not learned", note)) if left_out else data.problems
    return replace(
        data,
        schema=with_kinds(concepts, names if len(names) > 1 else NO_CLASSES, like=data.schema),
        concepts=np.array(columns, dtype=int).reshape(len(columns), len(data)).T,
        classes=classes,
        problems=problems,
    )
