"""Copies of the review database, under `backups/`, and the way back to the latest.

A copy leaves out the features, which are most of the size and can be computed again.
"""

import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from ecbm_core.errors import DamagedError, StorageError
from ecbm_core.storage.database import explained
from ecbm_core.store.copies import copy_out
from ecbm_core.store.database import Database, to_json

INTERVAL = 600  # seconds
_KEPT = 3
_FORMAT_1 = "format-1.sqlite"


class Backups:
    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = database.parent / "backups"

    def _regular(self) -> list[Path]:
        return sorted(self.folder.glob("reviews-*.sqlite"))

    def latest(self) -> Path | None:
        oldest_first = [*self.folder.glob(_FORMAT_1), *self._regular()]
        return oldest_first[-1] if oldest_first else None

    def is_due(self) -> bool:
        regular = self._regular()
        return not regular or time.time() - _made(regular[-1]).timestamp() > INTERVAL

    def _draft(self) -> Path:
        """A name for a copy in the making. Those that a killed process left are cleared away."""
        self.folder.mkdir(exist_ok=True)
        for old in self.folder.glob(".draft-*"):
            if time.time() - old.stat().st_mtime > INTERVAL:
                old.unlink(missing_ok=True)
        return self.folder / f".draft-{uuid.uuid4().hex}"

    def make(self) -> None:
        with explained(self._database):
            draft = self._draft()
            try:
                copy_out(self._database, draft, features=False)
                draft.replace(self.folder / f"reviews-{time.time_ns()}.sqlite")
            finally:
                draft.unlink(missing_ok=True)
            for old in self._regular()[:-_KEPT]:
                old.unlink(missing_ok=True)

    def keep_format_1(self) -> None:
        """An exact copy, which the release that wrote it can open."""
        with explained(self._database), closing(Database(self._database)) as source:
            draft = self._draft()
            try:
                source.run("VACUUM INTO :path", path=str(draft))
                draft.replace(self.folder / _FORMAT_1)
            finally:
                draft.unlink(missing_ok=True)

    def forget(
        self, project: int, cases: Collection[int] | None, pictures: Collection[str]
    ) -> None:
        """Take deleted cases, or with None a whole project, out of every copy too."""
        for draft in self.folder.glob(".draft-*"):  # one in the making fails, and is made again
            with suppress(OSError):
                draft.unlink()
        for path in self._regular():
            with _deleted_if_damaged(path), closing(Database(path)) as copy, copy.transaction():
                if cases is None:
                    copy.run("DELETE FROM projects WHERE id = :project", project=project)
                for number in cases or ():
                    sql = "DELETE FROM cases WHERE project = :project AND number = :number"
                    copy.run(sql, project=project, number=number)
                for picture in pictures:
                    sql = "DELETE FROM images WHERE project = :project AND id = :id"
                    copy.run(sql, project=project, id=picture)
        for path in self.folder.glob(_FORMAT_1):
            self._forget_in_format_1(path, cases or (), pictures)

    def _forget_in_format_1(
        self, path: Path, cases: Collection[int], pictures: Collection[str]
    ) -> None:
        """It knows no projects, so a case stays if any still has it under the same number."""
        sql = """DELETE FROM main.cases AS old
            WHERE (
                id IN (SELECT value FROM json_each(:cases))
                OR image_id IN (SELECT value FROM json_each(:pictures))
            ) AND NOT EXISTS (
                SELECT 1 FROM live.cases WHERE project IN (SELECT id FROM live.projects)
                    AND number = old.id AND image = old.image_id
            )"""
        made = path.stat().st_mtime
        with suppress(DamagedError), closing(Database(path)) as copy:
            copy.run("ATTACH :path AS live", path=str(self._database))
            copy.run(sql, cases=to_json(list(cases)), pictures=to_json(list(pictures)))
            copy.run("DELETE FROM main.counts WHERE n = 0")
        with suppress(OSError):
            os.utime(path, (made, made))

    def describe_latest(self) -> str | None:
        latest = self.latest()
        return f"{_made(latest):%d %B %Y at %H:%M}" if latest else None

    def restore(self) -> None:
        """Put the latest copy in the database's place. What was there is moved aside."""
        latest = self.latest()
        if latest is None:
            raise StorageError("There is no backup to go back to.")
        with explained(self._database):
            draft = self._draft()
            shutil.copyfile(latest, draft)
            aside = self.folder / f"damaged-{time.time_ns()}"
            aside.mkdir()
            for path in self._database.parent.glob(f"{self._database.name}*"):
                path.rename(aside / path.name)
            draft.replace(self._database)


def _made(copy: Path) -> datetime:
    if copy.name == _FORMAT_1:
        return datetime.fromtimestamp(copy.stat().st_mtime)
    return datetime.fromtimestamp(int(copy.stem.removeprefix("reviews-")) / 1e9)


@contextmanager
def _deleted_if_damaged(copy: Path) -> Iterator[None]:
    """Nothing can be taken out of a damaged copy, and it is of no use."""
    try:
        yield
    except DamagedError:
        copy.unlink(missing_ok=True)
