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
from ecbm_core.images.files import ImageFile
from ecbm_core.images.limits import check_bytes, read_bytes
from ecbm_core.images.paths import is_named_as_mask, whole_path
from ecbm_core.storage import archives
from ecbm_core.storage.folders import files_under, readable_name, system_folder_in


class Incoming(NamedTuple):
    name: str
    read: Callable[[], bytes]
    stored_as: str | None = None  # its id, if it is one of ECBM's own stored pictures
    outer: str = ""  # the folder or the ZIP that was added, which `name` leaves out
    source: str = ""  # the whole path of that folder, or of its ZIP, as far as it is known
    seen: tuple[str, ImageFile] | None = None  # its id and what it shows, once it has been decoded
    credit: str | None = None  # of the known data set that it is an image of

    @property
    def is_whole(self) -> bool:
        """Whether it is known to be one case, and so neither a mask nor a field."""
        return self.credit is not None

    @property
    def path(self) -> str:
        """Its whole relative path, by which it is matched."""
        return whole_path(self.outer, self.name)


def is_table(name: str) -> bool:
    return name.lower().endswith(sheets.SUFFIXES)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def from_path(path: Path, name: str | None = None, outer: str = "") -> Incoming:
    """Return a file to add. `name` is its path within the folder that was added."""
    name = readable_name(name or path.name)
    outside = path.absolute().parts[: -len(PurePosixPath(name).parts)]
    if not outer and outside and is_named_as_mask(whole_path(outside[-1], "")):
        outer = outside[-1]
    return Incoming(
        name, partial(read_bytes, path), None, readable_name(outer), _source_of(Path(*outside))
    )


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
    source: Path | IO[bytes],
    *,
    tables: bool = False,
    zip_name: str = "",
    outer: str = "",
    clutter: list[str] | None = None,
) -> Iterator[list[Incoming]]:
    """Yield a folder's or a ZIP's files, with or without its `tables`; or a single file. A ZIP that
    is given without a path is known by `zip_name`. `outer` is what to keep before the names, and
    `clutter` gains the folders that are left out."""
    if isinstance(source, Path) and not source.exists():
        raise DataError(f"There is no {source}. Check the path.")
    if isinstance(source, Path) and source.is_dir():
        root = source.resolve()
        depth, origin = len(root.parts), _source_of(root)
        files = [
            Incoming(
                readable_name("/".join(path.parts[depth:])),
                partial(read_bytes, path),
                None,
                outer or readable_name(root.name),
                origin,
            )
            for path in files_under(root, clutter=clutter)
        ]
        yield [file for file in files if tables or not is_table(file.name)]
    elif isinstance(source, Path) and not is_zip(source.name):
        yield [] if is_table(source.name) else [from_path(source, outer=outer)]
    else:
        zip_name = _source_of(source) if isinstance(source, Path) else zip_name
        with archives.opened(source) as (archive, members):
            outer = outer or PurePosixPath(zip_name).stem
            above, _, own = outer.rpartition("/")
            if all(name.startswith(f"{own}/") for name in members):  # a folder that was zipped
                outer = above
            if clutter is not None:
                clutter += filter(
                    None, map(system_folder_in, map(PurePosixPath, archive.namelist()))
                )
            yield [
                Incoming(name, partial(_unzip, archive, entry), None, outer, zip_name)
                for name, entry in members.items()
                if tables or not is_table(name)
            ]
