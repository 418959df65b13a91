"""Seeded, stratified splits that keep a patient's images, and copies of one image, together."""

from collections.abc import Mapping, Sequence

import numpy as np

from ecbm_core.data.dataset import SPLITS, Dataset
from ecbm_core.schema import Array

_ENOUGH_FOR_VALIDATION = 3000  # below this, training cross-validates instead
ONE_PATIENT = (
    "Most files have the same DICOM patient id, as anonymised ones may, so it can't keep "
    "patients apart. If some files are of one patient, give a column of patients."
)


def is_one_patient(ids: Sequence[str]) -> bool:
    """Return whether most of these files have a DICOM patient id, and it is the same for all of
    them, so that it can't keep patients apart. A blank is no id."""
    given = list(filter(None, ids))
    return len(set(given)) == 1 and len(given) > max(1, len(ids) / 2)


def linked_groups(*columns: Sequence[str | Sequence[str]]) -> Array:
    """[N] group numbers: rows that share a non-empty key in any column belong together. A cell may
    list several keys."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(columns[0])
    edges = [(row, row) for row in range(n)]
    for column in columns:
        first_row_with: dict[str, int] = {}
        for row, cell in enumerate(column):
            for key in filter(None, [cell] if isinstance(cell, str) else cell):
                edges.append((row, first_row_with.setdefault(key, row)))
    starts, ends = np.array(edges).T
    graph = coo_array((np.ones(len(edges)), (starts, ends)), shape=(n, n))
    _, groups = connected_components(graph, directed=False)
    return groups


def joined(groups: Array, rows: Array, keys: Array) -> Array:
    """Return the `groups` [N] with those made one whose `rows` [M] share one of the `keys` [M]. A
    group that is joined to no other keeps its number."""
    if not len(rows):
        return groups
    distinct, place = np.unique(groups, return_inverse=True)
    keys_of: list[list[str]] = [[] for _ in distinct]
    for group, key in zip(place[rows].tolist(), keys.tolist(), strict=True):
        keys_of[group].append(str(key))
    _, first, part = np.unique(linked_groups(keys_of), return_index=True, return_inverse=True)
    return distinct[first[part[place]]]


def assign_parts(classes: Array, groups: Array | None, shares: Sequence[float]) -> Array:
    """[N] the part that each image goes to, as an index into `shares`.

    Each group goes, in a seeded order, to the part that is furthest below its share of that
    group's class, so the largest part is served first. Without groups, each image is its own.
    """
    if groups is None:
        groups = np.arange(len(classes))
    _, first_image, group_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    wanted = np.array(shares)
    counts_by_class = {y: np.zeros(len(shares)) for y in set(classes.tolist())}
    totals = np.zeros(len(shares))
    part_of = np.zeros(len(sizes), dtype=int)
    for group in np.random.default_rng(0).permutation(len(sizes)):
        counts = counts_by_class[classes[first_image[group]]]
        shortfall = wanted * (counts.sum() + sizes[group]) - counts
        part = (shortfall - 1e-9 * totals).argmax()  # a tie goes to the part with fewest images
        part_of[group] = part
        counts[part] += sizes[group]
        totals[part] += sizes[group]
    return part_of[group_of]


def assign_splits(classes: Array, groups: Array | None, shares: Mapping[str, float]) -> Array:
    """[N] as `assign_parts`, with each part's name."""
    names = np.array(list(shares))
    return names[assign_parts(classes, groups, list(shares.values()))]


def default_splits(classes: Array, groups: Array | None) -> Array:
    """[N] for a table that has no split column."""
    if len(classes) < _ENOUGH_FOR_VALIDATION:
        return assign_splits(classes, groups, {"train": 0.8, "test": 0.2})
    return assign_splits(classes, groups, {"train": 0.7, "val": 0.15, "test": 0.15})


def following_marks(proposed: Array, marks: Array, groups: Array | None) -> Array:
    """[N] the proposed splits, except in a group where an image is marked with one; an empty mark
    is none. Where a group's marks differ, it is held out."""
    if groups is None:
        groups = np.arange(len(marks))
    splits = proposed.astype("<U5")
    for split in SPLITS:  # a later one wins
        splits[np.isin(groups, groups[marks == split])] = split
    return splits


def with_validation(data: Dataset) -> Array:
    """[N] the splits, with 15% of the training images moved to validation."""
    train = data.split("train")
    shares = {"train": 0.85, "val": 0.15}
    splits = data.splits.astype("<U5")  # a copy, wide enough for every name
    splits[data.splits == "train"] = assign_splits(train.classes, train.patients, shares)
    return splits


def folds(data: Dataset, n: int) -> Array:
    """[N] each image's fold, from 0 to n - 1."""
    return assign_parts(data.classes, data.patients, [1 / n] * n)
