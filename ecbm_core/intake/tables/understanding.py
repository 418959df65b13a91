"""Working out what each column of a table is for in a project."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports, roles, views
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.finder import ImageFinder, about_other_folders
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.guesses.class_guess import name_rank
from ecbm_core.data.tables.guesses.identifying import NAMES, is_named_so
from ecbm_core.data.tables.headers import SOURCE_SUFFIX
from ecbm_core.data.tables.image_column import guess_image, with_folders, with_picks
from ecbm_core.data.tables.preparing import in_spelling_of
from ecbm_core.data.tables.regions.region_columns import find_regions
from ecbm_core.data.tables.roles import Options, Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding, prepared_for
from ecbm_core.errors import DataError
from ecbm_core.intake import (
    table_columns,
)
from ecbm_core.intake.tables.columns import identifying
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS

_GROUP = re.compile(r"(group|slide|lesion|study)( ?(id|no\.?|number|code|name))?")
_REFERENCE = ("reference", "reference label", "ground truth", "truth", "gold standard")


def is_reviewed(sheet: Sheet, column: str) -> bool:
    """Return whether a column holds ECBM's own labels, from an export. They are no reference."""
    return column + SOURCE_SUFFIX in sheet.columns or (
        exports.is_export(sheet) and exports.is_question(sheet, column)
    )


def understand_to_add(
    as_saved: Sheet, finder: ImageFinder[str], options: Options, form: Form
) -> Understanding:
    """As `understand`, for a table that is applied with no preview."""
    if is_exported(as_saved.columns):
        raise DataError(
            "It holds answers from Label Studio. Import them on the page Images and tables, or "
            "with `ecbm project import`."
        )
    if form.everything:
        return understand(as_saved, finder, options, form)
    found = understand(as_saved, finder, options)
    # With no question to use it, a column that was guessed to be a concept is any other column.
    unasked = [n for n in found.roles.concepts if not found.sheet.columns[n].choices.role]
    as_others = identifying(found.sheet, replace(found.roles, concepts=()))
    if as_others.keys().isdisjoint(unasked):
        return found
    choices = in_spelling_of(as_saved, options.choices)
    for name in as_others.keys() & unasked:
        choices = choices if choices.of(name).keep else choices.with_column(name, role="ignored")
    return understand(as_saved, finder, replace(options, choices=choices))


def understand(
    as_saved: Sheet, finder: ImageFinder[Any], options: Options, form: Form | None = None
) -> Understanding:
    """Work out what a table's columns are. Its class is the reference label, and its patient the
    group. `none` does without either. With a `form` that has questions, the other columns are
    about those, and none becomes a new one unless that is chosen."""
    choices = options.choices
    if options.patient_column not in (None, roles.NO_COLUMN):  # to name it is to ask for it
        name = as_saved.spelling_of(options.patient_column or "")
        choices = choices.with_column(name, keep=True) if name else choices
    found = _understand(as_saved, finder, replace(options, choices=choices), form)
    # A word such as "unknown" is a value where the column's question has it.
    meant = choices = in_spelling_of(as_saved, choices)
    for name, column in found.prepared.written.columns.items() if form else ():
        asked = table_columns.questions_for(name, column, form or Form())
        if found.roles.role_of(name) == "class":
            asked = [q for q in form or () if q.name == CLASS]
        own = {cells.folded(word): word for q in asked for word in q.value_names}
        said = choices.of(name).values
        values = {
            text: own[cells.folded(text)]
            for text in column.texts
            if cells.folded(text) in own
            and text not in said
            and (not cells.key(text) or column.choices.values.get(text, text) is None)
        }
        meant = meant.with_column(name, values=said | values) if values else meant
    if meant != choices:
        found = _understand(as_saved, finder, replace(options, choices=meant), form)
    return found


def _understand(
    as_saved: Sheet, finder: ImageFinder[Any], options: Options, form: Form | None
) -> Understanding:
    as_saved = exports.without_model_values(as_saved)
    if form is not None and not exports.is_export(as_saved):
        as_saved = table_columns.with_details_apart(as_saved, form, options.choices)
    form = Form() if form is None else form
    prepared = prepared_for(as_saved, options)
    options = options.with_roles_chosen(prepared.sheet)
    problems = list(prepared.problems)
    image = guess_image(prepared.sheet, options, finder, problems)
    sheet = views.with_views(prepared.sheet, image, finder, options)
    if image and not exports.is_export(sheet):
        sheet = with_picks(
            with_folders(sheet, image, finder, problems), image, options.choices.images
        )
        names = list(sheet.columns[image])
        problems += about_other_folders(names, finder.match(names), sheet.rows)
    prepared = replace(prepared, sheet=sheet, problems=problems)
    marked = find_regions(sheet, image, finder, options.named_columns, options.choices.box_unit)
    aside = {*marked.names, *(n for n in prepared.sheet.columns if is_reviewed(prepared.sheet, n))}
    reference, by_values = _reference_and_questions(prepared.sheet, options, image, aside, form)
    prepared = table_columns.named_as(prepared, by_values)
    frame = replace(_frame(prepared.sheet, options, image, reference, aside, form), regions=marked)
    doubts = [each for name, each in prepared.doubts.items() if frame.role_of(name) != "ignored"]
    by_row, found = table_columns.with_questions(prepared.sheet, frame, form, aside)
    found = _with_people_as_folders(by_row, found, finder, options)
    by_case = views.with_one_label_per_case(by_row, found, doubts)
    doubts += views.doubts_about_cases(by_case, found)
    doubts += _about_identifying(by_case, found)
    return Understanding(prepared, by_case, found, [], [*prepared.problems, *doubts])


def _with_people_as_folders(
    sheet: Sheet, found: Roles, finder: ImageFinder[Any], options: Options
) -> Roles:
    """Take a column of people's names that the matched images' folders have too for the patients,
    unless another column gives those."""
    names = [name for name, why in identifying(sheet, found).items() if why == NAMES]
    matches = finder.match(sheet.columns[found.image]) if names and found.image else []

    def are_folders(name: str) -> bool:
        rows = zip(sheet.columns[name], matches, strict=False)
        used = {cell for cell, match in rows if match.items and cells.key(cell)}
        return bool(used) and all(map(finder.images.has_folder, used))

    names = list(filter(are_folders, names))
    if not (found.groups or options.patient_column):
        groups = tuple(name for name in names if not sheet.columns[name].choices.role)[:1]
        ignored = {name: why for name, why in found.ignored.items() if name not in groups}
        found = replace(found, groups=groups, patient=next(iter(groups), None), ignored=ignored)
    kept = tuple(name for name in names if name in found.groups and not is_named_so(name))
    return replace(found, as_folders=kept)


def _about_identifying(sheet: Sheet, found: Roles) -> Iterator[Problem]:
    for name, why in identifying(sheet, found).items():
        if not sheet.columns[name].choices.keep:
            instead = " Its patients get codes instead." if name in found.groups else ""
            note = (
                f"'{name}' is not stored, since {why}.{instead} To store it, give --keep-columns."
            )
            yield Problem("identifying column", note)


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


def _may_name_cases(header: str, column: TextColumn) -> bool:
    """A bare `group`, `study` or `lesion` may as well hold a trial's arms, or findings. Those are
    few, and each has many rows."""
    match = _GROUP.fullmatch(header)
    if match is None or match[2] or match[1] == "slide":
        return match is not None
    sizes = [count for text, count in column.counts.items() if cells.key(text)]
    are_codes = all(re.search(r"[^\W\d_]\S?\d|\d\d", t) for t in column.texts if cells.key(t))
    return len(sizes) == sum(sizes) or (are_codes and 3 * len(sizes) >= sum(sizes))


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
            if _may_name_cases(text, sheet.columns[n])
            and frame.role_of(n) == "ignored"
            and not asked[n]
        )[:1]
    return replace(frame, class_=frame.class_ if wants_reference else None, groups=groups)
