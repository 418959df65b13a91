"""ZIP files, within limits. Nothing is ever written outside the folder that was given."""

import errno
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ecbm_core.errors import DataError, storage_error
from ecbm_core.storage.folders import is_clutter, readable_name
from ecbm_core.storage.paths import make_folder

MAX_FILES = 300_000
MAX_UNPACKED = 20 * 1024**3
MAX_RATIO = 200  # of unpacked to packed size
_ANY_RATIO_UP_TO = 100 * 1024**2  # bytes unpacked
_ENCRYPTED = 0x1  # among an entry's flags
_UTF_8 = 0x800
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


class OpenArchive(NamedTuple):
    archive: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]  # its files by relative path, without clutter


@contextmanager
def opened(source: Path | IO[bytes], *, any_size: bool = False) -> Iterator[OpenArchive]:
    """Open a ZIP. Raise a DataError if it is over the limits, or an entry points outside it."""
    try:
        archive = zipfile.ZipFile(source)
    except (*DAMAGE, OSError, ValueError) as error:
        raise DataError("The ZIP is damaged or is not a ZIP. Pack the files again.") from error
    with archive:
        entries = archive.infolist()
        _check_size(entries, any_size=any_size)
        yield OpenArchive(archive, _members(entries))


def _check_size(entries: list[zipfile.ZipInfo], *, any_size: bool) -> None:
    packed = sum(entry.compress_size for entry in entries)
    unpacked = sum(entry.file_size for entry in entries)
    if not any_size and (len(entries) > MAX_FILES or unpacked > MAX_UNPACKED):
        raise DataError(
            f"The ZIP is over the limit of {MAX_FILES:,} files or {MAX_UNPACKED // 1024**3} GB "
            "unpacked. Split it, or use a folder."
        )
    if unpacked > _ANY_RATIO_UP_TO and unpacked > MAX_RATIO * packed:
        raise DataError(f"The ZIP would grow over {MAX_RATIO} times when unpacked. Use a folder.")


def _points_outside(path: PurePosixPath) -> bool:
    has_drive = bool(path.parts) and ":" in path.parts[0]
    return path.is_absolute() or has_drive or ".." in path.parts


def _name_of(entry: zipfile.ZipInfo) -> str:
    """Return an entry's name. The Finder and Linux's `zip` write UTF-8 without saying so."""
    name = entry.filename
    if not entry.flag_bits & _UTF_8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return readable_name(name)


def _members(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for entry in entries:
        path = PurePosixPath(_name_of(entry).replace("\\", "/"))
        if _points_outside(path):
            raise DataError(f"The ZIP entry '{path}' points outside the ZIP. Pack the files again.")
        if entry.flag_bits & _ENCRYPTED:
            raise DataError("The ZIP has a password. Pack the files again without one.")
        is_folder = not path.parts or entry.filename.endswith(("/", "\\"))
        if not is_folder and not is_clutter(path):
            members[str(path)] = entry
    return members


def extract(source: Path | IO[bytes], folder: Path, *, any_size: bool = False) -> None:
    """Unpack as plain files: a link becomes a file that holds its target's name. With `any_size`,
    the only limit on the number and the size of the files is the disk's free space."""
    with opened(source, any_size=any_size) as (archive, members):
        try:
            needed = sum(entry.file_size for entry in members.values())
            if any_size and needed > shutil.disk_usage(folder.parent).free:
                raise OSError(errno.ENOSPC, "no room")
            for name, entry in members.items():
                target = folder / name
                if not target.resolve().is_relative_to(folder.resolve()):
                    raise DataError(f"The ZIP entry '{name}' points outside the ZIP.")
                make_folder(target.parent)
                with archive.open(entry) as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
        except DAMAGE as error:
            raise DataError(f"'{name}' in the ZIP is damaged. Pack the files again.") from error
        except OSError as error:
            raise storage_error(error, folder) from error
