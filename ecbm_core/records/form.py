"""A project's form: the questions that it asks about each case.

Names also arrive from outside: from a model, or from a page that was drawn a while ago. Each save
of a form is a new edition, so such a name is looked up in the edition that it dates from.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from pydantic import TypeAdapter

from ecbm_core.errors import SchemaError
from ecbm_core.model.model import Model
from ecbm_core.records.questions import (
    CLASS,
    YES,
    Ids,
    Names,
    OnlyIf,
    Question,
    Value,
    as_new,
    every_name,
    holder_of,
    label_of,
)
from ecbm_core.records.questions import question as plain_question
from ecbm_core.schema import UNKNOWN, Array, Schema, find_name


@dataclass(frozen=True)
class _Stored:
    edition: int
    questions: list[Question]


_AS_JSON = TypeAdapter(_Stored)


class Form:
    """A project's questions, with the class first. Each change gives a new object.

    `whole` is the form that this one is a selection from, such as its questions that are asked.
    Iterating gives the questions that have values, which are the columns of every array. `numbers`
    has the others, and `everything` has both.
    """

    def __init__(
        self, questions: Iterable[Question] = (), edition: int = 0, whole: "Form | None" = None
    ) -> None:
        class_first = sorted(questions, key=lambda question: question.name != CLASS)
        self.everything = _with_conditions_by_id(_with_ids(class_first))
        self.numbers = {q.name: q for q in self.everything if q.kind == "number"}
        listed = [question for question in self.everything if question.kind != "number"]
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

    def __bool__(self) -> bool:
        return bool(self.everything)

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.by_name[CLASS].value_names if CLASS in self else ()

    @cached_property
    def ticks(self) -> dict[str, list[Question]]:
        """By the name of each question of several values: its ticks."""
        found: dict[str, list[Question]] = {}
        for question in (each for each in self if each.is_tick):
            found.setdefault(question.asked_as, []).append(question)
        return found

    def columns_asked_with(self, question: Question) -> list[int]:
        """Return a question's column; for a tick, those of all its question's ticks."""
        ticks = self.ticks[question.asked_as] if question.is_tick else [question]
        return [self.column_of[each.name] for each in ticks]

    @cached_property
    def number_by_id(self) -> dict[int, Question]:
        return {question.id: question for question in self.numbers.values()}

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
        whole = self.whole
        size = 1 + max([0, *whole.question_by_id, *whole.value_by_id, *whole.number_by_id])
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
    def is_retired(self) -> Array:
        """By a value's id: whether it counts as a value that is retired."""
        retired = {i: value.retired for i, value in self.value_by_id.items()}
        return self.table_by_id(retired, 0).astype(bool)

    @cached_property
    def is_outcome(self) -> Array:
        """[Q] whether each question is an outcome."""
        return np.array([question.is_outcome for question in self], bool)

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
        return any(part.former or any(v.former for v in part.value_parts) for part in parts)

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

    def find_asked(self, given: str, edition: int | None = None) -> list[Question]:
        """As `find`, for a question of any kind. One of several values comes as its ticks."""
        if self.part_named(given, edition):
            return [self.find(given, edition)]
        if number := holder_of(given, edition, self.numbers.values()):
            return [number]
        for name, ticks in self.ticks.items() if given not in self.ticks else ():
            if any(old.startswith(f"{given}::") for each in ticks for old in every_name(each)):
                given = name
        found = {name or "class": [question] for name, question in self.by_name.items()}
        found |= {name: [question] for name, question in self.numbers.items()} | self.ticks
        if not found:
            raise SchemaError("This project has no questions yet.")
        place = find_name("a question of this project", given or "class", list(found))
        return list(found.values())[place]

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
        stored = _Stored(self.edition, self.everything)
        return _AS_JSON.dump_json(stored, exclude_defaults=True).decode()

    def portable(self, question: Question) -> Question:
        """Return one of its questions as a new one for another form, with its condition by name."""
        if question.only_if is None:
            return as_new(question)
        parent, values = question.only_if
        names = dict.fromkeys(self.whole.value_by_id[int(each)].name for each in values)
        only_if = OnlyIf(self.whole.question_by_id[int(parent)].name, tuple(names))
        return as_new(replace(question, only_if=only_if))

    def including(
        self, others: "Form", *, borrowed: bool = False, edition: int | None = None
    ) -> "Form":
        """Return this form with whichever questions and values of `others` it has never had."""
        questions = {question.name: question for question in self.everything}
        for other in (each for each in others if each.name not in self.numbers):
            own = self.part_named(other.name, edition) or others.portable(other).with_values(())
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
            for q in self.everything
        )
        return Form((q for q in kept if q.values or q.kind == "number"), self.edition, self)

    def asked_with(self, model: Model | None) -> "Form":
        """Return the questions that are asked while this model helps. None of them is retired."""
        version = model.version if model and self.borrowed else ""
        if version not in self._asked:
            kept = self.kept_with(model).everything
            asked = [_without_retired(question) for question in kept if not question.retired]
            self._asked[version] = Form(asked, self.edition, self)
        return self._asked[version]

    def keeping(self, names: Collection[str]) -> "Form":
        """Return this form with these questions made its own, since somebody has used them."""
        kept = (
            question.with_values(replace(v, borrowed=False) for v in question.values)
            if question.name in names
            else question
            for question in self.everything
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


def _with_conditions_by_id(questions: list[Question]) -> list[Question]:
    """Put ids in place of the names in any condition, or raise a SchemaError."""

    def by_id(question: Question) -> Question:
        if not (question.only_if and isinstance(question.only_if.question, str)):
            return question
        name, values = question.only_if.question, [str(each) for each in question.only_if.values]
        where = f"“{label_of(question.asked_as)}”"
        choices = Form(replace(each, only_if=None) for each in questions)
        try:
            parent, *_ = choices.find_asked(name)
            if parent.kind == "number":
                raise SchemaError("A question can't depend on a number.")
            if parent.is_tick and not choices.part_named(name):
                if len(values) != 1:
                    raise SchemaError(f"Name just one of the ticks of “{name}”.")
                parent, values = choices.find(f"{parent.group}::{values[0]}"), [YES]
            ids = dict.fromkeys(choices.ids_of(parent.name, each)[1] or 0 for each in values)
        except SchemaError as error:
            raise SchemaError(f"The condition of {where} can't be used. {error}") from error
        return replace(question, only_if=OnlyIf(parent.id, tuple(ids)))

    return list(map(by_id, questions))


def _without_retired(question: Question) -> Question:
    return question.with_values(value for value in question.values if not value.retired)


@lru_cache(maxsize=32)
def from_json(text: str) -> Form:
    stored = _AS_JSON.validate_json(text)
    return Form(stored.questions, stored.edition)


def of_schema(schema: Schema) -> Form:
    """Return a model's questions. One with a single class has no class question."""
    concepts = [
        replace(
            plain_question(each.name, each.values, each.group),
            ordered=each.ordered,
            is_tick=each.is_tick,
            only_if=OnlyIf(each.only_if.question, each.only_if.values) if each.only_if else None,
            is_outcome=each.is_outcome,
        )
        for each in schema.concepts
    ]
    of_class = plain_question(CLASS, schema.classes)
    of_class = replace(
        of_class, ordered=schema.class_is_ordered, is_outcome=schema.class_is_outcome
    )
    return Form([of_class, *concepts] if schema.has_classes else concepts)


def of_model(model: Model) -> Form:
    """Return a model's questions, with the definitions that it brings."""
    definitions = model.manifest.advice.definitions
    offered = of_schema(model.schema)
    return Form(replace(each, definition=definitions.get(each.name, "")) for each in offered)
