"""The one form that every source of labelled data is read into."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ecbm_core.data import kinds
from ecbm_core.data.choices import Choices
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.images.levels import Scales
from ecbm_core.schema import UNKNOWN, Array, Schema

SPLITS = ("train", "val", "test")
_FEWEST_REGIONS = 5  # to say that a class is known by regions


def first_few(items: Sequence[object], most: int) -> str:
    """A list for a message, cut short if it is long."""
    listed = ", ".join(str(item) for item in items[:most])
    return f"{listed}, ..." if len(items) > most else listed


def teaches_regions(has_region: Array, classes: Array) -> bool:
    """Whether most of the [N] examples, or most of those of one class, are regions.

    A model that learns from them has to be given a region. Otherwise it would tell the classes
    apart by whether an image is whole.
    """
    known = set(classes.tolist()) - {UNKNOWN}
    parts = [has_region, *(has_region[classes == y] for y in known)]
    return any(len(part) >= _FEWEST_REGIONS and part.mean() > 0.5 for part in parts)


@dataclass(frozen=True)
class Problem:
    """Something in the data that the user should know about."""

    kind: str
    message: str
    rows: tuple[int, ...] = ()  # as a spreadsheet numbers them

    def __str__(self) -> str:
        if not self.rows:
            return self.message
        noun = "Row" if len(self.rows) == 1 else "Rows"
        return f"{noun} {first_few(self.rows, 8)}: {self.message}"


class View(NamedTuple):
    """An image, or a part of one."""

    path: Path
    crop: Box | None = None  # None leaves the framing to the model
    frame: int = 0


@dataclass(frozen=True)
class Dataset:
    """Images (or ready-made features) with their labels, which may be UNKNOWN."""

    name: str
    schema: Schema
    concepts: Array  # [N, G]
    classes: Array  # [N]
    splits: Array  # [N] of SPLITS
    images: Array | None = None  # [N] of Path
    crops: Array | None = None  # [N] of Box or None
    further_views: Array | None = None  # [N] of each row's Views after its first; None if none has
    masks: Array | None = None  # [N] of the Paths of the masks that each crop was taken from
    box_reading: str = ""  # a sentence on how a table's box columns were read
    features: Array | None = None  # [N, D]
    patients: Array | None = None  # [N] ids; images that share one stay in one split or fold
    # [N] sets of the concepts, and "" for the class, whose labels only confirm a model's values
    confirmed: Array | None = None
    rows: Array | None = None  # [N] where each image stands in its table
    scales: Scales = ()  # through which its project shows deep images
    credit: str = ""
    expects: str = ""  # the kind of image, in words
    model_for_unusual: str = ""  # the bundled model to offer for images that are unlike these
    columns: dict[str, str] = field(default_factory=dict)  # a table's, each with its role
    choices: Choices | None = None  # with which the table reads the same again
    encoding: str | None = None  # of its file, if that is text
    problems: tuple[Problem, ...] = ()
    cautions: tuple[str, ...] = ()  # for whoever reads figures that were measured on it

    def __post_init__(self) -> None:
        if not self.schema.has_classes:  # every image is of the one class, asked or not
            object.__setattr__(self, "classes", np.zeros(len(self), dtype=int))

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self):,} images, {self.schema.size_in_words()}>"

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def paths(self) -> list[Path]:
        """The images' files."""
        if self.images is None:
            raise DataError(f"{self.name} holds features, and this needs images.")
        return list(self.images)

    @property
    def views(self) -> list[View]:
        """What the backbone is shown of each image: a row's first view."""
        crops = [None] * len(self) if self.crops is None else self.crops
        return [View(path, crop) for path, crop in zip(self.paths, crops, strict=True)]

    @property
    def cases(self) -> list[tuple[View, ...]]:
        """All the views of each row."""
        further = [()] * len(self) if self.further_views is None else self.further_views
        return [(first, *rest) for first, rest in zip(self.views, further, strict=True)]

    def with_further_views(self, further: Sequence[Sequence[View]]) -> "Dataset":
        """Return the data with these views after each row's first."""
        views = np.fromiter(map(tuple, further), dtype=object) if any(further) else None
        return replace(self, further_views=views)

    @property
    def has_region(self) -> Array:
        """[N] whether each row is about a region, and not about its whole image."""
        crops = [None] * len(self) if self.crops is None else self.crops
        return np.array([crop is not None for crop in crops], dtype=bool)

    @property
    def is_of_regions(self) -> bool:
        """Whether a model that is trained on this data has to be given a region."""
        return teaches_regions(self.has_region, self.classes)

    @property
    def vectors(self) -> Array:
        """The features, where they are known to be there."""
        assert self.features is not None
        return self.features

    def split_digest(self) -> str:
        """Changes if an image is added, removed or put in another split."""
        if self.images is None:
            names = [str(i) for i in range(len(self))]
        else:
            names = [path.name for path in self.images]
        listing = sorted(zip(names, self.splits.tolist(), strict=True))
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]

    def take(self, rows: Array) -> "Dataset":
        """Some of the images, by their indices or by a mask. Every array has a row for each."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        taken: dict[str, Any] = {name: array[rows] for name, array in arrays.items()}
        return replace(self, **taken)

    def as_evidence(self) -> "Dataset":
        """Return the data without the labels that only confirm a model's values. Those may be
        learned from, but say nothing of how good a model is."""
        if self.confirmed is None:
            return self
        names = "", *self.schema.names
        is_out = np.array([[name in some for name in names] for some in self.confirmed], bool)
        labels = np.column_stack([self.classes, self.concepts])
        labels[is_out.reshape(labels.shape)] = UNKNOWN
        return replace(
            self, classes=labels[:, 0], concepts=labels[:, 1:], confirmed=None
        ).possible()

    def split(self, name: str) -> "Dataset":
        """One of SPLITS, or `all`."""
        if name == "all":
            return self
        if name not in self.splits:
            present = [split for split in SPLITS if split in self.splits]
            listed = ", ".join([*present, "all"])
            raise DataError(f"{self.name} has no '{name}' split. Choose from: {listed}.")
        return self.take(self.splits == name)

    def in_terms_of(self, schema: Schema) -> "Dataset":
        """The same labels, numbered as a model's schema numbers them."""
        if schema == self.schema:
            return self
        both_have_classes = schema.has_classes and self.schema.has_classes
        if schema.concepts and self.schema.concepts:
            if not set(schema.names) & set(self.schema.names):
                raise DataError(
                    f"{self.name} has none of this model's concepts. Check the data set."
                )
        elif not both_have_classes:
            raise DataError(f"{self.name} has none of this model's questions. Check the data set.")
        concepts = np.full((len(self), len(schema.concepts)), UNKNOWN)
        for g, concept in enumerate(self.schema.concepts):
            if concept.name in schema.names:
                target = schema.names.index(concept.name)
                labels = self.concepts[:, g]
                for v in set(labels.tolist()) - {UNKNOWN}:  # a value that no image has may be new
                    encoded = schema.encode({concept.name: concept.values[v]})
                    concepts[labels == v, target] = encoded[target]
        classes = np.full(len(self), UNKNOWN)
        if both_have_classes:
            for y, name in enumerate(self.schema.classes):
                classes[self.classes == y] = schema.class_index(name)
        return replace(self, schema=schema, concepts=concepts, classes=classes).possible()

    def possible(self) -> "Dataset":
        """Return the data with labels that follow its conditions. A row that can't loses them all,
        since any may be the wrong one, and a problem names it."""
        schema, tree = self.schema, self.schema.conditions
        if tree is None:
            return self
        concepts, is_impossible = kinds.following_conditions(schema, self.concepts, self.classes)
        numbers = range(1, len(self) + 1) if self.rows is None else self.rows
        problems = [
            Problem("impossible row", f"Not used, since {why}.", rows)
            for why, rows in kinds.rows_by_broken_condition(schema, is_impossible, numbers).items()
        ]
        is_out = np.asarray(is_impossible.any(1))
        concepts, classes = tree.completed(
            np.where(is_out[:, None], UNKNOWN, concepts), np.where(is_out, UNKNOWN, self.classes)
        )
        return replace(
            self, concepts=concepts, classes=classes, problems=(*problems, *self.problems)
        )
