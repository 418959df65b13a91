"""Prop. 3.3 for whole concept vectors: p(c | y), and each class's most typical combinations."""

from collections.abc import Callable, Iterable

import numpy as np

from ecbm_core.explain.heatmaps import MIN_SUPPORT
from ecbm_core.inference.joint import Labelled
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.model.manifest import Combination
from ecbm_core.schema import UNKNOWN, Array, Schema

_CANDIDATES = 30  # per class
_KEPT = 5


def vector_probabilities(chunks: Iterable[Labelled], vectors: dict[int, Array]) -> dict[int, Array]:
    """Prop. 3.3: p(c | y) [C] for each class y's vectors [C, G]; NaN if y has no support."""
    sums = {y: np.zeros(len(rows)) for y, rows in vectors.items()}
    masses = []
    for chunk in chunks:
        masses.append(chunk.joint.prediction().classes.sum(0))
        for y, rows in vectors.items():
            sums[y] += chunk.joint.vector_sums(rows, y)
    mass = np.sum(masses, axis=0)
    divisors = np.where(mass >= MIN_SUPPORT, mass, np.nan)
    return {y: total / divisors[y] for y, total in sums.items()}


def typical_combinations(
    schema: Schema, chunks: Callable[[], Iterable[Labelled]]
) -> tuple[tuple[Combination, ...], ...]:
    """For each class, the most probable of the vectors most often predicted or labelled in it."""
    if not schema.concepts:
        return ((),) * len(schema.classes)
    outcomes = Outcomes.predicted(chunks())
    complete = (outcomes.true_classes != UNKNOWN) & is_complete(
        schema, outcomes.true_concepts, outcomes.true_classes
    )
    labels = {}
    candidates = {}
    for y in range(len(schema.classes)):
        labels[y] = outcomes.true_concepts[complete & (outcomes.true_classes == y)]
        seen = np.concatenate([outcomes.shown[outcomes.classes == y], labels[y]])
        if len(seen):
            candidates[y] = _commonest(seen)
    typical: list[tuple[Combination, ...]] = [()] * len(schema.classes)
    for y, probabilities in vector_probabilities(chunks(), candidates).items():
        if np.isfinite(probabilities).all():
            typical[y] = _most_probable(candidates[y], probabilities, labels[y])
    return tuple(typical)


def is_complete(schema: Schema, labels: Array, classes: Array | int) -> Array:
    """Return [N] whether the labels [N, G] give every concept that they don't switch off."""
    is_off = schema.conditions.is_off(labels, classes) if schema.conditions else False
    return ((labels != UNKNOWN) | is_off).all(1)


def commonest_combinations(schema: Schema, labels: Array, y: int) -> tuple[Combination, ...]:
    """Among those of one class's labels [N, G] that are complete, with no model to ask."""
    complete = labels[is_complete(schema, labels, y)]
    return tuple(
        Combination(values=vector.tolist(), model=None, labels=(complete == vector).all(1).mean())
        for vector in _commonest(complete)[:_KEPT]
    )


def _commonest(vectors: Array) -> Array:
    distinct, counts = np.unique(vectors, axis=0, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:_CANDIDATES]]


def _most_probable(vectors: Array, probabilities: Array, labels: Array) -> tuple[Combination, ...]:
    """The first few of one class's vectors [C, G], each with its share of the `labels` [N, G]."""
    combinations = []
    for i in np.argsort(-probabilities)[:_KEPT]:
        share = (labels == vectors[i]).all(1).mean() if len(labels) else None
        combinations.append(
            Combination(values=vectors[i].tolist(), model=probabilities[i], labels=share)
        )
    return tuple(combinations)
