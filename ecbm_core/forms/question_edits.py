"""Changing a project's questions. No edit touches an answer: see `wording.py`.

An edit names only what it changes, and is applied to the questions as they are when it arrives.
So two people can edit at once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import Field

from ecbm_core.errors import SchemaError
from ecbm_core.records.cases import Mark
from ecbm_core.records.form import CLASS, Form, Question, Value
from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

LONGEST_NAME = 200
LONGEST_DEFINITION = 5000
_REOPENED_AT_ONCE = 100  # answered cases; more are left to the background
_REWORDING = ("rename", "merge", "unmerge", "retire", "bring_back")

_Named = TypeVar("_Named", Question, Value)


class Edit(Spec):
    """Of a question or, with `value`, of one of its values."""

    kind: Literal[
        "rename", "merge", "unmerge", "retire", "bring_back", "add_value", "move", "define", "order"
    ]
    question: str
    value: str | None = None
    name: str = ""  # the new one; or what to merge it into; or what to take out of it again
    counts_as: dict[str, str] = {}  # noqa: RUF012  # in a merge of questions: which value is which
    step: Literal[-1, 1] = 1  # for a move
    definition: str = Field(default="", max_length=LONGEST_DEFINITION)
    replaces: str | None = None  # the definition that was on the screen
    ordered: bool = False


def apply(project: ProjectStore, edit: Edit) -> None:
    with project.writing():
        questions, question = to_edit(project, edit.question)
        if edit.value is None:
            edited = _edit_question(questions, question, edit)
        else:
            values = _edit_value(question, value_named(question, edit.value), edit)
            edited = swapped(questions, question, question.with_values(values))
        save(project, edited, rewords=edit.kind in _REWORDING)


def add(project: ProjectStore, new: Sequence[Question]) -> None:
    """All or none. One that a model merely lends becomes the project's own."""
    with project.writing():
        questions = project.record().questions
        for question in map(checked, new):
            lent = [q for q in questions if q.name == question.name and q.is_lent]
            others = [q for q in questions if q not in lent]
            _check_free(question.name, others)
            questions = Form([*others, question], questions.edition)
            questions = questions.including(lent, borrowed=True)
        save(project, questions)


def checked(question: Question) -> Question:
    """A new question, with its names tidied."""
    name = CLASS if question.name == CLASS else _concept_name(question.name)
    values: list[Value] = []
    for value in question.values:
        tidy = replace(value, name=_tidied(value.name))
        _check_free(tidy.name, values)
        values.append(tidy)
    new = replace(question, name=name, values=tuple(values))
    _check_enough_values(new)
    if len(new.definition) > LONGEST_DEFINITION:
        raise SchemaError(f"A definition can have up to {LONGEST_DEFINITION:,} characters.")
    return new


def why_taken(name: str, others: Iterable[Question | Value]) -> str:
    """Empty if the name is free."""
    for other in others:
        if name.casefold() == other.name.casefold():
            if other.retired:
                return f"“{name or 'Class'}” is here already, but retired. Bring it back."
            return f"“{name or 'Class'}” is here already."
        if name.casefold() in map(str.casefold, other.names):
            return (
                f"“{name}” is an earlier name of “{other.name or 'Class'}”, and answers are kept "
                "under it. Choose another name."
            )
    return ""


def to_edit(project: ProjectStore, name: str) -> tuple[Form, Question]:
    """Within a transaction. To edit a question that a model lends is to use it."""
    found = project.record().questions.find(name)
    _check_not_merged(name, found)
    questions = project.record().questions.keeping([found.name])
    return questions, questions.by_name[found.name]


def value_named(question: Question, name: str) -> Value:
    value = question.values[question.value_names.index(question.find_value(name))]
    _check_not_merged(name, value)
    return value


def swapped(questions: Form, old: Question, *new: Question) -> Form:
    return Form(_replaced(list(questions), old, *new), questions.edition)


def save(project: ProjectStore, edited: Form, *, rewords: bool = False) -> None:
    """Within a transaction. A new edition leaves every case for the background to label again."""
    before = project.record().questions
    for question in edited:
        if question.name in edited.own and question != before.by_name.get(question.name):
            _check_enough_values(question)
    answered = project.search.count_of(Mark("status", "answered"))
    reopens_many = edited.own != before.own and answered > _REOPENED_AT_ONCE
    edition = edited.edition + 1 if rewords or reopens_many else edited.edition
    project.save_questions(Form(edited, edition))


def _edit_question(questions: Form, question: Question, edit: Edit) -> Form:
    if edit.kind == "merge":
        return _merge_questions(questions, question, edit)
    if edit.kind == "unmerge":
        rest, part = _parted(question, edit.name)
        freed = part.with_values(replace(value, counts_as="") for value in part.values)
        return swapped(questions, question, rest, freed)
    if edit.kind == "rename":
        if question.name == CLASS:
            raise SchemaError("The class keeps its name. Its values can be renamed.")
        return swapped(questions, question, _renamed(question, _concept_name(edit.name), questions))
    if edit.kind not in _QUESTION_EDITS:
        raise SchemaError("That can be done to a value, but not to a question.")
    return swapped(questions, question, _QUESTION_EDITS[edit.kind](question, edit))


def _with_new_value(question: Question, edit: Edit) -> Question:
    name = _tidied(edit.name)
    _check_free(name, question.values)
    return question.with_values([*question.values, Value(name)])


def _defined(question: Question, edit: Edit) -> Question:
    text = edit.definition.strip()
    if edit.replaces is not None and question.definition not in (edit.replaces, text):
        raise SchemaError(
            f"Someone has just changed this definition to “{question.definition}”. "
            "Save again to replace theirs."
        )
    return replace(question, definition=text)


_QUESTION_EDITS: dict[str, Callable[[Question, Edit], Question]] = {
    "retire": lambda question, _: replace(question, retired=True),
    "bring_back": lambda question, _: replace(question, retired=False),
    "order": lambda question, edit: replace(question, ordered=edit.ordered),
    "add_value": _with_new_value,
    "define": _defined,
}


def _merge_questions(questions: Form, source: Question, edit: Edit) -> Form:
    """A value that `counts_as` leaves out goes to the value of its name, which is added if need
    be."""
    if source.name == CLASS:
        raise SchemaError("The class can't be merged into a concept. Merge the concept into it.")
    name = questions.find(edit.name).name
    questions = questions.keeping([name])
    target = questions.by_name[name]
    _check_target(source, target)
    chosen = {source.find_value(own): theirs for own, theirs in edit.counts_as.items()}
    by_name = {each.casefold(): value.name for value in target.values for each in value.names}
    added, mapped = [], []
    for value in source.values:
        meant = by_name.get(value.name.casefold())
        if value.name in chosen:
            meant = target.find_value(chosen[value.name])
        elif meant is None:
            added.append(Value(value.name, retired=value.retired))
        mapped.append(replace(value, counts_as=meant or value.name))
    merged = (*target.merged, source.with_values(mapped))
    grown = replace(target, values=(*target.values, *added), merged=merged)
    return swapped(swapped(questions, source), target, grown)


def _edit_value(question: Question, value: Value, edit: Edit) -> list[Value]:
    values = list(question.values)
    match edit.kind:
        case "rename":
            return _replaced(values, value, _renamed(value, _tidied(edit.name), values))
        case "retire" | "bring_back":
            return _replaced(values, value, replace(value, retired=edit.kind == "retire"))
        case "merge":
            target = value_named(question, edit.name)
            _check_target(value, target)
            grown = replace(target, merged=(*target.merged, value))
            return _replaced(_replaced(values, value), target, grown)
        case "unmerge":
            return _replaced(values, value, *_parted(value, edit.name))
        case "move":
            place = values.index(value)
            values.insert(max(0, place + edit.step), values.pop(place))
            return values
    raise SchemaError("That can be done to a question, but not to a value.")


def _replaced(items: list[_Named], old: _Named, *new: _Named) -> list[_Named]:
    changed = list(items)
    changed[items.index(old) : items.index(old) + 1] = new
    return changed


def _renamed(named: _Named, name: str, among: Iterable[_Named]) -> _Named:
    """It may go back to a name of its own."""
    _check_free(name, [other for other in among if other.name != named.name])
    if any(name.casefold() == each.casefold() for part in named.merged for each in part.names):
        raise SchemaError(f"“{name}” was merged into this one, and answers are kept under it.")
    former = tuple(each for each in (*named.former, named.name) if each != name)
    return replace(named, name=name, former=former)


def _parted(whole: _Named, name: str) -> tuple[_Named, _Named]:
    """What is left, and the part that had been merged into it."""
    for part in whole.merged:
        if part.name == name:
            return replace(whole, merged=tuple(p for p in whole.merged if p is not part)), part
    raise SchemaError(f"“{name}” is no longer merged into “{whole.name or 'Class'}”.")


def _tidied(given: str) -> str:
    name = " ".join(given.split())
    if not name or len(name) > LONGEST_NAME:
        raise SchemaError(f"A name needs from 1 to {LONGEST_NAME} characters.")
    return name


def _concept_name(given: str) -> str:
    name = _tidied(given)
    if name.casefold() == "class":
        raise SchemaError("Only the class can be named “class”. Choose another name.")
    return name


def _check_free(name: str, others: Iterable[Question | Value]) -> None:
    if why := why_taken(name, others):
        raise SchemaError(why)


def _check_not_merged(name: str, found: Question | Value) -> None:
    """An edit from a page that is out of date must not hit what this was merged into."""
    if any(name in part.names for part in found.merged):
        raise SchemaError(f"“{name}” has just been merged into “{found.name or 'Class'}”.")


def _check_target(source: _Named, target: _Named) -> None:
    if target.name == source.name:
        raise SchemaError("Choose another to merge it into.")
    if target.retired:
        raise SchemaError(f"“{target.name or 'Class'}” is retired. Bring it back first.")


def _check_enough_values(question: Question) -> None:
    if sum(not value.retired for value in question.values) < 2:
        raise SchemaError(f"“{question.label}” needs at least two values to choose from.")
