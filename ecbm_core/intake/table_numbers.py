"""A table's column of measurements, read for a question that asks for a number."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.headers import UNIT_SUFFIX
from ecbm_core.data.tables.regions.box_columns import number
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.images.scale import MILLIMETRES
from ecbm_core.intake.table_columns import name_and_unit, questions_for
from ecbm_core.records.form import Form
from ecbm_core.records.questions import Question

_QUANTITY = re.compile(r"([-+−－]?[\d.,．，]+(?:[eE][-+]?\d+)?)\s*(\D*)")


class ColumnNumbers(NamedTuple):
    column: str
    question: Question  # the project's, or else a new one, whose id is 0
    found: TextColumn  # each row's number in the question's unit; empty where it has none
    problems: list[Problem]


def unit_of(name: str, column: TextColumn) -> str:
    """Return the unit of a column's numbers: as chosen, or from its header, or from its cells."""
    if column.choices.unit is not None:
        return column.choices.unit
    in_cells = Counter(match[2] for t in column.texts if (match := _QUANTITY.fullmatch(t)))
    return name_and_unit(name)[1] or max(in_cells, key=in_cells.__getitem__, default="")


def number_in(cell: str, unit: str, wanted: str) -> float | None:
    """Return a cell's number in the `wanted` unit, if it has one. `unit` is that of its column."""
    if match := _QUANTITY.fullmatch(cell):
        given, wanted = (match[2] or unit or wanted).casefold(), wanted.casefold()
        with suppress(ValueError, KeyError):
            scale = 1 if given == wanted else MILLIMETRES[given] / MILLIMETRES[wanted]
            return number(match[1].replace("−", "-")) * scale
    return None


def numbers_in(sheet: Sheet, name: str, form: Form) -> ColumnNumbers:
    """Read a column as numbers. A length is converted to its question's unit, and whatever else is
    not plainly a number in that unit is left out and named."""
    column = sheet.columns[name]
    beside = sheet.columns.get(name + UNIT_SUFFIX)  # as in an export
    unit = unit_of(name, column) or (beside.texts[0] if beside and len(beside.texts) == 1 else "")
    new = Question(column.choices.name or name_and_unit(name)[0], (), unit=unit)
    question = next((q for q in questions_for(name, column, form) if q.kind == "number"), new)
    wanted = question.unit or ""

    def read(text: str) -> str:
        found = number_in(text, unit, wanted)
        return "" if found is None else f"{found:.12g}"

    problems = []
    if unread := {text: None for text in column.texts if cells.key(text) and not read(text)}:
        examples = first_few([f"'{text}'" for text in unread], 4)
        given = f", whose unit is {unit}" if unit and unit != wanted else ""
        expected = f"numbers in {wanted}" if wanted else "plain numbers"
        note = f"In '{name}'{given}, these are left out, since they are not {expected}: {examples}."
        problems.append(
            Problem("no number", note, sheet.rows_where(column.each(unread.__contains__, bool)))
        )
    return ColumnNumbers(name, question, column.rewritten(read), problems)
