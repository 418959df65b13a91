"""A record on its way into a pack, and out of one."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from ecbm_core.errors import DataError
from ecbm_core.store.layout import FORMAT, RECORD, create_tables
from ecbm_core.store.migrations import format_2

_FORMAT_2_RECORD = "project.sqlite"
_NO_PACK = "This file is not a packed project. Pack the project again."


def damaged() -> DataError:
    return DataError("The project in this file is damaged. Pack it again.")


def prepare(copy: Path) -> dict[str, int | None]:
    """Take this computer's paths out of a copy of a record. Return its pictures with their
    checksums."""
    with closing(sqlite3.connect(copy)) as record, record:
        record.execute("PRAGMA secure_delete = ON")
        record.execute("UPDATE models SET folder = '' WHERE NOT is_learned")
        sql = "SELECT mask, NULL FROM masks UNION ALL SELECT id, checksum FROM images"
        return dict(record.execute(sql))


def in_present_format(files: Path, spare: Path) -> Path:
    """Return a pack's files in the present format: these, or new ones in the folder `spare`."""
    if (files / RECORD).is_file():
        _check(files / RECORD, FORMAT, "project")
        return files
    _check(files / _FORMAT_2_RECORD, 2, "cases")
    format_2.migrate_pack(files, spare)
    return spare


def _check(path: Path, expected: int, table: str) -> None:
    if not path.is_file():
        raise DataError(_NO_PACK)
    with closing(sqlite3.connect(path)) as record:
        (found,) = record.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise DataError("A newer release packed this project. Update ECBM to open it.")
        kinds = dict(record.execute("SELECT name, type FROM sqlite_master"))
        if found != expected or table not in kinds or "view" in kinds.values():
            raise DataError(_NO_PACK)
        if record.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise damaged()


def copy_rows(source: Path, target: Path) -> None:
    """Copy a record's rows into new tables, so that every constraint is checked and none of the
    file's own triggers comes along."""
    with closing(sqlite3.connect(target, isolation_level=None)) as record:
        create_tables(record)
        record.execute("PRAGMA foreign_keys = ON")
        record.execute("ATTACH ? AS packed", [str(source)])
        record.execute("BEGIN")
        tables = "SELECT name FROM main.sqlite_master WHERE type = 'table' ORDER BY rowid"
        for (table,) in record.execute(tables).fetchall():
            columns = ", ".join(
                row[1] for row in record.execute(f"PRAGMA main.table_info({table})")
            )
            record.execute(f"INSERT INTO main.{table} SELECT {columns} FROM packed.{table}")
        record.execute("UPDATE main.models SET folder = '' WHERE NOT is_learned")
        counted = record.execute(
            "UPDATE main.project SET cases = (SELECT count(*) FROM main.cases)"
        )
        learned = record.execute("SELECT folder FROM main.models WHERE is_learned")
        is_inside = all(re.fullmatch(r"[\w, -]+/[\w, -]+", folder) for (folder,) in learned)
        if counted.rowcount != 1 or not is_inside:
            raise damaged()
        record.execute("COMMIT")
