"""What becomes of files that are chosen on a page, and arrive one by one.

Nothing is added until the last has come. Then a plain set of images is added at once. If masks,
boxes, class folders or a table are among them, all of it waits until an owner has seen its plan.
"""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from ecbm_core.data.tables import layouts
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import ImageError
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans import waiting_files
from ecbm_core.intake.plans.gathering import Gathered, TableToAdd
from ecbm_core.intake.plans.inventory import Inventory, looked_at
from ecbm_core.intake.plans.thumbnails import without_thumbnails
from ecbm_core.intake.sources import Incoming
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.storage.spreadsheet import to_csv
from ecbm_core.store.project import ProjectStore


class Arrived(NamedTuple):
    added: Added
    waiting: int = 0  # images and masks
    tables: int = 0  # that were made of its boxes and its folders, and wait too


def take(
    project: ProjectStore,
    addition: Addition,
    files: Sequence[Incoming],
    progress: Progress = silent,
    *,
    is_last: bool,
    is_owner: bool,
) -> Arrived:
    """Take a part of an upload that is marked as arriving. Its tables must be waiting already."""

    def on_step(step: Step) -> None:
        waiting_files.mark_arriving(project, addition)
        progress(step)

    files = looked_at(files, on_step)
    if is_last:
        return _finish(project, addition, files, on_step, is_owner=is_owner)
    return Arrived(Added(skipped=_keep(project, addition, files, on_step)))


def _keep(
    project: ProjectStore, addition: Addition, files: Sequence[Incoming], progress: Progress
) -> list[str]:
    """Return a message for each file that can't be read."""
    skipped = []
    for done, file in enumerate(files, 1):
        try:
            waiting_files.keep(project, addition, file)
        except ImageError as error:
            skipped.append(str(error))
        if done % 32 == 0:
            progress(Step("Receiving the files", done, len(files)))
    return skipped


def _finish(
    project: ProjectStore,
    addition: Addition,
    last: Sequence[Incoming],
    progress: Progress,
    *,
    is_owner: bool,
) -> Arrived:
    earlier, found = waiting_files.read(waiting_files.folder_of(project, addition)), Gathered()
    found.take(without_thumbnails([*earlier.files, *last], found.notes))
    inventory = Inventory(project, found.files)
    made: list[TableToAdd] = []
    skipped = [f"{f.name} was not used. Only an owner can add boxes." for f in found.box_files]
    if is_owner:
        paths = [file.path for file in inventory.pictures if not file.is_whole]
        made, skipped = found.all_tables(project.record().questions, inventory.finder.images, paths)
    for table in reversed(made):  # the latest is shown first
        keep_as_table(project, table.sheet, addition.key)
    has_table = bool(waiting_tables.of_addition(project, earlier.name))
    has_masks = bool(inventory.masks_of or inventory.lone_masks or inventory.likely_masks)
    staying = set(found.files) if has_masks or (has_table and inventory.pictures) else set()
    if staying:
        added = Added(skipped=_keep(project, addition, [f for f in last if f in staying], progress))
        for file in earlier.files.keys() - staying:
            earlier.files[file].unlink(missing_ok=True)
        waiting_files.mark_whole(project, addition)
    else:
        with project.additions.recording(addition.key):
            added = add_files(project, found.files, progress, addition=addition)
        shutil.rmtree(earlier.folder, ignore_errors=True)
    added.notes += found.notes
    added.skipped += skipped
    return Arrived(added, len(staying), len(made))


def keep_as_table(project: ProjectStore, sheet: Sheet, key: str = "") -> None:
    """Let a table that was made of folders or boxes wait, as part of the upload with this `key`."""
    rows = [list(sheet.columns), *map(list, zip(*sheet.columns.values(), strict=True))]
    waiting_tables.keep(project, f"{sheet.name}.csv", to_csv(rows), key=key)


def folders_of(project: ProjectStore) -> Sheet | None:
    """Return a table of the folders that the project's images lie in, if there are several."""
    sheet = layouts.folder_table(each.name for each in project.images.paths())
    if not sheet or len(set(sheet.columns[layouts.FOLDER].texts) - {""}) < 2:
        return None
    return layouts.with_classes(sheet, project.record().questions.classes)
