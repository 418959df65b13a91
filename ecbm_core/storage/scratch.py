"""Working folders that are named after their process, so that a killed one's can be cleared."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from ecbm_core.errors import storage_error
from ecbm_core.storage.paths import make_folder


def new_in(parent: Path) -> Path:
    """Return a name for a working folder of this process. The folder is not made."""
    return parent / f"{os.getpid()}-{uuid.uuid4().hex}"


def abandoned_in(parent: Path) -> list[Path]:
    """Return the working folders of processes that have ended."""
    owners = {folder: folder.name.partition("-")[0] for folder in parent.glob("*-*")}
    return [
        folder
        for folder, process in owners.items()
        if process.isdecimal() and not psutil.pid_exists(int(process))
    ]


def _packing(home: Path) -> Path:
    return home / "cache" / "packing"


def sweep_packing(home: Path) -> None:
    for folder in abandoned_in(_packing(home)):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def for_packing(home: Path) -> Iterator[Path]:
    """Yield an empty working folder that is on the home's own disk, and as private as the home."""
    sweep_packing(home)
    folder = new_in(_packing(home))
    try:
        make_folder(folder)
    except OSError as error:
        raise storage_error(error, home) from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
