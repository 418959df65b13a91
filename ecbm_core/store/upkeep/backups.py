"""Compressed copies of a project's record, in its `backups/`, and the way back to the latest.

A copy holds only the rows, from which a restore builds the record again. It is named
`<its number>-<the record's revision>.sqlite.gz`, so that their order needs no clock. Those from
before the first case all have the number 0, and don't put off the next.
"""

import gzip
import logging
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ecbm_core.errors import DamagedError, MissingError, StorageError
from ecbm_core.storage.database import explained
from ecbm_core.storage.files import new_file, when_written
from ecbm_core.store.database import Database, Rows
from ecbm_core.store.layout import BACKUPS, RECORD
from ecbm_core.store.upkeep import rows

INTERVAL = 600  # seconds
_RETRY = 60
_KEPT = 3
_CHUNK = 2**20
_LOG = logging.getLogger("ecbm")


def _numbers(backup: Path) -> list[int]:
    """Return a backup's number and its revision."""
    return [int(part) for part in backup.name.partition(".")[0].split("-")]


class Backups(Rows):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.folder = database.path.parent / BACKUPS
        self._rest = (0.0, 0.0)  # between these times, none is due

    def _all(self) -> list[Path]:
        """Return the backups, the latest last."""
        return sorted(self.folder.glob("[0-9]*-*[0-9].sqlite.gz"), key=_numbers)

    def latest(self) -> Path | None:
        return next(reversed(self._all()), None)

    def describe_latest(self) -> str | None:
        """Return when the latest backup was made, in words."""
        return next(map(when_written, reversed(self._all())), None)

    @contextmanager
    def _draft(self, *, wait: bool = True) -> Iterator[Path]:
        """Yield a name for a copy in the making. There is one at a time, so any other is a killed
        process's."""
        with self._database.explained():
            self.folder.mkdir(exist_ok=True)
            with FileLock(self.folder / "lock", timeout=-1 if wait else 0):
                self._clear_drafts()
                try:
                    yield self.folder / ".draft"
                finally:
                    self._clear_drafts()

    def _clear_drafts(self) -> None:
        for path in self.folder.glob(".*"):
            path.unlink(missing_ok=True)

    @contextmanager
    def copy_of_record(self) -> Iterator[Path]:
        """Yield a copy of the record as it is at this moment, which goes when the block ends."""
        with self._draft() as draft:
            with closing(Database(self._database.path)) as source:
                source.run("VACUUM INTO :path", path=str(draft))
            yield draft

    def _make(self, draft: Path, *, keep: int) -> None:
        """Make a backup. Every row is read for it, so a damaged record raises and spoils no
        backup."""
        revision, earlier = rows.write_rows(self._database.path, draft), self._all()
        last = _numbers(earlier[-1])[0] if earlier else 0
        number = last + 1 if self._value("SELECT last_case FROM project") else 0
        with (
            draft.open("rb") as copy,
            new_file(self.folder / f"{number}-{revision}.sqlite.gz") as file,
            gzip.GzipFile("", "wb", compresslevel=5, fileobj=file) as packed,
        ):
            shutil.copyfileobj(copy, packed, _CHUNK)
        for old in self._all()[:-keep]:
            old.unlink()

    def make(self) -> None:
        with self._draft() as draft:
            self._make(draft, keep=_KEPT)

    def _is_due(self, now: float) -> bool:
        """Return whether it is time for a backup. A backup that seems to be from the future counts
        as old: the clock has been set back."""
        latest = self.latest()
        number, revision = _numbers(latest) if latest else (0, 0)
        made = latest.stat().st_mtime if latest and number else 0
        if made - 1 <= now < made + INTERVAL:
            self._rest = made - 1, made + INTERVAL
            return False
        return revision != self._value("SELECT revision FROM project")

    def make_if_due(self) -> None:
        """Make one if the record has changed and the latest is old. A failure is only logged, since
        the work itself has been saved; but a record that proves damaged takes no more work."""
        now = time.time()
        if self._rest[0] <= now < self._rest[1]:
            return
        try:
            if self._is_due(now):
                with self._draft(wait=False) as draft:
                    self._make(draft, keep=_KEPT)
        except (StorageError, MissingError, OSError) as error:
            self._rest = now, now + _RETRY
            if isinstance(error, DamagedError):
                self._database.stop_if_damaged()
            if not isinstance(error.__cause__, Timeout):  # else another process is making it
                _LOG.warning("No backup was made. %s", error)

    def forget_deleted(self) -> None:
        """Replace every copy by a new one, which lacks what has been deleted from the record."""
        with self._draft() as draft:
            for damaged in self.folder.glob("damaged-*"):
                shutil.rmtree(damaged)
            earlier = self._all()
            try:
                self._make(draft, keep=1)
            except DamagedError:
                raise  # the earlier ones are then all that is left of the work
            except StorageError as error:
                _LOG.warning("No backup was made. %s", error)
                for old in earlier:
                    old.unlink(missing_ok=True)
                self._rest = 0, 0

    def restore(self) -> str:
        """Put the latest sound backup in the record's place, and return when it was made. What was
        there is moved aside."""
        with self._draft() as draft:
            backup = next((each for each in self._all()[::-1] if _unpacked(each, draft)), None)
            if backup is None:
                raise StorageError("There is no backup to go back to.")
            record, aside = self._database.path, self.folder / f"damaged-{time.time_ns()}"
            aside.mkdir()
            with self._database.closed():
                for path in sorted(record.parent.glob(f"{RECORD}*")):
                    path.rename(aside / path.name)
                draft.rename(record)
            return when_written(backup)


def _unpacked(backup: Path, draft: Path) -> bool:
    """Write a backup's record to `draft`, with new revisions so that derived arrays are read again.
    Return False if the backup is damaged too."""
    source = draft.with_name(".rows")
    draft.unlink(missing_ok=True)
    try:
        with gzip.open(backup) as packed, source.open("wb") as file:
            shutil.copyfileobj(packed, file, _CHUNK)
        with explained(draft), rows.rebuilt(source, draft) as record:
            now = time.time_ns() // 1000
            record.execute("UPDATE main.project SET revision = max(revision + 1, ?)", [now])
            record.execute("UPDATE main.cases SET revision = (SELECT revision FROM main.project)")
    except (gzip.BadGzipFile, EOFError, zlib.error, DamagedError, sqlite3.IntegrityError):
        return False
    return True
