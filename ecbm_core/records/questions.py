"""One question of a form, and its values.

Each question and each value has an id that never changes, and the record refers to it by that id.
Its name is for people. It is unique in the form, and can be changed or passed on to another.

Models, arrays and statistics know one kind of question, which has exactly one value on a case. A
question of several values is therefore held as a yes/no question for each, its ticks, with names
such as `edge::angular`. A question that asks for a number has no values.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from ecbm_core.schema import YES_NO, find_name, readable, sentence_case

CLASS = ""  # the name of the class question, which no concept can have
ARTEFACT = "Artefact"  # a class for what is no case at all, which no count includes
Names = tuple[str, str | None]  # of a question and its value; None is "can't tell"
Ids = tuple[int, int | None]
Kind = Literal["one", "ordered", "several", "number"]
NO, YES = YES_NO


def label_of(question: str) -> str:
    """Return a question's name as pages show it."""
    return (
        "Anything to describe" if question == " " else sentence_case(readable(question or "class"))
    )


class FormerName(NamedTuple):
    name: str
    until: int  # the last edition of the form that had it


class OnlyIf(NamedTuple):
    """That a question applies only when another has one of these values. A new question may give
    names, and a form puts ids in their place."""

    question: int | str
    values: tuple[int | str, ...]


@dataclass(frozen=True)
class Value:
    name: str
    id: int = 0  # a form gives it one
    # It came with a later model, and nobody has used it. It is asked only while that model helps.
    borrowed: bool = False
    retired: bool = False
    former: tuple[FormerName, ...] = ()
    merged: tuple["Value", ...] = ()  # into it; each is kept whole, so that this can be undone
    counts_as: int = 0  # while its question is merged into another: the id of a value of that
    examples: tuple[int, ...] = ()  # the numbers of its pictures

    @property
    def parts(self) -> list["Value"]:
        """Itself, and every value that has been merged into it."""
        return [self, *(part for each in self.merged for part in each.parts)]

    @property
    def all_examples(self) -> list[int]:
        return [number for part in self.parts for number in part.examples]


@dataclass(frozen=True)
class Question:
    name: str
    values: tuple[Value, ...]
    id: int = 0
    group: str | None = None
    ordered: bool = False  # its values are steps of a scale, from the lowest
    definition: str = ""
    retired: bool = False
    former: tuple[FormerName, ...] = ()
    merged: tuple["Question", ...] = ()
    is_tick: bool = False  # one value of the question of several values that `group` names
    unit: str | None = None  # only a question that asks for a number has one, which may be empty
    only_if: OnlyIf | None = None
    is_outcome: bool = False  # it comes from a table, and is never asked

    @property
    def kind(self) -> Kind:
        if self.unit is not None:
            return "number"
        return "several" if self.is_tick else "ordered" if self.ordered else "one"

    @property
    def asked_as(self) -> str:
        """The name of the question that people answer: for a tick, that of all its fellows."""
        return self.group if self.is_tick and self.group else self.name

    @property
    def name_in_group(self) -> str:
        """Its name without its group's: `angular` for `edge::angular`."""
        return self.name.removeprefix(f"{self.group}::")

    @property
    def label(self) -> str:
        """Its name as pages show it."""
        return label_of(self.name)

    @property
    def parts(self) -> list["Question"]:
        """Itself, and every question that has been merged into it."""
        return [self, *(part for each in self.merged for part in each.parts)]

    @cached_property
    def value_names(self) -> tuple[str, ...]:
        return tuple(value.name for value in self.values)

    @cached_property
    def value_parts(self) -> list[Value]:
        """Its values, and those that have been merged into them."""
        return [part for value in self.values for part in value.parts]

    @property
    def is_lent(self) -> bool:
        """Whether all of it came with a later model, and nobody has used it."""
        return all(value.borrowed for value in self.values)

    @property
    def has_guide(self) -> bool:
        return bool(self.definition) or any(value.all_examples for value in self.values)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each value's name, by any name that a table may have for it: a former or a merged one."""
        parts = [(part, value.name) for value in self.values for part in value.parts]
        present = dict(zip(self.value_names, self.value_names, strict=True))
        present |= {part.name: name for part, name in parts}
        former = {each.name: name for part, name in parts for each in part.former}
        return present | former | present  # the present ones come first, and win

    def find_value(self, given: str) -> str:
        """Return the name of the value that a person means by `given`, in any letter case."""
        names, what = self.value_names, f"a value of {self.name or 'the class'}"
        return self.spellings.get(given) or names[find_name(what, given, names)]

    def with_values(self, values: Iterable[Value]) -> "Question":
        return replace(self, values=tuple(values))


Named = TypeVar("Named", Question, Value)


def every_name(named: Question | Value) -> list[str]:
    """Return its name, and then its former ones."""
    return [named.name, *(each.name for each in named.former)]


def holder_of(name: str, edition: int | None, among: Iterable[Named]) -> Named | None:
    """Return the one that had this name in an edition of the form; with None, in the latest.
    If none had, it is the one that had it nearest to then."""
    held: list[tuple[float, Named]] = []
    for each in among:
        held += [(former.until, each) for former in each.former if former.name == name]
        held += [(math.inf, each)] * (each.name == name)
    held.sort(key=lambda pair: pair[0])
    since = math.inf if edition is None else edition
    nearest = [pair for pair in held if pair[0] >= since][:1] or held[-1:]
    return nearest[0][1] if nearest else None


def as_new(other: Question) -> Question:
    """Return a question without its ids and its history. A condition stays if it is by name."""
    values = (Value(value.name, examples=value.examples) for value in other.values)
    only_if = other.only_if if other.only_if and isinstance(other.only_if.question, str) else None
    return replace(other, id=0, former=(), merged=(), values=tuple(values), only_if=only_if)


def question(name: str, values: Iterable[str], group: str | None = None) -> Question:
    return Question(name=name, values=tuple(Value(name=value) for value in values), group=group)


def tick(several: str, value: str) -> Question:
    """Return the yes/no question that stands for one value of a question of several values."""
    return replace(question(f"{several}::{value}", YES_NO, several), is_tick=True)


# Whether a case has anything to describe, where that is settled or compared like a question. No
# form holds it, and no other question can have its name or these ids.
ANYTHING = Question(" ", (Value("something to describe", -1), Value("nothing to describe", -2)))
SOMETHING, NOTHING = ANYTHING.value_names
