"""A table of concepts per class: it names no image, and has a row for each reference label."""

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.intake import provenance
from ecbm_core.intake.table_labels import TableCells
from ecbm_core.intake.table_questions import ColumnLabels
from ecbm_core.store.project import ProjectStore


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


def apply(
    project: ProjectStore, sheet: Sheet, class_: ColumnLabels, concepts: tuple[str, ...]
) -> None:
    """Give each case its class's concepts, unless its own row has a value."""
    stored = TableCells(project, sheet, concepts, {class_.column})
    rows = {cells.folded(name): stored.row(i) for i, name in enumerate(class_.in_words(sheet))}
    with project.transaction():
        earlier = provenance.of(project).per_class
        per_image = project.cases.label_columns() & stored.labels
        per_image |= set(project.cases.column_names()) - stored.labels
        per_image -= set(earlier)
        for case in project.cases:
            if case.reference and (row := rows.get(cells.folded(case.reference))):
                own = {name for name in per_image if cells.key(case.columns.get(name, ""))}
                new = {name: cell for name, cell in row.items() if cell and name not in own}
                project.cases.save(stored.put_on(case, new))
        per_class = {*earlier, *stored.columns} - per_image
        provenance.change(project, per_class=tuple(sorted(per_class)))
