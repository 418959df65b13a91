"""The models that have helped a project, and the folders of those that it has learned.

A learned model is an ordinary model folder, at `models/<version>/<name>` in the project's. It lasts
while the history names it, and is not in the library until somebody saves it there. A frozen
study's own copy of a chosen model lies beside those.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from ecbm_core.records.projects import ModelUse
from ecbm_core.storage.files import link_or_copy, new_folder
from ecbm_core.store.database import Database, Rows


class ModelHistory(Rows):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._folder = database.path.parent / "models"

    def entries(self) -> list[ModelUse]:
        """Return the history, the latest first, with the present folders of its own models."""
        sql = "SELECT at, name, version, folder, is_learned, edition FROM models"
        found = []
        for row in self._run(f"{sql} ORDER BY number DESC"):
            folder = str(self._folder / row["folder"]) if row["is_learned"] else row["folder"]
            use = ModelUse(**{**row, "folder": folder})
            if use.version and not use.is_learned and (own := self._place_of(use)).exists():
                use = replace(use, folder=str(own))
            found.append(use)
        return found

    def _place_of(self, use: ModelUse) -> Path:
        return (
            self._folder
            / use.version
            / (re.sub(r"[^\w,. -]+", "-", use.name)[:80].strip(". ") or "learned")
        )

    def keep_copy(self, use: ModelUse, source: Path) -> None:
        """Give the project a copy of an entry's model, which no update or deletion reaches."""
        if source.resolve().is_relative_to(self._folder.resolve()):
            return
        with self._database.transaction(), new_folder(self._folder / use.version) as draft:
            shutil.copytree(source, draft / self._place_of(use).name, copy_function=shutil.copyfile)

    def add(self, use: ModelUse) -> None:
        """Within a transaction: make this the latest entry. A learned model is copied in."""
        folder = self._take_in(use) if use.is_learned else use.folder
        self._put("models", **vars(use) | {"folder": folder})

    def _take_in(self, use: ModelUse) -> str:
        place = self._place_of(use)
        if place.resolve() != Path(use.folder).resolve():  # what lies there may be damaged
            with new_folder(self._folder / use.version) as draft:
                shutil.copytree(use.folder, draft / place.name, copy_function=link_or_copy)
        return f"{use.version}/{place.name}"

    def forget_learned(self, *, keep: int) -> None:
        """Take all learned models but the latest few out of the history."""
        latest = "SELECT number FROM models WHERE is_learned ORDER BY number DESC LIMIT :keep"
        self._run(f"DELETE FROM models WHERE is_learned AND number NOT IN ({latest})", keep=keep)

    def sweep(self) -> None:
        """Delete the folders of the learned models that the history no longer names."""
        with self._database.transaction():  # so that nobody adds one meanwhile
            wanted = {Path(use.folder).parent for use in self.entries()}
            for folder in set(self._folder.glob("*")) - wanted:
                shutil.rmtree(folder, ignore_errors=True)
