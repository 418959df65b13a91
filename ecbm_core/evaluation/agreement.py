"""Cohen's kappa and Krippendorff's alpha, with intervals that resample patients.

Both are 1 - (the disagreement that was observed) / (that which chance would give). `ratings` are
[readers, N] places among a question's values, and negative where a reader gave none.
"""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ecbm_core.evaluation import intervals
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array

Weights = Literal["linear", "quadratic"]


class Pair(NamedTuple):
    readers: tuple[int, int]
    cases: int
    same: float  # the share of them with the same value
    kappa: Figure | None  # None if both always gave the one same value


class Agreement(NamedTuple):
    cases: int  # that two or more readers rated
    patients: int
    readers: int
    same: float  # the share of all pairs of ratings with the same value
    kappa: Figure | None  # the mean over the pairs, each counting by its cases
    alpha: Figure | None
    pairs: list[Pair]


class _Tables(NamedTuple):
    """A table of one value against another in each resample, less the cells that are empty."""

    rows: Array  # [C]
    columns: Array  # [C]
    counts: Array  # [R + 1, C]

    def totals(self, values: Array, size: int) -> Array:
        """[R + 1, V] by the rows or by the columns."""
        return self.counts @ np.eye(size)[values]


def agreement(ratings: Array, patients: Array, weights: Weights | None = None) -> Agreement | None:
    """`weights` make the values steps of a scale. None if no case has two ratings."""
    is_shared = (ratings >= 0).sum(0) > 1
    if not is_shared.any():
        return None
    ratings, patients = ratings[:, is_shared].astype(int), patients[is_shared]
    units = intervals.resampling_units(patients)
    draws = intervals.draws(units.max() + 1)
    size = ratings.max() + 1
    is_rated = ratings >= 0
    coincidence = 1 / (is_rated.sum(0) - 1)  # what each pair of a case's ratings counts in alpha
    pairs, kappas, coincidences = [], [], []
    for i, j in itertools.combinations(range(len(ratings)), 2):
        both = is_rated[i] & is_rated[j]
        if not both.any():
            continue
        one, other = ratings[i, both], ratings[j, both]
        tables = _resampled(one, other, units[both], draws)
        kappas.append(_kappas(tables, size, weights))
        coincidences.append(_resampled(one, other, units[both], draws, coincidence[both]))
        kappa = _figure(kappas[-1], ratings[[i, j]][:, both], patients[both])
        pairs.append(Pair((i, j), len(one), float((one == other).mean()), kappa))
    cases = np.array([pair.cases for pair in pairs])
    mean_kappa = intervals.ratio(np.nan_to_num(kappas).T @ cases, np.isfinite(kappas).T @ cases)
    return Agreement(
        cases=len(patients),
        patients=len(np.unique(patients)),
        readers=int(is_rated.any(1).sum()),
        same=float(np.average([pair.same for pair in pairs], weights=cases)),
        kappa=_figure(mean_kappa, ratings, patients),
        alpha=_figure(_alphas(coincidences, size, bool(weights)), ratings, patients),
        pairs=pairs,
    )


def _resampled(
    one: Array, other: Array, units: Array, draws: Array, each_counts: Array | None = None
) -> _Tables:
    size = other.max() + 1
    cells, cell_of = np.unique(one * size + other, return_inverse=True)
    by_unit = np.bincount(units * len(cells) + cell_of, each_counts, draws.shape[1] * len(cells))
    rows, columns = np.divmod(cells, size)
    return _Tables(rows, columns, draws @ by_unit.reshape(-1, len(cells)))


def _kappas(tables: _Tables, size: int, weights: Weights | None) -> Array:
    """[R + 1]. The kappa that is reported is scikit-learn's. That takes a millisecond, so the
    resamples take its formula all at once."""
    from sklearn.metrics import cohen_kappa_score

    steps = np.abs(np.arange(size) - np.arange(size)[:, None])
    distance = {None: steps > 0, "linear": steps, "quadratic": steps**2}[weights].astype(float)
    by_row, by_column = tables.totals(tables.rows, size), tables.totals(tables.columns, size)
    observed = tables.counts @ distance[tables.rows, tables.columns]
    by_chance = ((by_row @ distance) * by_column).sum(1)
    kappas = 1 - intervals.ratio(observed * by_row.sum(1), by_chance)
    if np.isfinite(kappas[0]):
        kappas[0] = cohen_kappa_score(
            tables.rows,
            tables.columns,
            labels=np.arange(size),
            weights=weights,
            sample_weight=tables.counts[0],
        )
    return kappas


def _alphas(coincidences: Sequence[_Tables], size: int, is_ordered: bool) -> Array:
    """[R + 1] from each pair's part of the coincidence table, which holds one order of its two
    values. Ordered values are as far apart as their middle ranks."""
    totals = np.sum([t.totals(t.rows, size) + t.totals(t.columns, size) for t in coincidences], 0)
    n = totals.sum(1)
    if is_ordered:
        ranks = totals.cumsum(1) - totals / 2
        ranks -= (totals * ranks).sum(1, keepdims=True) / n[:, None]
        distances = [(ranks[:, t.rows] - ranks[:, t.columns]) ** 2 for t in coincidences]
        by_chance = 2 * n * (totals * ranks**2).sum(1)
    else:
        distances = [t.rows != t.columns for t in coincidences]
        by_chance = n**2 - (totals**2).sum(1)
    observed = 2 * sum((t.counts * d).sum(1) for t, d in zip(coincidences, distances, strict=True))
    return 1 - intervals.ratio(observed * (n - 1), by_chance * ((totals > 0).sum(1) > 1))


def _figure(samples: Array, ratings: Array, patients: Array) -> Figure | None:
    """Every resample gives the same if nobody disagrees, or one reader never varies. The interval
    is then as wide as Wilson's for the share of split cases, corrected for chance."""
    value = float(samples[0])
    if np.isnan(value) or np.nanstd(samples) > 1e-9:
        return intervals.bootstrapped(samples, patients, intervals.SIGNED)
    shares = np.bincount(ratings[ratings >= 0]) / (ratings >= 0).sum()
    is_split = ((ratings >= 0) & (ratings != ratings.max(0))).any(0)
    split = intervals.wilson(float(is_split.mean()), intervals.numbered(patients).max() + 1)
    low, high = value - (np.array([split.high, split.low]) - split.value) / (1 - (shares**2).sum())
    return Figure(value=value, low=np.clip(low, -1, value), high=np.clip(high, value, 1))
