"""Models that were deleted or replaced. They wait in `.kept/`, beside where they were."""

import shutil
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from ecbm_core.errors import storage_error
from ecbm_core.storage.files import new_folder

WhyKept = Literal["deleted", "replaced"]


@dataclass(frozen=True)
class KeptModel:
    folder: Path  # .kept/<nanoseconds>-<why>/<name>

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def why(self) -> str:
        return self.folder.parent.name.partition("-")[2]

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(int(self.folder.parent.name.partition("-")[0]) / 1e9)

    def restore(self, folder: Path) -> None:
        try:
            self.folder.rename(folder)
        except OSError as error:
            raise storage_error(error, folder.parent) from error
        self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.folder.parent, ignore_errors=True)


def _place(folder: Path, why: WhyKept) -> Path:
    return folder.parent / ".kept" / f"{time.time_ns()}-{why}" / folder.name


def put_away(folder: Path) -> None:
    """Delete a model, in a way that can be undone."""
    place = _place(folder, "deleted")
    try:
        place.parent.mkdir(parents=True)
        folder.rename(place)
    except OSError as error:
        raise storage_error(error, folder.parent) from error


def keep_copy(folder: Path) -> None:
    """Of a model that is about to be replaced."""
    with new_folder(_place(folder, "replaced")) as draft:
        shutil.copytree(folder, draft, dirs_exist_ok=True)


def kept_in(parent: Path) -> list[KeptModel]:
    """The latest first."""
    folders = sorted(parent.glob(".kept/[0-9]*-*/[!.]*"), reverse=True)
    return [KeptModel(folder) for folder in folders]
