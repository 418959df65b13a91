"""The sums behind the heatmaps, which a model stores so that the images are not needed again."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ecbm_core.inference.joint import Labelled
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
    # Only where labels are missing: [Y, I + G, G] images with that value (or with that concept
    # labelled) in which the column's concept is labelled.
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


def pooled_tables(schema: Schema, chunks: Iterable[Labelled]) -> Tables:
    """The energies' sums with all classes as one, which saves the time of a table per class."""
    items = heatmap_items(schema)
    images = np.zeros(1)
    pairs = np.zeros((1, len(items), len(items)))
    for chunk in chunks:
        images += len(chunk.joint)
        pairs += chunk.joint.pooled_pair_sums(items)
    return Tables(schema, "energies", items, images, pairs)


def build_tables(
    schema: Schema, chunks: Iterable[Labelled], patients: Array | None = None
) -> dict[str, Tables]:
    """The three versions: from the energies, from hard predictions, and from the labels.

    `patients` [N] says whose each image is, so that the intervals can allow for that.
    """
    items = heatmap_items(schema)
    mass = np.zeros(len(schema.classes))
    pairs = np.zeros((len(schema.classes), len(items), len(items)))
    parts = []
    for chunk in chunks:
        belief = chunk.joint.prediction()
        mass += belief.classes.sum(0)
        pairs += chunk.joint.pair_sums(items)
        parts.append(Outcomes.of(chunk, belief))
    outcomes = Outcomes.joined(parts)
    tables = {
        "energies": Tables(schema, "energies", items, mass, pairs),
        "hard": count_tables(schema, "hard", outcomes.concepts, outcomes.classes),
        "labels": count_tables(schema, "labels", outcomes.true_concepts, outcomes.true_classes),
    }
    sizes = np.ones(1) if patients is None else np.unique(patients, return_counts=True)[1]
    if sizes.max() == 1 or len(sizes) == 1:  # a lone patient's images count singly
        return tables
    per_patient = np.array([(sizes**2).sum() / sizes.sum()])
    return {source: replace(each, per_patient=per_patient) for source, each in tables.items()}
