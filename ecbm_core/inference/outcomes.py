"""The values and the class that a model shows for many images, beside their labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from ecbm_core.inference.joint import Labelled, Marginals
from ecbm_core.schema import Array


@dataclass(frozen=True)
class Outcomes:
    """Small enough to keep for a whole data set, which its joints are not."""

    concepts: Array  # [N, G] if they apply
    shown: Array  # [N, G] the same, with UNKNOWN for what they and the class switch off
    concept_confidence: Array  # [N, G] the probabilities of those values
    classes: Array  # [N]
    class_confidence: Array  # [N]
    concept_probabilities: Array  # [N, K]
    class_probabilities: Array  # [N, Y]
    true_concepts: Array  # [N, G]
    true_classes: Array  # [N]

    @classmethod
    def of(cls, chunk: Labelled, belief: Marginals) -> "Outcomes":
        schema = chunk.joint.schema
        best = schema.best(belief.concepts)
        classes = schema.best_class(belief.classes)
        return cls(
            concepts=best,
            shown=schema.applicable(best, classes),
            concept_confidence=schema.pick(belief.concepts, best),
            classes=classes,
            class_confidence=belief.classes[np.arange(len(classes)), classes],
            concept_probabilities=belief.concepts,
            class_probabilities=belief.classes,
            true_concepts=chunk.concepts,
            true_classes=chunk.classes,
        )

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        by_field = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, by_field))

    @classmethod
    def predicted(cls, chunks: Iterable[Labelled]) -> "Outcomes":
        """Before any answer."""
        return cls.joined([cls.of(chunk, chunk.joint.prediction()) for chunk in chunks])
