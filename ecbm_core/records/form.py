"""What a project asks about each case: the class, concepts, or both.

Answers and models refer to a question or a value by its name. So one that is renamed or merged
keeps its earlier names, nothing else may take them, and `Form.today` says what they mean now.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from pydantic import TypeAdapter

from ecbm_core.errors import SchemaError
from ecbm_core.model.model import Model
from ecbm_core.schema import Schema, find_name, readable, sentence_case

CLASS = ""  # the name of the class question, which no concept can have
ARTEFACT = "Artefact"  # a class for what is no case at all, which no count includes

Names = tuple[str, str | None]  # of a question and its value; None is "can't tell"


@dataclass(frozen=True)
class Value:
    name: str
    # It came with a later model, and nobody has used it. It is asked only while that model helps.
    borrowed: bool = False
    retired: bool = False
    former: tuple[str, ...] = ()  # its names before it was renamed
    merged: tuple["Value", ...] = ()  # into it; each is kept whole, so that this can be undone
    counts_as: str = ""  # while its question is merged into another: a value of that
    examples: tuple[int, ...] = ()  # the numbers of its pictures

    @property
    def names(self) -> list[str]:
        """Every name that stands for it."""
        return [self.name, *self.former, *(name for each in self.merged for name in each.names)]

    @property
    def all_examples(self) -> list[int]:
        return [*self.examples, *(n for each in self.merged for n in each.all_examples)]


@dataclass(frozen=True)
class Question:
    name: str
    values: tuple[Value, ...]
    group: str | None = None
    ordered: bool = False  # its values are steps of a scale, from the lowest
    definition: str = ""
    retired: bool = False
    former: tuple[str, ...] = ()
    merged: tuple["Question", ...] = ()

    @property
    def label(self) -> str:
        """As pages show it."""
        return sentence_case(readable(self.name or "class"))

    @property
    def names(self) -> list[str]:
        """Every name that stands for it."""
        return [*self.own_names, *(name for each in self.merged for name in each.names)]

    @property
    def own_names(self) -> tuple[str, ...]:
        return self.name, *self.former

    def part_named(self, name: str) -> "Question":
        """The question that had this name: one that was merged into this, or else itself."""
        return next((each.part_named(name) for each in self.merged if name in each.names), self)

    @cached_property
    def value_names(self) -> tuple[str, ...]:
        return tuple(value.name for value in self.values)

    @property
    def is_lent(self) -> bool:
        """Whether all of it came with a later model, and nobody has used it."""
        return all(value.borrowed for value in self.values)

    @property
    def has_guide(self) -> bool:
        return bool(self.definition) or any(value.all_examples for value in self.values)

    @cached_property
    def meanings(self) -> dict[str, dict[str, str]]:
        """Today's value, by any name of this question and then any name of the value."""
        own = {name: value.name for value in self.values for name in value.names}
        meanings = dict.fromkeys(self.own_names, own)
        for other in self.merged:
            here = {v.name: own[v.counts_as] for v in other.values if v.counts_as in own}
            for name, theirs in other.meanings.items():
                meanings[name] = {given: here[v] for given, v in theirs.items() if v in here}
        return meanings

    def find_value(self, given: str) -> str:
        """The value's own spelling today, whatever the letter case of `given`."""
        if today := self.meanings[self.name].get(given):
            return today
        names = self.value_names
        return names[find_name(f"a value of {self.name or 'the class'}", given, names)]

    def with_values(self, values: Iterable[Value]) -> "Question":
        return replace(self, values=tuple(values))


@dataclass(frozen=True)
class _Edited:
    edition: int
    questions: list[Question]


_AS_JSON: TypeAdapter[list[Question] | _Edited] = TypeAdapter(list[Question] | _Edited)


class Form:
    """A project's questions, with the class first. Each change gives a new object.

    `edition` counts the edits that stored labels have had to follow.
    """

    def __init__(self, questions: Iterable[Question] = (), edition: int = 0) -> None:
        class_first = sorted(questions, key=lambda question: question.name != CLASS)
        self.edition = edition
        self.by_name = {question.name: question for question in class_first}
        self.concepts = [question for question in class_first if question.name != CLASS]
        self.borrowed = {q.name for q in class_first if any(v.borrowed for v in q.values)}
        self.own = {q.name for q in class_first if not q.retired and not q.is_lent}
        self._by_any_name = {name: q for q in class_first for name in q.names}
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

    def find(self, given: str) -> Question:
        """A concept by its name, in any letter case, or by a former name; the class as `class`."""
        if given in self._by_any_name:
            return self._by_any_name[given]
        questions = [*self.concepts, *(q for q in self if q.name == CLASS)]
        names = [question.name or "class" for question in questions]
        if not names:
            raise SchemaError("This project has no questions yet.")
        return questions[find_name("a question of this project", given, names)]

    def today(self, question: str, value: str | None) -> Names | None:
        """What stored names, or a model's, are called now. None if they are not known here."""
        found = self._by_any_name.get(question)
        if found is None:
            return None
        if value is None:
            return found.name, None
        meant = found.meanings[question].get(value)
        return None if meant is None else (found.name, meant)

    def spelled(self, question: str, value: str | None) -> Names:
        """A person's words as they are stored: former names stay, and letter case is put right."""
        if self.today(question, value):
            return question, value
        found = self.find(question)
        return found.name, None if value is None else found.find_value(value)

    def to_json(self) -> str:
        stored = _Edited(self.edition, list(self)) if self.edition else list(self)
        return _AS_JSON.dump_json(stored, exclude_defaults=True).decode()

    def including(self, others: Iterable[Question], *, borrowed: bool = False) -> "Form":
        """These, and whichever questions and values of `others` have never been here."""
        merged = dict(self.by_name)
        for other in others:
            name = self._by_any_name.get(other.name, other).name
            own = merged.get(name) or other.with_values(())
            if other.name not in own.own_names:  # it has been merged away
                continue
            own = replace(own, definition=own.definition or other.definition)
            present = own.meanings[own.name]
            new = [Value(name=n, borrowed=borrowed) for n in other.value_names if n not in present]
            merged[name] = own.with_values([*own.values, *new])
        return Form(merged.values(), self.edition)

    def kept_with(self, model: Model | None) -> "Form":
        """Those that are exported while this model helps: the asked and the retired."""
        if not self.borrowed:
            return self
        offered = of_schema(model.schema) if model else ()
        lent = {self.today(q.name, value) for q in offered for value in q.value_names}
        kept = (
            q.with_values(v for v in q.values if not v.borrowed or (q.name, v.name) in lent)
            for q in self
        )
        return Form((question for question in kept if question.values), self.edition)

    def asked_with(self, model: Model | None) -> "Form":
        """Those that are asked while this model helps. Nothing retired is among them."""
        if not self.borrowed and not self.edition:
            return self
        version = model.version if model and self.borrowed else ""
        if version not in self._asked:
            asked = [_less_the_retired(q) for q in self.kept_with(model) if not q.retired]
            self._asked[version] = Form(asked, self.edition)
        return self._asked[version]

    def keeping(self, names: Collection[str]) -> "Form":
        """With these questions made the project's own, since somebody has used them."""
        kept = (
            question.with_values(replace(v, borrowed=False) for v in question.values)
            if question.name in names
            else question
            for question in self
        )
        return Form(kept, self.edition)

    def overlaps(self, others: "Form") -> bool:
        """Whether some question has a value in both."""
        return any(self.today(q.name, value) for q in others for value in q.value_names)


def _less_the_retired(question: Question) -> Question:
    return question.with_values(value for value in question.values if not value.retired)


@lru_cache(maxsize=32)
def from_json(text: str) -> Form:
    stored = _AS_JSON.validate_json(text)
    if isinstance(stored, _Edited):
        return Form(stored.questions, stored.edition)
    return Form(stored)


def question(name: str, values: Iterable[str], group: str | None = None) -> Question:
    return Question(name=name, values=tuple(Value(name=value) for value in values), group=group)


def of_schema(schema: Schema) -> Form:
    """A model with a single class has no class question."""
    concepts = [question(c.name, c.values, c.group) for c in schema.concepts]
    if len(schema.classes) < 2:
        return Form(concepts)
    return Form([question(CLASS, schema.classes), *concepts])


def of_model(model: Model) -> Form:
    """With the definitions that it brings."""
    definitions = model.manifest.advice.definitions
    offered = of_schema(model.schema)
    return Form(replace(each, definition=definitions.get(each.name, "")) for each in offered)


def as_typed(classes: Sequence[str] | None, concepts: Mapping[str, Sequence[str]]) -> Form:
    """A person's own questions, checked."""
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
    return names
