"""The projects of one home. Each is a folder, `projects/<id>`, and no project's work locks another."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from ecbm_core.errors import DataError, MissingError, choices
from ecbm_core.records.form import Form
from ecbm_core.records.names import check_project_name
from ecbm_core.storage import scratch
from ecbm_core.storage.database import explained
from ecbm_core.storage.paths import home, make_folder
from ecbm_core.store.project import ProjectStore


class Store:
    """Threads share one store; processes each open their own."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home()
        self._projects = self.folder / "projects"
        self._open: dict[int, ProjectStore] = {}
        self._opening = threading.Lock()
        self._names_lock = FileLock(self._projects / ".lock")
        with explained(self._projects):
            make_folder(self._projects)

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

    def projects(self) -> dict[str, ProjectStore]:
        """Return every project by its name, in alphabetical order."""
        found = {}
        for folder in self._projects.glob("*"):
            if folder.name.isdecimal():
                with suppress(MissingError):
                    project = self.by_id(int(folder.name))
                    found[project.name] = project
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
        project = 1 + secrets.randbits(48)  # small enough for JavaScript's numbers
        with self.locked(), scratch.for_packing(self.folder) as folder:
            self.check_free(name)
            draft = ProjectStore(folder / "project", project)
            with closing(draft.database):
                draft.database.create(questions)
                draft.rename(name)
                if prepare:
                    prepare(draft)
            draft.folder.rename(self._projects / str(project))
        return self.by_id(project)

    def delete(self, project: ProjectStore) -> None:
        """Delete a project for good."""
        project.database.close()
        shutil.rmtree(project.folder)
