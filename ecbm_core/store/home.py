"""The store of one home folder: every project's rows, and their pictures."""

import logging
import shutil
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from ecbm_core.errors import DamagedError, DataError, MissingError, StorageError, choices
from ecbm_core.records.form import Form
from ecbm_core.records.names import check_project_name
from ecbm_core.storage import scratch
from ecbm_core.storage.paths import home
from ecbm_core.store import waiting_masks
from ecbm_core.store.backups import Backups
from ecbm_core.store.database import Database
from ecbm_core.store.layout import FORMAT, create_tables
from ecbm_core.store.migrations import format_1
from ecbm_core.store.pictures import Pictures, Staging
from ecbm_core.store.project import ProjectStore, new_id

DATABASE = "reviews.sqlite"


class Store:
    """Threads share one store; processes each open their own."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home()
        self.path = self.folder / DATABASE
        self.pictures = Pictures(self.folder)
        self.backups = Backups(self.path)
        self._backed_up: object = None  # the projects' revisions at this store's last backup
        self.check_not_lost()  # before connecting, which would make an empty file pass as new
        with ExitStack() as on_failure:
            try:
                self.database = on_failure.enter_context(closing(Database(self.path)))
                self._bring_up_to_date()
            except DamagedError as error:
                raise self.damaged() from error
            on_failure.pop_all()

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check_not_lost(self) -> None:
        is_blank = not self.path.is_file() or self.path.stat().st_size == 0
        if is_blank and self.pictures.any():
            raise self.damaged()

    def damaged(self) -> DamagedError:
        problem = f"The record of reviews, {DATABASE}, is empty, missing or damaged."
        when = self.backups.describe_latest()
        if when:
            advice = f"A backup of {when} can take its place."
            return DamagedError(f"{problem} {advice}")
        return DamagedError(
            f"{problem} There is no backup. Put a copy of your own in its place, or move it and "
            "the images folder beside it away to start afresh."
        )

    def _bring_up_to_date(self) -> None:
        """Wholly or not at all."""
        found = self.database.format
        if found > FORMAT:
            raise StorageError(
                f"{self.path} is in format {found}, and this release reads up to format {FORMAT}. "
                "Update ECBM to open it.",
                for_page="The records were saved by a later release. Update ECBM to open them.",
            )
        if found == FORMAT:
            return
        with self.database.transaction():
            found = self.database.format  # another process may have been first
            if found == 0 and self.pictures.any():
                raise self.damaged()
            if found == 0:
                create_tables(self.database.connection)
            elif found == 1:
                self.backups.keep_format_1()
                format_1.migrate(self.database, self.pictures)
        self.database.forget_deleted()  # this also writes a new database's first page

    def by_id(self, project: int) -> ProjectStore:
        return ProjectStore(self.database, self.pictures, project)

    def projects(self) -> dict[str, ProjectStore]:
        rows = self.database.run("SELECT id, name FROM projects ORDER BY name COLLATE NOCASE")
        return {row["name"]: self.by_id(row["id"]) for row in rows}

    def get(self, name: str) -> ProjectStore:
        projects = self.projects()
        if name not in projects:
            known = choices(name, projects) if projects else "There are none yet."
            raise MissingError(f"There is no project named '{name}'. {known}")
        return projects[name]

    def of_model_folder(self, folder: Path) -> ProjectStore | None:
        sql = "SELECT id FROM projects WHERE model_folder = :folder"
        rows = self.database.run(sql, folder=str(folder))
        return self.by_id(rows[0]["id"]) if rows else None

    def check_free(self, name: str) -> None:
        check_project_name(name)
        if name in self.projects():
            raise DataError(f"There is already a project named '{name}'. Choose another name.")

    def create(self, name: str, questions: Form, model_folder: Path | None = None) -> ProjectStore:
        project = self.by_id(new_id())
        with self.database.transaction():
            self.check_free(name)
            project.insert(name, questions, str(model_folder) if model_folder else None)
        return project

    def delete(self, project: ProjectStore) -> None:
        """For good, with the pictures that no other project holds."""
        with self.database.transaction():
            pictures = project.images.pictures()
            self.database.run("DELETE FROM projects WHERE id = :id", id=project.id)
        self.erase(project, None, pictures)

    def erase(
        self, project: ProjectStore, cases: Collection[int] | None, pictures: list[str]
    ) -> None:
        """Remove from the disk what is left of deleted cases or, with None, of a project."""
        project.discard_unused(pictures)
        for staging in Staging.abandoned(self.pictures):
            project.clear(staging)
        scratch.sweep_packing(self.folder)
        self.sweep_waiting_masks()
        project.sweep_learned_models()
        self.backups.forget(project.id, cases, pictures)
        self.database.forget_deleted()

    def sweep_waiting_masks(self) -> None:
        """Delete the waiting masks of every project that no longer exists."""
        folders = waiting_masks.folders_by_project(self.folder)  # first: a project may be made now
        existing = {str(row["id"]) for row in self.database.run("SELECT id FROM projects")}
        for project in folders.keys() - existing:
            shutil.rmtree(folders[project], ignore_errors=True)

    def back_up_if_due(self) -> None:
        """A failure is logged, since the work itself has been saved."""
        try:
            sql = "SELECT id, revision FROM projects WHERE last_case > 0"
            revisions = [tuple(row) for row in self.database.run(sql)]
            if revisions and revisions != self._backed_up and self.backups.is_due():
                self.backups.make()
                self._backed_up = revisions
        except StorageError as error:
            logging.getLogger("ecbm").warning("No backup was made. %s", error)


def restore_backup() -> str:
    """Put the latest backup in the place of a damaged database. Returns when it was made."""
    try:
        with Store() as store:
            is_sound = store.database.run("PRAGMA quick_check")[0][0] == "ok"
    except DamagedError:
        is_sound = False
    if is_sound:
        raise StorageError("The record of reviews is not damaged, so it was left as it is.")
    backups = Backups(home() / DATABASE)
    when = backups.describe_latest() or ""
    backups.restore()
    return when
