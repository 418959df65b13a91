"""Props. 3.2 to 3.5 as data.

All are ratios of sums of the joint posterior over a reference set of images:
p(c, y) = mean_x p(c, y | x). A model stores those sums, so the images are not needed again.

To add a kind of heatmap, write a function from `Tables` to a `Heatmap`, and enter it in `KINDS`
with what its rows and columns stand for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ecbm_core.errors import EcbmError, choices
from ecbm_core.explain.cell_intervals import CellIntervals, difference, wilson
from ecbm_core.model.tables import SOURCES, Tables
from ecbm_core.schema import Array, Schema

MIN_SUPPORT = 0.5  # images; a cell whose condition has less is blank
Axis = Literal["classes", "values"]


@dataclass(frozen=True)
class Heatmap:
    """One object feeds the page, the PNG and the CSV. NaN is a blank cell."""

    title: str
    formula: str
    source: str
    row_title: str
    column_title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    values: Array
    support: Array  # the images that each value is a share of
    design_effect: Array | float = 1.0  # how many of those are worth one independent image
    terms: "tuple[Heatmap, Heatmap] | None" = None  # of a difference: the first minus the second

    @property
    def signed(self) -> bool:
        """Whether the values are differences."""
        return self.terms is not None

    @property
    def is_blank(self) -> bool:
        return bool(np.isnan(self.values).all())

    @cached_property
    def counts(self) -> Array:
        """The images that each cell counts, of its `support`. For a difference, see `terms`."""
        return np.full(self.values.shape, np.nan) if self.signed else self.values * self.support

    @cached_property
    def interval(self) -> CellIntervals:
        """Each cell's 95% interval: Wilson's for a share, and Newcombe's for a difference."""
        if self.terms:
            return difference(*(term.interval for term in self.terms))
        return wilson(self.values, self.support, self.design_effect)

    def select(self, rows: Sequence[int], columns: Sequence[int]) -> "Heatmap":
        cells = np.ix_(np.array(rows, dtype=int), np.array(columns, dtype=int))
        terms = self.terms
        return replace(
            self,
            rows=tuple(self.rows[i] for i in rows),
            columns=tuple(self.columns[j] for j in columns),
            values=self.values[cells],
            support=self.support[cells],
            design_effect=np.broadcast_to(self.design_effect, self.values.shape)[cells],
            terms=terms and (terms[0].select(rows, columns), terms[1].select(rows, columns)),
        )

    def minus(self, other: "Heatmap") -> "Heatmap":
        return replace(
            self,
            source=f"{self.source} minus {other.source.lower()}",
            values=self.values - other.values,
            support=np.minimum(self.support, other.support),
            terms=(self, other),
        )


def shares(counts: Array, support: Array) -> Array:
    """`counts` over `support`; NaN where there is too little of that."""
    ratios = counts / np.maximum(support, MIN_SUPPORT, dtype=float)
    return np.where(support >= MIN_SUPPORT, ratios.clip(0, 1), np.nan)


def _ratio(
    tables: Tables,
    *,
    title: str,
    formula: str,
    row_title: str,
    rows: tuple[str, ...],
    counts: Array,
    support: Array,
) -> Heatmap:
    """`counts` over `support`, with the concepts' values in the columns."""
    support = np.broadcast_to(support, counts.shape).astype(float)
    return Heatmap(
        title=title,
        formula=formula,
        source=SOURCES[tables.source],
        row_title=row_title,
        column_title="Concept",
        rows=rows,
        columns=tables.labels,
        values=shares(counts, support),
        support=support,
        # Sums can't show how alike a patient's images are, so they are taken to be wholly alike.
        design_effect=1.0 if tables.per_patient is None else float(tables.per_patient[0]),
    )


def class_concept(tables: Tables) -> Heatmap:
    """Prop. 3.2: p(c_k | y)."""
    return _ratio(
        tables,
        title="Concepts of each class",
        formula="p(cₖ | y)",
        row_title="Class",
        rows=tables.schema.classes,
        counts=tables.singles,
        support=tables.answerable,
    )


def concept_class(tables: Tables) -> Heatmap:
    """Prop. 3.2 turned round by Bayes' rule: p(y | c_k), with c_k in the rows.

    A class with no image that could show the value is blank, not 0.
    """
    turned = _ratio(
        tables,
        title="The chance of each class, given a value",
        formula="p(y | cₖ)",
        row_title="Given",
        rows=tables.labels,
        counts=tables.singles.T,
        support=tables.singles.sum(0)[:, None],
    )
    values = np.where(tables.answerable.T > 0, turned.values, np.nan)
    return replace(turned, column_title="Class", columns=tables.schema.classes, values=values)


def joint_in_class(tables: Tables, class_name: str) -> Heatmap:
    """Prop. 3.3 for pairs: p(c_k, c_k' | y)."""
    y = tables.schema.class_index(class_name)
    return _ratio(
        tables,
        title=f"Concepts that occur together in {tables.schema.classes[y]}",
        formula="p(cₖ, cₖ′ | y)",
        row_title="Concept",
        rows=tables.labels,
        counts=tables.pairs[y],
        support=tables.with_both(y),
    )


def within_class(tables: Tables, class_name: str) -> Heatmap:
    """Prop. 3.4: p(c_k | c_k', y), with c_k' in the rows."""
    y = tables.schema.class_index(class_name)
    return _ratio(
        tables,
        title=f"One concept given another, in {tables.schema.classes[y]}",
        formula="p(cₖ | cₖ′, y)",
        row_title="Given",
        rows=tables.labels,
        counts=tables.pairs[y],
        support=tables.with_value(y),
    )


def concept_concept(tables: Tables) -> Heatmap:
    """Prop. 3.5: p(c_k | c_k'), with c_k' in the rows."""
    return _ratio(
        tables,
        title="One concept given another",
        formula="p(cₖ | cₖ′)",
        row_title="Given",
        rows=tables.labels,
        counts=tables.pairs.sum(0),
        support=tables.with_value(slice(None)).sum(0),
    )


@dataclass(frozen=True)
class HeatmapKind:
    """How a heatmap is made: from the tables, and from a class's name if it needs one."""

    make: Callable[..., Heatmap]
    needs_class: bool = False
    is_by_class: bool = True
    rows: Axis = "values"
    columns: Axis = "values"
    is_conditional: bool = True  # a cell is a share of the images that have its row


# By their names in `ecbm heatmap`.
KINDS = {
    "class-concept": HeatmapKind(class_concept, rows="classes"),
    "concept-class": HeatmapKind(concept_class, columns="classes"),
    "joint": HeatmapKind(joint_in_class, needs_class=True, is_conditional=False),
    "within-class": HeatmapKind(within_class, needs_class=True),
    "concept-concept": HeatmapKind(concept_concept, is_by_class=False),
}


def questions_of(tables: Tables, kind: str) -> tuple[Array, Array]:
    """The concept of each row and of each column. Every class gets a negative number of its own,
    unless there are only two, which mirror each other as a concept's values do."""
    classes = len(tables.schema.classes)
    by_axis = {
        "classes": -1 - np.arange(classes) * (classes > 2),
        "values": tables.schema.owner[tables.items],
    }
    return by_axis[KINDS[kind].rows], by_axis[KINDS[kind].columns]


def why_absent(schema: Schema, kind: str) -> str | None:
    """Why a model with these questions has no heatmap of this kind; None if it has one."""
    if not schema.concepts:
        return "Heatmaps show concepts, and this model has only classes."
    if KINDS[kind].is_by_class and not schema.has_classes:
        return (
            "This heatmap is drawn by class, and this model has only concepts. The heatmap "
            "between concepts shows what it has learned."
        )
    return None


def heatmap(tables: Tables, kind: str, class_name: str | None = None) -> Heatmap:
    """One of KINDS. A kind that needs no class ignores `class_name`."""
    if kind not in KINDS:
        raise EcbmError(f"'{kind}' is not a heatmap. {choices(kind, KINDS)}")
    if reason := why_absent(tables.schema, kind):
        raise EcbmError(reason)
    if not KINDS[kind].needs_class:
        return KINDS[kind].make(tables)
    if class_name is None:
        raise EcbmError(f"The {kind} heatmap needs --class. {choices('', tables.schema.classes)}")
    return KINDS[kind].make(tables, class_name)


def similarity_order(rows: Array) -> list[int]:
    """An order that puts similar rows side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(rows) < 3:
        return list(range(len(rows)))
    tree = linkage(np.nan_to_num(rows), "average", optimal_ordering=True)
    return leaves_list(tree).tolist()
