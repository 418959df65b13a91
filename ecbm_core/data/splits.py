"""Seeded, stratified splits that keep a patient's images, and copies of one image, together."""

from collections.abc import Sequence

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.schema import Array

_ENOUGH_FOR_VALIDATION = 3000  # below this, training cross-validates instead


def link(*keys: Sequence[str]) -> Array:
    """[N] group numbers: rows that share any non-empty key belong together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(keys[0])
    edges = [(i, i) for i in range(n)]
    for column in keys:
        first: dict[str, int] = {}
        edges += [(i, first.setdefault(key, i)) for i, key in enumerate(column) if key]
    graph = coo_array((np.ones(len(edges)), tuple(np.array(edges).T)), shape=(n, n))
    return connected_components(graph, directed=False)[1]


def deal(classes: Array, groups: Array | None, shares: Sequence[float]) -> Array:
    """[N] the part that each image goes to. Each group goes, in a seeded order, to the part that
    is furthest below its share of that group's class; the largest part is served first."""
    groups = np.arange(len(classes)) if groups is None else groups
    _, first, member_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    wanted, part_of = np.array(shares), np.zeros(len(sizes), dtype=int)
    filled = {y: np.zeros(len(shares)) for y in set(classes.tolist())}
    overall = np.zeros(len(shares))
    for g in np.random.default_rng(0).permutation(len(sizes)):
        of_class = filled[classes[first[g]]]
        short = wanted * (of_class.sum() + sizes[g]) - of_class
        part_of[g] = (short - 1e-9 * overall).argmax()
        of_class[part_of[g]] += sizes[g]
        overall[part_of[g]] += sizes[g]
    return part_of[member_of]


def make(classes: Array, groups: Array | None) -> Array:
    """70/15/15 for a large set; 80/20 into train and test for a small one."""
    if len(classes) < _ENOUGH_FOR_VALIDATION:
        return np.array(["train", "test"])[deal(classes, groups, [0.8, 0.2])]
    return np.array(["train", "val", "test"])[deal(classes, groups, [0.7, 0.15, 0.15])]


def with_validation(data: Dataset) -> Array:
    """The splits, with 15% of the training images moved to validation."""
    result, train = data.splits.astype("<U5"), data.split("train")
    parts = deal(train.classes, train.patients, [0.85, 0.15])
    result[data.splits == "train"] = np.array(["train", "val"])[parts]
    return result


def folds(data: Dataset, n: int) -> Array:
    return deal(data.classes, data.patients, [1 / n] * n)
