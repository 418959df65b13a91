"""Masks that arrived before their scans. They lie beside the record until they are used."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ecbm_core.schema import Spec
from ecbm_core.storage.files import write_file

_FOLDER = "waiting-masks"
_AS_CASE = "case"  # the suffix of an empty file that is named after a picture


class WaitingMask(Spec):
    name: str  # the path that it was added under
    picture: str  # the id that it will be stored under


@lru_cache(maxsize=65536)
def _read(path: Path) -> WaitingMask:
    """Read what is known of a waiting mask. A file's name is a hash of its content, so it never
    goes stale."""
    return WaitingMask.model_validate_json(path.read_bytes())


class WaitingMasks:
    def __init__(self, project_folder: Path, before_changing: Callable[[Path], None]) -> None:
        self._before_changing = before_changing
        self._folder = project_folder / _FOLDER

    def _path(self, mask: WaitingMask, suffix: str) -> Path:
        key = hashlib.sha256(mask.model_dump_json().encode()).hexdigest()[:32]
        return self._folder / f"{key}.{suffix}"

    def keep(self, mask: WaitingMask, pixels: bytes) -> None:
        for suffix, content in {"png": pixels, "json": mask.model_dump_json().encode()}.items():
            self._before_changing(self._path(mask, suffix))
            write_file(self._path(mask, suffix), content)

    def listed(self) -> list[WaitingMask]:
        found = []
        for path in self._folder.glob("[!.]*.json"):
            with suppress(OSError, ValueError):  # another add has just used it
                found.append(_read(path))
        return sorted(found, key=lambda mask: mask.name)

    def pixels_of(self, mask: WaitingMask) -> Path:
        return self._path(mask, "png")

    def drop(self, mask: WaitingMask) -> None:
        for suffix in ("json", "png"):
            if (path := self._path(mask, suffix)).exists():
                self._before_changing(path)
                path.unlink(missing_ok=True)

    def note_case(self, picture: str) -> None:
        """Remember an image that became a case, though it will be a mask if a scan fits it."""
        write_file(self._folder / f"{picture}.{_AS_CASE}", b"")

    def forget_case(self, picture: str) -> None:
        (self._folder / f"{picture}.{_AS_CASE}").unlink(missing_ok=True)

    def noted_cases(self) -> set[str]:
        return {path.stem for path in self._folder.glob(f"[!.]*.{_AS_CASE}")}
