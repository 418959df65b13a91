"""The exact solver for any global energy over a small space.

That energy does not depend on the image, so it is tabulated once. The concepts are cut into two
halves, a and b, which turns the sum over all states into two matrix products.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecbm_core.inference.joint import Joint, Marginals, entropy, keep_class, logsumexp
from ecbm_core.schema import UNKNOWN, Array, Schema

MAX_STATES = 2_000_000
_DEEPEST = -300.0  # the floor under log exp(-E_global), which keeps every state possible
_RULED_OUT = -1e4  # a log whose exp is 0; -inf would give NaN in a product with a one-hot 0


def count_states(schema: Schema) -> int:
    return math.prod(schema.sizes.tolist()) * len(schema.classes)


def _half(schema: Schema, concepts: slice) -> Array:
    """[S, G] every combination of these concepts, with the others UNKNOWN."""
    combinations = list(itertools.product(*map(range, schema.sizes[concepts])))
    states = np.full((len(combinations), len(schema.concepts)), UNKNOWN)
    states[:, concepts] = combinations
    return states


@dataclass(frozen=True)
class StateTable:
    """The global energy."""

    a: Array  # [A, K] one-hot states of the first half
    b: Array  # [B', K] and of the second
    fit: Array  # [Y, A, B'] exp(-E_global), scaled so that each class's largest is 1
    log_scale: Array  # [Y]

    @classmethod
    def of(cls, schema: Schema, energy: Callable[[Array], Array]) -> "StateTable":
        """Tabulate `energy`, which maps concept vectors [S, G] to [S, Y]."""
        cumulative = np.log(schema.sizes).cumsum()
        cut = int(np.searchsorted(cumulative, cumulative.max(initial=0) / 2)) + 1
        a = _half(schema, slice(cut))
        b = _half(schema, slice(cut, None))
        # UNKNOWN is below every value, so the maximum joins two halves into whole vectors.
        log_fit = -np.stack([energy(np.maximum(row, b)) for row in a]).transpose(2, 0, 1)
        log_scale = log_fit.max((1, 2))
        fit = np.exp(np.maximum(log_fit - log_scale[:, None, None], _DEEPEST), order="C")
        return cls(schema.one_hot(a).astype(float), schema.one_hot(b).astype(float), fit, log_scale)

    @property
    def cost(self) -> int:
        """About how many numbers one image's joint holds."""
        return 2 * len(self.fit) * (len(self.a) + len(self.b))

    def only(self, classes: list[int]) -> "StateTable":
        return StateTable(self.a, self.b, self.fit[classes], self.log_scale[classes])

    def joint(self, schema: Schema, e_class: Array, e_concept: Array) -> "Enumeration":
        return Enumeration(schema, self, e_class, e_concept)


class Enumeration(Joint):
    def __init__(self, schema: Schema, table: StateTable, e_class: Array, e_concept: Array) -> None:
        self.schema = schema
        self.table = table
        lowest = np.minimum.reduceat(e_concept, schema.starts, axis=1)
        self.log_u = lowest[:, schema.owner] - e_concept
        self.class_logits = table.log_scale - e_class
        # Normalise, so that log_prob is a probability.
        self.class_logits -= logsumexp(self.log_prob(self.no_answers()))[:, None]

    def __len__(self) -> int:
        return len(self.log_u)

    def _halves(self, values: Array) -> tuple[Array, Array, Array]:
        """exp(-E_concept) of each half's states [B, A] and [B, B'], and the log [B] of the factor
        taken out of them: the answered concepts' own energies."""
        chosen = self.schema.one_hot(values)
        is_open = (values == UNKNOWN)[:, self.schema.owner]
        log_u = np.where(is_open, self.log_u, np.where(chosen, 0.0, _RULED_OUT))
        taken_out = (chosen * self.log_u).sum(1)
        return np.exp(log_u @ self.table.a.T), np.exp(log_u @ self.table.b.T), taken_out

    def log_prob(self, values: Array) -> Array:
        u_a, u_b, taken_out = self._halves(values)
        total = ((u_a @ self.table.fit) * u_b).sum(2).T
        return np.log(total) + self.class_logits + taken_out[:, None]

    def given(self, values: Array, classes: Array | None = None) -> Marginals:
        u_a, u_b, taken_out = self._halves(values)
        over_a = (u_b @ self.table.fit.transpose(0, 2, 1)) * u_a  # [Y, B, A]
        over_b = (u_a @ self.table.fit) * u_b  # [Y, B, B']
        total = over_b.sum(2)
        in_class = (over_a @ self.table.a + over_b @ self.table.b) / total[..., None]  # [Y, B, K]
        log_p = keep_class(np.log(total.T) + self.class_logits + taken_out[:, None], classes)
        log_evidence = logsumexp(log_p)
        p = np.exp(log_p - log_evidence[:, None])
        return Marginals(
            classes=p,
            concepts=np.einsum("by,ybk->bk", p, in_class),
            compute_leftover=lambda: np.einsum("by,ybg->bg", p, entropy(self.schema, in_class)),
            log_evidence=log_evidence,
        )

    def _state_sums(self, y: int) -> Array:
        """[A, B'] p(c, y | x), summed over the images."""
        u_a, u_b, _ = self._halves(self.no_answers())
        return (u_a * np.exp(self.class_logits[:, [y]])).T @ u_b * self.table.fit[y]

    def pair_sums(self, items: Array) -> Array:
        a = self.table.a[:, items]
        b = self.table.b[:, items]
        pairs = []
        for y in range(len(self.schema.classes)):
            p = self._state_sums(y)
            across = a.T @ p @ b
            pairs.append((a.T * p.sum(1)) @ a + (b.T * p.sum(0)) @ b + across + across.T)
        return np.stack(pairs)

    def vector_sums(self, vectors: Array, y: int) -> Array:
        chosen = self.schema.one_hot(vectors).T
        rows = (self.table.a @ chosen).argmax(0)
        columns = (self.table.b @ chosen).argmax(0)
        return self._state_sums(y)[rows, columns]
