"""Notes of what is yet to be removed from the disk after cases were deleted from a record.

A note is written before the deletion commits, and goes once all is done, so a kill loses none.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ecbm_core.schema import Spec
from ecbm_core.storage.database import explained
from ecbm_core.storage.files import write_file

ERASING = "erasing"
_NOTES = "[!.]*"


class Erasure(Spec):
    pictures: tuple[str, ...] = ()  # to discard, unless a case holds them after all
    has_copies: bool = False  # whether backups and caches may still hold deleted cases


class Erasures:
    def __init__(self, project_folder: Path) -> None:
        self._folder = project_folder / ERASING

    def add(self, erasure: Erasure) -> None:
        write_file(self._folder / uuid.uuid4().hex, erasure.model_dump_json().encode())

    def finish(self, erase: Callable[[Erasure], None], empty_log: Callable[[], bool]) -> None:
        """Carry out each note, in one process at a time. A note stays, with nothing in it, for as
        long as the record's write-ahead log can't be emptied."""
        if not any(self._folder.glob(_NOTES)):
            return
        with explained(self._folder), FileLock(self._folder / ".lock"):
            notes = list(self._folder.glob(_NOTES))
            for note in notes:
                if content := note.read_bytes():
                    erase(_parsed(content))
                    note.write_bytes(b"")
            for note in notes if empty_log() else ():
                note.unlink()


def _parsed(content: bytes) -> Erasure:
    with suppress(ValueError):
        return Erasure.model_validate_json(content)
    return Erasure(has_copies=True)
