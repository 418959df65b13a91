"""Deleting a folder in two steps: a rename, which is all or nothing and needs no free space, and
then the removal, which any later start can finish."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from ecbm_core.storage import scratch
from ecbm_core.store.layout import BEFORE_UPGRADE, RECORD

_PREFIX = ".deleted-"


def put(folder: Path, home: Path) -> None:
    with suppress(FileNotFoundError):
        folder.rename(home / "projects" / f"{_PREFIX}{uuid.uuid4().hex[:8]}")


def put_old_copies(home: Path) -> None:
    """Give up the files from before an upgrade, since they would keep what is being deleted."""
    put(home / BEFORE_UPGRADE, home)


def empty(home: Path) -> None:
    """Remove what has been put in the trash, and what killed processes were working on."""
    for folder in list((home / "projects").glob(f"{_PREFIX}*")):
        # A process that has the record open would keep its content on the disk.
        for name in (RECORD, f"{RECORD}-wal"):
            with suppress(OSError):
                if (folder / name).lstat().st_nlink == 1 and not (folder / name).is_symlink():
                    os.truncate(folder / name, 0)
        if folder.is_symlink():  # somebody had moved it to another disk
            shutil.rmtree(folder.resolve(), ignore_errors=True)
            folder.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
    scratch.sweep_packing(home)
