"""The columns that give a case several views: further images in its row, or an id that its rows
share."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.formats.grids import names_an_image
from ecbm_core.data.tables.guesses import groups
from ecbm_core.data.tables.regions.region_columns import names_masks
from ecbm_core.data.tables.roles import NO_COLUMN, Options, Roles, column_named
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.images.paths import is_named_as_mask

VIEWS = "views"  # a kind of problem
_ROWS_TO_TRY = 12


def with_views(
    sheet: Sheet, image: str | None, finder: ImageFinder[Any] | None, options: Options
) -> Sheet:
    """Give the roles `case` and `view` to their columns. Only a column of further pictures is
    guessed. A row that lacks its first picture has its next in that place."""
    roles: dict[str, ColumnChoices] = {}
    if options.case_column:
        chosen = [n for n, column in sheet.columns.items() if column.choices.role == "case"]
        roles = dict.fromkeys(chosen, ColumnChoices())
        if options.case_column != NO_COLUMN:
            roles[column_named(sheet, options.case_column)] = ColumnChoices(role="case")
    if image and finder and not exports.is_export(sheet):
        taken = {loose(name) for name in (image, *options.named_columns)}
        for name, column in sheet.columns.items():
            is_free = not column.choices.role and loose(name) not in taken
            if is_free and _names_other_pictures(sheet, name, image, finder):
                roles[name] = ColumnChoices(role="view")
    sheet = sheet.with_columns({name: sheet.columns[name].under(roles[name]) for name in roles})
    further = [column for column in sheet.columns.values() if column.choices.role == "view"]
    if not (image and further):
        return sheet
    rows = zip(sheet.columns[image], *further, strict=True)
    first = TextColumn.of([next(filter(cells.key, row), row[0]) for row in rows])
    return sheet.with_columns({image: first.under(sheet.columns[image].choices)})


def _names_other_pictures(sheet: Sheet, name: str, image: str, finder: ImageFinder[Any]) -> bool:
    column = sheet.columns[name]
    if is_named_as_mask(name) or not names_an_image(column.texts):
        return False
    filled = np.flatnonzero(column.each(lambda cell: bool(cells.key(cell)), bool)).tolist()
    sample = filled[:: max(1, len(filled) // _ROWS_TO_TRY)]
    found = [(finder.find(column[i]), finder.find(sheet.columns[image][i])) for i in sample]
    n_others = sum(len(paths) == 1 and paths != first for paths, first in found)
    return n_others > len(sample) / 2 and not names_masks(sheet, name, image, finder)


def rows_by_case(sheet: Sheet, column: str | None) -> list[list[int]]:
    """Return the places of each case's rows. A row without an id is a case of its own."""
    found = defaultdict(list)
    keys = cells.keys(sheet.columns[column]) if column else [""] * len(sheet.rows)
    for index, key in enumerate(keys):
        found[key or index].append(index)
    return list(found.values())


def _said(column: TextColumn, rows: Sequence[int]) -> Collection[str]:
    """Return the different things that these rows say in a column."""
    return {cells.key(column[i]): column[i] for i in rows if cells.key(column[i])}.values()


def with_one_label_per_case(sheet: Sheet, roles: Roles, problems: list[Problem]) -> Sheet:
    """Return the table with the same labels in all the rows of a case.

    Rows whose classes differ can't be one case, and lose their id. Where they differ in a concept,
    nobody has said which holds for the whole, so it becomes unknown.
    """
    if roles.case is None:
        return sheet
    class_ = [roles.class_.name] if roles.class_ else []
    labels = (*class_, *roles.concepts, *roles.numbers)
    new = {name: list(sheet.columns[name]) for name in (roles.case, *labels)}
    at_odds: dict[str, list[int]] = defaultdict(list)
    for rows in (rows for rows in rows_by_case(sheet, roles.case) if len(rows) > 1):
        for name in labels:
            said = list(_said(sheet.columns[name], rows))
            if len(said) > 1:
                at_odds[name] += [sheet.rows[i] for i in rows]
            if len(said) > 1 and name in class_:
                for index in rows:
                    new[roles.case][index] = ""
                break
            for index in rows if said else ():
                new[name][index] = said[0] if len(said) == 1 else exports.LEFT_OUT
    for name, numbers in at_odds.items():
        result = "they stay a case each" if name in class_ else "it is unknown for their case"
        note = f"These have the same '{roles.case}', but differ in '{name}', so {result}."
        problems.append(Problem(VIEWS, note, tuple(numbers)))
    return sheet.with_columns(
        {name: TextColumn.of(new[name]).under(sheet.columns[name].choices) for name in new}
    )


def possible_case_column(sheet: Sheet, roles: Roles) -> str | None:
    """Return a group's column whose rows may as well be views of one case, as a lesion's are: they
    agree in every label. A patient's column is never offered."""
    labels = [sheet.columns[n] for n in (*roles.concepts, *(roles.class_ or ())[:1])]
    if roles.case or roles.regions.box or not labels or exports.is_export(sheet):
        return None
    for name in (name for name in roles.groups if not groups.is_patient(name)):
        shared = [rows for rows in rows_by_case(sheet, name) if len(rows) > 1]
        if shared and all(len(_said(column, rows)) < 2 for rows in shared for column in labels):
            return name
    return None


def doubts_about_cases(sheet: Sheet, roles: Roles) -> list[Problem]:
    """Say so, if rows that could be the views of one case are read as a case each."""
    name = possible_case_column(sheet, roles)
    if name is None or name == roles.patient or sheet.columns[name].choices.role:
        return []
    note = (
        f"Rows that share a value of '{name}' are a case each. If they are views of one case, "
        "give --case-column."
    )
    return [Problem(VIEWS, note)]
