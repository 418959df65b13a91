"""Which concepts apply only when another question has certain values, as arrays.

There are 1 + G questions, the class first, and T outputs: the Y classes, then the K values. A
concept has at most one parent. It applies when each of its ancestors has one of the values that
switch the next one on, so a concept that applies rules out the other values of its ancestors.
Concepts with the same condition share one of C gates. An unknown value is negative.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Gate = tuple[int, tuple[int, ...]]  # a question, and the places of the values that open the gate


class ConditionTree:
    """The conditions of a schema whose questions have these `sizes` [1 + G]. `gates` gives each
    conditional concept's gate by its number among the G. Raises a ValueError for a circle."""

    def __init__(self, sizes: Sequence[int], gates: Mapping[int, Gate]) -> None:
        self.n_classes = sizes[0]
        self.starts = np.cumsum(sizes) - sizes  # [1 + G] among the T
        self.owner = np.repeat(np.arange(len(sizes)), sizes)  # [T]
        self._within = np.arange(len(self.owner)) - self.starts[self.owner]
        paths = {gate: _path(gate, gates) for gate in gates.values()}
        distinct = sorted(paths, key=lambda gate: len(paths[gate]))  # from the roots down
        number = {gate: c for c, gate in enumerate(distinct)}

        self.gate_of = np.full(len(sizes) - 1, -1)  # [G]; -1 for a concept that always applies
        self.gate_of[list(gates)] = [number[gate] for gate in gates.values()]
        self.parents = np.array([parent for parent, _ in distinct], int)  # [C] among the 1 + G
        self.above = np.append(-1, self.gate_of)[self.parents]  # [C] the parent's own gate
        self.uses_class = bool((self.parents == 0).any())
        depths = np.array([len(paths[gate]) for gate in distinct])
        ends = np.searchsorted(depths, np.arange(1, depths.max() + 1), "right").tolist()
        self.lower_levels = list(map(slice, ends, ends[1:]))  # of the C, below those of the roots

        self.opens = np.zeros((len(distinct), len(self.owner)), bool)  # [C, T]
        for row, (parent, values) in zip(self.opens, distinct, strict=True):
            row[self.starts[parent] + np.array(values)] = True
        # [C + 1, T] the outputs that shut each gate, or one above it. The last row is for no gate.
        self.shuts = np.zeros((len(distinct) + 1, len(self.owner)), bool)
        for c, parent in enumerate(self.parents):
            self.shuts[c] = self.shuts[self.above[c]] | ((self.owner == parent) & ~self.opens[c])
        self.rules_out = self.shuts[self.gate_of].astype(np.float32)  # [G, T] by applying
        # [G, 1 + G] the ancestors that can switch each concept off
        self.ancestors = self._per_question(self.rules_out > 0)
        # [T, T] the outputs that each one rules out: its ancestors', and its own question's others
        self.excludes = (self.owner[:, None] == self.owner) & ~np.eye(len(self.owner), dtype=bool)
        self.excludes |= self.shuts[np.append(-1, self.gate_of)[self.owner]]
        of_parents = np.isin(self.owner, self.parents)
        self._excludes_of_parents = self.excludes[:, of_parents].astype(np.float32, "C")
        self._starts_of_parents = np.flatnonzero(self._within[of_parents] == 0)

    def _per_question(self, outputs: Array) -> Array:
        """[..., T] -> [..., 1 + G], whether any of a question's outputs is marked."""
        return np.logical_or.reduceat(outputs, self.starts, axis=-1)

    def _one_hot(self, values: Array, classes: Array | int) -> Array:
        """Return [..., T] the outputs that labels name."""
        labels = np.empty((*values.shape[:-1], len(self.starts)), int)
        labels[..., 0], labels[..., 1:] = classes, values
        return labels.take(self.owner, axis=-1) == self._within

    def is_off(self, values: Array, classes: Array | int) -> Array:
        """Return [..., G] which concepts the `values` [..., G] and `classes` [...] switch off."""
        return (self._one_hot(values, classes) @ self.shuts.T).take(self.gate_of, axis=-1)

    def narrowed(self, allowed: Array) -> Array:
        """Return `allowed` [..., T] less the outputs that would switch an answered concept off.
        Where answers contradict each other about a question, that one is left as it was."""
        narrow = allowed & (self._per_question(~allowed)[..., 1:] @ self.rules_out == 0)
        return np.where(self._per_question(narrow).take(self.owner, axis=-1), narrow, allowed)

    def completed(self, values: Array, classes: Array) -> tuple[Array, Array]:
        """Return possible labels [B, G] and [B], with any parent that has only one value left."""
        is_left = self._one_hot(values, classes).astype(np.float32) @ self.excludes == 0
        is_settled = np.add.reduceat(is_left, self.starts, axis=1, dtype=int) == 1
        labels = np.where(is_settled, np.add.reduceat(is_left * self._within, self.starts, 1), -1)
        return labels[:, 1:], labels[:, 0]

    def is_impossible(self, values: Array, classes: Array | int) -> Array:
        """Return [..., G] which concepts have a value although the other labels switch them off."""
        is_out = self._one_hot(values, classes) @ self._excludes_of_parents > 0
        has_nothing_left = np.logical_and.reduceat(is_out, self._starts_of_parents, axis=-1)
        if not np.count_nonzero(has_nothing_left):
            return np.zeros(values.shape, bool)
        is_answered = values >= 0
        is_off = self.is_off(values, classes) & is_answered
        if is_off.any():  # an ancestor's own answer outranks what these imply
            return is_off | self.is_impossible(np.where(is_off, -1, values), classes)
        return is_answered & (has_nothing_left @ self.ancestors[:, np.unique(self.parents)].T)


def _path(gate: Gate, gates: Mapping[int, Gate]) -> list[Gate]:
    """Return a gate and those above it."""
    path = [gate]
    while above := gates.get(path[-1][0] - 1):
        if above in path:
            raise ValueError("the conditions go round in a circle")
        path.append(above)
    return path
