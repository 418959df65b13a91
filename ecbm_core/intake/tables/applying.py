"""Applying a whole table to a project, and keeping the choices that it was read with."""

from collections.abc import Collection, Sequence

from ecbm_core.data.choices import Choices
from ecbm_core.data.tables import cells, views
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.intake import (
    patients,
    provenance,
    scans,
    table_questions,
    table_views,
)
from ecbm_core.intake.table_labels import TableCells
from ecbm_core.intake.tables.columns import Columns, columns_of
from ecbm_core.intake.tables.names import images_named
from ecbm_core.intake.tables.rows import (
    SEVERAL_PATIENTS,
    Applied,
    RowToApply,
    Seen,
    about_images,
    of_several_patients,
)
from ecbm_core.records.cases import MASK_COLUMN, ViewRecord
from ecbm_core.records.questions import CLASS
from ecbm_core.store.project import ProjectStore

_SETTINGS = "table"
_BATCH = 200  # rows to a transaction


def saved_choices(project: ProjectStore) -> Choices:
    """Return how the project's latest table was read."""
    return project.settings.get(_SETTINGS, Choices)


def save_choices(project: ProjectStore, choices: Choices) -> None:
    with project.transaction():
        project.settings.put(_SETTINGS, choices)


def apply_understood(project: ProjectStore, understood: Understanding) -> Applied:
    """Apply a table to the images that it names, and keep the choices that it was read with."""
    sheet, columns = columns_of(understood.sheet, understood.roles)
    images = images_named(project, sheet.columns[columns.image])
    applied = apply_table(project, sheet, columns, images)
    save_choices(project, understood.settled())
    return applied


def apply_table(
    project: ProjectStore, sheet: Sheet, columns: Columns, images: Sequence[set[str]]
) -> Applied:
    """Give the cases what a table says of them. `images` are those that each row fits. A row
    without a box or a mask gives all its image's cases their group, but labels none of several
    lesions. A later table overrides an earlier one, but an empty cell overrides nothing."""
    applied = Applied(columns=columns)
    with_role = {columns.image, columns.group, columns.reference, columns.split, *columns.box_names}
    with_role |= {*columns.views, *columns.withheld, *(columns.box.size if columns.box else ())}
    stored = TableCells(
        project, sheet, columns.concepts, {*with_role, MASK_COLUMN}, columns.numbers
    )
    if per_class := provenance.of(project).per_class:
        provenance.change(project, per_class=tuple(set(per_class) - stored.labels))
    for each in table_questions.labels_in(sheet, columns.reference, (), project.record().questions):
        if each.question.id:
            sheet = sheet.with_columns({each.column: each.in_words(sheet)})
            stored.outcomes += [CLASS] * each.question.is_outcome
    table_questions.mark_outcomes(project, stored.outcomes)
    if columns.group:
        sheet = _with_groups_spelled_alike(project, sheet, columns.group, columns.names_of_people)
    images, files = _with_views(project, sheet, columns, images, applied)
    about_image = about_images(sheet, columns, images)
    if columns.masks:
        named = {image: about.masks for image, about in about_image.items()}
        scans.Masking(project).use_as_named(named)
    at_odds = of_several_patients(sheet, columns, images)
    seen: Seen = {}
    described: dict[int, list[ViewRecord]] = {}
    for start in range(0, len(sheet.rows), _BATCH):
        with project.transaction():
            for index in range(start, min(start + _BATCH, len(sheet.rows))):
                row = RowToApply(sheet, index, columns, stored, applied)
                if images[index] & at_odds:
                    row.problem(f"left out, since {SEVERAL_PATIENTS}")
                elif len(images[index]) == 1:
                    (image,) = images[index]
                    if shown := row.apply(project, image, about_image[image], seen):
                        described[index] = shown
                elif images[index]:
                    row.problem("the name fits several images. Give its folder too.")
                else:
                    row.problem("no image here has that name.")
    if columns.views or columns.case:
        cases = views.rows_by_case(sheet, columns.case)
        for index, why in table_views.join_rows(project, cases, described, files):
            applied.add_problem(why, sheet.rows[index])
    return applied


def _with_views(
    project: ProjectStore,
    sheet: Sheet,
    columns: Columns,
    images: Sequence[set[str]],
    applied: Applied,
) -> tuple[Sequence[set[str]], list[list[str]]]:
    """Return the images that each row's labels go to, and all of each row's images."""
    files = [list(fitting) if len(fitting) == 1 else [] for fitting in images]
    for name in columns.views:
        for index, fitting in enumerate(images_named(project, sheet.columns[name])):
            if len(fitting) == 1:
                files[index] += fitting
            elif cells.key(sheet.columns[name][index]):
                problem = f"“{name}” names no one image here, so the case lacks that view."
                applied.add_problem(problem, sheet.rows[index])
    if not columns.views:
        return images, files
    if not (columns.box or columns.masks):  # which would be on the first image
        files = table_views.own_first(files)
    return [set(own[:1]) or fitting for own, fitting in zip(files, images, strict=True)], files


def _with_groups_spelled_alike(
    project: ProjectStore, sheet: Sheet, column: str, people: Collection[str]
) -> Sheet:
    """Return the table with one spelling for each group: the project's, or else its first. The
    names of `people` become pseudonyms."""
    if people:
        with project.transaction():
            hidden = {n: patients.pseudonym(project, cells.folded(n), "Patient") for n in people}
        sheet = sheet.with_columns(
            {column: sheet.columns[column].rewritten(lambda c: hidden.get(c, c))}
        )
    spellings = {cells.folded(name): name for name in project.cases.groups()}
    alike = sheet.columns[column].rewritten(
        lambda cell: spellings.setdefault(cells.folded(cell), cell)
    )
    return sheet.with_columns({column: alike})
