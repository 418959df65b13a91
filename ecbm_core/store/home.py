"""The projects of one home. Each is a folder, `projects/<id>`, whose work locks no other."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from ecbm_core.errors import DamagedError, DataError, EcbmError, MissingError, StorageError, choices
from ecbm_core.records.form import Form
from ecbm_core.records.names import check_project_name
from ecbm_core.storage import scratch
from ecbm_core.storage.database import explained
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import home, make_folder
from ecbm_core.store.layout import NAME
from ecbm_core.store.migrations import runner
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.upkeep import trash
from ecbm_core.store.upkeep.erasures import ERASING


class Store:
    """All projects of a home. Threads share one store; processes each open their own."""

    def __init__(
        self, folder: Path | None = None, *, empty_trash: Callable[[Path], object] = trash.empty
    ) -> None:
        """`empty_trash` takes deleted projects off the disk, given the home's folder."""
        self._empty_trash = empty_trash
        self.folder = folder or home()
        self._projects = self.folder / "projects"
        self._open: dict[int, ProjectStore] = {}
        self._opening = threading.Lock()
        self._names_lock = FileLock(self._projects / ".lock")
        with explained(self._projects):
            make_folder(self._projects)
        if runner.upgrade(self.folder):
            for project in self.projects().values():
                project.backups.make_if_due()
        self._finish_deleting()

    def _finish_deleting(self) -> None:
        """Finish what killed processes had begun to delete."""
        trash.put_what_has_expired(self.folder)
        self._empty_trash(self.folder)
        for folder in {note.parents[1] for note in self._projects.glob(f"[0-9]*/{ERASING}/[!.]*")}:
            with suppress(EcbmError, OSError):  # it is tried again at the next start
                self.by_id(int(folder.name)).finish_erasing()

    def back_up_if_due(self) -> None:
        """Back up those of the projects that this store has written to."""
        for project in list(self._open.values()):
            if project.database.has_written:
                project.backups.make_if_due()

    def close(self) -> None:
        for project in list(self._open.values()):
            project.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep others from making or renaming a project meanwhile. Work in projects goes on."""
        with explained(self._projects), self._names_lock:
            yield

    def by_id(self, project: int) -> ProjectStore:
        """Return a project. If it has been deleted, using it raises a MissingError."""
        with self._opening:
            found = self._open.get(project) or ProjectStore(self._projects / str(project), project)
            if project not in self._open and found.folder.exists():
                self._open[project] = found
            return found

    def unordered(self) -> list[ProjectStore]:
        """Return a project for each folder. It is quick, since nothing in them is read."""
        return [self.by_id(int(e.name)) for e in self._projects.glob("*") if e.name.isdecimal()]

    def projects(self) -> dict[str, ProjectStore]:
        """Return every project by its name, in alphabetical order."""
        found = {}
        on_disk = {each.id for each in self.unordered()}
        for project in map(self.by_id, on_disk.union(list(self._open))):
            try:
                found[project.name] = project
            except MissingError:  # by another process, or its folder is only what late work left
                self._open.pop(project.id, None)
                trash.put_if_blank(project.folder, self.folder)
        return dict(sorted(found.items(), key=lambda item: item[0].casefold()))

    def get(self, name: str) -> ProjectStore:
        projects = self.projects()
        if name not in projects:
            known = choices(name, projects) if projects else "There are none yet."
            raise MissingError(f"There is no project named '{name}'. {known}")
        return projects[name]

    def check_free(self, name: str) -> None:
        check_project_name(name)
        if name in self.projects():
            raise DataError(f"There is already a project named '{name}'. Choose another name.")

    def create(
        self, name: str, questions: Form, prepare: Callable[[ProjectStore], None] | None = None
    ) -> ProjectStore:
        """Make a project. It appears whole, once `prepare` has done its work on it."""
        with self.locked(), scratch.for_packing(self.folder) as folder:
            self.check_free(name)
            draft = ProjectStore(folder / "project", 0)
            with closing(draft.database):
                draft.database.create(questions)
                draft.rename(name)
                if prepare:
                    prepare(draft)
            return self.publish(draft.folder, name)

    def publish(self, draft: Path, name: str) -> ProjectStore:
        """Make a finished folder a project, under a new id."""
        project = 1 + secrets.randbits(48)  # small enough for JavaScript's numbers
        with self.locked():
            self.check_free(name)
            write_file(draft / NAME, name.encode())
            draft.rename(self._projects / str(project))
        return self.by_id(project)

    def delete(self, project: ProjectStore) -> None:
        """Delete a project for good, even a damaged one, with the runs that train on it."""
        from ecbm_core.training import jobs  # loads psutil

        for job in jobs.all_jobs():
            if job.project == project.id:
                job.dismiss()
        with explained(self._projects):
            trash.put_old_copies(self.folder)
            with project.database.closed():
                trash.put(project.folder, self.folder)
        self._open.pop(project.id, None)
        self._empty_trash(self.folder)


def restore_damaged() -> Iterator[str]:
    """Restore each damaged record of the home from its latest backup, and yield what was done."""
    try:
        store = Store()
    except DamagedError:
        yield f"Restored the backup of {runner.restore_old_backup(home())}"
        return
    with store:
        damaged = {n: each for n, each in store.projects().items() if not each.database.is_sound()}
        if not damaged:
            raise StorageError("The record of reviews is not damaged, so it was left as it is.")
        problems = []
        for name, project in damaged.items():
            try:
                yield f"Restored the backup of {project.restore()} for {name}"
            except StorageError as error:
                problems.append(f"'{name}' could not be restored. {error}")
        if problems:
            raise StorageError(" ".join(problems))
