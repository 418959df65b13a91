"""The sums of inference/mixture.py for concepts that apply only when another has certain values.

The mixture gives every concept a value, and that of a concept which is switched off is summed out.
Within a component z the concepts are independent, so with q as there:

    A[g,z] = prod over g's ancestors a of (sum of q[a,v,z] over the values v that switch g on)
    p(g applies)          = sum_z w[z] * A[g,z]
    p(value k | g applies) = sum_z w[z] * A[g,z] * q[k,z] / p(g applies)

An answer to g says that g applies. Each ancestor without an answer then keeps only those values:
w is multiplied by their sum of q, and q is normalised over them.
"""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ecbm_core.conditions import ConditionTree
from ecbm_core.schema import UNKNOWN, Array, Schema

_TINY = 1e-60  # the least q, so that an answer is never impossible


class Narrowing(NamedTuple):
    """What answers to conditional concepts say of their unanswered ancestors."""

    log_factor: Array | float  # [B, Y, H] on the weights
    classes: Array | float  # [B, Y] 0, or -inf for a class that is ruled out
    rows: Array  # [N] of each value of a narrowed concept
    values: Array  # [N] its place among the K
    q: Array  # [N, Z] its q, which is 0 if it is ruled out


_NOWHERE = np.zeros(0, int)
_NOTHING = Narrowing(0.0, 0.0, _NOWHERE, _NOWHERE, _NOWHERE)


class Gates:
    """The conditions of a mixture with these `q` [B, K, Z] and H `components` for each class."""

    def __init__(self, schema: Schema, tree: ConditionTree, q: Array, components: int) -> None:
        self._schema, self._tree, self._q, self._components = schema, tree, q, components
        self._gate_of_value = tree.gate_of[schema.owner]

    def narrowing(self, values: Array, classes: Array | None = None) -> Narrowing:
        """Return what the answers `values` [B, G] and `classes` [B] imply."""
        schema, tree = self._schema, self._tree
        if not (values[:, tree.gate_of >= 0] != UNKNOWN).any():
            return _NOTHING
        allowed = tree.allowed(values, UNKNOWN if classes is None else classes)
        out = allowed & ~tree.narrowed(allowed)
        if not out.any():
            return _NOTHING
        of_class, of_value = out[:, : tree.n_classes], out[:, tree.n_classes :]
        rows, places = np.logical_or.reduceat(of_value, schema.starts, 1)[:, schema.owner].nonzero()
        q = np.maximum(self._q[rows % len(self._q), places], _TINY) * ~of_value[rows, places, None]
        is_first = places == schema.starts[schema.owner[places]]
        sums = np.add.reduceat(q, np.flatnonzero(is_first))
        log_factor = np.zeros((len(values), q.shape[1]))
        np.add.at(log_factor, rows[is_first], np.log(sums))
        ruled_out = np.where(of_class, -np.inf, 0) if tree.uses_class else 0.0
        by_class = log_factor.reshape(len(values), -1, self._components)
        return Narrowing(by_class, ruled_out, rows, places, q / sums[is_first.cumsum() - 1])

    @cached_property
    def _opens(self) -> Array:
        """[C, K]"""
        return self._tree.opens[:, self._tree.n_classes :].astype(float)

    @cached_property
    def _open_before(self) -> Array:
        """[B, C, Z] the chance that each gate's own parent opens it, without any answer."""
        tree = self._tree
        chances = self._opens @ self._q
        if tree.uses_class:
            chances += tree.opens[:, : tree.n_classes].repeat(self._components, 1)
        return chances

    def _weights(self, w: Array, values: Array, narrowing: Narrowing) -> Array:
        """Return [B, C, Z] w * A for each gate, after the answers `values` [B, G]."""
        tree = self._tree
        chances = self._open_before * np.ones((len(w), 1, 1))
        answers = values[:, tree.parents - 1]
        rows, gates = ((answers != UNKNOWN) & (tree.parents > 0)).nonzero()
        outputs = tree.starts[tree.parents[gates]] + answers[rows, gates]
        chances[rows, gates] = tree.opens[gates, outputs, None]
        if len(narrowing.rows):
            gates, at = (
                tree.parents[:, None] - 1 == self._schema.owner[narrowing.values]
            ).nonzero()
            chances[narrowing.rows[at], gates] = 0
            opening = narrowing.q[at] * self._opens[gates, narrowing.values[at], None]
            np.add.at(chances, (narrowing.rows[at], gates), opening)
        for level in tree.lower_levels:
            chances[:, level] *= chances[:, tree.above[level]]
        chances *= w[:, None]
        return chances

    @cached_property
    def _conditional(self) -> tuple[Array, Array, Array]:
        """The conditional concepts' values [I], their gates [I], and their q [B, I, Z]."""
        places = np.flatnonzero(self._gate_of_value >= 0)
        return places, self._gate_of_value[places], self._q[:, places]

    def condition(self, p: Array, w: Array, values: Array, narrowing: Narrowing) -> Array:
        """Make the mixture's probabilities `p` [B, K] conditional on each concept's applying, in
        place, and return the chance [B, G] of that. One that can't apply is left as it is."""
        places, gates, q = self._conditional
        weights = self._weights(w, values, narrowing)
        is_open = np.ones((len(w), weights.shape[1] + 1))
        weights.sum(2, out=is_open[:, :-1])
        sums = np.einsum("biz,biz->bi", q, weights.take(gates, 1))
        chances = is_open.take(gates, 1)
        p[:, places] = np.divide(sums, chances, out=p.take(places, 1), where=chances > 0)
        if len(narrowing.rows):
            p[narrowing.rows, narrowing.values] = (narrowing.q * w[narrowing.rows]).sum(1)
        return np.minimum(is_open, 1).take(self._tree.gate_of, 1)

    def pair_sums(self, w: Array, items: Array, parts: int) -> Array:
        """Return [parts, I + C + 1, I + C + 1] the chance of each two events together, summed over
        the images and over each of so many equal runs of z. The events are that a concept applies
        and has the value `items` [I], that each gate is open, and one that is certain."""
        tree, owner = self._tree, self._schema.owner
        count = len(tree.shuts)
        gate_of = np.append(self._gate_of_value[items] % count, np.arange(count))
        sums = np.zeros((parts, len(gate_of), len(gate_of)))

        def in_parts(x: Array) -> Array:
            """[B, I, Z] -> [parts, I, B * Z / parts]"""
            split = x.reshape(*x.shape[:2], parts, -1)
            return split.transpose(2, 1, 0, 3).reshape(parts, x.shape[1], -1)

        for gates in itertools.combinations_with_replacement(range(count), 2):
            shut = tree.shuts[list(gates)].any(0)
            firsts, seconds = (np.flatnonzero(gate_of == gate) for gate in gates)
            (weights, left), (_, right) = (
                self._unless(shut, w, items[events[:-1]]) for events in (firsts, seconds)
            )
            block = in_parts(left * weights[:, None]) @ in_parts(right).transpose(0, 2, 1)
            if gates[0] == gates[1]:  # one concept's values exclude each other
                owners = np.append(owner[items[firsts[:-1]]], UNKNOWN)
                singles = block[:, -1].copy()
                block *= owners[:, None] != owners
                np.einsum("yii->yi", block)[:] = singles
            sums[:, firsts[:, None], seconds] = block
            sums[:, seconds[:, None], firsts] = block.transpose(0, 2, 1)
        return sums

    def _unless(self, shut: Array, w: Array, items: Array) -> tuple[Array, Array]:
        """Return w [B, Z] times the chance that none of the outputs `shut` [T] occurs; and given
        that, the q [B, I + 1, Z] of some values, followed by a row of ones."""
        owner, classes = self._schema.owner, self._tree.n_classes
        weights = w * ~shut[:classes].repeat(self._components)
        q = np.concatenate([self._q[:, items], np.ones_like(w)[:, None]], 1)
        for concept in np.unique(owner[shut[classes:]]):
            kept = self._q[:, (owner == concept) & ~shut[classes:]].sum(1)
            weights *= kept
            (own,) = (owner[items] == concept).nonzero()
            q[:, own] *= ~shut[classes + items[own], None] / np.maximum(kept, 1e-300)[:, None]
        return weights, q
