"""One connection to a project's record, which threads share."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic_core

from ecbm_core.errors import DamagedError, MissingError, StorageError
from ecbm_core.images.boxes import Box
from ecbm_core.records import form
from ecbm_core.records.clock import now
from ecbm_core.schema import Array
from ecbm_core.storage.database import connect, explained
from ecbm_core.store.layout import BACKUPS, FORMAT, NAME, RECORD, create_tables


@cache
def _upsert(table: str, names: tuple[str, ...]) -> str:
    columns = ", ".join(names)
    values = ", ".join(f":{name}" for name in names)
    updates = ", ".join(f"{name} = :{name}" for name in names)
    return f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO UPDATE SET {updates}"


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_mtime_ns


class Database:
    """A record's connection. It is made on first use, and again if the file is replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._damaged = (0, 0)  # the file's inode and time, when it was found to be damaged
        self.has_written = False
        self._writer: int | None = None  # the thread that is within a writing transaction
        self._holder: int | None = None  # and the one that is within any
        self._lock = threading.RLock()
        self._noting: dict[int, Callable[[str, Any], None]] = {}  # by thread

    def create(self, questions: form.Form) -> None:
        with explained(self.path), closing(connect(self.path)) as connection:
            create_tables(connection)
            sql = "INSERT INTO project (created, form) VALUES (?, ?)"
            connection.execute(sql, (now(), questions.to_json()))

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Keep this process from using the record, while its file is moved."""
        with self._lock:
            self.close()
            yield

    @property
    def is_deleted(self) -> bool:
        """Whether the project is gone: its folder has no name, no record and no backup."""
        folder = self.path.parent
        return not (self.path.exists() or (folder / NAME).exists() or self._has_backup())

    def _has_backup(self) -> bool:
        return any((self.path.parent / BACKUPS).glob("*.gz"))

    def check(self) -> None:
        """Raise unless the record is there. An open connection would not notice that it is gone."""
        with self._lock, self.explained():
            if self._connection and self._connection.in_transaction:
                return
            status = self.path.stat() if self.path.exists() else None
            if not (status and status.st_size) or _stamp(status) == self._damaged:
                self.close()
                raise DamagedError
            if status.st_ino != self._inode:
                self.close()
            self._inode = status.st_ino

    def stop_if_damaged(self) -> None:
        """Refuse a damaged record until its file changes. Writes to it could go on succeeding,
        and a restore would lose them all."""
        with self.closed():
            if not self.is_sound() and self.path.exists():
                self._damaged = _stamp(self.path.stat())

    def is_sound(self) -> bool:
        """Read the whole record, through a connection of its own, to see that it is undamaged."""
        with suppress(DamagedError), closing(Database(self.path)) as other:
            return other.value("PRAGMA quick_check") == "ok"
        return False

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure into an error that says what has become of the project."""
        try:
            with explained(self.path):
                yield
        except StorageError as error:
            if self.is_deleted:
                raise MissingError("This project has been deleted. Choose another.") from error
            if not isinstance(error, DamagedError):
                raise
            has_backup = self._has_backup()
            advice = (
                "Its latest backup can take its place."
                if has_backup
                else "There is no backup. Put a copy of your own in its place, or remove the "
                "project with `ecbm project delete`."
            )
            problem = f"This project's record, {RECORD}, is empty, missing or damaged. {advice}"
            raise DamagedError(problem, has_backup=has_backup) from error

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self.check()
            connection = connect(self.path)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found != FORMAT:
                connection.close()
                later = "This project was saved by a later release. Update ECBM to open it."
                raise StorageError(later) if found > FORMAT else DamagedError
            connection.row_factory = sqlite3.Row
            for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
                connection.execute(f"PRAGMA {pragma}")
            self._connection = connection
        return self._connection

    @property
    def is_writing(self) -> bool:
        """Whether this thread is within a transaction that may yet be rolled back."""
        return self._writer == threading.get_ident()

    @property
    def is_in_transaction(self) -> bool:
        """Whether this thread is, so that others are kept from the connection."""
        return self._holder == threading.get_ident()

    @contextmanager
    def transaction(self, *, writing: bool = True, durable: bool = True) -> Iterator[None]:
        """Write all or nothing, or read one moment's state. The outermost block decides how.

        A `durable` one is on disk when the block ends. Other threads wait meanwhile, so a long task
        opens a connection of its own.
        """
        with self._lock, self.explained():
            self.check()
            connection = self._connected()
            if connection.in_transaction:
                yield
                return
            if writing:
                self.has_written = True
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    self._holder = threading.get_ident()
                    self._writer = self._holder if writing else None
                    yield
            finally:
                self._writer = self._holder = None

    def run(self, sql: str, /, **parameters: object) -> list[sqlite3.Row]:
        try:
            with self._lock:
                return self._connected().execute(sql, parameters).fetchall()
        except (sqlite3.Error, StorageError):
            with self.explained():  # only now, since it costs as much as most queries
                raise

    def value(self, sql: str, /, **parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.run(sql, **parameters)
        return rows[0][0] if rows else None

    def columns(self, fields: list[str], source: str, /, **parameters: object) -> list[list[Any]]:
        """Return a list for each of `SELECT fields FROM source`.

        SQLite packs each into one JSON array, since a Python object for each row is what would
        cost.
        """
        packed = ", ".join(f"json_group_array({field})" for field in fields)
        return list(map(from_json, self.run(f"SELECT {packed} FROM {source}", **parameters)[0]))

    def numbers(self, field: str, source: str, /, **parameters: object) -> Array:
        """Return one column of whole numbers, in rising order."""
        return np.sort(np.array(self.columns([field], source, **parameters)[0], np.int64))

    def put(self, table: str, /, **fields: object) -> None:
        """Insert a row, or update the one that has its key."""
        self.run(_upsert(table, tuple(fields)), **fields)

    def form(self) -> form.Form:
        return form.from_json(self.value("SELECT form FROM project"))

    def touch(self, case: int) -> None:
        """Note that something about a case has changed, so that derived arrays read it again."""
        sql = "UPDATE cases SET revision = (SELECT revision FROM project) WHERE number = :case"
        self.run(sql, case=case)

    @contextmanager
    def noting_changes(self, note: Callable[[str, Any], None]) -> Iterator[None]:
        """Within the block, pass on what this thread tells `before_changing`."""
        self._noting[threading.get_ident()] = note
        try:
            yield
        finally:
            del self._noting[threading.get_ident()]

    def before_changing(
        self, kind: Literal["case", "image", "file"], thing: int | str | Path
    ) -> None:
        """Let an addition note how something is now, so that it can be undone."""
        if note := self._noting.get(threading.get_ident()):
            note(kind, thing)

    def forget_deleted(self) -> bool:
        """Empty the write-ahead log, which still holds the pages of deleted rows. Return False if a
        long read is using it: to wait for that would hold up every writer."""
        with closing(Database(self.path)) as other:
            other.run("PRAGMA busy_timeout = 20")
            return not other.value("PRAGMA wal_checkpoint(TRUNCATE)")


class Rows:
    """The base of the classes that read and write one part of the record."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._run, self._value, self._put = database.run, database.value, database.put


from_json = pydantic_core.from_json  # several times as fast as the standard library's


def to_json(value: object) -> str:
    return pydantic_core.to_json(value).decode()


def box_from(text: str) -> Box | None:
    return None if text == "null" else tuple(from_json(text))
