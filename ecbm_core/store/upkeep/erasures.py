"""Notes of what is yet to be removed from the disk after cases were deleted from a record.

A note is written before the deletion commits, and goes once all is done, so a kill loses none.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ecbm_core.schema import Spec
from ecbm_core.storage.files import write_file

ERASING = "erasing"


class Erasure(Spec):
    pictures: tuple[str, ...] = ()  # to discard, unless a case holds them after all
    has_copies: bool = False  # whether backups and caches may still hold deleted cases


class Erasures:
    def __init__(self, project_folder: Path) -> None:
        self._folder = project_folder / ERASING

    def add(self, erasure: Erasure) -> None:
        write_file(self._folder / uuid.uuid4().hex, erasure.model_dump_json().encode())

    def pending(self) -> Iterator[tuple[Path, Erasure]]:
        for path in list(self._folder.glob("[!.]*")):
            with suppress(FileNotFoundError):  # another process has finished it
                try:
                    erasure = Erasure.model_validate_json(path.read_bytes())
                except ValueError:
                    erasure = Erasure(has_copies=True)
                yield path, erasure
