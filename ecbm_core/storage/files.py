"""Writes that either happen whole or leave things as they were."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import IO

from ecbm_core.errors import storage_error
from ecbm_core.storage.paths import make_folder


def _beside(path: Path) -> Path:
    """A hidden, unused name in the same folder, from which a rename is a single step."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield an empty file that takes the place of `path` once the block has succeeded."""
    draft = _beside(path)
    try:
        make_folder(path.parent)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise storage_error(error, path.parent) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step."""
    with new_file(path) as file:
        file.write(content)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once the block has succeeded."""
    draft = _beside(path)
    old = _beside(path)
    try:
        make_folder(draft)
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
    except OSError as error:
        raise storage_error(error, path.parent) from error
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def when_written(path: Path) -> str:
    """Return when a file was last written, as people say it."""
    return f"{datetime.fromtimestamp(path.stat().st_mtime):%d %B %Y at %H:%M}"


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_or_blank(path: Path) -> str:
    """Return a file's SHA-256, or nothing if it can't be read: decoding it will report that."""
    try:
        status = path.stat()
        return _remembered_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return ""


@lru_cache(maxsize=10_000)
def _remembered_digest(path: Path, *version: int) -> str:
    """Cache a digest, since a page reads its table after every click. `version` is for the key."""
    return file_digest(path)


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Give a file a second name, or copy it on a disk that has no hard links."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
