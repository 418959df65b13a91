"""Brings a home of an earlier format up to date, wholly or not at all.

Formats 1 and 2 kept every project in `reviews.sqlite`. An upgrade takes three steps:

1. It builds the projects' folders in a working folder, from a copy of that database.
2. It sets the database's format to 3. A kill before this starts the upgrade again.
3. It moves the projects to their places, and the old files to `before-upgrade/`. A kill in between
   leaves the rest to the next start. A stub stays as `reviews.sqlite`, so that an earlier release
   refuses the home and does not start afresh in it.
"""

import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ecbm_core.errors import DamagedError, EcbmError, StorageError
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.records import form
from ecbm_core.records.names import free_name
from ecbm_core.storage.database import connect, explained
from ecbm_core.storage.files import when_written, write_file
from ecbm_core.store.layout import BEFORE_UPGRADE, FORMAT, NAME
from ecbm_core.store.migrations import format_1, format_2

DATABASE = "reviews.sqlite"
_WORK = "reviews.upgrade"
_OLD_FOLDERS = ("images", "learned", "waiting-masks", "backups", "cache/choices")


def upgrade(home: Path) -> bool:
    """Return whether the home had projects of an earlier format."""
    database, work = home / DATABASE, home / _WORK
    if _format_in_header(database) == FORMAT and not work.exists():
        return False
    with _locked(home):
        found = _format_of(home)
        if found > FORMAT:
            raise StorageError(
                f"{database} is in format {found}, and this release reads up to format {FORMAT}. "
                "Update ECBM to open it.",
                for_page="The records were saved by a later release. Update ECBM to open them.",
            )
        if found == 0:
            shutil.rmtree(work, ignore_errors=True)  # it may be half built
            _write_stub(database)
        elif found < FORMAT:
            _build(home, work)
        if not work.exists():
            return False
        _move_into_place(home, work)
        return True


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    with explained(home / DATABASE), FileLock(home / "projects" / ".lock"):
        yield


def _format_in_header(database: Path) -> int:
    """Read it without SQLite, which would write beside the file."""
    with suppress(OSError), database.open("rb") as file:
        header = file.read(64)
        if header.startswith(b"SQLite format 3"):
            return int.from_bytes(header[60:])
    return 0


def _format_of(home: Path) -> int:
    """Return 0 if there is no old record, as in a new home."""
    database = home / DATABASE
    if (found := _format_in_header(database)) >= FORMAT:
        return found
    is_lost = any(home.glob("images/??/[!.]*"))
    if database.is_file() and database.stat().st_size:
        try:
            with closing(connect(database)) as connection, explained(database):
                (found,) = connection.execute("PRAGMA user_version").fetchone()
        except DamagedError:  # only the stub, if there are projects of format 3 and no old images
            found, is_lost = 0, is_lost or not any(home.glob(f"projects/*/{NAME}"))
    if is_lost and not found:
        raise _damaged(home)
    return found


def _write_stub(database: Path) -> None:
    with closing(sqlite3.connect(":memory:")) as stub:
        stub.execute(f"PRAGMA user_version = {FORMAT}")
        write_file(database, stub.serialize())
    for journal in database.parent.glob(f"{DATABASE}-*"):
        journal.unlink()


def _build(home: Path, work: Path) -> None:
    """Build the upgraded projects in a hidden folder. An earlier release that is still running
    can't write meanwhile, and fails afterwards."""
    database, copy = home / DATABASE, work / "old" / DATABASE
    shutil.rmtree(work, ignore_errors=True)
    copy.parent.mkdir(parents=True)
    with closing(connect(database)) as guard:
        try:
            with explained(database):
                guard.execute("BEGIN IMMEDIATE")
                with closing(connect(database)) as old, closing(sqlite3.connect(copy)) as new:
                    old.backup(new)
                format_2.migrate_home(_in_format_2(copy, work), home, work / "projects")
                guard.execute("ALTER TABLE cases RENAME TO moved")
                guard.execute(f"PRAGMA user_version = {FORMAT}")
        except BaseException as error:
            shutil.rmtree(work, ignore_errors=True)
            if isinstance(error, DamagedError | sqlite3.IntegrityError):
                raise _damaged(home) from error
            raise
        guard.execute("COMMIT")


def _in_format_2(database: Path, work: Path) -> Path:
    with closing(sqlite3.connect(database)) as old:
        if old.execute("PRAGMA user_version").fetchone() == (2,):
            return database
        with closing(sqlite3.connect(work / "format-2.sqlite", isolation_level=None)) as new:
            format_1.migrate(
                old,
                new,
                of_queue=lambda queue: _facts(_model_of(queue)),
                of_version=lambda version: _facts(finding.by_version(version)),
            )
    return work / "format-2.sqlite"


def _model_of(queue: str) -> Model | None:
    """Return None if it is gone or damaged, since its reviews outlive it."""
    folder = Path(queue) if "/" in queue or "\\" in queue else library.available().get(queue)
    with suppress(EcbmError):
        return library.load(folder) if folder else None
    return None


def _facts(model: Model | None) -> format_1.ModelFacts | None:
    if model is None:
        return None
    questions = [(each.name, each.value_names, each.group) for each in form.of_schema(model.schema)]
    versions = model.version, model.weights_version
    return format_1.ModelFacts(model.name, *versions, str(model.folder), questions)


def _move_into_place(home: Path, work: Path) -> None:
    """Move the upgraded projects among the others. Somebody who went back to an earlier release has
    some projects twice, and keeps both."""
    projects, old = home / "projects", work / "old"
    for folder in list(work.glob("projects/*")):
        taken = {path.read_text("utf-8", "replace") for path in projects.glob(f"[!.]*/{NAME}")}
        if (name := (folder / NAME).read_text("utf-8")) in taken:
            write_file(folder / NAME, free_name(name, taken).encode())
        is_taken = (projects / folder.name).exists()
        folder.rename(projects / (str(1 + secrets.randbits(48)) if is_taken else folder.name))
    _write_stub(home / DATABASE)
    if old.exists():
        for folder in filter(Path.exists, (home / name for name in _OLD_FOLDERS)):
            with suppress(OSError):  # as when it is another disk, which then stays as it is
                folder.rename(old / folder.name)
        (home / BEFORE_UPGRADE).mkdir(exist_ok=True)
        old.rename(home / BEFORE_UPGRADE / f"{time.strftime('%Y-%m-%d')}-{secrets.token_hex(2)}")
    shutil.rmtree(work)


def _old_backups(home: Path) -> list[Path]:
    """Return the copies that format 2 made of its database, the latest first."""
    folder = home / "backups"
    return [*sorted(folder.glob("reviews-*.sqlite"))[::-1], *folder.glob("format-1.sqlite")]


def describe_old_backup(home: Path) -> str | None:
    """Return when the latest backup of a home that has not been upgraded was made."""
    return next(map(when_written, _old_backups(home)), None)


def _damaged(home: Path) -> DamagedError:
    problem = f"The record of reviews, {DATABASE}, is empty, missing or damaged."
    if when := describe_old_backup(home):
        return DamagedError(f"{problem} A backup of {when} can take its place.", has_backup=True)
    return DamagedError(
        f"{problem} There is no backup. Put a copy of your own in its place, or move it and the "
        "images folder beside it away to start afresh."
    )


def restore_old_backup(home: Path) -> str:
    """Replace the damaged database of an earlier format by its latest sound backup, and upgrade the
    home. Return when that backup was made."""
    for backup in _old_backups(home):
        when = when_written(backup)
        with _locked(home):
            if _format_in_header(home / DATABASE) == FORMAT:  # another process was first
                return when
            aside = home / "backups" / f"damaged-{time.time_ns()}"
            aside.mkdir()
            shutil.copyfile(backup, aside / "draft")
            for path in [home / DATABASE, *home.glob(f"{DATABASE}-*")]:
                with suppress(FileNotFoundError):
                    path.rename(aside / path.name)
            (aside / "draft").rename(home / DATABASE)
        with suppress(DamagedError):
            upgrade(home)
            return when
    raise StorageError("There is no backup to go back to.")
