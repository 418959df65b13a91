"""A table with its images found and its columns' roles settled, as far as they can be.

It fails only where there is nothing to show. So a page can show it, and let the user put it right.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ecbm_core.data.choices import CHANGE_IT, Choices, ColumnChoices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import asked_labels, cells, exports, views
from ecbm_core.data.tables.class_table import with_class_concepts
from ecbm_core.data.tables.finder import FolderFinder, about_other_folders
from ecbm_core.data.tables.guesses.concept_guess import TOO_FEW_VALUES
from ecbm_core.data.tables.guesses.groups import is_named_as_group
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.data.tables.image_column import guess_image, with_folders
from ecbm_core.data.tables.preparing import Prepared, prepare, rows_to_exclude
from ecbm_core.data.tables.regions.region_columns import find_regions, with_role
from ecbm_core.data.tables.roles import Options, Roles, frame_of, guess_roles
from ecbm_core.data.tables.sheets import Sheet, read_sheet
from ecbm_core.errors import DataError
from ecbm_core.storage.paths import stored_picture


@dataclass(frozen=True)
class Understanding:
    prepared: Prepared
    sheet: Sheet  # the rows that are used, as they are meant; all, if no image was found
    roles: Roles
    paths: list[Path]  # each row's image; none if none was found, or none was looked for
    problems: list[Problem]

    def settled(self) -> Choices:
        """Choices that leave nothing to a guess, and that name no image and no patient."""
        prepared = self.prepared
        columns = {}
        excluded = set(prepared.choices.exclude_rows)
        for name, column in self.sheet.columns.items():
            role = self.roles.role_of(name)
            written = prepared.written.columns.get(name)
            if role in ("image", "view", "case", "group", "region"):
                columns[name] = ColumnChoices(role=role)
                if written and written.choices.exclude:
                    excluded.update(prepared.written.rows_where(rows_to_exclude(written)))
                continue
            separator = cells.separator_of(column) if role == "concept" else None
            guessed = ColumnChoices(role=role, separator=separator)
            columns[name] = guessed.over(prepared.choices.of(name))
        return prepared.choices.but(
            sheets=prepared.written.titles_read if len(prepared.written.titles) > 1 else None,
            columns=columns,
            exclude_rows=tuple(sorted(excluded)),
            images={},
        )


def finder_for(table: Path, options: Options) -> FolderFinder | None:
    """None if features take the images' place."""
    if options.features is not None:
        return None
    finder = FolderFinder(options.images or table.parent, confined=options.confined)
    if not finder.root.is_dir():
        raise DataError(f"There is no folder {finder.root}. Check --images.")
    return finder


def prepared_for(sheet: Sheet, options: Options) -> Prepared:
    named = [options.class_column or "", *(options.concepts or ())]
    named += options.asked.names if options.asked else ()
    if exports.is_export(sheet):  # each question is one of its own, and so is each box
        named += list(sheet.columns)
    return prepare(sheet, options.choices, keep=named, class_column=options.class_column)


def understand(as_saved: Sheet, options: Options, finder: FolderFinder | None) -> Understanding:
    prepared = prepared_for(exports.without_model_values(as_saved), options)
    sheet, problems = prepared.sheet, list(prepared.problems)
    options = options.with_roles_chosen(sheet)
    image = guess_image(sheet, options, finder, problems) if finder else None
    sheet = views.with_views(sheet, image, finder, options)
    paths: list[Path] = []
    if finder and image:
        if not exports.is_export(sheet):
            sheet = with_folders(sheet, image, finder, problems)
        missing: list[Problem] = []
        found = _find_images(sheet, image, finder, missing)
        if found:
            sheet, paths = sheet.take(list(found)), list(found.values())
            problems += missing
    asked = options.asked.names if options.asked else ()
    regions = find_regions(
        sheet, image, finder, [*options.named_columns, *asked], options.choices.box_unit
    )
    regions = regions.without_further_lesions(sheet)
    sheet = with_role(sheet, regions)
    if options.class_table and (
        class_ := frame_of(sheet, _without_absent_concepts(sheet, options), image).class_
    ):
        per_class = prepare(
            read_sheet(options.class_table), options.choices.for_another_table().but(joined={})
        )
        sheet = with_class_concepts(sheet, class_.name, per_class.sheet)
        options = replace(options, class_column=class_.name)
        per_class_only = {
            n: c for n, c in per_class.choices.columns.items() if n not in prepared.sheet.columns
        }
        choices = prepared.choices.but(columns=prepared.choices.columns | per_class_only)
        prepared = replace(prepared, choices=choices)
    if options.asked:
        roles = asked_labels.roles_for(options.asked, sheet, options, image)
    else:
        roles = guess_roles(sheet, options, image)
        problems += _absent_columns(sheet, options.choices)
    roles = replace(roles, regions=regions)
    return Understanding(
        prepared, sheet, roles, paths, problems + doubts_of(prepared, sheet, roles)
    )


def _without_absent_concepts(sheet: Sheet, options: Options) -> Options:
    """The others may be in the class table."""
    return replace(options, concepts=list(filter(sheet.spelling_of, options.concepts or ())))


def _find_images(
    sheet: Sheet, column: str, finder: FolderFinder, problems: list[Problem]
) -> dict[int, Path]:
    """The images that are there, each by the index of its row."""
    names = list(sheet.columns[column])
    matches = finder.match(names)
    # An export's images are kept.
    image_ids = sheet.columns.get(sheet.spelling_of("image_id") or "")
    if image_ids is None:
        problems += about_other_folders(names, matches, sheet.rows)
    found = {}
    for i, (row, name) in enumerate(zip(sheet.rows, names, strict=True)):
        kept = stored_picture(image_ids[i]) if image_ids and len(image_ids[i]) == 64 else None
        candidates = [kept] if kept else matches[i].items
        if len(candidates) == 1:
            found[i] = candidates[0]
        elif candidates:
            note = f"'{name}' fits {len(candidates)} files, so it is left out. Give its folder too."
            problems.append(Problem("ambiguous image", note, (row,)))
        else:
            note = f"'{name}' was not found" if name else "No image is named"
            problems.append(Problem("missing image", f"{note}, so the row is left out.", (row,)))
    return found


def _absent_columns(sheet: Sheet, said: Choices) -> list[Problem]:
    members = {member for each in (said.joined or {}).values() for member in each}
    absent = [name for name in said.columns if not (sheet.spelling_of(name) or name in members)]
    note = f"The choices speak of {quoted(absent)}, but {sheet.name} has no such column."
    return [Problem("absent column", note)] if absent else []


def doubts_of(prepared: Prepared, sheet: Sheet, roles: Roles) -> list[Problem]:
    """About the guesses that have an effect."""
    doubts = [
        doubt
        for name, doubt in prepared.doubts.items()
        if roles.role_of(name) != "ignored" or roles.ignored.get(name) == TOO_FEW_VALUES
    ]
    if roles.class_ and roles.class_.is_doubtful:
        rather = f", and not {quoted(list(roles.class_.rivals))}" if roles.class_.rivals else ""
        note = (
            f"'{roles.class_.name}' was taken as the class{rather}. If that is wrong, give "
            "--class-column."
        )
        doubts.append(Problem("guessed column", note))
    for name in roles.groups:
        column = sheet.columns[name]
        is_exported = exports.is_group(sheet, name)
        if not (
            is_exported or is_named_as_group(name) or name == roles.patient or column.choices.role
        ):
            note = f"Rows that share a value of '{name}' were taken to belong together. {CHANGE_IT}"
            doubts.append(Problem("guessed column", note))
    if roles.groups:
        is_blank = [
            sheet.columns[n].each(lambda cell: not cells.key(cell), bool) for n in roles.groups
        ]
        alone = np.all(is_blank, axis=0)
        if alone.any() and not alone.all():
            note = (
                f"'{roles.groups[0]}' is empty, so each is a group of its own. Fill it in if the "
                "row above is meant."
            )
            doubts.append(Problem("no group", note, sheet.rows_where(alone)))
    return doubts + views.doubts_about_cases(sheet, roles)
