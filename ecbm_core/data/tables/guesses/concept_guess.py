"""Whether a column looks like a concept."""

import re

from ecbm_core.data.tables import cells, exports, headers
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats.grids import names_an_image
from ecbm_core.data.tables.headers import (
    MODEL_SUFFIX,
    PROBABILITY_SUFFIX,
    SOURCE_SUFFIX,
    words,
)
from ecbm_core.data.tables.regions.box_columns import lists_boxes
from ecbm_core.data.tables.sheets import Sheet

MAX_VALUES = 30  # of a concept
TOO_FEW_VALUES = "it has fewer than two values"
MEASUREMENTS = "it holds numbers that vary freely"
_FEW_VALUES = 6  # so few make a concept, however short the table
_LONGEST_SCALE = 12  # steps; more whole numbers are counts or measurements
_SOURCES = {
    "predicted", "confirmed", "propagated", "cant_tell",
    "adjudicated", "answered", "accepted", "bulk accepted", "model", "disputed", "none",
    "not applicable", "reference",
}  # fmt: skip
_FORM_STATUSES = {"0", "1", "2", "incomplete", "unverified", "complete"}
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}")
_QUANTITY = re.compile(
    r"(?P<number>[-+]?\d*[.,]?\d+(e[-+]?\d+)?) ?(?P<unit>mm|cm|[uμ]m|px|kg|ml|%)?"
)


def is_measurement(name: str, column: TextColumn) -> bool:
    """Numbers that vary freely, and not the steps of a scale."""
    used = cells.distinct_keys(column)
    quantities = [match for match in map(_QUANTITY.fullmatch, used) if match]
    if len(quantities) < max(2, 0.9 * len(used)) or used <= {"0", "1", "-1"}:
        return False
    if headers.MEASUREMENT.search(words(name)) and not re.search("grade|score|group", words(name)):
        return True
    numbers = [float(match["number"].replace(",", ".")) for match in quantities]
    are_steps = all((2 * number).is_integer() for number in numbers)  # grades may have halves
    has_unit = any(match["unit"] for match in quantities)
    is_unlike_grades = has_unit or max(numbers) > 100
    return not are_steps or len(numbers) > (_FEW_VALUES if is_unlike_grades else _LONGEST_SCALE)


def why_no_concept(sheet: Sheet, name: str) -> str | None:
    """Why a column is left out, or None if it looks like a concept."""
    if exports.is_export(sheet) and exports.is_question(sheet, name):
        if exports.is_number(sheet, name):
            return MEASUREMENTS
        return None if varies(sheet.columns[name]) else TOO_FEW_VALUES
    return _why_by_name(sheet, name) or _why_by_cells(name, sheet.columns[name])


def _is_answered(sheet: Sheet, name: str) -> bool:
    """Whether a column holds a question of an export, even one whose sources were deleted."""
    has_marks = name in sheet.columns and headers.EXPORT_COLUMNS.issubset(sheet.columns)
    return has_marks or name + SOURCE_SUFFIX in sheet.columns


def _why_by_name(sheet: Sheet, name: str) -> str | None:
    column = sheet.columns[name]
    answered, suffix, _ = name.rpartition(MODEL_SUFFIX)
    if suffix and _is_answered(sheet, answered):
        return "it says what the model predicted"
    if name == "reference" and headers.EXPORT_COLUMNS.issubset(sheet.columns):
        return "it holds reference labels"
    question = name.removesuffix(PROBABILITY_SUFFIX)
    if question != name and _is_answered(sheet, question):
        return "it says how likely a value is"
    if exports.is_export(sheet):
        is_source = name.endswith(SOURCE_SUFFIX)
        return "it says who chose a value" if is_source else "it is none of the project's questions"
    if "::" in (column.choices.name or name):  # one box of a question, whatever the box is called
        return None
    if headers.BOOKKEEPING.fullmatch(words(name)) or headers.PATIENT_COLUMN.fullmatch(words(name)):
        return "its name suggests bookkeeping"
    if headers.EXCLUDING.fullmatch(words(name)) or headers.INCLUDING.fullmatch(words(name)):
        return "it says which rows to use"
    if name.endswith(SOURCE_SUFFIX) and cells.distinct_keys(column) <= _SOURCES:
        return "it says who chose a value"
    if headers.FORM_STATUS.fullmatch(name):
        used = cells.distinct_keys(column)
        is_redcap = "record_id" in sheet.columns or not used <= {"0", "1"}
        if is_redcap and used <= _FORM_STATUSES:
            return "it says whether a form is complete"
    return None


def _why_by_cells(name: str, column: TextColumn) -> str | None:
    used = cells.distinct_keys(column)
    if names_an_image(used):
        return "it names files"
    if used and used.issubset(cells.SPLIT_NAMES):
        return "it holds splits"
    if used and all(_DATE.match(value) for value in used):
        return "it holds dates"
    if lists_boxes(column) or any(v.startswith(("[", "{")) and '"' in v for v in used):
        return "it holds regions, or other records"
    if not varies(column):
        return TOO_FEW_VALUES
    n_values = len(cells.distinct_keys(cells.parts_of(column, cells.separator_of(column))))
    n_filled = len(column) - column.counts.get("", 0)
    if is_measurement(name, column):
        return MEASUREMENTS
    if n_values > _FEW_VALUES and n_values > n_filled / 2:
        return "nearly every row differs"
    if n_values > MAX_VALUES:
        return "it has too many values"
    return None


def varies(column: TextColumn) -> bool:
    if label_of := cells.yes_or_no(column):
        return {0, 1} <= set(label_of.values())
    return len(cells.distinct_keys(column)) > 1
