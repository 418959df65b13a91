"""The tables that a project has been given, kept until somebody applies or discards them.

Each has a folder that is named after its content. People's choices lie there too, as hidden files,
and so do the names of the additions that it came with.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from ecbm_core.errors import DataError
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore

_MOST = 20  # a folder may hold a table for each image
_ADDITION = ".addition"


def keep(
    project: ProjectStore, name: str, content: bytes, *, is_alone: bool = True, key: str = ""
) -> None:
    """Keep a table under its content's hash. Of those that came within a folder, only a few are.
    `key` is that of its addition."""
    if not is_alone and len(listed(project)) >= _MOST:
        raise DataError(f"{_MOST} tables are waiting already. To use this one, add it by itself.")
    safe = re.sub(r"[^\w ().-]", "_", name.rpartition("/")[2])[-60:].strip(". ") or "table"
    table = project.waiting_tables / hashlib.sha256(content).hexdigest()[:24] / safe
    if key:
        tie(table, [*additions_of(table), project.additions.path_of(key).name])
    write_file(table, content)


def tie(table: Path, additions: list[str]) -> None:
    write_file(table.with_name(_ADDITION), " ".join(additions).encode())


def additions_of(table: Path) -> list[str]:
    """Return the names of the journals of the additions that brought a table, the latest last."""
    with suppress(OSError):
        return table.with_name(_ADDITION).read_text().split()
    return []


def addition_of(table: Path) -> str:
    """Return the latest of those, or nothing."""
    return "".join(additions_of(table)[-1:])


def of_addition(project: ProjectStore, addition: str) -> list[Path]:
    return [table for table in listed(project) if addition_of(table) == addition]


def listed(project: ProjectStore) -> list[Path]:
    """Return the waiting tables, the latest first."""
    times = {}
    for path in project.waiting_tables.glob("*/[!.]*"):
        with suppress(OSError):  # somebody has just applied it
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def discard(table: Path) -> None:
    """Delete a table. The choices beside it stay, for when it is added again."""
    with suppress(OSError):
        for path in table.parent.glob("[!.]*"):  # it may have come under several names
            path.unlink()
        table.with_name(_ADDITION).unlink(missing_ok=True)
