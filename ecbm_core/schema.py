"""Concepts, their values and groups, and the classes.

Arrays throughout the core use these sizes: G concepts, K values of all concepts laid end to end,
Y classes, and B (or N) images. A label or an answer is an index, or UNKNOWN.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ecbm_core.errors import SchemaError, choices

Array = NDArray[Any]
UNKNOWN = -1
LONGEST_NAME = 200  # characters, of a class, a concept or a value
YES_NO = ("no", "yes")
NO_CLASSES = ("all images",)  # the sums need one class, even where none is asked for


def readable(name: str) -> str:
    """`has_wing_color::blue` as people would write it: `wing color: blue`."""
    return name.removeprefix("has_").replace("::", ": ").replace("_", " ").strip() or name


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def find_name(kind: str, given: object, known: Sequence[str]) -> int:
    """The place of a name. Its case and outer spaces are ignored where that leaves one match."""
    if given in known:
        return known.index(given)
    wanted = str(given).strip().casefold()
    folded = [name.casefold() for name in known]
    if folded.count(wanted) == 1:
        return folded.index(wanted)
    raise SchemaError(f"'{given}' is not {kind}. {choices(given, known)}")


def _require_unique(kind: str, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"{kind} must have different names")


class Spec(BaseModel):
    """A record that a model folder stores: frozen, and strict about its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Concept(Spec):
    """A question with two or more exclusive values.

    `name` is its key in answers, `values` are the possible answers, and `group` names the concepts
    that belong together, or is None.

    >>> from ecbm_core.schema import Concept
    >>> concept = Concept(name="bill_shape", values=("cone", "hooked"), group="bill")
    >>> concept
    Concept(name='bill_shape', values=('cone', 'hooked'), group='bill')
    >>> concept.name, concept.values, concept.group
    ('bill_shape', ('cone', 'hooked'), 'bill')
    """

    name: str = Field(min_length=1)
    values: tuple[str, ...] = Field(default=YES_NO, min_length=2)
    group: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_unique("values", self.values)
        return self

    @property
    def label(self) -> str:
        return sentence_case(readable(self.name))


class Schema(Spec):
    """What a model can say about an image.

    `classes` are names, and `concepts` are `Concept`s. Both are in the model's own order. A model
    may have no concepts, or no class question. Then `classes` has a single entry, which stands for
    every image, and `has_classes` is False.

    >>> from ecbm_core.schema import Concept, Schema
    >>> schema = Schema(classes=("Jay", "Wren"), concepts=(Concept(name="crest"),))
    >>> schema
    <Schema: 2 classes, 1 concept>
    >>> schema.classes
    ('Jay', 'Wren')
    >>> schema.concepts
    (Concept(name='crest', values=('no', 'yes'), group=None),)
    """

    concepts: tuple[Concept, ...] = ()
    classes: tuple[str, ...] = Field(default=NO_CLASSES, min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_unique("concepts", self.names)
        _require_unique("classes", self.classes)
        if not (self.concepts or self.has_classes):
            raise ValueError("a model needs a concept, or two classes")
        return self

    def __eq__(self, other: object) -> bool:  # pydantic would compare the cached arrays too
        if not isinstance(other, Schema):
            return NotImplemented
        return (self.concepts, self.classes) == (other.concepts, other.classes)

    def __hash__(self) -> int:
        return hash((self.names, self.classes))  # hashing hundreds of concepts would slow a click

    def __repr__(self) -> str:
        return f"<Schema: {self.size_in_words()}>"

    @property
    def has_classes(self) -> bool:
        """Whether there is a class question.

        >>> from ecbm_core.schema import Concept, Schema
        >>> Schema(concepts=(Concept(name="crest"),)).has_classes
        False
        """
        return len(self.classes) > 1

    def size_in_words(self) -> str:
        """Such as `5 classes, 11 concepts`, or `no classes, 1 concept`."""
        classes = len(self.classes) if self.has_classes else "no"
        noun = "concept" if len(self.concepts) == 1 else "concepts"
        return f"{classes} classes, {len(self.concepts) or 'no'} {noun}"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(concept.name for concept in self.concepts)

    @cached_property
    def value_labels(self) -> tuple[str, ...]:
        """[K] such as `Granule colour: red`."""
        return tuple(f"{c.label}: {value}" for c in self.concepts for value in c.values)

    @cached_property
    def sizes(self) -> Array:
        """[G] the number of values of each concept."""
        return np.array([len(concept.values) for concept in self.concepts], dtype=int)

    @cached_property
    def starts(self) -> Array:
        """[G] where each concept's values begin among the K."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owner(self) -> Array:
        """[K] the concept that each value belongs to."""
        return np.repeat(np.arange(len(self.concepts)), self.sizes)

    @cached_property
    def _within(self) -> Array:
        """[K] each value's place among those of its concept."""
        return np.arange(self.n_values) - self.starts[self.owner]

    @property
    def n_values(self) -> int:
        return len(self.owner)

    @cached_property
    def valid(self) -> Array:
        """[G, V] which cells are real when every concept is padded to the longest."""
        return np.arange(self.sizes.max(initial=2)) < self.sizes[:, None]

    @cached_property
    def slots(self) -> Array:
        """[G, V] each padded cell's place among the K; padding repeats the first value."""
        return self.starts[:, None] + np.arange(self.valid.shape[1]) * self.valid

    @cached_property
    def groups(self) -> Array:
        """[G] each concept's group, numbered in order; a concept without one stands alone."""
        numbers: dict[object, int] = {}
        keys = [concept.group or index for index, concept in enumerate(self.concepts)]
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: g for g, name in enumerate(self.names)}

    def concept_index(self, name: str) -> int:
        if name in self._index:
            return self._index[name]
        if not self.concepts:
            raise SchemaError(f"'{name}' is not a concept of this model, which has only classes.")
        return find_name("a concept of this model", name, self.names)

    def class_index(self, name: str) -> int:
        if not self.has_classes and name not in self.classes:
            raise SchemaError(f"'{name}' is not a class of this model, which has only concepts.")
        return find_name("a class of this model", name, self.classes)

    def encode(self, answers: Mapping[str, str | None]) -> Array:
        """[G] value indices; UNKNOWN where there is no answer, or None ("can't tell")."""
        values = np.full(len(self.concepts), UNKNOWN)
        for name, value in answers.items():
            g = self.concept_index(name)
            if value is not None:
                values[g] = find_name(f"a value of {name}", value, self.concepts[g].values)
        return values

    def decode(self, values: Array) -> dict[str, str]:
        """[G] value indices -> values by concept name, less the UNKNOWN ones."""
        pairs = zip(self.concepts, values.tolist(), strict=True)
        return {concept.name: concept.values[v] for concept, v in pairs if v != UNKNOWN}

    def one_hot(self, values: Array) -> Array:
        """[..., G] indices -> [..., K] booleans; all False for an unknown concept."""
        return values.take(self.owner, axis=-1) == self._within

    def per_concept(self, x: Array) -> Array:
        """[..., K] -> [..., G], summed over each concept's values."""
        return np.add.reduceat(x, self.starts, axis=-1)

    def best(self, probabilities: Array) -> Array:
        """[..., K] -> [..., G], each concept's most probable value."""
        return probabilities.take(self.slots, axis=-1).argmax(-1)

    def pick(self, x: Array, values: Array) -> Array:
        """[..., K] -> [..., G], the entries of the given values."""
        places = self.starts + np.maximum(values, 0)
        return x[places] if x.ndim == 1 else np.take_along_axis(x, places, axis=-1)
