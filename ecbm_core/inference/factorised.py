"""A joint for methods that give only one probability for each value and class."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ecbm_core.inference.joint import Joint, Marginals, entropy
from ecbm_core.inference.mixture import Mixture, MixturePrior
from ecbm_core.schema import UNKNOWN, Array, Schema

# (values [B, G], classes [B]) -> (concept probabilities [B, K], class probabilities [B, Y])
Infer = Callable[[Array, Array], tuple[Array, Array]]


class Factorised(Joint):
    """Runs `infer` again for each set of answers, and treats what it returns as independent."""

    def __init__(self, schema: Schema, size: int, infer: Infer) -> None:
        self.schema = schema
        self._size = size
        self._infer = infer

    @classmethod
    def of(cls, joint: Joint) -> "Factorised":
        """Keep only the probabilities of single values and classes that another joint gives."""

        def infer(values: Array, classes: Array) -> tuple[Array, Array]:
            belief = joint.given(values, classes)
            return belief.concepts, belief.classes

        return cls(joint.schema, len(joint), infer)

    def __len__(self) -> int:
        return self._size

    def given(self, values: Array, classes: Array | None = None) -> Marginals:
        known = np.full(len(values), UNKNOWN) if classes is None else classes
        concepts, class_p = self._infer(values, known)
        applies = None
        if self.schema.conditions:
            narrowed = self._product_of(concepts, class_p).given(values, classes)
            concepts, class_p, applies = (
                narrowed.concepts,
                narrowed.classes,
                narrowed.chance_of_applying,
            )
        return Marginals(
            classes=class_p,
            concepts=concepts,
            compute_leftover=partial(entropy, self.schema, concepts),
            log_evidence=np.zeros(len(values)),
            chance_of_applying=applies,
        )

    @cached_property
    def _prediction(self) -> Marginals:
        return super().prediction()

    def prediction(self) -> Marginals:
        return self._prediction

    def _product_of(self, concepts: Array, classes: Array) -> Mixture:
        """Return some probabilities multiplied together: a mixture with no global energy."""
        n_classes = len(self.schema.classes)
        flat = MixturePrior(np.zeros((n_classes, 1)), np.ones((self.schema.n_values, n_classes)))
        return flat.joint(self.schema, -np.log(classes + 1e-30), -np.log(concepts + 1e-30))

    @cached_property
    def _product(self) -> Mixture:
        return self._product_of(self.prediction().concepts, self.prediction().classes)

    def log_prob(self, values: Array) -> Array:
        return self._product.log_prob(values)

    def pair_sums(self, items: Array) -> Array:
        return self._product.pair_sums(items)

    def gate_sums(self, items: Array, parts: int) -> Array:
        return self._product.gate_sums(items, parts)

    def vector_sums(self, vectors: Array, y: int) -> Array:
        return self._product.vector_sums(vectors, y)

    def chance_of(self, belief: Marginals, values: Array, classes: Array) -> Array:
        each = np.where(values == UNKNOWN, 1, self.schema.pick(belief.concepts, values))
        return each.prod(1) * belief.classes[np.arange(len(values)), classes]
