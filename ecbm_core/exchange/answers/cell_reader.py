"""Reads the cells of a table or of an export as answers to a project's questions."""

from contextlib import suppress

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.errors import SchemaError
from ecbm_core.intake import table_numbers, table_questions, tables
from ecbm_core.records.conditions import dependences_of, switched_off
from ecbm_core.records.form import Form
from ecbm_core.records.questions import NO, YES, Question, every_name
from ecbm_core.schema import YES_NO

CANT_TELL = "can't tell"
NONE_OF_THESE = "none of these"  # since an empty cell is no answer
_EMPTY_LIST = {NONE_OF_THESE, "[]", *table_questions.NOTHING_LISTED}
_DOUBT = {CANT_TELL, "can’t tell", "cannot tell", "unknown", "unsure", "not sure", "uncertain"}

Values = dict[str, str | float | None]  # by question or by tick; None is "can't tell"


class CellReader:
    """Reads one column's cells as answers to its question, or to its group of yes/no questions."""

    def __init__(self, name: str, column: TextColumn, questions: list[Question]) -> None:
        self._name = name
        self._questions = questions
        self._separator = column.choices.separator
        self._unit = table_numbers.unit_of(name, column)
        has_members = any("::" in q.name for q in questions)
        self._is_group = has_members and "::" not in (column.choices.name or name)
        # An unticked box says no only if it could have been ticked beside the others.
        parts = cells.parts_of(column, self._separator).texts
        self._offered = set(map(cells.folded, parts)) if self._separator else set()
        self._offered |= {
            cells.folded(q.name_in_group) for q in questions if q.is_tick and not q.retired
        }

    def values(self, cell: str, troubles: tables.Applied, row: int) -> Values:
        chosen = [value for value in cells.split(cell, self._separator) if value not in ("", "?")]
        if not (chosen and self._questions):
            return {}
        if self._is_group:
            values, strangers = self._ticks(chosen)
        elif len(chosen) > 1:
            problem = f"'{self._name}' takes one value here, so several choices are left out."
            troubles.add_problem(problem, row)
            return {}
        else:
            values, strangers = self._one(chosen[0])
        for stranger in strangers:
            troubles.add_problem(f"The project has no value '{stranger}' for '{self._name}'.", row)
        return values

    def _one(self, text: str) -> tuple[Values, list[str]]:
        (asked,) = self._questions
        word = cells.folded(text)
        if asked.kind == "number" and word not in _DOUBT:
            number = table_numbers.number_in(text, self._unit, asked.unit or "")
            return ({}, [text]) if number is None else ({asked.name: number}, [])
        with suppress(SchemaError):
            return {asked.name: asked.find_value(text)}, []
        for value, today in asked.spellings.items():
            if cells.folded(value) == word:
                return {asked.name: today}, []
        if word in _DOUBT:
            return {asked.name: None}, []
        if asked.value_names == YES_NO and word in (cells.YES | cells.NO) - {"-1", "-", "x"}:
            return {asked.name: YES_NO[word in cells.YES]}, []
        return {}, [text]

    def _ticks(self, chosen: list[str]) -> tuple[Values, list[str]]:
        boxes = {
            cells.folded(name.partition("::")[2]): q.name
            for names_of in (every_name, lambda question: [question.name])  # the present ones win
            for q in self._questions
            for name in names_of(q)
            if q.value_names == YES_NO
        }
        ticked = set(map(cells.folded, chosen))
        if len(ticked) == 1 and ticked <= _EMPTY_LIST - boxes.keys():
            return {boxes[word]: NO for word in self._offered & boxes.keys()}, []
        if ticked <= _DOUBT - boxes.keys():
            return dict.fromkeys(boxes.values()), []
        strangers = [value for value in chosen if cells.folded(value) not in boxes]
        # Beside a choice such as "cannot assess", an empty box says nothing.
        said = ticked if strangers else ticked | self._offered
        values: Values = {boxes[word]: NO for word in boxes if word in said}
        values |= {boxes[word]: YES for word in boxes if word in ticked}
        return values, strangers


def drop_impossible(form: Form, answers: Values, accepted: dict[str, str]) -> list[str]:
    """Take out what an annotation's other values switch off, and return why."""
    values = {name: each for name, each in (accepted | answers).items() if isinstance(each, str)}
    reasons = []
    for name in sorted(switched_off(form, values) & {*answers, *accepted}):
        answers.pop(name, None)
        accepted.pop(name, None)
        each = dependences_of(form)[name]
        reasons.append(
            f"'{each.child.asked_as}' is left out: it applies only if {each.in_words()}."
        )
    return reasons
