"""Working out what each column of a table is for in a project."""

import re
from collections.abc import Collection
from dataclasses import replace

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.data.tables import exports, roles, views
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.guesses.class_guess import name_rank
from ecbm_core.data.tables.headers import SOURCE_SUFFIX
from ecbm_core.data.tables.regions.region_columns import find_regions
from ecbm_core.data.tables.roles import Options, Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding, prepared_for
from ecbm_core.intake import (
    table_columns,
)
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS

_GROUP = re.compile(r"(group|slide|lesion|study)( ?(id|no\.?|number|code|name))?")
_REFERENCE = ("reference", "reference label", "ground truth", "truth", "gold standard")


def is_reviewed(sheet: Sheet, column: str) -> bool:
    """Return whether a column holds ECBM's own labels, from an export. They are no reference."""
    return column + SOURCE_SUFFIX in sheet.columns or (
        exports.is_export(sheet) and exports.is_question(sheet, column)
    )


def understand(
    as_saved: Sheet, finder: ImageFinder, options: Options, form: Form | None = None
) -> Understanding:
    """Work out what a table's columns are. Its class is the reference label, and its patient the
    group. `none` does without either. With a `form` that has questions, the other columns are
    about those, and none becomes a new one unless that is chosen."""
    as_saved = exports.without_model_values(as_saved)
    if form is not None and not exports.is_export(as_saved):
        as_saved = table_columns.with_details_apart(as_saved, form, options.choices)
    form = Form() if form is None else form
    prepared = prepared_for(as_saved, options)
    options = options.with_roles_chosen(prepared.sheet)
    image = roles.guess_image(prepared.sheet, options, finder)
    prepared = replace(prepared, sheet=views.with_views(prepared.sheet, image, finder, options))
    marked = find_regions(prepared.sheet, image, finder, options.named_columns)
    aside = {*marked.names, *(n for n in prepared.sheet.columns if is_reviewed(prepared.sheet, n))}
    reference, by_values = _reference_and_questions(prepared.sheet, options, image, aside, form)
    prepared = table_columns.named_as(prepared, by_values)
    frame = replace(_frame(prepared.sheet, options, image, reference, aside, form), regions=marked)
    doubts = [each for name, each in prepared.doubts.items() if frame.role_of(name) != "ignored"]
    by_row, found = table_columns.with_questions(prepared.sheet, frame, form, aside)
    by_case = views.with_one_label_per_case(by_row, found, doubts)
    doubts += views.doubts_about_cases(by_case, found)
    return Understanding(prepared, by_case, found, [], [*prepared.problems, *doubts])


def _free(sheet: Sheet, aside: Collection[str]) -> dict[str, str]:
    """Return the columns that have no role yet, by the loose form of their names."""
    return {loose(n): n for n, c in sheet.columns.items() if not (c.choices.role or n in aside)}


def _reference_and_questions(
    sheet: Sheet, options: Options, image: str | None, aside: Collection[str], form: Form
) -> tuple[str | None, dict[str, str]]:
    """Return the column of reference labels, and the question that each other column's values
    show it to be about."""
    free = _free(sheet, aside)
    reference = options.class_column or next((free[n] for n in _REFERENCE if n in free), None)
    unused = [name for name in sheet.columns if name not in (image, reference, *aside)]
    by_values = table_columns.found_by_values(sheet, unused, form)
    with_classes = (n for n in free.values() if by_values.get(n) == CLASS)
    reference = reference or next((n for n in with_classes if name_rank(n) is not None), None)
    return reference, by_values


def _frame(
    sheet: Sheet,
    options: Options,
    image: str | None,
    reference: str | None,
    aside: Collection[str],
    form: Form,
) -> Roles:
    """Return the roles of the columns that are about no concept: class, groups, split and views."""
    wants_reference = reference != roles.NO_COLUMN
    options = replace(options, class_column=reference if wants_reference else None)
    free = _free(sheet, aside)
    asked = {n: table_columns.questions_for(n, c, form) for n, c in sheet.columns.items()}
    claimed = {*aside, *(n for n in free.values() if asked[n] and n not in options.named_columns)}
    unguessed = {n: sheet.columns[n].under(ColumnChoices(role="ignored")) for n in claimed}
    frame = roles.frame_of(sheet.with_columns(unguessed), options, image, by_name=True)
    groups = frame.groups
    if options.patient_column:
        groups = groups[:1]
    elif not groups:  # a table may speak of so few cases that no group repeats
        groups = tuple(
            n
            for text, n in free.items()
            if _GROUP.fullmatch(text) and frame.role_of(n) == "ignored" and not asked[n]
        )[:1]
    return replace(frame, class_=frame.class_ if wants_reference else None, groups=groups)
