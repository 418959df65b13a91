"""The sums behind the heatmaps, which a model stores so that the images are not needed again."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ecbm_core.inference.joint import Joint, Labelled
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.schema import UNKNOWN, YES_NO, Array, Schema

SOURCES = {"energies": "Model", "hard": "Model, its likeliest values", "labels": "Labels"}
_ALL_VALUES_UP_TO = 64


def heatmap_items(schema: Schema) -> Array:
    """The values on the axes: all of them, but in a large schema only `yes` of a yes/no concept."""
    keep = np.ones(schema.n_values, dtype=bool)
    if schema.n_values > _ALL_VALUES_UP_TO:
        is_yes_no = [concept.values == YES_NO for concept in schema.concepts]
        keep[schema.starts[is_yes_no]] = False  # `no` comes first
    return np.flatnonzero(keep)


@dataclass(frozen=True)
class Tables:
    """Sums over a reference set, in images."""

    schema: Schema
    source: str  # a key of SOURCES
    items: Array  # [I] the values on the axes, as places among the K
    mass: Array  # [Y] the images of each class
    pairs: Array  # [Y, I, I]; the diagonal holds the single values
    # Only where labels are missing, or concepts don't always apply: [Y, I + G, G] images with that
    # value (or with that concept labelled) in which the column's concept is labelled.
    known: Array | None = None
    # Only where a patient has several images: [1] how many the average image's patient has.
    per_patient: Array | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """Where two would read the same, as `a_b` and `a b` do, the later is numbered."""
        uses = Counter[str]()
        labels = []
        for label in (self.schema.value_labels[k] for k in self.items):
            uses[label] += 1
            labels.append(label if uses[label] == 1 else f"{label} ({uses[label]})")
        return tuple(labels)

    def without(self, classes: Iterable[str]) -> "Tables":
        """With no images in these classes, whose cells are then blank."""
        kept = np.isin(self.schema.classes, list(classes), invert=True).astype(np.float32)
        by_class = kept[:, None, None]
        known = None if self.known is None else self.known * by_class
        return replace(self, mass=self.mass * kept, pairs=self.pairs * by_class, known=known)

    def arrays(self) -> dict[str, Array]:
        """What a model folder stores."""
        sums = {name: getattr(self, name) for name in ("mass", "pairs", "known", "per_patient")}
        stored = {name: a.astype(np.float32) for name, a in sums.items() if a is not None}
        return stored | {"items": self.items}

    @property
    def singles(self) -> Array:
        """[Y, I] the images of each class that have each value."""
        return np.einsum("yii->yi", self.pairs)

    @property
    def answerable(self) -> Array:
        """[Y, I] the images of each class that could show each value: its concept is labelled."""
        return np.stack([self.with_both(y).diagonal() for y in range(len(self.mass))])

    def with_value(self, y: int | slice) -> Array:
        """[..., I, I] images that have the row's value and could show the column's."""
        if self.known is None:
            return np.broadcast_to(self.singles[y][..., None], self.pairs[y].shape)
        owner = self.schema.owner[self.items]
        return self.known[y][..., : len(self.items), owner]

    def with_both(self, y: int) -> Array:
        """[I, I] images of a class that could show both values."""
        if self.known is None:
            return np.full(self.pairs.shape[1:], self.mass[y])
        owner = self.schema.owner[self.items]
        return self.known[y][np.ix_(len(self.items) + owner, owner)]


def count_tables(schema: Schema, source: str, concepts: Array, classes: Array) -> Tables:
    """Tables from labels or hard predictions."""
    items = heatmap_items(schema)
    some_missing = (concepts == UNKNOWN).any()
    pairs = []
    known = []
    for y in range(len(schema.classes)):
        of_class = concepts[classes == y]
        has_value = schema.one_hot(of_class)[:, items].astype(np.float32)  # [N, I]
        pairs.append(has_value.T @ has_value)
        if some_missing:
            labelled = (of_class != UNKNOWN).astype(np.float32)  # [N, G]
            known.append(np.hstack([has_value, labelled]).T @ labelled)
    mass = np.bincount(classes[classes != UNKNOWN], minlength=len(schema.classes))
    return Tables(schema, source, items, mass, np.stack(pairs), np.stack(known) if known else None)


class EnergySums:
    """Adds up what joints with this `schema` expect of the values `items` [I], for each class or
    `pooled` over all of them, which saves time."""

    def __init__(self, schema: Schema, items: Array, *, pooled: bool = False) -> None:
        self._schema, self._items, self._is_pooled = schema, items, pooled
        self._mass = np.zeros(1 if pooled else len(schema.classes))
        events = len(items) + (len(schema.conditions.shuts) if schema.conditions else 0)
        self._sums = np.zeros((len(self._mass), events, events))

    def add(self, joint: Joint) -> None:
        self._mass += len(joint) if self._is_pooled else joint.prediction().classes.sum(0)
        if self._schema.conditions:
            self._sums += joint.gate_sums(self._items, len(self._mass))
        else:
            self._sums += (joint.pooled_pair_sums if self._is_pooled else joint.pair_sums)(
                self._items
            )

    def tables(self) -> Tables:
        """Return the sums, in which a concept counts only where it applies."""
        count, tree, known = len(self._items), self._schema.conditions, None
        if tree:
            gates = count + tree.gate_of % len(tree.shuts)
            known = self._sums[:, np.append(np.arange(count), gates)[:, None], gates]
        pairs = self._sums[:, :count, :count]
        return Tables(self._schema, "energies", self._items, self._mass, pairs, known)


def pooled_tables(schema: Schema, chunks: Iterable[Labelled]) -> Tables:
    """The energies' sums with all classes as one."""
    sums = EnergySums(schema, heatmap_items(schema), pooled=True)
    for chunk in chunks:
        sums.add(chunk.joint)
    return sums.tables()


def build_tables(
    schema: Schema, chunks: Iterable[Labelled], patients: Array | None = None
) -> dict[str, Tables]:
    """The three versions: from the energies, from hard predictions, and from the labels.

    `patients` [N] says whose each image is, so that the intervals can allow for that.
    """
    sums = EnergySums(schema, heatmap_items(schema))
    parts = []
    for chunk in chunks:
        sums.add(chunk.joint)
        parts.append(Outcomes.of(chunk, chunk.joint.prediction()))
    outcomes = Outcomes.joined(parts)
    tables = {
        "energies": sums.tables(),
        "hard": count_tables(schema, "hard", outcomes.shown, outcomes.classes),
        "labels": count_tables(schema, "labels", outcomes.true_concepts, outcomes.true_classes),
    }
    sizes = np.ones(1) if patients is None else np.unique(patients, return_counts=True)[1]
    if sizes.max() == 1 or len(sizes) == 1:  # a lone patient's images count singly
        return tables
    per_patient = np.array([(sizes**2).sum() / sizes.sum()])
    return {source: replace(each, per_patient=per_patient) for source, each in tables.items()}
