"""Copies of a project's record, in its `backups/`, and the way back to the latest."""

from collections.abc import Collection

from ecbm_core.store.database import Rows


class Backups(Rows):
    def make_if_due(self) -> None:
        pass

    def forget(self, cases: Collection[int], pictures: Collection[str]) -> None:
        pass
