"""A whole project as one file: its rows, its pictures, and the models of its history.

It is a ZIP of `project.sqlite`, `images/<id>` and `models/<version>/`.
"""

import shutil
import zipfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ecbm_core.errors import DamagedError, DataError
from ecbm_core.model import finding, library
from ecbm_core.model.folder import MANIFEST
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned, models
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.names import free_name
from ecbm_core.storage import scratch
from ecbm_core.storage.archives import extract
from ecbm_core.storage.files import new_folder
from ecbm_core.store import copies
from ecbm_core.store.database import Database
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.staging import staging_for

SUFFIX = ".ecbm"
_DATABASE = "project.sqlite"


def pack(store: Store, project: ProjectStore, file: IO[bytes], progress: Progress = silent) -> int:
    """As it is at this moment, whoever is working on it. Returns how many pictures are missing."""
    missing = 0
    with (
        scratch.for_packing(store.folder) as folder,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        copy = folder / _DATABASE
        copies.copy_out(store.path, copy, only=project.id, features=True)
        with closing(Database(copy)) as packed:
            pictures = ProjectStore(packed, store.pictures, project.id).images.pictures()
        archive.write(copy, _DATABASE, zipfile.ZIP_DEFLATED, compresslevel=1)
        for done, picture in enumerate(pictures, 1):
            if not _pack_picture(store, picture, archive):
                missing += 1
            progress(Step("Packing", done, len(pictures)))
        found = filter(None, map(models.find, project.models()))
        for version, model in {model.version: model for model in found}.items():
            for name in (MANIFEST, *model.manifest.files):
                archive.write(model.folder / name, f"models/{version}/{name}")
    return missing


def _pack_picture(store: Store, picture: str, archive: zipfile.ZipFile) -> bool:
    """Whether it was there. Somebody may delete it at any moment."""
    if not store.pictures.is_whole(picture):
        return False
    try:
        archive.write(store.pictures.path(picture), f"images/{picture}")
    except FileNotFoundError:
        return False
    return True


def unpack(
    store: Store, source: Path | IO[bytes], name: str | None = None, progress: Progress = silent
) -> ProjectStore:
    """The project appears whole or not at all. The models that people chose for it join the
    library, if they are new."""
    if isinstance(source, Path) and not source.is_file():
        raise DataError(f"There is no file {source}. Check the path.")
    with scratch.for_packing(store.folder) as folder:
        progress(Step("Unpacking"))
        extract(source, folder)
        packed = _read(store, folder)
        name = name or packed.name
        store.check_free(name)
        with staging_for(store.by_id(0)) as staging:
            for picture in packed.pictures:
                path = folder / "images" / store.pictures.path(picture).name  # a checked name
                if path.is_file() and not store.pictures.is_whole(picture):
                    staging.take(path.name, path)
            found = _packed_models(folder)
            _install_chosen(found, packed.model_names)
            with copies.copying_in(store.path, folder / _DATABASE, packed.id, name) as new:
                _install_learned(found, packed.model_names, store.folder)
                for picture in staging.pictures():
                    staging.publish(picture)
    return store.by_id(new)


@dataclass(frozen=True)
class _Packed:
    id: int
    name: str
    pictures: list[str]
    model_names: dict[str, str]  # by version, the latest first


def _read(store: Store, folder: Path) -> _Packed:
    if not (folder / _DATABASE).is_file():
        raise DataError("This file is not a packed project. Pack the project again.")
    try:
        with closing(Database(folder / _DATABASE)) as database:
            project = ProjectStore(database, store.pictures, copies.packed_project(database))
            names = {use.version: use.name for use in project.models()}
            return _Packed(project.id, project.name, project.images.pictures(), names)
    except (DamagedError, ValueError) as error:
        raise DataError("The project in this file is damaged. Pack it again.") from error


def _packed_models(folder: Path) -> dict[str, Model]:
    packed: dict[str, Model] = {}
    for manifest in folder.glob(f"models/*/{MANIFEST}"):
        checked = Model(manifest.parent)
        packed |= {checked.version: checked, checked.weights_version: checked}
    return packed


def _install_learned(packed: dict[str, Model], names: dict[str, str], home: Path) -> None:
    for version in names.keys() & packed.keys():
        if learned.origin_of(packed[version]):
            learned.install(packed[version], names[version], home)


def _install_chosen(packed: dict[str, Model], names: dict[str, str]) -> None:
    """Where several had one name, the latest gets it."""
    for version, wanted in names.items():
        model = packed.get(version)
        if model and not learned.origin_of(model) and finding.by_version(model.version) is None:
            with new_folder(library.folder_for(free_name(wanted, library.available()))) as draft:
                for file in (MANIFEST, *model.manifest.files):
                    shutil.move(model.folder / file, draft / file)
