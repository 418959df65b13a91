"""A record's rows without its indexes and rules, which are a quarter of its size."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ecbm_core.store.database import Database
from ecbm_core.store.layout import FORMAT, create_tables

_TABLES = "SELECT name FROM main.sqlite_master WHERE type = 'table' ORDER BY rowid"


def write_rows(record: Path, target: Path) -> int:
    """Copy every row, as of one moment, to a new database. Return the record's revision."""
    with closing(Database(record)) as source:
        source.run("ATTACH :path AS copy", path=str(target))
        for pragma in ("journal_mode = OFF", "synchronous = OFF", f"user_version = {FORMAT}"):
            source.run(f"PRAGMA copy.{pragma}")
        with source.transaction(writing=False):  # which does not lock the record
            for (table,) in source.run(_TABLES):
                source.run(f"CREATE TABLE copy.{table} AS SELECT * FROM main.{table}")
            return source.value("SELECT revision FROM main.project")


@contextmanager
def rebuilt(source: Path, target: Path) -> Iterator[sqlite3.Connection]:
    """Copy rows into a new record, which checks every constraint. Yield it before the commit."""
    with closing(sqlite3.connect(target, isolation_level=None)) as record:
        create_tables(record)
        record.execute("PRAGMA foreign_keys = ON")
        record.execute("ATTACH ? AS source", [str(source)])
        record.execute("BEGIN")
        for (table,) in record.execute(_TABLES).fetchall():
            columns = [row[1] for row in record.execute(f"PRAGMA main.table_info({table})")]
            record.execute(
                f"INSERT INTO main.{table} SELECT {', '.join(columns)} FROM source.{table}"
            )
        record.execute("UPDATE main.project SET cases = (SELECT count(*) FROM main.cases)")
        yield record
        record.execute("COMMIT")
