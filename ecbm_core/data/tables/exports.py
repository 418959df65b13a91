"""Reading a project's export as labels: only what people answered counts.

Beside each question an export has a column `<question>_source`, which says who chose each value.
"""

import numpy as np

from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import Column
from ecbm_core.data.tables.headers import EXPORT_COLUMNS, MODEL_SUFFIX, SOURCE_SUFFIX
from ecbm_core.data.tables.sheets import Sheet, loose

BOX_COLUMNS = ("review_crop", "region")  # a reviewer's crop comes before the case's region
GROUP_COLUMNS = ("group", "review_group")
TABLE_PREFIX = "table"  # of a column from a table that was added, if its own name was taken
MODEL_VALUES = "model's values"  # a kind of problem
# An accepted value is still the model's. Beside "can't tell" there may be the model's estimate.
_MODEL_SOURCES = {"model", "predicted", "propagated", "accepted", "bulk accepted", "cant tell"}
_OTHER_SOURCES = {"answered", "confirmed", "adjudicated", "disputed", "none", ""}
_UNKNOWN = "?"  # a blank could be read as no


def is_export(sheet: Sheet) -> bool:
    """Whether the table is ECBM's own, even if some of its columns have been deleted."""
    has_marks = not {"review_status", "review_crop", "model_version"}.isdisjoint(sheet.columns)
    return has_marks and any(name.endswith(SOURCE_SUFFIX) for name in sheet.columns)


def is_question(sheet: Sheet, name: str) -> bool:
    """Whether a column of an export holds one of its project's questions."""
    return name + SOURCE_SUFFIX in sheet.columns and not name.startswith(f"{TABLE_PREFIX}: ")


def _holds_sources(column: Column) -> bool:
    sources = set(map(loose, column.texts))
    return bool(sources & _MODEL_SOURCES) or (sources <= _OTHER_SOURCES and sources != {""})


def without_model_values(sheet: Sheet) -> Sheet:
    """Make each value unknown whose source is the model, and note how many there were."""
    by_loose_name = {loose(name): name for name in sheet.columns}
    is_own = is_export(sheet)
    columns: dict[str, Column] = {}
    n_values = n_left_out = 0
    for name, column in sheet.columns.items():
        source = by_loose_name.get(loose(name + SOURCE_SUFFIX))
        if source is None or not (is_own or _holds_sources(sheet.columns[source])):
            continue
        is_models = sheet.columns[source].each(lambda text: loose(text) in _MODEL_SOURCES, bool)
        columns[name] = _unknown_where(column, is_models | column.each(lambda text: not text, bool))
        if predicted := by_loose_name.get(loose(name + MODEL_SUFFIX)):
            columns[predicted] = Column.of([_UNKNOWN] * len(column))
        if not name.startswith(f"{TABLE_PREFIX}: "):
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


def _unknown_where(column: Column, is_unknown: np.ndarray) -> Column:
    texts = list(dict.fromkeys([*column.texts, _UNKNOWN]))
    codes = np.where(is_unknown, texts.index(_UNKNOWN), column.codes.astype(int))
    return Column.among(texts, codes).under(column.choices)
