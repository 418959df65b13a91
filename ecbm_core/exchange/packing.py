"""A whole project as one file.

It is a ZIP of the project's folder, with the models that people chose for it in
`library/<version>/`. It lacks what is derived, the backups, and tables that wait to be applied,
which still have all their columns.
"""

import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from ecbm_core.errors import DamagedError, DataError
from ecbm_core.model import finding, library
from ecbm_core.model.folder import MANIFEST
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.names import free_name
from ecbm_core.storage import scratch
from ecbm_core.storage.archives import extract
from ecbm_core.storage.database import explained
from ecbm_core.storage.files import link_or_copy, new_folder
from ecbm_core.storage.paths import picture_path
from ecbm_core.store.home import Store
from ecbm_core.store.layout import NAME, RECORD
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.upkeep import packed_records

SUFFIX = ".ecbm"
_AS_THEY_ARE = (
    "estimates.json",
    "models/[!.]*/*/[!.]*",
    "waiting-masks/[!.]*",
)


def pack(project: ProjectStore, file: IO[bytes], progress: Progress = silent) -> int:
    """Write a project as it is at this moment, whoever is working on it. Return how many of its
    pictures are missing or damaged."""
    missing = 0
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(NAME, project.name)
        with project.backups.copy_of_record() as copy:
            checksums = packed_records.prepare(copy)
            archive.write(copy, RECORD, zipfile.ZIP_DEFLATED, compresslevel=1)
        for path in _plain_files(project.folder):
            with suppress(FileNotFoundError):  # a mask has found its scan, or a model is replaced
                archive.write(path, path.relative_to(project.folder))
        chosen = (models.find(use) for use in project.history.entries() if not use.is_learned)
        for version, model in {model.version: model for model in chosen if model}.items():
            for name in (MANIFEST, *model.manifest.files):
                archive.write(model.folder / name, f"library/{version}/{name}")
        for done, (picture, checksum) in enumerate(checksums.items(), 1):
            if content := project.pictures.sound_content(picture, checksum):
                archive.writestr(picture_path(picture, Path("pictures")).as_posix(), content)
            else:
                missing += 1
            progress(Step("Packing", done, len(checksums)))
    project.database.check()  # it may have been deleted meanwhile
    return missing


def _plain_files(folder: Path) -> list[Path]:
    return [path for pattern in _AS_THEY_ARE for path in folder.glob(pattern) if path.is_file()]


def unpack(
    store: Store, source: Path | IO[bytes], name: str | None = None, progress: Progress = silent
) -> ProjectStore:
    """Add a packed project under a new id. It appears whole or not at all. The models that people
    chose for it join the library, if they are new."""
    if isinstance(source, Path) and not source.is_file():
        raise DataError(f"There is no file {source}. Check the path.")
    if name:
        store.check_free(name)
    with scratch.for_packing(store.folder) as work, explained(work):
        progress(Step("Unpacking"))
        extract(source, work / "packed", any_size=True)
        draft = ProjectStore(work / "project", 0)
        with closing(draft.database):
            try:
                files = packed_records.in_present_format(work / "packed", work / "migrated")
                name = name or (files / NAME).read_text("utf-8").strip()
                store.check_free(name)
                pictures = _assemble(files, draft, progress)
            except (DamagedError, FileNotFoundError, LookupError, TypeError, ValueError) as error:
                raise packed_records.damaged() from error
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IO")):
                    raise
                raise packed_records.damaged() from error
            _install_chosen(files / "library", draft)
        project = store.publish(draft.folder, name)
    project.pictures.share(pictures)
    project.backups.make_if_due()
    return project


def _assemble(files: Path, draft: ProjectStore, progress: Progress) -> list[str]:
    """Make a project's folder from a pack's files. Return its pictures."""
    draft.folder.mkdir()
    packed_records.take_in(files / RECORD, draft.database.path)
    for read in (draft.record, draft.study.design, draft.learning.settings, draft.settings.display):
        read()  # which raises if its JSON is damaged
    for path in [*_plain_files(files), *files.glob("derived/features/*/*")]:
        _move(path, draft.folder / path.relative_to(files))
    pictures = draft.images.pictures()
    for done, picture in enumerate(pictures, 1):
        with suppress(FileNotFoundError):  # it was missing when it was packed
            _move(picture_path(picture, files / "pictures"), draft.pictures.path(picture))
        progress(Step("Unpacking", done, len(pictures)))
    return pictures


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _install_chosen(folder: Path, project: ProjectStore) -> None:
    """Add the new models to the library. Where several had one name, the latest gets it."""
    packed: dict[str, Model] = {}
    for model in (Model(manifest.parent) for manifest in folder.glob(f"*/{MANIFEST}")):
        packed |= dict.fromkeys([*model.manifest.replaces, model.weights_version], model)
        packed[model.version] = model
    for use in project.history.entries():
        found = None if use.is_learned else packed.get(use.version)
        if found and finding.by_version(found.version) is None:
            with new_folder(library.folder_for(free_name(use.name, library.available()))) as new:
                for file in (MANIFEST, *found.manifest.files):
                    link_or_copy(found.folder / file, new / file)
