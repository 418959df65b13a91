"""Changing a project's questions. No edit touches an answer, since answers refer to ids.

An edit names only what it changes, and is applied to the questions as they are when it arrives.
So two people can edit at once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from ecbm_core.errors import SchemaError
from ecbm_core.records.conditions import check_conditions
from ecbm_core.records.form import (
    CLASS,
    Form,
    FormerName,
    Named,
    Question,
    Value,
    as_new,
    holder_of,
)
from ecbm_core.schema import LONGEST_NAME, Spec
from ecbm_core.store.project import ProjectStore

LONGEST_DEFINITION = 5000


class Edit(Spec):
    """One change to a question or, with `value`, to one of its values."""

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
    edition: int | None = None  # of the form that was on the screen


def apply(project: ProjectStore, edit: Edit) -> None:
    with project.transaction():
        questions, question = to_edit(project, edit.question, edit.edition)
        if edit.value is None:
            edited = _edit_question(questions, question, edit)
        else:
            value = value_named(question, edit.value, edit.edition)
            values = _edit_value(question, value, edit, questions.edition)
            edited = swapped(questions, question, question.with_values(values))
        save(project, edited)


def add(project: ProjectStore, new: Sequence[Question]) -> None:
    """Add all of these questions, or none. One that a model merely lends becomes the project's."""
    with project.transaction():
        questions = project.record().questions
        for question in map(checked, new):
            lent = next((q for q in questions if q.name == question.name and q.is_lent), None)
            others = [q for q in questions.everything if q is not lent]
            _check_free(question.name, others)
            questions = Form([*others, _in_place_of(lent, question)], questions.edition)
        save(project, questions)


def _in_place_of(lent: Question | None, new: Question) -> Question:
    """Return a new question with the ids of a lent one, and with its further values."""
    if lent is None:
        return new
    ids = {value.name: value.id for value in lent.values}
    own = [replace(value, id=ids.get(value.name, 0)) for value in new.values]
    further = [value for value in lent.values if value.name not in new.value_names]
    definition = new.definition or lent.definition
    return replace(new, id=lent.id, definition=definition).with_values([*own, *further])


def checked(question: Question) -> Question:
    """Return a new question with its names tidied, or raise a SchemaError."""
    question = as_new(question)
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
    """Return why a name can't be given beside these others; nothing if it is free."""
    for other in others:
        if name.casefold() == other.name.casefold():
            if other.retired:
                return f"“{name or 'Class'}” is here already, but retired. Bring it back."
            return f"“{name or 'Class'}” is here already."
        if any(name.casefold() == part.name.casefold() for part in other.parts):
            return f"“{name}” has been merged into “{other.name or 'Class'}”. Choose another name."
    return ""


def to_edit(project: ProjectStore, name: str, edition: int | None = None) -> tuple[Form, Question]:
    """Within a transaction: return the form and one of its questions, ready to be edited. To edit a
    question that a model lends is to use it."""
    form = project.record().questions
    found = form.find(name, edition)
    _check_not_merged(form.part_named(name, edition), found)
    questions = form.keeping([found.name])
    return questions, questions.by_name[found.name]


def value_named(question: Question, name: str, edition: int | None = None) -> Value:
    part = holder_of(name, edition, question.value_parts)
    meant = question.spellings[part.name] if part else question.find_value(name)
    value = question.values[question.value_names.index(meant)]
    _check_not_merged(part, value)
    return value


def swapped(questions: Form, old: Question, *new: Question) -> Form:
    """Return the form with any number of `new` questions in the place of `old`."""
    return Form(_replaced(questions.everything, old, *new), questions.edition)


def save(project: ProjectStore, edited: Form) -> None:
    """Within a transaction: check an edited form, and save it."""
    before = project.record().questions
    for question in edited:
        if question.name in edited.own and question != before.by_name.get(question.name):
            _check_enough_values(question)
    check_conditions(edited)
    project.save_questions(edited)


def _edit_question(questions: Form, question: Question, edit: Edit) -> Form:
    if edit.kind == "merge":
        return _merge_questions(questions, question, edit)
    if edit.kind == "unmerge":
        rest, part = _parted(question, edit.name)
        freed = part.with_values(replace(value, counts_as=0) for value in part.values)
        return swapped(questions, question, rest, freed)
    if edit.kind == "rename":
        if question.name == CLASS:
            raise SchemaError("The class keeps its name. Its values can be renamed.")
        renamed = _renamed(question, _concept_name(edit.name), questions, questions.edition)
        return swapped(questions, question, renamed)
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
    """Merge one question into another. A value that `counts_as` leaves out goes to the value of its
    name, which is added if need be."""
    if source.name == CLASS:
        raise SchemaError("The class can't be merged into a concept. Merge the concept into it.")
    name = questions.find(edit.name, edit.edition).name
    questions = questions.keeping([name])
    target = questions.by_name[name]
    _check_target(source, target)
    chosen = {
        value_named(source, own, edit.edition).name: value_named(target, theirs, edit.edition).name
        for own, theirs in edit.counts_as.items()
    }
    by_name = {each.casefold(): name for each, name in target.spellings.items()}
    added, meant = [], {}
    for value in source.values:
        if value.name in chosen:
            meant[value.id] = chosen[value.name]
        elif value.name.casefold() in by_name:
            meant[value.id] = by_name[value.name.casefold()]
        else:
            added.append(Value(value.name, retired=value.retired))
            meant[value.id] = value.name
    questions = swapped(questions, target, target.with_values([*target.values, *added]))
    target = questions.by_name[name]  # whose new values now have ids
    ids = {value.name: value.id for value in target.values}
    part = source.with_values(replace(v, counts_as=ids[meant[v.id]]) for v in source.values)
    return swapped(
        swapped(questions, source), target, replace(target, merged=(*target.merged, part))
    )


def _edit_value(question: Question, value: Value, edit: Edit, edition: int) -> list[Value]:
    values = list(question.values)
    match edit.kind:
        case "rename":
            return _replaced(values, value, _renamed(value, _tidied(edit.name), values, edition))
        case "retire" | "bring_back":
            return _replaced(values, value, replace(value, retired=edit.kind == "retire"))
        case "merge":
            target = value_named(question, edit.name, edit.edition)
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


def _replaced(items: list[Named], old: Named, *new: Named) -> list[Named]:
    changed = list(items)
    changed[items.index(old) : items.index(old) + 1] = new
    return changed


def _renamed(named: Named, name: str, among: Iterable[Named], edition: int) -> Named:
    """Return a question or a value of this edition under a new name, with the same id."""
    _check_free(name, [*(other for other in among if other.id != named.id), *named.merged])
    if name == named.name:
        return named
    return replace(named, name=name, former=(*named.former, FormerName(named.name, edition)))


def _parted(whole: Named, name: str) -> tuple[Named, Named]:
    """Undo a merge. Return what is left, and the part that had been merged into it."""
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


def _check_not_merged(meant: Named | None, found: Named) -> None:
    """Refuse an edit from a page that is out of date, which would hit what its target was merged
    into."""
    if meant and meant.id != found.id:
        raise SchemaError(f"“{meant.name}” has just been merged into “{found.name or 'Class'}”.")


def _check_target(source: Named, target: Named) -> None:
    if target.name == source.name:
        raise SchemaError("Choose another to merge it into.")
    if target.retired:
        raise SchemaError(f"“{target.name or 'Class'}” is retired. Bring it back first.")


def _check_enough_values(question: Question) -> None:
    if sum(not value.retired for value in question.values) < 2:
        raise SchemaError(f"“{question.label}” needs at least two values to choose from.")
