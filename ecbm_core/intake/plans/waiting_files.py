"""Masks and files of boxes that came through a page, kept until somebody has seen their plan.

Images are no guess, and are added as they arrive. Each addition has a folder here, which has the
name of its journal, and each file in it starts with a line that holds its path.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from ecbm_core.data.tables import layouts
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import ImageError
from ecbm_core.intake import scans, waiting_tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans.gathering import Gathered
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.sources import Incoming
from ecbm_core.progress import Progress, silent
from ecbm_core.storage.files import write_file
from ecbm_core.storage.spreadsheet import to_csv
from ecbm_core.store.project import ProjectStore

Waiting = dict[Incoming, Path]  # each file, and where it is kept


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def keep(project: ProjectStore, addition: str, file: Incoming) -> None:
    head = json.dumps([file.name, file.outer, file.source]).encode()
    path = (
        project.waiting_masks.uploads_folder
        / project.additions.path_of(addition).name
        / _hashed(file.path)
    )
    write_file(path, head + b"\n" + file.read())


def _content(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes().partition(b"\n")[2]
    except OSError as error:
        raise ImageError(f"{name} has just been used or discarded.") from error


def listed(project: ProjectStore, addition: str | None = None) -> Waiting:
    """Return the waiting files of one addition, or of all, in the order of their names."""
    uploads = project.waiting_masks.uploads(
        project.additions.path_of(addition).name if addition else "*"
    )
    found = {
        Incoming(name, partial(_content, path, name), outer=outer, source=source): path
        for path, (name, outer, source) in uploads.items()
    }
    return dict(sorted(found.items(), key=lambda pair: pair[0].path))


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more
            path.parent.rmdir()


def journals_of(project: ProjectStore, masks: Waiting, table: Path | None = None) -> list[Path]:
    """Return the journals of the additions that these came with, the latest first. Using them is
    part of such an addition."""
    names = {path.parent.name for path in masks.values()}
    names |= {waiting_tables.addition_of(table)} if table else set()
    return [journal for journal in project.additions.listed() if journal.name in names]


def discard_addition(project: ProjectStore, journal: Path) -> None:
    """Delete whatever still waits of an addition, with the choices about its tables."""
    discard(project.waiting_masks.uploads(journal.name))
    for table in waiting_tables.listed(project):
        if waiting_tables.addition_of(table) == journal.name:
            shutil.rmtree(table.parent, ignore_errors=True)


def apply(
    project: ProjectStore,
    waiting: Waiting,
    progress: Progress = silent,
    scan_of: Mapping[str, str] | None = None,
) -> Added:
    """Use the masks among these files; `scan_of` is as in `add_files`. Files of boxes are left only
    by an upload that was cut short, and become tables now."""
    found = Gathered()
    found.take(waiting)
    added = add_files(project, found.files, progress, scan_of=scan_of) if found.files else Added()
    if found.box_files:
        _keep_tables(project, found, [], added)
    discard(waiting.values())
    return added


def settle(
    project: ProjectStore, addition: Addition, key: str, *, is_owner: bool
) -> tuple[Added, int, int]:
    """Once the last file of the addition with this `key` has come: add what has turned out to be a
    picture, and for an owner make tables of its boxes and its class folders. Return what was added,
    and how many masks and tables now wait."""
    waiting, found = listed(project, key), Gathered()
    found.take(waiting)
    now = Inventory(project, found.files).pictures if found.files else []
    masks = [file.path for file in found.files]
    added = add_files(project, now, addition=addition, other_masks=masks) if now else Added()
    n_tables = 0
    if is_owner:
        journal = project.additions.read(project.additions.path_of(key))
        paths = [each.name for each in project.images.paths(journal.images)]
        n_tables = _keep_tables(project, found, paths, added, key)
    else:
        added.skipped += (
            f"{f.name} was not used. Only an owner can add boxes." for f in found.box_files
        )
    discard(waiting[file] for file in (*now, *found.box_files))
    return added, len(found.files) - len(now), n_tables


def _keep_tables(
    project: ProjectStore, found: Gathered, paths: list[str], added: Added, key: str = ""
) -> int:
    if not (found.box_files or any("/" in path for path in paths)):
        return 0
    made, skipped = found.all_tables(project.record().questions, scans.matcher_of(project), paths)
    added.skipped += skipped
    for table in reversed(made):  # the latest is shown first
        keep_as_table(project, table.sheet, key)
    return len(made)


def keep_as_table(project: ProjectStore, sheet: Sheet, key: str = "") -> None:
    rows = [list(sheet.columns), *map(list, zip(*sheet.columns.values(), strict=True))]
    waiting_tables.keep(project, f"{sheet.name}.csv", to_csv(rows), key=key)


def folders_of(project: ProjectStore) -> Sheet | None:
    """Return a table of the folders that the project's images lie in, if there are several."""
    sheet = layouts.folder_table(each.name for each in project.images.paths())
    if not sheet or len(set(sheet.columns[layouts.FOLDER].texts) - {""}) < 2:
        return None
    return layouts.with_classes(sheet, project.record().questions.classes)
