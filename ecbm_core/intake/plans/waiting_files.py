"""The files of an upload, kept beside the record until somebody has applied or cancelled its plan.

Each upload has a folder, which has the name of its journal. Each file in it starts with a line that
says what it is, so that planning reads no pixels.
"""

import hashlib
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from ecbm_core.data.tables.layouts import may_hold_boxes
from ecbm_core.errors import ImageError
from ecbm_core.images.files import ImageFile
from ecbm_core.images.paths import scan_stems, stem_of
from ecbm_core.intake import provenance, scans, views, waiting_tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Spec
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore

_ARRIVING = ".arriving"  # an empty file, which is written anew while the upload goes on
_GIVEN_UP = 600  # seconds without a sign of it


class WaitingUpload(NamedTuple):
    folder: Path
    addition: Addition
    files: dict[Incoming, Path]  # in the order of their names, each with where it is kept

    @property
    def name(self) -> str:
        return self.folder.name


class _Head(Spec):
    addition: Addition
    name: str
    outer: str
    source: str
    seen: tuple[str, ImageFile] | None
    credit: str | None


def folder_of(project: ProjectStore, addition: Addition) -> Path:
    return project.waiting_files / project.additions.path_of(addition.key).name


def keep(project: ProjectStore, addition: Addition, file: Incoming) -> None:
    content, fields = file.read(), file._asdict()
    head = _Head(addition=addition, **{n: fields[n] for n in _Head.model_fields if n in fields})
    name = hashlib.sha256(file.path.encode(errors="replace") + content).hexdigest()[:32]
    write_file(
        folder_of(project, addition) / name, f"{head.model_dump_json()}\n".encode() + content
    )


def mark_arriving(project: ProjectStore, addition: Addition) -> None:
    """Note that more of an upload may come. Until it has, neither its files nor its tables show."""
    write_file(folder_of(project, addition) / _ARRIVING, b"")


def mark_whole(project: ProjectStore, addition: Addition) -> None:
    """Note that all of an upload has come. It takes the place of any that it wholly repeats."""
    folder = folder_of(project, addition)
    own = {path.name for path in folder.glob("[!.]*")}
    for other in project.waiting_files.glob("*"):
        if other != folder and {path.name for path in other.glob("*")} <= own:
            shutil.rmtree(other, ignore_errors=True)
    (folder / _ARRIVING).unlink(missing_ok=True)


def state_of(project: ProjectStore, upload: str) -> Literal["arriving", "cut short", "whole"]:
    with suppress(OSError):
        silence = time.time() - (project.waiting_files / upload / _ARRIVING).stat().st_mtime
        return "arriving" if silence < _GIVEN_UP else "cut short"
    return "whole"


@lru_cache(maxsize=250_000)
def _head_of(path: Path, stamp: int) -> _Head:
    with path.open("rb") as file:
        return _Head.model_validate_json(file.readline())


def _content(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes().partition(b"\n")[2]
    except OSError as error:
        raise ImageError(f"{name} has just been used or discarded.") from error


def read(folder: Path) -> WaitingUpload:
    found, addition = {}, Addition()
    for path in folder.glob("[!.]*"):
        with suppress(OSError, ValueError):  # somebody has just applied it
            fields = dict(_head_of(path, path.stat().st_mtime_ns))
            addition = fields.pop("addition")
            found[Incoming(read=partial(_content, path, fields["name"]), **fields)] = path
    return WaitingUpload(
        folder, addition, dict(sorted(found.items(), key=lambda pair: pair[0].path))
    )


def listed(project: ProjectStore) -> list[WaitingUpload]:
    """Return the uploads that have files and are not arriving any more, the earliest first."""
    times = {}
    for folder in project.waiting_files.glob("*"):
        with suppress(OSError):
            if state_of(project, folder.name) != "arriving":
                times[folder] = folder.stat().st_mtime_ns
    return [each for each in map(read, sorted(times, key=times.__getitem__)) if each.files]


def cancel(project: ProjectStore, upload: str) -> None:
    """Delete all that waits of the upload of this name, with the choices about its tables. A table
    stays if another upload that still waits has brought it too."""
    waiting = {folder.name for folder in project.waiting_files.glob("*")} - {upload}
    for table in waiting_tables.of_addition(project, upload):
        if others := [each for each in waiting_tables.additions_of(table) if each in waiting]:
            waiting_tables.tie(table, others)
        else:
            shutil.rmtree(table.parent, ignore_errors=True)
    shutil.rmtree(project.waiting_files / upload, ignore_errors=True)


def forget(project: ProjectStore, image: str) -> None:
    """Delete all that waits and is about an image, which is about to be deleted: its own file, and
    the masks and files of boxes that are named after it, unless they came with a namesake."""
    is_its = scans.is_named_after(project, image)
    for mask in project.waiting_masks.listed():
        if is_its(mask.name):
            project.waiting_masks.drop(mask)
    for upload in map(read, project.waiting_files.glob("*")):
        pictures = {f: f.seen[0] for f in upload.files if f.seen and not f.seen[1].is_mask}
        others = {stem_of(file.name) for file, picture in pictures.items() if picture != image}
        for file, kept in upload.files.items():
            path = file.path.rpartition(".")[0] if may_hold_boxes(file.name) else file.path
            marks_it = file not in pictures and others.isdisjoint(scan_stems(path)) and is_its(path)
            if marks_it or pictures.get(file) == image:
                kept.unlink(missing_ok=True)


def apply(
    project: ProjectStore,
    upload: WaitingUpload,
    progress: Progress = silent,
    *,
    scan_of: Mapping[str, str] | None = None,
    frames: CasesOf | None = None,
    series: CasesOf | None = None,
) -> Added:
    """Add an upload's files. `scan_of` is as in `add_files`, and the rest as in `add_paths`."""
    files, addition = list(upload.files), upload.addition

    def on_step(step: Step) -> None:
        mark_arriving(project, addition)  # so that no other tab offers it meanwhile
        progress(step)

    try:
        added = add_files(
            project, files, on_step, addition=addition, scan_of=scan_of, frames=frames
        )
    finally:
        (upload.folder / _ARRIVING).unlink(missing_ok=True)
    if series:
        added.notes += views.arrange_series(project, views.in_series(added.in_series), series)
    for credit in {file.credit for file in files if file.credit}:
        credits = dict.fromkeys([provenance.of(project).credit, credit])
        provenance.change(project, credit=" ".join(credits).strip())
    shutil.rmtree(upload.folder, ignore_errors=True)
    return added
