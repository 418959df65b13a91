"""Deleting a folder in two steps: a rename, which is all or nothing and needs no free space, and
then the removal, which any later start can finish."""

import math
import os
import shutil
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ecbm_core.storage import scratch
from ecbm_core.store.layout import BEFORE_UPGRADE, RECORD

_PREFIX = ".deleted-"
_LOCK = ".removing"
_OLD_COPIES_SECONDS = 30 * 24 * 3600


def put(folder: Path, home: Path) -> None:
    with suppress(FileNotFoundError):
        folder.rename(home / "projects" / f"{_PREFIX}{uuid.uuid4().hex[:8]}")


def put_old_copies(home: Path) -> None:
    """Give up the files from before an upgrade, since they would keep what is being deleted."""
    put(home / BEFORE_UPGRADE, home)


def put_what_has_expired(home: Path) -> None:
    with suppress(OSError):
        for note in list(home.glob("uploads/*/upload.json")):  # of an earlier release's Train page
            put(note.parent, home)
        if time.time() - (home / BEFORE_UPGRADE).stat().st_mtime > _OLD_COPIES_SECONDS:
            put_old_copies(home)


def put_if_blank(folder: Path, home: Path) -> None:
    """Give up a deleted project's folder that late work has made again, as by taking a lock. One
    with any content stays: somebody may be copying it in."""
    with suppress(OSError):
        has_content = any(path.is_file() and path.stat().st_size for path in folder.rglob("*"))
        if not has_content and not folder.is_symlink():
            put(folder, home)


def empty(home: Path, seconds: float = math.inf) -> bool:
    """Remove what has been put in the trash, and what killed processes were working on. Return
    False if pictures are left after so many `seconds`; all else is gone by then."""
    deadline, is_done = time.monotonic() + seconds, True
    for folder in list((home / "projects").glob(f"{_PREFIX}*")):
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(folder / _LOCK, timeout=0))
            except Timeout:  # another process is removing it, which may take minutes
                continue
            except OSError:  # the disk is too full for the lock's file
                pass
            if not _remove_content(folder, deadline):
                is_done = False
                continue
        with suppress(OSError):
            folder.unlink()  # if it was a link to another disk
        shutil.rmtree(folder, ignore_errors=True)
    scratch.sweep_packing(home)
    return is_done


def _remove_content(folder: Path, deadline: float) -> bool:
    for path in (folder / RECORD, folder / f"{RECORD}-wal"):
        with suppress(OSError):  # a process that has it open would keep its content on the disk
            if path.lstat().st_nlink == 1 and not path.is_symlink():
                os.truncate(path, 0)
    for path in list(folder.glob("*")):
        if path.name not in ("pictures", _LOCK):
            with suppress(OSError):
                path.unlink()
            shutil.rmtree(path, ignore_errors=True)
    for part in list(folder.glob("pictures/*")):
        if time.monotonic() > deadline:
            return False
        shutil.rmtree(part, ignore_errors=True)
    return True
