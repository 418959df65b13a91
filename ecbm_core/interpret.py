"""Props. 3.2 to 3.5 as data.

All four are ratios of sums of the joint posterior over a reference set of images:
p(c, y) = mean_x p(c, y | x). A model stores those sums, so the images are not needed again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ecbm_core.errors import EcbmError, choices
from ecbm_core.schema import UNKNOWN, YES_NO, Array, Schema

if TYPE_CHECKING:
    from ecbm_core.inference.solver import Labelled

SOURCES = {"energies": "Model", "hard": "Model, hard predictions", "labels": "Labels"}
KINDS = ("class-concept", "joint", "within-class", "concept-concept")
MIN_SUPPORT = 0.5  # images; a cell whose condition has less is blank
_ALL_VALUES_UP_TO = 64


def heatmap_items(schema: Schema) -> Array:
    """The values on the axes: all of them, but in a large schema only `yes` of a yes/no concept."""
    keep = np.ones(schema.n_values, dtype=bool)
    if schema.n_values > _ALL_VALUES_UP_TO:
        keep[schema.starts[[concept.values == YES_NO for concept in schema.concepts]]] = False
    return np.flatnonzero(keep)


@dataclass(frozen=True)
class Tables:
    """Sums over a reference set, in images."""

    schema: Schema
    source: str
    items: Array  # [I]
    mass: Array  # [Y]
    pairs: Array  # [Y, I, I]; the diagonal holds the single values
    # Only where labels are missing: [Y, I + G, G] images with that value (or with that concept
    # labelled) in which the column's concept is labelled.
    known: Array | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.schema.value_labels[k] for k in self.items)

    def arrays(self) -> dict[str, Array]:
        sums = {"mass": self.mass, "pairs": self.pairs, "known": self.known}
        stored = {name: a.astype(np.float32) for name, a in sums.items() if a is not None}
        return stored | {"items": self.items}

    def with_value(self, y: int | slice) -> Array:
        """[..., I, I] images that have the row's value and could show the column's."""
        if self.known is None:
            return np.einsum("...ii->...i", self.pairs[y])[..., None]
        return self.known[y][..., : len(self.items), self.schema.owner[self.items]]

    def with_both(self, y: int) -> Array:
        """[I, I] images of a class that could show both values."""
        if self.known is None:
            return np.full(self.pairs.shape[1:], self.mass[y])
        owner = self.schema.owner[self.items]
        return self.known[y][np.ix_(len(self.items) + owner, owner)]


def count_tables(schema: Schema, source: str, concepts: Array, classes: Array) -> Tables:
    """Tables from labels or hard predictions."""
    items, missing = heatmap_items(schema), (concepts == UNKNOWN).any()
    pairs, known = [], []
    for y in range(len(schema.classes)):
        rows = concepts[classes == y]
        x = schema.one_hot(rows)[:, items].astype(np.float32)
        pairs.append(x.T @ x)
        if missing:
            labelled = (rows != UNKNOWN).astype(np.float32)
            known.append(np.hstack([x, labelled]).T @ labelled)
    mass = np.bincount(classes[classes != UNKNOWN], minlength=len(schema.classes))
    return Tables(schema, source, items, mass, np.stack(pairs), np.stack(known) if known else None)


def build_tables(schema: Schema, chunks: Iterable["Labelled"]) -> dict[str, Tables]:
    """The three versions: from the energies, from hard predictions, and from the labels."""
    items, n_classes = heatmap_items(schema), len(schema.classes)
    mass, pairs = np.zeros(n_classes), np.zeros((n_classes, len(items), len(items)))
    columns = []
    for chunk in chunks:
        belief = chunk.joint.prediction()
        mass += belief.classes.sum(0)
        pairs += chunk.joint.pair_sums(items)
        hard = schema.best(belief.concepts), belief.classes.argmax(1)
        columns.append((*hard, chunk.concepts, chunk.classes))
    hard_c, hard_y, true_c, true_y = map(np.concatenate, zip(*columns, strict=True))
    return {
        "energies": Tables(schema, "energies", items, mass, pairs),
        "hard": count_tables(schema, "hard", hard_c, hard_y),
        "labels": count_tables(schema, "labels", true_c, true_y),
    }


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
    support: Array  # the images behind each cell's condition
    signed: bool = False

    def select(self, rows: Sequence[int], columns: Sequence[int]) -> "Heatmap":
        cells = np.ix_(np.array(rows, dtype=int), np.array(columns, dtype=int))
        return replace(
            self,
            rows=tuple(self.rows[i] for i in rows),
            columns=tuple(self.columns[j] for j in columns),
            values=self.values[cells],
            support=self.support[cells],
        )

    def minus(self, other: "Heatmap") -> "Heatmap":
        return replace(
            self,
            source=f"{self.source} minus {other.source.lower()}",
            values=self.values - other.values,
            support=np.minimum(self.support, other.support),
            signed=True,
        )

    def mean_l1(self, other: "Heatmap") -> float | None:
        """The mean absolute difference over the cells that neither leaves blank."""
        gaps = np.abs(self.values - other.values)
        return None if np.isnan(gaps).all() else float(np.nanmean(gaps))


def _ratio(
    tables: Tables, title: str, formula: str, row_title: str, counts: Array, support: Array
) -> Heatmap:
    support = np.broadcast_to(support, counts.shape).astype(float)
    values = np.where(support >= MIN_SUPPORT, counts / np.maximum(support, MIN_SUPPORT), np.nan)
    rows = tables.schema.classes if row_title == "Class" else tables.labels
    names = SOURCES[tables.source], row_title, "Concept"
    return Heatmap(title, formula, *names, rows, tables.labels, values.clip(0, 1), support)


def class_concept(tables: Tables) -> Heatmap:
    """Prop. 3.2: p(c_k | y)."""
    support = np.stack([tables.with_both(y).diagonal() for y in range(len(tables.mass))])
    counts = np.einsum("yii->yi", tables.pairs)
    return _ratio(tables, "Concepts of each class", "p(cₖ | y)", "Class", counts, support)


def joint_in_class(tables: Tables, class_name: str) -> Heatmap:
    """Prop. 3.3 for pairs: p(c_k, c_k' | y)."""
    y = tables.schema.class_index(class_name)
    title = f"Concepts that occur together in {tables.schema.classes[y]}"
    return _ratio(tables, title, "p(cₖ, cₖ′ | y)", "Concept", tables.pairs[y], tables.with_both(y))


def within_class(tables: Tables, class_name: str) -> Heatmap:
    """Prop. 3.4: p(c_k | c_k', y), with c_k' in the rows."""
    y = tables.schema.class_index(class_name)
    title = f"One concept given another, in {tables.schema.classes[y]}"
    return _ratio(tables, title, "p(cₖ | cₖ′, y)", "Given", tables.pairs[y], tables.with_value(y))


def concept_concept(tables: Tables) -> Heatmap:
    """Prop. 3.5: p(c_k | c_k'), with c_k' in the rows."""
    counts, support = tables.pairs.sum(0), tables.with_value(slice(None)).sum(0)
    return _ratio(tables, "One concept given another", "p(cₖ | cₖ′)", "Given", counts, support)


def concept_concept_over(schema: Schema, chunks: Iterable["Labelled"]) -> Heatmap:
    """Prop. 3.5 straight from the energies, without the time and memory of a table a class."""
    items = heatmap_items(schema)
    images, pairs = np.zeros(1), np.zeros((1, len(items), len(items)))
    for chunk in chunks:
        images += len(chunk.joint)
        pairs += chunk.joint.pooled_pair_sums(items)
    return concept_concept(Tables(schema, "energies", items, images, pairs))


def heatmap(tables: Tables, kind: str, class_name: str | None = None) -> Heatmap:
    if kind not in KINDS:
        raise EcbmError(f"'{kind}' is not a heatmap. {choices(kind, KINDS)}")
    if kind in ("class-concept", "concept-concept"):
        return class_concept(tables) if kind == "class-concept" else concept_concept(tables)
    if class_name is None:
        raise EcbmError(f"The {kind} heatmap needs --class. {choices('', tables.schema.classes)}")
    return (joint_in_class if kind == "joint" else within_class)(tables, class_name)


def similarity_order(rows: Array) -> list[int]:
    """An order that puts similar rows side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(rows) < 3:
        return list(range(len(rows)))
    return leaves_list(linkage(np.nan_to_num(rows), "average", optimal_ordering=True)).tolist()
