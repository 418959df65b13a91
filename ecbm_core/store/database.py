"""One connection to a review database, which threads share."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pydantic_core

from ecbm_core.images.boxes import Box
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.storage.database import connect, explained
from ecbm_core.storage.recent import Recent


@cache
def _upsert(table: str, names: tuple[str, ...]) -> str:
    columns = ", ".join(names)
    values = ", ".join(f":{name}" for name in names)
    updates = ", ".join(f"{name} = :{name}" for name in names)
    return f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO UPDATE SET {updates}"


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = connect(path)
        self.connection.row_factory = sqlite3.Row
        self._lock = threading.RLock()
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
            self.run(f"PRAGMA {pragma}")

    def close(self) -> None:
        with self._lock:
            self.connection.close()

    @property
    def format(self) -> int:
        return self.run("PRAGMA user_version")[0]["user_version"]

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """What is written is on disk when the outermost block ends. What is read is of one moment.
        Other threads wait meanwhile, so a long task opens a connection of its own."""
        with self._lock, explained(self.path):
            if self.connection.in_transaction:
                yield
            else:
                with self.connection:
                    self.connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    yield

    def run(self, sql: str, /, **parameters: object) -> list[sqlite3.Row]:
        try:
            with self._lock:
                return self.connection.execute(sql, parameters).fetchall()
        except sqlite3.Error:
            with explained(self.path):  # only now, since it costs as much as most queries
                raise

    def put(self, table: str, fields: Mapping[str, object]) -> None:
        """Insert a row, or update the one that has its key."""
        self.run(_upsert(table, tuple(fields)), **fields)

    def forget_deleted(self) -> None:
        """Empty the write-ahead log, which still holds the pages of deleted rows."""
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")


class Rows:
    """The base of the classes that read and write one project's rows."""

    def __init__(self, database: Database, project: int) -> None:
        self._database = database
        self._project = project

    def _run(self, sql: str, /, **parameters: object) -> list[sqlite3.Row]:
        return self._database.run(sql, project=self._project, **parameters)

    def _value(self, sql: str, /, **parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self._run(sql, **parameters)
        return rows[0][0] if rows else None

    def _put(self, table: str, /, **fields: object) -> None:
        self._database.put(table, {"project": self._project} | fields)


from_json = pydantic_core.from_json  # several times as fast as the standard library's


def to_json(value: object) -> str:
    return pydantic_core.to_json(value).decode()


def box_from(text: str) -> Box | None:
    box = from_json(text)
    return box and tuple(box)


# By their JSON. A click reads back what it has just written, which is slow with hundreds of labels.
_WRITTEN = Recent[Labels](32)


def labels_to_json(labels: Labels) -> str:
    text = to_json({name: tuple(label) for name, label in labels.items()})  # plain ones are quicker
    _WRITTEN.put(text, dict(labels))
    return text


def labels_from_json(text: str) -> Labels:
    written = _WRITTEN.get(text)
    return dict(written) if written else labels_from(from_json(text))


def labels_from(cells: Mapping[str, list[Any]]) -> Labels:
    return {name: Label._make(cell) for name, cell in cells.items()}
