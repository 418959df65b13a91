"""Finds a model by its version, wherever it has been renamed to, and shares it between callers."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from ecbm_core.errors import ModelError
from ecbm_core.model import library
from ecbm_core.model.folder import MANIFEST
from ecbm_core.model.kept import kept_in
from ecbm_core.model.model import Model
from ecbm_core.storage.paths import home


def _written(folder: Path) -> int:
    try:
        return os.stat(f"{folder}/{MANIFEST}").st_mtime_ns  # noqa: PTH116  # on every click
    except OSError:
        return 0


_IN_USE = WeakValueDictionary[tuple[Path, int], Model]()


@lru_cache(maxsize=8)
def _open(folder: Path, written: int) -> Model:
    """One that has left the cache, and that somebody still holds, is not loaded a second time."""
    model = _IN_USE.get((folder, written)) or library.load(folder)
    _IN_USE[folder, written] = model
    return model


def shared(folder: Path) -> Model:
    """The same object each time, until the folder is written again."""
    return _open(folder, _written(folder))


@lru_cache(maxsize=1024)
def _versions(folder: Path, written: int) -> tuple[str, ...]:
    try:
        model = Model(folder)
    except ModelError:
        return ()
    return model.version, model.weights_version


def versions_of(folder: Path) -> tuple[str, ...]:
    """Those that the model in a folder goes by; none if it is missing or damaged."""
    return _versions(folder, _written(folder))


def _places(last_seen: str) -> Iterator[Path]:
    if last_seen:
        yield Path(last_seen)
    yield from library.available().values()
    yield from library.bundled().values()  # one may have lost its name to the user's
    parents = [home() / "models"]
    if last_seen:
        parents.append(Path(last_seen).parent)
    for parent in parents:
        yield from (kept.folder for kept in kept_in(parent) if kept.why == "replaced")


def by_version(version: str, last_seen: str = "") -> Model | None:
    """`last_seen` is a folder to look in first. A replaced model is found; a deleted one is not."""
    for folder in _places(last_seen):
        if version in versions_of(folder):
            return shared(folder)
    return None


def successor(version: str) -> Model | None:
    """The bundled model that has taken the place of an earlier release's."""
    bundled = map(shared, library.bundled().values())
    return next((model for model in bundled if version in model.manifest.replaces), None)
