"""The only part of the server's disk that the app offers: what lies under ECBM_DATA."""

from pathlib import Path

from app.shared import login
from ecbm_core.data.sources import tables_in
from ecbm_core.storage.paths import data_home

_DEPTH = 3
_MOST_FOLDERS = 500


def _inside(path: Path) -> bool:
    """False for a link that leads out of ECBM_DATA."""
    return path.resolve().is_relative_to(data_home().resolve())


def _subfolders(parent: Path) -> list[Path]:
    return [path for path in sorted(parent.glob("[!.]*/")) if path.is_dir() and _inside(path)]


def _folders() -> list[Path]:
    """The folders under ECBM_DATA. Where there are too many, those nearest the top."""
    found: list[Path] = []
    level = [data_home()]
    for _ in range(_DEPTH):
        level = [folder for parent in level for folder in _subfolders(parent)]
        found += level
        if len(found) > _MOST_FOLDERS:
            break
    return sorted(found[:_MOST_FOLDERS])


def offered() -> list[str]:
    """Return the folders' names. The data folder itself, ".", is one if a table lies in it."""
    if not login.person().runs_server:
        return []
    names = [folder.relative_to(data_home()).as_posix() for folder in _folders()]
    return [".", *names] if tables_in(data_home()) else names
