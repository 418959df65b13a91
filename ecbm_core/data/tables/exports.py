"""Reading a project's export as labels: only what people answered counts.

Beside each question an export has a column `<question>_source`, which says who chose each value.
"""

import numpy as np

from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.headers import EXPORT_COLUMNS, MODEL_SUFFIX, SOURCE_SUFFIX, UNIT_SUFFIX
from ecbm_core.data.tables.sheets import Sheet, loose

BOX_COLUMNS = ("review_crop", "region")  # a reviewer's crop comes before the case's region
VIEW_IDS = "view_ids"  # the column of a case's further views, each as ID or ID:BOX
TABLE_PREFIX = "table"  # of a column from a table that was added, if its own name was taken
MODEL_VALUES = "model's values"  # a kind of problem
# An accepted value is still the model's. Beside "can't tell" there may be the model's estimate.
_MODEL_SOURCES = {"model", "predicted", "propagated", "accepted", "bulk accepted", "cant tell"}
_REFERENCE = "reference"  # the source of an outcome that a table gave
_OTHER_SOURCES = {
    "answered", "confirmed", "adjudicated", "disputed", "not applicable", _REFERENCE, "none", "",
}  # fmt: skip
_GROUP_COLUMNS = ("group", "review group")
_MARKS = ("review_status", "review_crop", "model_version", "review_checksum")
LEFT_OUT = "?"  # in place of a model's value; a blank could be read as no


def is_export(sheet: Sheet) -> bool:
    """Whether the table is ECBM's own, even if some of its columns have been deleted."""
    if not any(map(sheet.spelling_of, _MARKS)):
        return False
    sources = (sheet.spelling_of(name + SOURCE_SUFFIX) for name in sheet.columns)
    return any(_has_a_source(sheet.columns[source]) for source in sources if source)


def is_group(sheet: Sheet, name: str) -> bool:
    """Whether a column holds the groups of an export's cases."""
    return loose(name) in _GROUP_COLUMNS and is_export(sheet)


def is_question(sheet: Sheet, name: str) -> bool:
    """Whether a column of an export holds one of its project's questions."""
    return bool(sheet.spelling_of(name + SOURCE_SUFFIX)) and not _is_from_a_table(name)


def is_number(sheet: Sheet, name: str) -> bool:
    """Whether a question's column in an export holds measurements. They have a column for their
    unit, if they have one, and none for the model's value."""
    if name + MODEL_SUFFIX in sheet.columns:
        return False
    has_model = any(each.endswith(MODEL_SUFFIX) for each in sheet.columns)
    are_numbers = all(map(cells.is_number, cells.distinct_keys(sheet.columns[name])))
    return name + UNIT_SUFFIX in sheet.columns or (has_model and are_numbers)


def references_in(sheet: Sheet, name: str) -> TextColumn:
    """Return a question's column in an export, with only the outcomes that a table gave."""
    sources = sheet.columns[name + SOURCE_SUFFIX]
    return _unknown_where(sheet.columns[name], sources.each(lambda s: loose(s) != _REFERENCE, bool))


def _is_from_a_table(name: str) -> bool:
    return loose(name).startswith(f"{TABLE_PREFIX}: ")


def _holds_sources(column: TextColumn) -> bool:
    """Whether all of a column's values are ECBM's words for who chose a value."""
    sources = set(map(loose, column.texts))
    return sources <= _MODEL_SOURCES | _OTHER_SOURCES and sources != {""}


def _has_a_source(column: TextColumn) -> bool:
    """As `_holds_sources`, but allowing for cells that somebody has edited in an export."""
    return _holds_sources(column) or not _MODEL_SOURCES.isdisjoint(map(loose, column.texts))


def without_model_values(sheet: Sheet) -> Sheet:
    """Make each value unknown whose source is the model, and note how many there were."""
    is_own = is_export(sheet)
    columns: dict[str, TextColumn] = {}
    n_values = n_left_out = 0
    for name, column in sheet.columns.items():
        source = sheet.spelling_of(name + SOURCE_SUFFIX)
        if source is None or not (is_own or _holds_sources(sheet.columns[source])):
            continue
        is_models = sheet.columns[source].each(lambda text: loose(text) in _MODEL_SOURCES, bool)
        columns[name] = _unknown_where(column, is_models | column.each(lambda text: not text, bool))
        if predicted := sheet.spelling_of(name + MODEL_SUFFIX):
            columns[predicted] = TextColumn.of([LEFT_OUT] * len(column))
        if not _is_from_a_table(name):
            has_value = column.each(lambda text: bool(cells.key(text)), bool)
            n_values += int(has_value.sum())
            n_left_out += int((has_value & is_models).sum())
    notes = []
    if n_left_out:
        notes.append(
            f"{n_left_out:,} of {n_values:,} values are the model's own, accepted or not, and are "
            "left out. Only what people answered is learned from or tested on."
        )
    if not columns and EXPORT_COLUMNS.issubset(sheet.columns):
        notes.append(
            f"{sheet.name} is an export without its {SOURCE_SUFFIX} columns, so a model's values "
            "can't be told from people's. Unless people have checked them all, export it again."
        )
    return sheet.with_columns(columns).noting(Problem(MODEL_VALUES, note) for note in notes)


def _unknown_where(column: TextColumn, is_unknown: np.ndarray) -> TextColumn:
    texts = list(dict.fromkeys([*column.texts, LEFT_OUT]))
    codes = np.where(is_unknown, texts.index(LEFT_OUT), column.codes.astype(int))
    return TextColumn.among(texts, codes).under(column.choices)
