"""Two reasons for doubt, both from aggregates of the training data: an unusual image, and an
unusual pair of answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecbm_core.schema import UNKNOWN, Array, Schema

_MIN_EXPECTED = 5  # a pair is rare only if chance alone would have shown it this often
_RARE = 0.02  # and it was seen at most this share of that


@dataclass(frozen=True)
class Novelty:
    """Mahalanobis distance to the training features, under probabilistic PCA."""

    mean: Array  # [D]
    scale: Array  # [D]
    axes: Array  # [D, R]
    variances: Array  # [R + 1]: along each axis, then along any other direction
    threshold: Array  # [1]

    def distance(self, features: Array) -> Array:
        """[B, D] -> [B], squared. Features beyond those that it was fitted to don't count."""
        features = features[:, : len(self.mean)]
        z = (features.astype(np.float32) - self.mean) / self.scale
        along = (z @ self.axes) ** 2
        across = (z**2).sum(1) - along.sum(1)
        return (np.column_stack([along, across]) / self.variances).sum(1)

    def unusual(self, features: Array, further: float | Array = 1) -> Array:
        return self.distance(features) > further * self.threshold


@dataclass(frozen=True)
class CoOccurrence:
    """How often each two values were labelled on the same training image."""

    schema: Schema
    counts: Array  # [K, K]

    @classmethod
    def fit(cls, schema: Schema, concepts: Array) -> "CoOccurrence":
        x = schema.one_hot(concepts).astype(np.float32)
        return cls(schema, x.T @ x)

    @cached_property
    def _rare_pairs(self) -> tuple[Array, Array]:
        """Their first and second values. Those that chance would have shown most come first."""
        owner = self.schema.owner
        with_known = self.schema.per_concept(self.counts)[:, owner]  # k, and k' is labelled at all
        both_known = self.schema.per_concept(with_known.T)[:, owner]
        expected = with_known * with_known.T / np.maximum(both_known, 1)
        rare = (expected >= _MIN_EXPECTED) & (self.counts <= _RARE * expected)
        firsts, seconds = np.triu(rare).nonzero()
        order = np.argsort(-expected[firsts, seconds], kind="stable")
        return firsts[order], seconds[order]

    def notes(self, answered: Array, most: int = 2) -> list[str]:
        """Sentences that name the most surprising pairs among the answers [G]."""
        if np.count_nonzero(answered != UNKNOWN) < 2:
            return []
        firsts, seconds = self._rare_pairs
        is_chosen = self.schema.one_hot(answered)
        (found,) = (is_chosen[firsts] & is_chosen[seconds]).nonzero()
        return [self._note(firsts[pair], seconds[pair]) for pair in found[:most]]

    def _note(self, first: int, second: int) -> str:
        names = self.schema.value_labels
        return (
            f"“{names[first]}” and “{names[second]}” hardly ever occur together "
            f"({self.counts[first, second]:.0f} of the training images). Check both."
        )
