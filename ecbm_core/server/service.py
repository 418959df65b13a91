"""What every tab shares: the store, the practice projects, and who has which case open."""

import threading
import uuid
from contextlib import suppress

from ecbm_core.progress import Step
from ecbm_core.server.background import Background
from ecbm_core.server.claims import Claims
from ecbm_core.server.learner import Learner
from ecbm_core.server.practice import Practice
from ecbm_core.store.home import Store, restore_backup
from ecbm_core.store.project import ProjectStore


class Service:
    def __init__(self) -> None:
        self.run = uuid.uuid4().hex  # by which a tab can tell that the server was restarted
        self.practice = Practice()
        self.claims = Claims()
        self.background = Background(self.store)
        self.learner = Learner(self.store, self.background)
        self.adding: dict[int, Step] = {}  # how far a ZIP or a folder has got, by project
        self._store: Store | None = None
        self._file = 0  # which file that is, by its inode
        self._lock = threading.RLock()

    def store(self) -> Store:
        """Opened again if its file has been emptied or replaced."""
        with self._lock:
            if self._store is not None:
                with suppress(OSError):
                    status = self._store.path.stat()
                    if status.st_size and status.st_ino == self._file:
                        return self._store
                self._store.check_not_lost()
                self._close()
            self._store = Store()
            self._file = self._store.path.stat().st_ino
            return self._store

    def _close(self) -> None:
        if self._store is not None:
            self._store.close()
            self._store = None

    def restore(self) -> str:
        """Returns when the backup was made."""
        with self._lock:
            self._close()
            return restore_backup()

    def store_of(self, project: int) -> Store:
        return self.practice.store if self.practice.holds(project) else self.store()

    def project(self, project: int) -> ProjectStore:
        """Raises a MissingError if it has been deleted."""
        found = self.store_of(project).by_id(project)
        found.record()
        return found


service = Service()
