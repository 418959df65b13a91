"""Concepts that are given per class, in a second table."""

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError


def with_class_concepts(sheet: Sheet, class_column: str, class_table: Sheet) -> Sheet:
    """Add the class table's columns. Where an image's own row says something, that wins."""
    image_classes = cells.keys(sheet.columns[class_column])
    key_column = _column_naming(set(image_classes), class_table)
    table_classes = cells.keys(class_table.columns[key_column])
    _require_one_row_each(set(image_classes) - {""}, table_classes, class_table.name)

    columns = {}
    own_spelling = {loose(name): name for name in sheet.columns}
    for name, values in class_table.columns.items():
        if name == key_column:
            continue
        value_of = dict(zip(table_classes, values, strict=True))
        value_of[""] = "?"  # for an image without a class; a blank could be read as "no"
        name = own_spelling.get(loose(name), name)
        own_cells = sheet.columns.get(name, [""] * len(image_classes))
        filled = [
            cell or value_of[class_] for cell, class_ in zip(own_cells, image_classes, strict=True)
        ]
        columns[name] = TextColumn.of(filled).under(values.choices)
    return sheet.with_columns(columns)


def _column_naming(classes: set[str], table: Sheet) -> str:
    """The column that names the most of these classes."""

    def named(column: str) -> int:
        return len(classes.intersection(cells.keys(table.columns[column])))

    return max(table.columns, key=named)


def _require_one_row_each(classes: set[str], table_classes: list[str], table_name: str) -> None:
    absent = sorted(classes - set(table_classes))
    if absent:
        raise DataError(f"{table_name} has no row for the class '{absent[0]}'. Add one.")
    repeated = [name for name in sorted(classes) if table_classes.count(name) > 1]
    if repeated:
        raise DataError(f"{table_name} has two rows for the class '{repeated[0]}'. Remove one.")
