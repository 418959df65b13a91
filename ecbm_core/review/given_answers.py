"""Turns an answer as a person gives it into what the record holds, for any kind of question."""

import math
from typing import NamedTuple

from ecbm_core.errors import SchemaError
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, NO, YES, Names, Question, label_of
from ecbm_core.records.reviews import Given
from ecbm_core.schema import find_name

_LARGEST = 1e15  # beyond which a number is surely a slip


class AnswerPart(NamedTuple):
    """One row of the record. An answer to a question of several values has one for each tick."""

    question: int
    value: int | None
    given_as: Names
    number: float | None = None


class ReadAnswer(NamedTuple):
    question: str  # as the person had it
    label: str  # the question's present one
    words: str | None  # for the log; None is "can't tell"
    parts: list[AnswerPart]


def part_meant(form: Form, question: str, value: str | None, edition: int | None) -> AnswerPart:
    """Return the ids of a question of one value and of that value, with the names as given."""
    question = CLASS if question == "class" else question
    ids = form.ids_of(question, value, edition)
    is_exact = form.known_ids(question, value, edition)
    return AnswerPart(
        *ids, (question, value) if is_exact else form.names_of(*ids) or (question, value)
    )


def read_answer(form: Form, question: str, value: Given, edition: int | None) -> ReadAnswer:
    """Read an answer in the names of an edition of the form, or raise a SchemaError."""
    first, *others = form.find_asked(question, edition)
    if first.kind == "number":
        return _number(first, value)
    if others:
        return _several(form, question, [first, *others], value, edition)
    if isinstance(value, list):
        raise SchemaError(f"“{first.label}” takes one value, not a list.")
    words = value if value is None or isinstance(value, str) else f"{value:g}"
    part = part_meant(form, question, words, edition)
    return ReadAnswer(part.given_as[0], first.label, part.given_as[1], [part])


def _number(question: Question, value: Given) -> ReadAnswer:
    try:
        number = None if value is None else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        number = math.nan
    if number is not None and not abs(number) < _LARGEST:
        in_unit = f" in {question.unit}" if question.unit else ""
        raise SchemaError(f"“{question.label}” takes a number{in_unit}, not {value!r}.")
    words = None if number is None else f"{number:.12g} {question.unit}".strip()
    part = AnswerPart(question.id, None, (question.name, words), number)
    return ReadAnswer(question.name, question.label, words, [part])


def _several(
    form: Form, question: str, ticks: list[Question], value: Given, edition: int | None
) -> ReadAnswer:
    """Answer every tick: yes for those that are listed, and no for the others."""
    name = ticks[0].asked_as
    if not (value is None or isinstance(value, list)):
        raise SchemaError(
            f"“{label_of(name)}” takes a list of the values that are present, such as "
            f"{[ticks[0].name_in_group]}, or [] for none."
        )
    ticked = {_tick_named(form, question, ticks, each, edition).id for each in value or ()}
    asked = [each for each in ticks if not each.retired] or ticks
    values = [None if value is None else YES if each.id in ticked else NO for each in asked]
    parts = [
        part_meant(form, each.name, said, None) for each, said in zip(asked, values, strict=True)
    ]
    words = ", ".join(each.name_in_group for each in asked if each.id in ticked) or "none"
    return ReadAnswer(name, label_of(name), None if value is None else words, parts)


def _tick_named(
    form: Form, question: str, ticks: list[Question], given: str, edition: int | None
) -> Question:
    if part := form.part_named(f"{question}::{given}", edition):
        return form.question_by_id[part.id]
    names = [each.name_in_group for each in ticks]
    return ticks[find_name(f"a value of {ticks[0].asked_as}", given, names)]
