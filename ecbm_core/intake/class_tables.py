"""A table of concepts per class: it names no image, and has a row for each reference label."""

from dataclasses import replace

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.intake import table_questions
from ecbm_core.intake.table_questions import ColumnLabels
from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

_SETTINGS = "table_origin"  # of the settings


class TableOrigin(Spec):
    """What training needs to know of where a project's labels came from."""

    per_class: tuple[str, ...] = ()  # the concepts that only a table of classes has filled in
    credit: str = ""  # of the known data sets


def origin(project: ProjectStore) -> TableOrigin:
    return project.settings.get(_SETTINGS, TableOrigin)


def note_origin(project: ProjectStore, **changes: object) -> None:
    with project.transaction():
        project.settings.put(_SETTINGS, origin(project).model_copy(update=changes))


def references(project: ProjectStore) -> list[str]:
    """Return the key of each case's reference label; empty where it has none."""
    return [cells.folded(name or "") for name in project.cases.as_columns().references]


def class_column(project: ProjectStore, sheet: Sheet) -> str | None:
    """Return the column that names most of the project's reference labels, each in one row."""
    known = set(references(project)) - {""}
    named = {
        name: len(known.intersection(map(cells.folded, column.texts)))
        for name, column in sheet.columns.items()
        if len(cells.distinct_keys(column)) == len(column)
    }
    return max(filter(named.get, named), key=named.__getitem__, default=None)


def apply(project: ProjectStore, sheet: Sheet, labels: list[ColumnLabels]) -> None:
    """Give each case its class's concepts, unless its own row has a value. The first of `labels` is
    the class."""
    column = labels[0].column
    columns = sheet.columns | table_questions.in_words_of_project(sheet, labels)
    classes = map(cells.folded, columns.pop(column))
    said = {
        name: {header: column[row] for header, column in columns.items() if column[row]}
        for row, name in enumerate(classes)
    }
    with project.transaction():
        earlier, form = origin(project).per_class, project.record().questions
        per_image = set(project.cases.column_names()).difference(earlier)
        cases = [c for c in project.cases if c.reference and cells.folded(c.reference) in said]
        for case in cases:
            own = {name for name, cell in case.columns.items() if cells.key(cell)} & per_image
            row = said[cells.folded(case.reference or "")]
            new = {name: cell for name, cell in row.items() if name not in own}
            editions = case.editions | dict.fromkeys(
                new if form.has_former_names else (), form.edition
            )
            project.cases.save(replace(case, columns=case.columns | new, editions=editions))
        note_origin(project, per_class=tuple(sorted({*earlier, *columns} - per_image)))
