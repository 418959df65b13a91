"""Sorting what is added into images and masks, files of boxes, and tables."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables import cells, layouts, roles
from ecbm_core.data.tables.formats.box_files import CLASS as CLASS_COLUMN
from ecbm_core.data.tables.formats.box_files import IMAGE
from ecbm_core.data.tables.roles import NO_COLUMN, Options
from ecbm_core.data.tables.sheets import Sheet, loose, parse_sheet, read_sheet
from ecbm_core.data.tables.understanding import prepared_for
from ecbm_core.errors import DataError, EcbmError
from ecbm_core.images.matching import Matcher
from ecbm_core.intake import sources, tables
from ecbm_core.intake.plans.thumbnails import without_thumbnails
from ecbm_core.intake.sources import Incoming
from ecbm_core.records.form import Form
from ecbm_core.storage.folders import readable_name

_MOST_TABLES = 20  # in a ZIP, which may hold one for each image


class TableToAdd(NamedTuple):
    sheet: Sheet
    options: Options
    is_named: bool = False  # by the user, so it is an error if it is about no image


@dataclass
class Gathered:
    options: Options = field(default_factory=Options)
    files: list[Incoming] = field(default_factory=list)  # images and masks, or neither
    box_files: list[Incoming] = field(default_factory=list)
    tables: list[TableToAdd] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def take(self, files: Iterable[Incoming]) -> None:
        for file in files:
            (self.box_files if layouts.may_hold_boxes(file.name) else self.files).append(file)

    def all_tables(
        self, form: Form, images: Matcher[str], paths: Sequence[str]
    ) -> tuple[list[TableToAdd], list[str]]:
        """Return the tables to apply, in order, and a message for each file of boxes that is not
        used. Those that the folders and the boxes make come first, so a table overrides them.

        `images` are all that the project will have, and `paths` those that came now.
        """
        options = self.options
        plain = Options(image_column=IMAGE, patient_column=NO_COLUMN)
        unlabelled = replace(plain, class_column=NO_COLUMN)
        classes = set(map(cells.folded, form.classes))
        wants_class = options.class_column is None
        boxes = layouts.box_tables({file.path: file.read for file in self.box_files}, images)
        found = []
        for sheet in boxes.sheets if options.choices.regions is not False else ():
            names = set(map(cells.folded, sheet.columns.get(CLASS_COLUMN, ()))) - {""}
            gives_class = wants_class and bool(names & classes if classes else names)
            found.append(TableToAdd(sheet, plain if gives_class else unlabelled))
        has_class = any(each.options == plain for each in found)
        if not self.tables and _names_the_folder(options):
            by_folder = layouts.folder_table(paths)
            named = replace(options, image_column=IMAGE, choices=Choices())
            found += [TableToAdd(by_folder, named)] if by_folder else []
        if wants_class and not has_class and (by_class := layouts.class_table(paths, form.classes)):
            found.append(TableToAdd(by_class, plain))
        return [*found, *self.tables], boxes.skipped


def _names_the_folder(options: Options) -> bool:
    named = {loose(name) for name in options.named_columns} - {NO_COLUMN}
    return named == {layouts.FOLDER}


@contextmanager
def gathered(paths: Sequence[Path], options: Options) -> Iterator[Gathered]:
    """Open folders, ZIPs, files and tables. If nothing but tables is given, the images that they
    name come too, where they lie in or below the table's folder.

    A table in a folder may be about anything, so it counts only when it is named. One in a ZIP
    can't be named, so it counts unless another is.
    """
    named = [path for path in paths if sources.is_table(path.name) and not path.is_dir()]
    sheets = {path: read_sheet(path, options.choices) for path in named}
    found = Gathered(options, tables=[TableToAdd(s, options, True) for s in sheets.values()])
    others = [path for path in paths if path not in sheets]
    clutter: list[str] = []
    with ExitStack() as stack:
        for path, outer in zip(others, _outer_folders(others, named), strict=True):
            opened = sources.incoming(path, tables=True, outer=outer, clutter=clutter)
            files = stack.enter_context(opened)
            files = without_thumbnails(files, found.notes)
            found.take(file for file in files if not sources.is_table(file.name))
            inner = [file for file in files if sources.is_table(file.name)]
            if not named and not path.is_dir():
                _read_zipped(inner[:_MOST_TABLES], found)
            elif not named:
                unused = (file.name for file in inner if "/" not in file.name)
                found.notes += (
                    f"{n} was not used. To use it, add it by its own path." for n in unused
                )
        _check_columns(found)
        for path, sheet in sheets.items() if not others else ():
            found.files += tables.named_beside(path, sheet, options)
        if clutter:
            listed = first_few(sorted(set(clutter)), 4)
            found.notes.append(f"Left out, as a system's own or hidden folders: {listed}")
        yield found


def _read_zipped(files: Sequence[Incoming], found: Gathered) -> None:
    for file in files:
        try:
            sheet = parse_sheet(file.read(), file.name.rpartition("/")[2], found.options.choices)
            found.tables.append(TableToAdd(sheet, found.options))
        except EcbmError as error:
            found.notes.append(f"{file.name} was not used. {error}")


def _outer_folders(paths: Sequence[Path], table_paths: Sequence[Path]) -> list[str]:
    """Return, for each source, the folders to keep before its files' names: its own name; more, if
    that is another source's too; and all from a table's folder down, which the table may give."""
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    is_loose = [not (path.is_dir() or sources.is_zip(path.name)) for path in absolute]
    roots = [
        path.parent if loose_file else path if path.is_dir() else path.with_suffix("")
        for path, loose_file in zip(absolute, is_loose, strict=True)
    ]
    distinct, depth = set(roots), 1
    while len({root.parts[-depth:] for root in distinct}) < len(distinct):
        depth += 1
    n_named = Counter(path.name for path in set(absolute))
    table_folders = [Path(os.path.normpath(path.absolute())).parent for path in table_paths]
    found = []
    for path, root, loose_file in zip(absolute, roots, is_loose, strict=True):
        below = [len(root.parts) - len(f.parts) for f in table_folders if root.is_relative_to(f)]
        kept = max([0 if loose_file and n_named[path.name] < 2 else depth, *below])
        found.append(readable_name("/".join(root.parts[1:][-kept:])) if kept else "")
    return found


def _check_columns(found: Gathered) -> None:
    """Raise if a table lacks a column that the user has named."""
    if not found.tables and _names_the_folder(found.options):
        return
    for column in set(found.options.named_columns) - {NO_COLUMN}:
        if not found.tables:
            raise DataError(f"The column '{column}' needs a table. Add the table's path too.")
        for table in (table for table in found.tables if table.is_named):
            roles.column_named(prepared_for(table.sheet, found.options).sheet, column)
