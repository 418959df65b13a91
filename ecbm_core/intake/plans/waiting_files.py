"""The files of an upload, kept beside the record until somebody has applied or cancelled its plan.

Each upload has a folder, which has the name of its journal. Each file in it starts with a line that
says what it is, so that planning reads no pixels.
"""

import hashlib
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ecbm_core.data.tables.layouts import may_hold_boxes
from ecbm_core.errors import ImageError
from ecbm_core.images.files import ImageFile
from ecbm_core.intake import scans, views, waiting_tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf
from ecbm_core.progress import Progress, silent
from ecbm_core.schema import Spec
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore

_ARRIVING = ".arriving"  # an empty file, which is written anew while the upload goes on
_GIVEN_UP = 120  # seconds without a sign of it


class Kept(NamedTuple):
    path: Path
    addition: Addition

    @property
    def upload(self) -> str:
        return self.path.parent.name


Waiting = dict[Incoming, Kept]


class _Head(Spec):
    addition: Addition
    name: str
    outer: str
    source: str
    seen: tuple[str, ImageFile] | None
    is_whole: bool


def name_of(project: ProjectStore, addition: Addition) -> str:
    """Return the name of an upload's folder, and of its journal."""
    return project.additions.path_of(addition.key).name


def keep(project: ProjectStore, addition: Addition, file: Incoming) -> None:
    """Keep a file, in place of the same one in an earlier upload."""
    content, fields = file.read(), file._asdict()
    head = _Head(addition=addition, **{n: fields[n] for n in _Head.model_fields if n in fields})
    name = hashlib.sha256(file.path.encode(errors="replace") + content).hexdigest()[:32]
    path = project.waiting_files / name_of(project, addition) / name
    write_file(path, head.model_dump_json().encode() + b"\n" + content)
    for other in project.waiting_files.iterdir():
        if other != path.parent:
            discard([other / name])


def note_arriving(project: ProjectStore, addition: Addition, *, is_so: bool) -> None:
    """Say whether more of an upload may come. Until it has, its plan is not shown."""
    sign = project.waiting_files / name_of(project, addition) / _ARRIVING
    if is_so:
        write_file(sign, b"")
    else:
        discard([sign])


def _is_arriving(folder: Path) -> bool:
    with suppress(OSError):
        return time.time() - (folder / _ARRIVING).stat().st_mtime < _GIVEN_UP
    return False


@lru_cache(maxsize=250_000)
def _head_of(path: Path, stamp: int) -> _Head:
    with path.open("rb") as file:
        return _Head.model_validate_json(file.readline())


def _content(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes().partition(b"\n")[2]
    except OSError as error:
        raise ImageError(f"{name} has just been used or discarded.") from error


def _within(folders: Iterable[Path]) -> Waiting:
    found = {}
    for path in (path for folder in folders for path in folder.glob("[!.]*")):
        with suppress(OSError, ValueError):  # somebody has just applied it
            fields = dict(head := _head_of(path, path.stat().st_mtime_ns))
            del fields["addition"]
            file = Incoming(read=partial(_content, path, head.name), **fields)
            found[file] = Kept(path, head.addition)
    return dict(sorted(found.items(), key=lambda pair: pair[0].path))


def listed(project: ProjectStore) -> Waiting:
    """Return the files of the uploads that have ended, in the order of their names."""
    return _within(each for each in project.waiting_files.glob("*") if not _is_arriving(each))


def of_addition(project: ProjectStore, addition: Addition) -> Waiting:
    return _within([project.waiting_files / name_of(project, addition)])


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more
            path.parent.rmdir()


def cancel(project: ProjectStore, upload: str) -> None:
    """Delete all that waits of the upload of this name, with the choices about its tables."""
    shutil.rmtree(project.waiting_files / upload, ignore_errors=True)
    for table in waiting_tables.of_addition(project, upload):
        shutil.rmtree(table.parent, ignore_errors=True)


def forget(project: ProjectStore, image: str) -> None:
    """Delete all that waits and is about an image, which is about to be deleted: its own file, and
    the masks and files of boxes that are named after it."""
    is_its = scans.is_named_after(project, image)
    for mask in project.waiting_masks.listed():
        if is_its(mask.name):
            project.waiting_masks.drop(mask)
    waiting = _within(project.waiting_files.glob("*"))
    # An upload that brings other pictures may have a namesake of the image, with its own masks.
    with_pictures = {
        kept.upload
        for file, kept in waiting.items()
        if file.seen and not file.seen[1].is_mask and not project.images.find(file.seen[0])
    }
    for file, kept in waiting.items():
        path = file.path.rpartition(".")[0] if may_hold_boxes(file.name) else file.path
        is_marking = kept.upload not in with_pictures and (not file.seen or file.seen[1].is_mask)
        if (file.seen and file.seen[0] == image) or (is_marking and is_its(path)):
            discard([kept.path])


def apply(
    project: ProjectStore,
    waiting: Waiting,
    progress: Progress = silent,
    *,
    scan_of: Mapping[str, str] | None = None,
    frames: CasesOf | None = None,
    series: CasesOf | None = None,
) -> list[Added]:
    """Add these files, and return what came of each upload. `scan_of` is as in `add_files`, and
    `frames` and `series` as in `add_paths`."""
    uploads: dict[Addition, list[Incoming]] = defaultdict(list)
    has_pictures = {k.addition for f, k in waiting.items() if f.seen and not f.seen[1].is_mask}
    for file in sorted(waiting, key=lambda file: waiting[file].addition not in has_pictures):
        uploads[waiting[file].addition].append(file)
    results = []
    for addition, files in uploads.items():
        added = add_files(
            project, files, progress, addition=addition, scan_of=scan_of, frames=frames
        )
        if series:
            added.notes += views.arrange_series(project, views.in_series(added.in_series), series)
        discard(waiting[file].path for file in files)
        note_arriving(project, addition, is_so=False)
        results.append(added)
    return results
