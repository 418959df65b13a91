"""What every tab shares: the store, the practice projects, and the work in the background."""

import threading
import uuid
from contextlib import suppress

from ecbm_core.errors import StorageError
from ecbm_core.exchange import moving
from ecbm_core.progress import Step
from ecbm_core.server.background import Background
from ecbm_core.server.practice import Practice
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore


class Service:
    def __init__(self) -> None:
        self.run = uuid.uuid4().hex  # by which a tab can tell that the server was restarted
        self.practice = Practice()
        self.background = Background(self.store)
        self.adding: dict[int, Step] = {}  # how far a ZIP or a folder has got, by project
        self._store: Store | None = None
        self._lock = threading.Lock()

    def store(self) -> Store:
        with self._lock:
            self._store = self._store or Store(empty_trash=moving.empty_trash)
            return self._store

    def project(self, project: int) -> ProjectStore:
        """Return a project by its id, or raise a MissingError if it has been deleted."""
        store = self.practice.store if self.practice.holds(project) else self.store()
        found = store.by_id(project)
        found.database.check()
        return found

    def move_tab(self, project: ProjectStore, tab: str, reviewer: str, case: int | None) -> None:
        """Keep the case that a tab has open from other people; with None, free the one it had."""
        with suppress(StorageError):  # a case can be read on a full disk too
            project.holds.move_tab(tab, reviewer, case)


service = Service()
