"""A project's form: the questions that it asks about each case, and their values.

Each question and each value has an id that never changes, and the record refers to it by that id.
Its name is for people. It is unique in the form, and can be changed or passed on to another.

Names also arrive from outside: from a model, or from a page that was drawn a while ago. Each save
of a form is a new edition, so such a name is looked up in the edition that it dates from.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import TypeAdapter

from ecbm_core.errors import SchemaError
from ecbm_core.model.model import Model
from ecbm_core.schema import (
    LONGEST_NAME,
    UNKNOWN,
    Array,
    Schema,
    find_name,
    readable,
    sentence_case,
)

CLASS = ""  # the name of the class question, which no concept can have
ARTEFACT = "Artefact"  # a class for what is no case at all, which no count includes
Names = tuple[str, str | None]  # of a question and its value; None is "can't tell"
Ids = tuple[int, int | None]


class FormerName(NamedTuple):
    name: str
    until: int  # the last edition of the form that had it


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

    @property
    def label(self) -> str:
        """Its name as pages show it."""
        return sentence_case(readable(self.name or "class"))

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


@dataclass(frozen=True)
class _Stored:
    edition: int
    questions: list[Question]


_AS_JSON = TypeAdapter(_Stored)


class Form:
    """A project's questions, with the class first. Each change gives a new object.

    `whole` is the form that this one is a selection from, such as its questions that are asked.
    """

    def __init__(
        self, questions: Iterable[Question] = (), edition: int = 0, whole: "Form | None" = None
    ) -> None:
        listed = _with_ids(sorted(questions, key=lambda question: question.name != CLASS))
        self.edition = edition
        self.whole: Form = self if whole is None else whole
        self.by_name = {question.name: question for question in listed}
        self.concepts = [question for question in listed if question.name != CLASS]
        self.borrowed = {q.name for q in listed if any(v.borrowed for v in q.values)}
        self.own = {q.name for q in listed if not q.retired and not q.is_lent}
        self._asked: dict[str, Form] = {}  # by model version

    def __iter__(self) -> Iterator[Question]:
        return iter(self.by_name.values())

    def __len__(self) -> int:
        return len(self.by_name)

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.by_name[CLASS].value_names if CLASS in self else ()

    @cached_property
    def column_of(self) -> dict[str, int]:
        """Each question's place in the form, by its name."""
        return {name: column for column, name in enumerate(self.by_name)}

    @cached_property
    def in_whole(self) -> Array:
        """Each question's place in the whole form."""
        return np.array([self.whole.column_of[name] for name in self.by_name], int)

    @cached_property
    def question_by_id(self) -> dict[int, Question]:
        """The id of a merged question leads to the one that remains."""
        return {part.id: question for question in self for part in question.parts}

    @cached_property
    def value_by_id(self) -> dict[int, Value]:
        """The id of a merged value, or of a merged question's, leads to the one that remains."""
        found: dict[int, Value] = {}
        for question in self:
            found |= {part.id: value for value in question.values for part in value.parts}
            for value in (each for part in question.parts[1:] for each in part.values):
                if value.counts_as in found:
                    found |= {part.id: found[value.counts_as] for part in value.parts}
        return found

    def table_by_id(self, entries: Mapping[int, object], missing: object = UNKNOWN) -> Array:
        """Return an array that gives these entries when it is indexed by ids."""
        size = 1 + max([0, *self.whole.question_by_id, *self.whole.value_by_id])
        table = np.full(size, missing, object if missing is None else np.int32)
        table[list(entries)] = list(entries.values())
        return table

    @cached_property
    def columns(self) -> Array:
        """By a question's id: its place in this form, or UNKNOWN."""
        return self.table_by_id({i: self.column_of[q.name] for i, q in self.question_by_id.items()})

    @cached_property
    def places(self) -> Array:
        """By a value's id: its place among its question's values in this form, or UNKNOWN."""
        own = {value.id: place for q in self for place, value in enumerate(q.values)}
        return self.table_by_id({i: own[value.id] for i, value in self.value_by_id.items()})

    @cached_property
    def remaining(self) -> Array:
        """By a value's id: the id of the value that it counts as, or 0."""
        return self.table_by_id({i: value.id for i, value in self.value_by_id.items()}, 0)

    @cached_property
    def value_names(self) -> Array:
        """By a value's id: its name in this form, or None."""
        return self.table_by_id({i: value.name for i, value in self.value_by_id.items()}, None)

    @cached_property
    def _parts_by_name(self) -> dict[str, list[Question]]:
        found: dict[str, list[Question]] = {}
        for part in (part for question in self for part in question.parts):
            for name in every_name(part):
                found.setdefault(name, []).append(part)
        return found

    @cached_property
    def has_former_names(self) -> bool:
        """Whether a name may mean something else than it did in an earlier edition."""
        parts = [part for question in self for part in question.parts]
        return any(each.former for part in parts for each in [part, *part.value_parts])

    def part_named(self, name: str, edition: int | None = None) -> Question | None:
        """Return the question that had exactly this name, even if it has been merged since."""
        return holder_of(name, edition, self.whole._parts_by_name.get(name, ()))

    def find(self, given: str, edition: int | None = None) -> Question:
        """Return a concept by its name, in any letter case, or the class as `class`."""
        part = self.part_named(given, edition)
        if part and part.id in self.question_by_id:
            return self.question_by_id[part.id]
        questions = [*self.concepts, *(q for q in self if q.name == CLASS)]
        names = [question.name or "class" for question in questions]
        if not names:
            raise SchemaError("This project has no questions yet.")
        return questions[find_name("a question of this project", given or "class", names)]

    def known_ids(self, question: str, value: str | None, edition: int | None = None) -> Ids | None:
        """Return the ids that exactly these names had in an edition; None if either is unknown."""
        part = self.part_named(question, edition)
        if part is None or value is None:
            return (part.id, None) if part else None
        found = holder_of(value, edition, part.value_parts)
        return (part.id, found.id) if found else None

    def ids_of(self, question: str, value: str | None, edition: int | None = None) -> Ids:
        """Return the ids that a person means by these names, or raise a SchemaError."""
        if found := self.known_ids(question, value, edition):
            return found
        asked = self.find(question, edition)
        if value is None:
            return asked.id, None
        exact = holder_of(value, edition, asked.value_parts)
        meant = exact or asked.values[asked.value_names.index(asked.find_value(value))]
        return asked.id, meant.id

    def names_of(self, question: int, value: int | None) -> Names | None:
        """Return the names that these ids go by now; None if this form leaves either out."""
        asked = self.question_by_id.get(question)
        if asked is None or value is None:
            return (asked.name, None) if asked else None
        found = self.value_by_id.get(value)
        return (asked.name, found.name) if found else None

    def today(self, question: str, value: str | None, edition: int | None = None) -> Names | None:
        """Return the present names of a question and a value that are known by name alone."""
        ids = self.known_ids(question, value, edition)
        return ids and self.names_of(*ids)

    def to_json(self) -> str:
        return _AS_JSON.dump_json(_Stored(self.edition, list(self)), exclude_defaults=True).decode()

    def including(
        self, others: Iterable[Question], *, borrowed: bool = False, edition: int | None = None
    ) -> "Form":
        """Return this form with whichever questions and values of `others` it has never had."""
        questions = dict(self.by_name)
        for other in others:
            own = self.part_named(other.name, edition) or as_new(other).with_values(())
            if own.id and own.name not in questions:  # it has been merged into another
                continue
            new = [Value(n, borrowed=borrowed) for n in other.value_names if n not in own.spellings]
            own = replace(own, definition=own.definition or other.definition)
            questions[own.name] = own.with_values([*own.values, *new])
        return Form(questions.values(), self.edition)

    def kept_with(self, model: Model | None) -> "Form":
        """Return the questions that are exported while this model helps: asked, or retired."""
        if not self.borrowed:
            return self
        offered = of_schema(model.schema) if model else ()
        lent = {self.today(q.name, value) for q in offered for value in q.value_names}
        kept = (
            q.with_values(v for v in q.values if not v.borrowed or (q.name, v.name) in lent)
            for q in self
        )
        return Form((question for question in kept if question.values), self.edition, self)

    def asked_with(self, model: Model | None) -> "Form":
        """Return the questions that are asked while this model helps. None of them is retired."""
        version = model.version if model and self.borrowed else ""
        if version not in self._asked:
            asked = [_without_retired(q) for q in self.kept_with(model) if not q.retired]
            self._asked[version] = Form(asked, self.edition, self)
        return self._asked[version]

    def keeping(self, names: Collection[str]) -> "Form":
        """Return this form with these questions made its own, since somebody has used them."""
        kept = (
            question.with_values(replace(v, borrowed=False) for v in question.values)
            if question.name in names
            else question
            for question in self
        )
        return Form(kept, self.edition)

    def overlaps(self, others: "Form") -> bool:
        """Return whether some question has a value in both forms."""
        return any(self.today(q.name, value) for q in others for value in q.value_names)


def _with_ids(questions: list[Question]) -> list[Question]:
    """Give an id to each question and value that has none. The two share one series."""
    parts = [part for question in questions for part in question.parts]
    taken = [part.id for part in parts] + [each.id for part in parts for each in part.value_parts]
    if all(taken):
        return questions
    free = itertools.count(max(taken) + 1)
    return [
        replace(q, id=q.id or next(free)).with_values(
            replace(value, id=value.id or next(free)) for value in q.values
        )
        for q in questions
    ]


def _without_retired(question: Question) -> Question:
    return question.with_values(value for value in question.values if not value.retired)


def as_new(other: Question) -> Question:
    """Return a question of another form without its ids and its history."""
    values = (Value(value.name, examples=value.examples) for value in other.values)
    return replace(other, id=0, former=(), merged=(), values=tuple(values))


@lru_cache(maxsize=32)
def from_json(text: str) -> Form:
    stored = _AS_JSON.validate_json(text)
    return Form(stored.questions, stored.edition)


def question(name: str, values: Iterable[str], group: str | None = None) -> Question:
    return Question(name=name, values=tuple(Value(name=value) for value in values), group=group)


def of_schema(schema: Schema) -> Form:
    """Return a model's questions. One with a single class has no class question."""
    concepts = [question(c.name, c.values, c.group) for c in schema.concepts]
    return Form([question(CLASS, schema.classes), *concepts] if schema.has_classes else concepts)


def of_model(model: Model) -> Form:
    """Return a model's questions, with the definitions that it brings."""
    definitions = model.manifest.advice.definitions
    offered = of_schema(model.schema)
    return Form(replace(each, definition=definitions.get(each.name, "")) for each in offered)


def as_typed(classes: Sequence[str] | None, concepts: Mapping[str, Sequence[str]]) -> Form:
    """Check a person's own questions, and return them as a form."""
    questions = []
    if classes:
        questions.append(question(CLASS, _checked("The classes", classes, fewest=2)))
    names = _checked("The concepts", list(concepts), fewest=0)
    for name, values in zip(names, concepts.values(), strict=True):
        if name.casefold() == "class":
            raise SchemaError("A concept can't be named 'class'. Give its values as the classes.")
        questions.append(question(name, _checked(f"The values of {name}", values, fewest=2)))
    return Form(questions)


def _checked(what: str, given: Sequence[str], *, fewest: int) -> list[str]:
    if isinstance(given, str) or len(given) < fewest:
        raise SchemaError(f"{what} must be a list of at least {fewest} names.")
    names = [" ".join(str(name).split()) for name in given]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise SchemaError(f"{what} need names that are not empty and differ from each other.")
    if any(len(name) > LONGEST_NAME for name in names):
        raise SchemaError(f"{what} can have names of up to {LONGEST_NAME} characters.")
    return names
