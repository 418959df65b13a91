"""Concepts, their values and groups, and the classes.

Arrays throughout the core use these sizes: G concepts, K values of all concepts laid end to end,
Y classes, and B (or N) images. A label or an answer is an index, or UNKNOWN.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ecbm_core.conditions import ConditionTree, Gate
from ecbm_core.errors import SchemaError, choices

Array = NDArray[Any]
UNKNOWN = -1
LONGEST_NAME = 200  # characters, of a class, a concept or a value
YES_NO = ("no", "yes")
NO_CLASSES = ("all images",)  # the sums need one class, even where none is asked for
# By question: a value, a list for a question of several values, or None for "can't tell".
GivenAnswers = Mapping[str, str | Sequence[str] | None]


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


def median(probabilities: Array) -> Array:
    """[..., V] -> [...], the first of some ordered values by which half their sum is reached."""
    sums = probabilities.cumsum(-1)
    return (sums >= sums[..., -1:] / 2).argmax(-1)


class Condition(Spec):
    """That a concept applies only when another, or the class, has one of these values."""

    question: str  # a concept's name, or "" for the class
    values: tuple[str, ...] = Field(min_length=1)


class Decision(Spec):
    """The class to find. With a threshold, it is the class shown whenever its risk reaches that."""

    positive: tuple[str, ...] = Field(min_length=1)  # several, where a project has merged them
    threshold: float | None = Field(default=None, gt=0, le=1)


class Concept(Spec):
    """A question with two or more exclusive values.

    `name` is its key in answers, `values` are the possible answers, and `group` names the concepts
    that belong together, or is None. A concept may be `ordered`, apply `only_if` a condition holds,
    be an outcome, which is never asked, or be one tick of the question of several values that
    `group` names.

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
    ordered: bool = False
    only_if: Condition | None = None
    is_outcome: bool = False
    is_tick: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_unique("values", self.values)
        if self.is_tick and not (self.group and self.values == YES_NO):
            raise ValueError("a tick needs a group, and the values no and yes")
        return self

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        return ((name, value) for name, value in self if value or name == "group")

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
    class_is_ordered: bool = False
    class_is_outcome: bool = False
    decision: Decision | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_unique("concepts", self.names)
        _require_unique("classes", self.classes)
        if not (self.concepts or self.has_classes):
            raise ValueError("a model needs a concept, or two classes")
        if self.decision and not set(self.decision.positive) < set(self.classes):
            raise ValueError("the positive class must be one of several classes")
        _ = self.conditions  # which checks them
        return self

    def __eq__(self, other: object) -> bool:  # pydantic would compare the cached arrays too
        if not isinstance(other, Schema):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in Schema.model_fields)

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
    def value_names(self) -> tuple[tuple[str, str], ...]:
        """[K] each value's concept and name."""
        return tuple((concept.name, value) for concept in self.concepts for value in concept.values)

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
    def conditions(self) -> ConditionTree | None:
        """None if every concept applies to every case."""
        values = {"": self.classes} | {concept.name: concept.values for concept in self.concepts}
        gates: dict[int, Gate] = {}
        for g, concept in enumerate(self.concepts):
            if only_if := concept.only_if:
                own = values.get(only_if.question, ())
                if not set(only_if.values) <= set(own):
                    raise ValueError(f"the condition of {concept.name} names an unknown value")
                places = tuple(sorted({own.index(value) for value in only_if.values}))
                gates[g] = 1 + self._index.get(only_if.question, UNKNOWN), places
        return ConditionTree(list(map(len, values.values())), gates) if gates else None

    @cached_property
    def ordered(self) -> Array:
        """The numbers of the concepts whose values are steps of a scale."""
        return np.flatnonzero([concept.ordered for concept in self.concepts])

    @property
    def has_order(self) -> bool:
        return self.class_is_ordered or len(self.ordered) > 0

    @property
    def has_kinds(self) -> bool:
        """Whether any question is more than a choice of one value that is asked of every case."""
        has_outcome = self.class_is_outcome or self.is_outcome.any()
        return bool(self.has_order or self.conditions or self.ticks or has_outcome)

    @cached_property
    def is_outcome(self) -> Array:
        """[G] the concepts that are never asked."""
        return np.array([concept.is_outcome for concept in self.concepts], bool)

    @cached_property
    def ticks(self) -> dict[str, dict[str, str]]:
        """By the name of each question of several values: the concept for each of those."""
        found: dict[str, dict[str, str]] = {}
        for each in self.concepts:
            if each.is_tick and each.group:
                value = each.name.removeprefix(f"{each.group}::")
                found.setdefault(each.group, {})[value] = each.name
        return found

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

    def by_concept(self, answers: GivenAnswers) -> dict[str, str | None]:
        """Return answers with a yes or a no for each tick of a question of several values."""
        flat: dict[str, str | None] = {}
        for name, given in answers.items():
            if name not in self._index and self.ticks:
                known = [*self.ticks, *self.names]
                name = known[find_name("a concept of this model", name, known)]
            if name in self._index or name not in self.ticks:
                if isinstance(given, list | tuple):
                    raise SchemaError(f"'{name}' has one value, so a list can't answer it.")
                flat[name] = cast(str | None, given)
                continue
            listed = [given] if isinstance(given, str) else given or ()
            values = list(self.ticks[name])
            ticked = {find_name(f"a value of {name}", each, values) for each in listed}
            for place, tick in enumerate(self.ticks[name].values()):
                flat[tick] = None if given is None else YES_NO[place in ticked]
        return flat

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
        """[..., K] -> [..., G], each concept's most probable value, or an ordered one's median.
        Concepts that are switched off get one too, which `applicable` removes."""
        padded = probabilities.take(self.slots, axis=-1)
        values = padded.argmax(-1)
        if len(self.ordered):
            values[..., self.ordered] = median(
                padded[..., self.ordered, :] * self.valid[self.ordered]
            )
        return values

    @property
    def is_positive(self) -> Array:
        """[Y] which class is the one to find."""
        positive = self.decision.positive if self.decision else ()
        return np.array([name in positive for name in self.classes])

    @property
    def threshold(self) -> float | None:
        return self.decision.threshold if self.decision else None

    def deciding(self, decision: Decision | None) -> "Schema":
        """Return the same questions with another decision."""
        return self if decision == self.decision else self.model_copy(update={"decision": decision})

    def best_class(self, probabilities: Array) -> Array:
        """[..., Y] -> [...], the most probable class, or the median of ordered ones. A threshold
        first settles whether it is the positive one."""
        if self.threshold is not None:
            is_positive = self.is_positive
            is_called = probabilities @ is_positive >= min(self.threshold, 1 - 1e-9)
            probabilities = probabilities * (is_positive == is_called[..., None])
        return median(probabilities) if self.class_is_ordered else probabilities.argmax(-1)

    def applicable(self, values: Array, classes: Array | int) -> Array:
        """Return `values` [..., G] with UNKNOWN for what they or `classes` [...] switch off."""
        if self.conditions is None:
            return values
        return np.where(self.conditions.is_off(values, classes), UNKNOWN, values)

    def possible(self, values: Array, classes: Array | int) -> Array:
        """Return labels [..., G] with UNKNOWN for any that can't apply, given the others. Unlike
        `applicable`, this finds two that need different values of an unlabelled parent."""
        if self.conditions is None:
            return values
        return np.where(self.conditions.is_impossible(values, classes), UNKNOWN, values)

    def check_possible(self, values: Array, known_class: int = UNKNOWN) -> None:
        """Raise a SchemaError if one case's answers [G] contradict each other."""
        tree = self.conditions
        if tree is None or not np.count_nonzero(
            is_involved := tree.is_impossible(values, known_class)
        ):
            return
        is_involved |= tree.ancestors[is_involved, 1:].any(0) & (tree.gate_of >= 0)
        reasons = dict.fromkeys(map(self.condition_in_words, np.flatnonzero(is_involved).tolist()))
        raise SchemaError(f"The answers contradict each other: {', and '.join(reasons)}.")

    def condition_in_words(self, concept: int) -> str:
        """Return a sentence such as `'edge' applies only if margin is indistinct`."""
        child = self.concepts[concept]
        assert child.only_if
        parent, values = child.only_if.question or "the class", " or ".join(child.only_if.values)
        return (
            f"'{child.group if child.is_tick else child.name}' applies only if {parent} is {values}"
        )

    def pick(self, x: Array, values: Array) -> Array:
        """[..., K] -> [..., G], the entries of the given values."""
        places = self.starts + np.maximum(values, 0)
        return x[places] if x.ndim == 1 else np.take_along_axis(x, places, axis=-1)
