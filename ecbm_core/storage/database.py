"""SQLite connections whose failures are explained."""

import errno
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ecbm_core.errors import DamagedError, StorageError, storage_error
from ecbm_core.storage.paths import make_folder

_PATIENCE = 30  # seconds to wait for another writer
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_CAUSES = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_READONLY: errno.EROFS,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
}
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_ADVICE = {
    **dict.fromkeys(_DAMAGE, "Restore it from a backup, or move it away to start afresh."),
    sqlite3.SQLITE_BUSY: "Another program is writing to it. Try again once that has finished.",
    sqlite3.SQLITE_IOERR: "Check that the disk is not full, and try again.",
}


def _code_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code, without the detail in the upper bits."""
    return error.sqlite_errorcode & 0xFF


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the disk's and SQLite's errors into a StorageError."""
    try:
        yield
    except OSError as error:
        raise storage_error(error, path.parent) from error
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # a fault in the code, not in the storage
    except sqlite3.DatabaseError as error:
        code = _code_of(error)
        if code in _CAUSES:
            raise storage_error(OSError(_CAUSES[code], str(error)), path.parent) from error
        kind = DamagedError if code in _DAMAGE else StorageError
        advice = _ADVICE.get(code, "Try again.")
        raise kind(
            f"Could not use {path}: {error}. {advice}",
            for_page=f"Could not use the server's records: {error}. {advice}",
        ) from error


def connect(path: Path) -> sqlite3.Connection:
    """Open a database in autocommit mode, with write-ahead logging so that readers never wait."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StorageError(
            f"ECBM needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Install a newer Python, such as conda-forge's."
        )
    with explained(path):
        make_folder(path.parent)
        connection = sqlite3.connect(
            path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
        )
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync can lose a commit
        return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch the log on. Retry, since SQLite doesn't wait when processes create a file together."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
