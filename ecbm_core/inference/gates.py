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
from typing import NamedTuple

import numpy as np

from ecbm_core.conditions import ConditionTree
from ecbm_core.schema import UNKNOWN, Array, Schema

_TINY = 1e-60  # the least q of a parent, so that an answer is never impossible
_RULED_OUT = -1e4  # a log whose exp is 0


class Narrowing(NamedTuple):
    """What B rows of answers leave of the R concepts that are parents."""

    is_allowed: Array  # [B, P] each of their values
    sums: Array  # [B, C + R + 1, Z] of the allowed q: that open each gate; of each parent; and 1


class Gates:
    """The conditions of a mixture with these `q` [B, K, Z] and H `components` for each class.

    A click costs about as much as it makes calls to NumPy, so all that can be is laid out here.
    """

    def __init__(self, schema: Schema, tree: ConditionTree, q: Array, components: int) -> None:
        self._schema, self._tree, self._q, self._components = schema, tree, q, components
        gates, classes = len(tree.parents), tree.n_classes
        self._parents = np.setdiff1d(tree.parents, 0) - 1  # [R] among the G
        self._gate_of_value = tree.gate_of[schema.owner]
        is_of_parent = np.isin(schema.owner, self._parents)
        of_parents = np.flatnonzero(is_of_parent)  # [P] among the K
        of_leaves = np.flatnonzero(~is_of_parent & (self._gate_of_value >= 0))
        self._values = np.append(of_parents, of_leaves)  # [I] whose probabilities change
        self._q_of_values = np.maximum(q.take(self._values, 1), _TINY)
        self._q_of_parents = np.ascontiguousarray(self._q_of_values[:, : len(of_parents)])
        self._excludes = tree.excludes[classes:, classes + of_parents].astype(float, "C")  # [K, P]

        # The rows of `Narrowing.sums`.
        parent_of_value = np.searchsorted(self._parents, schema.owner[of_parents])
        members = np.arange(len(self._parents) + 1)[:, None] == parent_of_value
        self._members = np.ascontiguousarray(members[:-1].T)  # [P, R]
        self._summed = np.vstack([tree.opens[:, classes + of_parents], members]).astype(float)
        self._fixed = np.zeros((len(self._summed), q.shape[2]))  # what no answer changes
        self._fixed[:gates] = tree.opens[:, :classes].repeat(components, 1)
        self._fixed[gates:], self._fixed[-1] = 1e-300, 1  # no total is 0, whatever the answers
        own_row = gates + np.searchsorted(self._parents, tree.parents - 1)
        self._total_of_gate = np.where(tree.parents == 0, -1, own_row)
        self._row_of_value = np.append(gates + parent_of_value, self._gate_of_value[of_leaves])
        self._gate_of_parent = tree.gate_of[self._parents]
        self._gates_of_values = self._gate_of_value[self._values]

    def narrow(self, log_w: Array, values: Array, chosen: Array) -> Narrowing:
        """Add to `log_w` [B, Y, H] what the answers `values` [B, G] imply of their ancestors.
        `chosen` [B, K] are the same answers, one-hot."""
        tree = self._tree
        is_allowed = chosen @ self._excludes == 0
        sums = (self._summed * is_allowed[:, None]) @ self._q_of_parents
        sums += self._fixed
        is_narrowed = (values.take(self._parents, 1) < 0) & (~is_allowed @ self._members)
        for row, parent in zip(*is_narrowed.nonzero(), strict=True):
            log_w[row] += np.log(sums[row, len(tree.parents) + parent]).reshape(log_w.shape[1:])
        if tree.uses_class:
            log_w += _RULED_OUT * ((values >= 0) @ tree.rules_out[:, : tree.n_classes])[..., None]
        return Narrowing(is_allowed, sums)

    def condition(self, p: Array, w: Array, narrowing: Narrowing) -> Array:
        """Make the mixture's probabilities `p` [B, K] conditional on each concept's applying, in
        place, and return the chance [B, G] of that. One that can't apply is left as it is."""
        tree, (is_allowed, rows) = self._tree, narrowing
        # The sums become A for each gate, and then weights on the q of each concept's values.
        of_gates, of_parents = rows[:, : len(tree.parents)], rows[:, len(tree.parents) : -1]
        of_gates /= rows.take(self._total_of_gate, 1)
        for level in tree.lower_levels:
            of_gates[:, level] *= of_gates[:, tree.above[level]]
        np.divide(rows.take(self._gate_of_parent, 1), of_parents, out=of_parents)
        is_open = (rows @ w[..., None])[..., 0]
        rows *= w[:, None]
        weights = rows.take(self._row_of_value, 1)
        both = (self._q_of_values[:, :, None] @ weights[..., None])[..., 0, 0]
        both[:, : is_allowed.shape[1]] *= is_allowed
        chances = is_open.take(self._gates_of_values, 1)
        p[:, self._values] = np.divide(both, chances, p.take(self._values, 1), where=chances > 0)
        return is_open.take(tree.gate_of, 1)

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
            shut = tree.shuts[gates[0]] | tree.shuts[gates[1]]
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
