"""What becomes of files that are chosen on a page, and arrive one by one.

Nothing is added until the last has come. Then a plain set of images is added at once. If masks,
boxes, class folders or a table are among them, all of it waits until an owner has seen its plan.
"""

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
    """Take a part of an upload, less its tables, which must be waiting already."""

    def on_step(step: Step) -> None:
        waiting_files.note_arriving(project, addition, is_so=True)
        progress(step)

    try:
        files = looked_at(files, on_step)
        if is_last:
            return _finish(project, addition, files, on_step, is_owner=is_owner)
        waiting_files.note_arriving(project, addition, is_so=True)
        return Arrived(Added(skipped=_keep(project, addition, files, on_step)))
    finally:
        if is_last:
            waiting_files.note_arriving(project, addition, is_so=False)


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
    earlier, found = waiting_files.of_addition(project, addition), Gathered()
    found.take(without_thumbnails([*earlier, *last], found.notes))
    inventory = Inventory(project, found.files)
    made: list[TableToAdd] = []
    skipped = [f"{f.name} was not used. Only an owner can add boxes." for f in found.box_files]
    if is_owner:
        paths = [file.path for file in inventory.pictures]
        made, skipped = found.all_tables(project.record().questions, inventory.finder.images, paths)
    for table in reversed(made):  # the latest is shown first
        keep_as_table(project, table.sheet, addition.key)
    has_table = waiting_tables.of_addition(project, waiting_files.name_of(project, addition))
    has_masks = inventory.masks_of or inventory.lone_masks or inventory.likely_masks
    if has_masks or (has_table and inventory.pictures):
        staying = set(found.files)
        added = Added(skipped=_keep(project, addition, [f for f in last if f in staying], progress))
    else:
        staying = set()
        with project.additions.recording(addition.key):
            added = add_files(project, found.files, progress, addition=addition)
    waiting_files.discard(kept.path for file, kept in earlier.items() if file not in staying)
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
