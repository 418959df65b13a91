"""The paper's three accuracies, as plain numbers."""

from collections.abc import Iterable
from typing import NamedTuple

from ecbm_core.evaluation.metrics import measure
from ecbm_core.inference.joint import Labelled
from ecbm_core.schema import Schema


class Accuracies(NamedTuple):
    """Eqs. 16 to 18."""

    concept: float
    all_concepts: float
    class_: float


def accuracies(schema: Schema, chunks: Iterable[Labelled]) -> Accuracies:
    report = measure(schema, chunks)
    assert report.concept_accuracy and report.overall_concept_accuracy and report.class_accuracy
    return Accuracies(
        concept=report.concept_accuracy.value,
        all_concepts=report.overall_concept_accuracy.value,
        class_=report.class_accuracy.value,
    )
