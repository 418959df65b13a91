"""A record on its way into a pack, and out of one."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from ecbm_core.errors import DataError
from ecbm_core.store.layout import FORMAT, RECORD
from ecbm_core.store.migrations import format_2
from ecbm_core.store.upkeep.rows import rebuilt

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


def take_in(source: Path, target: Path) -> None:
    """Make a record from a pack's. None of the file's own triggers or paths comes along."""
    with rebuilt(source, target) as record:
        record.execute("UPDATE main.models SET folder = '' WHERE NOT is_learned")
        learned = record.execute("SELECT folder FROM main.models WHERE is_learned")
        is_inside = all(re.fullmatch(r"[\w, -]+/[\w, -]+", folder) for (folder,) in learned)
        if record.execute("SELECT count(*) FROM main.project").fetchone() != (1,) or not is_inside:
            raise damaged()
