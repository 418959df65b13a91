"""Changing a project's questions. No edit touches an answer, since answers refer to ids.

An edit names only what it changes, and is applied to the questions as they are when it arrives.
So two people can edit at once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from ecbm_core.errors import SchemaError
from ecbm_core.forms import condition_edits, several
from ecbm_core.forms.positive_class import name_positive_class
from ecbm_core.records import form_specs
from ecbm_core.records.form import Form
from ecbm_core.records.questions import (
    CLASS,
    FormerName,
    Named,
    Question,
    Value,
    as_new,
    every_name,
    holder_of,
)
from ecbm_core.schema import LONGEST_NAME, Spec
from ecbm_core.store.project import ProjectStore

LONGEST_DEFINITION = 5000


class Edit(Spec):
    """One change to a question or, with `value`, to one of its values."""

    kind: Literal[
        "rename", "merge", "unmerge", "retire", "bring_back", "add_value", "move", "define",
        "order", "unit", "condition", "outcome", "positive",
    ]  # fmt: skip
    question: str
    value: str | None = None
    name: str = ""  # the new one; or what to merge it into; or what to take out of it again
    counts_as: dict[str, str] = {}  # noqa: RUF012  # in a merge of questions: which value is which
    step: Literal[-1, 1] = 1  # for a move
    definition: str = Field(default="", max_length=LONGEST_DEFINITION)
    replaces: str | None = None  # the definition that was on the screen
    ordered: bool = False
    unit: str = Field(default="", max_length=LONGEST_NAME)
    only_if: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  # as in a form file; empty removes it
    outcome: bool = False
    edition: int | None = None  # of the form that was on the screen


def apply(project: ProjectStore, edit: Edit) -> None:
    with project.transaction():
        questions, question = to_edit(project, edit.question, edit.edition)
        if edit.kind == "unit":
            _check_unit_is_free(project, question, edit.unit)
        if edit.value is None:
            edited = _edit_question(questions, question, edit)
        elif edit.kind == "positive" and question.name == CLASS:
            name_positive_class(project, value_named(question, edit.value, edit.edition).name)
            return
        else:
            value = value_named(question, edit.value, edit.edition)
            values = _edit_value(question, value, edit, questions.edition)
            edited = swapped(questions, question, question.with_values(values))
        if edit.kind == "merge":
            condition_edits.check_merge(questions, edited)
        elif edit.kind == "unmerge":
            edited = condition_edits.after_unmerge(questions, edited)
        save(project, edited)


def add(project: ProjectStore, new: Sequence[Question]) -> None:
    """Add all of these questions, or none. One that a model merely lends becomes the project's."""
    with project.transaction():
        form = project.record().questions
        listing = {each.name for each in new if each.kind != "number"}
        lent = {each.name: each for each in form if each.is_lent and each.name in listing}
        taken = [each for each in several.questions_in(form) if not is_lent(each)]
        new = [_in_place_of(lent.get(each.name), each) for each in map(checked, new)]
        for question in {each.asked_as: each for each in new if each.is_tick}.values():
            _check_free(question.asked_as, [*taken, *form])
            taken.append(Question(question.asked_as, ()))
        questions = [each for each in form.everything if each.name not in lent]
        for question in new:
            _check_free(question.name, [*questions, *taken])
            questions.append(question)
        save(project, Form(questions, form.edition))


def add_form(project: ProjectStore, specs: form_specs.Specs) -> list[str]:
    """Add those of a form's questions that the project lacks. Return the names of the others."""
    with project.transaction():
        own = [q for q in several.questions_in(project.record().questions) if not is_lent(q)]
        present = {(each.name or "class").casefold() for each in own}
        new = {name: spec for name, spec in specs.items() if name.casefold() not in present}
        add(project, [q for name, spec in new.items() for q in form_specs.questions_of(name, spec)])
        if positive := form_specs.positive_in(new):
            name_positive_class(project, positive)
    return [name for name in specs if name not in new]


def is_lent(question: Question) -> bool:
    """Return whether a question of any kind only came with a model. A number never does."""
    return question.kind != "number" and question.is_lent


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
    found = find(form, name, edition)
    _check_not_merged(None if found.is_tick else form.part_named(name, edition), found)
    questions = form.keeping([each.name for each in form.ticks.get(found.name, [found])])
    return questions, find(questions, found.name)


def find(form: Form, name: str, edition: int | None = None) -> Question:
    """Return a question of any kind. For one of several values, or a tick of it, it is joined."""
    found = holder_of(name, edition, several.questions_in(form))
    if found and (found.is_tick or found.kind == "number"):
        return found
    first, *_ = form.find_asked(name, edition)
    return several.joined(form.ticks[first.asked_as]) if first.is_tick else first


def value_named(question: Question, name: str, edition: int | None = None) -> Value:
    part = holder_of(name, edition, question.value_parts)
    meant = question.spellings[part.name] if part else question.find_value(name)
    value = question.values[question.value_names.index(meant)]
    _check_not_merged(part, value)
    return value


def swapped(questions: Form, old: Question, *new: Question) -> Form:
    """Return the form with any number of `new` questions in the place of `old`."""
    if not old.is_tick:
        return Form(_replaced(questions.everything, old, *new), questions.edition)
    first, *rest = questions.ticks[old.name]
    others = [each for each in questions.everything if each not in rest]
    ticks = [each for question in new for each in several.parted(question, questions)]
    for each in ticks:
        _check_free(_tidied(each.name), [other for other in others if other is not first])
    return Form(_replaced(others, first, *ticks), questions.edition)


def save(project: ProjectStore, edited: Form) -> None:
    """Within a transaction: check an edited form, and save it."""
    before = {each.name: each for each in several.questions_in(project.record().questions)}
    for question in several.questions_in(edited):
        if not (question.retired or question.is_lent) and question != before.get(question.name):
            _check_enough_values(question)
    condition_edits.check_usable(edited)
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
        others = [*several.questions_in(questions), *questions]
        renamed = _renamed(question, _concept_name(edit.name), others, questions.edition)
        return swapped(questions, question, renamed)
    if edit.kind not in _QUESTION_EDITS:
        raise SchemaError("That can be done to a value, but not to a question.")
    return swapped(questions, question, _QUESTION_EDITS[edit.kind](question, edit))


def _with_new_value(question: Question, edit: Edit) -> Question:
    if question.kind == "number":
        raise SchemaError(f"“{question.label}” asks for a number, so it has no list of answers.")
    name = _tidied(edit.name)
    _check_free(name, question.values)
    return question.with_values([*question.values, Value(name)])


def _ordered(question: Question, edit: Edit) -> Question:
    if question.kind in ("several", "number"):
        raise SchemaError("Only a question with one answer from a list can be a scale.")
    return replace(question, ordered=edit.ordered)


def _check_unit_is_free(project: ProjectStore, question: Question, unit: str) -> None:
    """Refuse a new unit for numbers that are stored, since it would change what they mean."""
    if question.kind != "number":
        raise SchemaError("Only a question that asks for a number has a unit.")
    is_listed = not project.cases.label_columns().isdisjoint(every_name(question))
    if unit != question.unit and (is_listed or project.reviews.count_answers(question, up_to=1)):
        stored = f"in {question.unit}" if question.unit else "with no unit"
        raise SchemaError(
            f"“{question.label}” has numbers {stored}, "
            "and another unit would change their meaning. Retire it, and add a new question."
        )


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
    "order": _ordered,
    "unit": lambda question, edit: replace(question, unit=" ".join(edit.unit.split())),
    "condition": lambda question, edit: replace(
        question, only_if=condition_edits.condition_from(edit.only_if)
    ),
    "outcome": lambda question, edit: replace(question, is_outcome=edit.outcome),
    "add_value": _with_new_value,
    "define": _defined,
}


def _merge_questions(questions: Form, source: Question, edit: Edit) -> Form:
    """Merge one question into another. A value that `counts_as` leaves out goes to the value of its
    name, which is added if need be."""
    if source.name == CLASS:
        raise SchemaError("The class can't be merged into a concept. Merge the concept into it.")
    target = find(questions, edit.name, edit.edition)
    if {source.kind, target.kind} & {"several", "number"}:
        raise SchemaError("Only questions with one answer from a list can be merged.")
    if source.is_outcome != target.is_outcome:
        raise SchemaError("An outcome can't be merged with a question that people answer.")
    name = target.name
    questions = questions.keeping([name])
    target = questions.by_name[name]
    _check_target(source, target)
    condition_edits.check_alike(questions, source, target)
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
        case "merge" if question.is_tick:
            raise SchemaError("Answers that can be ticked together can't be merged. Retire one.")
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
    if question.kind != "number" and sum(not value.retired for value in question.values) < 2:
        raise SchemaError(f"“{question.label}” needs at least two values to choose from.")
