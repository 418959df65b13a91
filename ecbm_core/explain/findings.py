"""The lists beside a heatmap: the strongest dependencies, and where model and labels differ."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ecbm_core.explain import cell_words
from ecbm_core.explain.cell_intervals import CellIntervals, difference, wilson
from ecbm_core.explain.heatmaps import KINDS, questions_of, shares
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.model.tables import Tables
from ecbm_core.schema import Array

LISTED = 5
FEW_IMAGES = 10  # a cell that rests on fewer is listed after the others
_SMALLEST = 0.005  # a smaller gap rounds to nothing
_SMALLEST_IF_UNSURE = 0.05  # of a dependency whose interval holds 0


class NotableCell(NamedTuple):
    row: int
    column: int
    names: str  # such as "Eosinophil → Granule colour: red"
    figures: str


def strongest_dependencies(
    comparison: Comparison, source: str, among: Array | None = None
) -> list[NotableCell]:
    """The cells whose column is most changed by having the row, against not having it.

    They are ranked by the end of the gap's interval that is nearer 0, so a coincidence in a few
    images does not lead. `source` is a key of SOURCES, and `among` a mask of the cells to consider.
    """
    images, within = comparison.images, comparison.within
    kind = comparison.kind if within is None else "within-class"
    given = images.heatmap(source, kind, None if within is None else images.schema.classes[within])
    tables = images.tables(source)
    if given is None or tables is None:
        return []
    counts, support = _without_the_row(tables, kind, within)
    otherwise = wilson(shares(counts, support), support, given.design_effect)
    gap = difference(given.interval, otherwise)
    # "Less of this" is "more of another", unless the concept has only its `yes` on the axis.
    _, columns = questions_of(tables, kind)
    is_lone = (columns >= 0) & ((columns[:, None] == columns).sum(1) == 1)
    is_wanted = (gap.value >= _SMALLEST) | (is_lone & (gap.value <= -_SMALLEST))
    at_least = _nearer_end(gap)
    sureness = np.abs(gap.value) / np.maximum(np.abs(gap.value) - at_least, 1e-9)
    fewest = np.minimum(given.support, support)
    is_wanted &= (at_least > 0) | (np.abs(gap.value) >= _SMALLEST_IF_UNSURE)
    is_wanted &= fewest >= 2  # one image shows no dependency
    has_enough = fewest >= FEW_IMAGES
    ranks = [has_enough & (at_least > 0), np.maximum(at_least, 0), has_enough, sureness]
    ranks.append(-given.support)  # of two cells that mirror each other, the rarer row says more

    def finding(i: int, j: int) -> NotableCell:
        figures = (
            f"{given.values[i, j]:.0%} of {cell_words.images(given.support[i, j])}, against "
            f"{otherwise.value[i, j]:.0%} of the other {cell_words.images(support[i, j])}"
        )
        names = f"{given.rows[i]} → {given.columns[j]}"
        return NotableCell(i, j, names, figures + _doubt(at_least[i, j], fewest[i, j]))

    return [finding(i, j) for i, j in _best(tables, kind, ranks, is_wanted, among)]


def largest_differences(comparison: Comparison, among: Array | None = None) -> list[NotableCell]:
    """The cells where the model's share is furthest from the labels'."""
    gap, tables = comparison.panels.get("difference"), comparison.images.tables("labels")
    if gap is None or gap.terms is None or tables is None:
        return []
    model, labels = gap.terms
    size, at_least = np.abs(gap.values), _nearer_end(gap.interval)
    link = "→" if KINDS[comparison.kind].is_conditional else "with"

    def finding(i: int, j: int) -> NotableCell:
        figures = (
            f"model {model.values[i, j]:.0%}, labels {labels.values[i, j]:.0%} of "
            f"{cell_words.images(labels.support[i, j])}"
        )
        names = f"{gap.rows[i]} {link} {gap.columns[j]}"
        return NotableCell(i, j, names, figures + _doubt(at_least[i, j], gap.support[i, j]))

    # A concept's values mirror each other, so of equal gaps take the one where the model is higher.
    ranks = [gap.support >= FEW_IMAGES, size, gap.values]
    cells = _best(tables, comparison.kind, ranks, size >= _SMALLEST, among)
    return [finding(i, j) for i, j in cells]


def average_difference(comparison: Comparison, among: Array | None = None) -> str:
    """The mean L1 in a sentence; empty if there is nothing to compare."""
    gap = comparison.panels.get("difference")
    if gap is None:
        return ""
    sizes = np.abs(gap.values[np.isfinite(gap.values) & (True if among is None else among)])
    if not sizes.size:
        return ""
    return (
        f"Model and labels differ by {100 * sizes.mean():.2f} points on average, over "
        f"{sizes.size:,} cells."
    )


def _without_the_row(tables: Tables, kind: str, within: int | None) -> tuple[Array, Array]:
    """Each cell's count and denominator among the images that are known to lack its row."""
    has, could = tables.singles.astype(float), tables.answerable.astype(float)
    if KINDS[kind].rows == "classes":
        return has.sum(0) - has, could.sum(0) - could
    if KINDS[kind].columns == "classes":
        return (could - has).T, np.broadcast_to((could - has).sum(0)[:, None], has.T.shape)
    classes = range(len(tables.mass)) if within is None else [within]

    def total(parts: Iterable[Array]) -> Array:
        return sum(parts, np.zeros(tables.pairs.shape[1:]))

    with_row = total(tables.with_value(y) for y in classes)
    pairs = total(tables.pairs[y] for y in classes)
    return with_row.T - pairs, total(tables.with_both(y) for y in classes) - with_row


def _nearer_end(gap: CellIntervals) -> Array:
    """How large each gap is at least. It is negative where the interval holds 0."""
    return np.where(gap.value > 0, gap.low, -gap.high)


def _doubt(at_least: float, images: float) -> str:
    if at_least <= 0:
        return "; may be chance"
    return "; few images" if images < FEW_IMAGES else ""


def _best(
    tables: Tables, kind: str, ranks: list[Array], is_wanted: Array, among: Array | None
) -> list[tuple[int, int]]:
    """The first wanted cells by `ranks`, highest first: one for each pair of different concepts,
    or of a class and a concept."""
    rows, columns = questions_of(tables, kind)
    is_wanted = is_wanted & (rows[:, None] != columns) & (True if among is None else among)
    order = np.lexsort([-rank[is_wanted].astype(float).round(6) for rank in reversed(ranks)])
    found: dict[frozenset[int], tuple[int, int]] = {}
    for i, j in np.argwhere(is_wanted)[order].tolist():
        found.setdefault(frozenset((rows[i], columns[j])), (i, j))
        if len(found) == LISTED:
            break
    return list(found.values())
