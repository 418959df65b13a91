"""Reads outcomes, such as a biopsy's result, from what tables have given the cases."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ecbm_core.records.cases import NO_LABEL
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, Question, every_name, holder_of
from ecbm_core.records.statements import FOREIGN, NO_VALUE
from ecbm_core.schema import Array


class TableRow(NamedTuple):
    """What is stored with one case. See `CaseRecord`."""

    reference: int | str | None  # the id of a class, or a text
    cells: dict[str, str]
    editions: dict[str, int]


def outcomes_in(rows: list[TableRow], question: Question, form: Form) -> Array:
    """Return [B] one outcome of some cases, as `Statements.outcomes` holds it."""
    if question.kind == "number":
        return np.array([_number(row, question, form) for row in rows], float)
    read = _class if question.name == CLASS else _value
    return np.array([read(row, question, form) for row in rows], np.int32)


def _remaining(form: Form, question: str, value: str, edition: int) -> int:
    _, found = form.known_ids(question, value, edition) or (0, None)
    return int(form.remaining[found]) if found else FOREIGN


def _class(row: TableRow, _: Question, form: Form) -> int:
    if isinstance(row.reference, int):
        return int(form.remaining.take(row.reference, mode="clip")) or FOREIGN
    return _remaining(form, CLASS, row.reference, 0) if row.reference else NO_VALUE


def _cell(row: TableRow, question: Question, form: Form) -> tuple[str, str, int] | None:
    """Return the header, the text and the edition of the cell that holds a question's label."""
    for name in (name for part in question.parts for name in every_name(part)):
        edition = row.editions.get(name, 0)
        if row.cells.get(name) and edition != NO_LABEL:
            holder = form.part_named(name, edition) or holder_of(
                name, edition, form.numbers.values()
            )
            if holder in question.parts:
                return name, row.cells[name], edition
    return None


def _value(row: TableRow, question: Question, form: Form) -> int:
    cell = _cell(row, question, form)
    return _remaining(form, *cell) if cell and cell[1] != "?" else NO_VALUE


def _number(row: TableRow, question: Question, form: Form) -> float:
    with suppress(ValueError):
        if (cell := _cell(row, question, form)) and math.isfinite(number := float(cell[1])):
            return number
    return math.nan
