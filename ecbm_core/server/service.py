"""What every tab shares: the store, the practice projects, and the work in the background."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ecbm_core.errors import MissingError, StorageError
from ecbm_core.exchange import moving
from ecbm_core.progress import Progress, Step
from ecbm_core.server.background import Background
from ecbm_core.server.practice import Practice
from ecbm_core.store.home import Store
from ecbm_core.store.people.accounts import Accounts, KeyKind
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import Person


class Service:
    def __init__(self) -> None:
        self.run = uuid.uuid4().hex  # by which a tab can tell that the server was restarted
        self.practice = Practice()
        self.background = Background(self.store)
        self.adding: dict[int, Step] = {}  # how far an addition has got, by project
        self._store: Store | None = None
        self._accounts: Accounts | None = None
        self._lock = threading.Lock()

    def store(self) -> Store:
        with self._lock:
            self._store = self._store or Store(empty_trash=moving.empty_trash)
            return self._store

    def accounts(self) -> Accounts:
        with self._lock:
            self._accounts = self._accounts or Accounts()
            return self._accounts

    def person_with(self, key_id: str, kind: KeyKind) -> Person | None:
        """Return whose session or API token this is; None if there is none, or it has ended."""
        account = self.accounts().holder(key_id, kind)
        return account and Person(
            account.name, True, account.is_lead or not self.accounts().has_lead()
        )

    def running_studies(self) -> list[ProjectStore]:
        """Return the projects in which a study is running. They are read afresh each time, since
        another process may have started or imported one."""
        found = []
        with suppress(StorageError):
            for project in self.store().unordered():
                with suppress(StorageError, MissingError):  # one that can't be read hides no other
                    if project.study.design().is_running:
                        found.append(project)
        return found

    def project(self, project: int) -> ProjectStore:
        """Return a project by its id, or raise a MissingError if it has been deleted."""
        store = self.practice.store if self.practice.holds(project) else self.store()
        found = store.by_id(project)
        found.database.check()
        return found

    @contextmanager
    def showing_progress(self, project: ProjectStore) -> Iterator[Progress]:
        """Yield what tells a project's tabs how far a long step has got."""
        latest = None

        def show(step: Step) -> None:
            nonlocal latest
            latest = self.adding[project.id] = step

        try:
            yield show
        finally:
            if self.adding.get(project.id) is latest:  # and no other request's
                self.adding.pop(project.id, None)

    def move_tab(self, project: ProjectStore, tab: str, reviewer: str, case: int | None) -> None:
        """Keep the case that a tab has open from other people; with None, free the one it had."""
        with suppress(StorageError):  # a case can be read on a full disk too
            project.holds.move_tab(tab, reviewer, case)


service = Service()
