"""The files in a folder or a ZIP, to be read one at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

from ecbm_core.data.tables import sheets
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.limits import check_bytes, read_bytes
from ecbm_core.storage import archives
from ecbm_core.storage.folders import files_under, readable_name


class Incoming(NamedTuple):
    name: str
    read: Callable[[], bytes]
    stored_as: str | None = None  # its id, if it is one of ECBM's own stored pictures
    folder: str = ""  # the name of the folder that was added, which `name` leaves out
    source: str = ""  # the whole path of that folder, or of its ZIP, as far as it is known


def is_table(name: str) -> bool:
    return name.lower().endswith(sheets.SUFFIXES)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def from_path(path: Path, name: str | None = None) -> Incoming:
    """Return a file to add. `name` is its path within the folder that was added."""
    name = readable_name(name or path.name)
    outside = path.absolute().parts[: -len(PurePosixPath(name).parts)]
    folder, source = outside[-1] if outside else "", _source_of(Path(*outside))
    return Incoming(name, partial(read_bytes, path), folder=folder, source=source)


def _source_of(path: Path) -> str:
    return readable_name("/".join(Path(os.path.normpath(path.absolute())).parts[1:]))


def _unzip(archive: ZipFile, entry: ZipInfo) -> bytes:
    check_bytes(entry.file_size, entry.filename)
    try:
        return archive.read(entry)
    except archives.DAMAGE as error:
        raise ImageError(f"{entry.filename} is damaged in the ZIP. Pack it again.") from error


@contextmanager
def incoming(
    source: Path | IO[bytes], *, tables: bool = False, zip_name: str = ""
) -> Iterator[list[Incoming]]:
    """Yield a folder's or a ZIP's files, with or without its `tables`; or a single file. A ZIP that
    is given without a path is known by `zip_name`."""
    if isinstance(source, Path) and not source.exists():
        raise DataError(f"There is no {source}. Check the path.")
    if isinstance(source, Path) and source.is_dir():
        root = source.resolve()
        files = [from_path(path, path.relative_to(root).as_posix()) for path in files_under(root)]
        yield [file for file in files if tables or not is_table(file.name)]
    elif isinstance(source, Path) and not is_zip(source.name):
        yield [] if is_table(source.name) else [from_path(source)]
    else:
        zip_name = _source_of(source) if isinstance(source, Path) else zip_name
        with archives.opened(source) as (archive, members):
            yield [
                Incoming(name, partial(_unzip, archive, entry), source=zip_name)
                for name, entry in members.items()
                if tables or not is_table(name)
            ]
