"""What learning keeps about a project, and the bulk reads that it needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from ecbm_core.records.projects import Estimate
from ecbm_core.schema import Array, Spec
from ecbm_core.store.database import Rows, from_json, to_json
from ecbm_core.store.settings import ProjectSettings

_SECTION = "learning"


class LearningSettings(Spec):
    learns: bool = True
    target: float = Field(default=0.99, ge=0.5, lt=1)  # the share of labels that should be right
    is_offline: bool = False  # the general backbone could not be downloaded


class LogMark(NamedTuple):
    """An entry of the log, up to which it has been read."""

    row: int = 0
    case: int = 0
    at: str = ""


class Learning(Rows):
    def settings(self) -> LearningSettings:
        return ProjectSettings(self._database, self._project).get(_SECTION, LearningSettings)

    def change(self, **changes: Any) -> None:
        with self._database.transaction():
            changed = LearningSettings(**self.settings().model_dump() | changes)
            ProjectSettings(self._database, self._project).put(_SECTION, changed)

    def curve(self) -> list[Estimate]:
        sql = "SELECT answers, estimate, low, high FROM estimates WHERE project = :project"
        return [Estimate(**row) for row in self._run(f"{sql} ORDER BY answers")]

    def save_estimate(self, estimate: Estimate) -> None:
        """Those for more answers go, since answers have been taken back."""
        with self._database.transaction():
            sql = "DELETE FROM estimates WHERE project = :project AND answers > :answers"
            self._run(sql, answers=estimate.answers)
            if self._value("SELECT 1 FROM projects WHERE id = :project"):
                self._put("estimates", **estimate._asdict())

    def highest_case(self) -> int:
        return self._value("SELECT max(number) FROM cases WHERE project = :project") or 0

    def case_numbers(self) -> Array:
        """[N] in rising order."""
        sql = "SELECT json_group_array(number) FROM cases WHERE project = :project"
        return np.sort(np.array(from_json(self._value(sql)), dtype=np.int64))

    def latest_mark(self) -> LogMark:
        sql = "SELECT max(rowid) FROM log WHERE project = :project"
        return self._mark(self._value(sql) or 0)

    def _mark(self, row: int) -> LogMark:
        sql = "SELECT rowid, case_number, at FROM log WHERE rowid = :row AND project = :project"
        rows = self._run(sql, row=row)
        return LogMark(*rows[0]) if rows else LogMark()

    def changed_since(self, mark: LogMark) -> tuple[set[int], LogMark] | None:
        """The cases with later entries, and the new mark. None if the marked entry is gone, since
        SQLite may then give its row to another."""
        if self._mark(mark.row) != mark:
            return None
        sql = "SELECT rowid, case_number, at FROM log WHERE rowid > :row AND +project = :project"
        later = [LogMark(*row) for row in self._run(sql, row=mark.row)]
        return {entry.case for entry in later}, max(later, default=mark)

    def with_features(self, key: str) -> Array:
        """The numbers of the cases that have some features of this kind."""
        sql = (
            "SELECT json_group_array(case_number) FROM features "
            "WHERE project = :project AND key = :key"
        )
        return np.unique(np.array(from_json(self._value(sql, key=key)), dtype=np.int64))

    def features(self, numbers: Sequence[int], key: str) -> dict[int, Array]:
        """Of each case's own extent, for those that have them."""
        sql = (
            "SELECT cases.number, vector FROM json_each(:numbers) AS wanted "
            "CROSS JOIN cases ON cases.project = :project AND cases.number = wanted.value "
            "CROSS JOIN features ON features.project = :project "
            "AND case_number = cases.number AND features.box = cases.box "
            "WHERE features.key = :key"
        )
        rows = self._run(sql, numbers=to_json(numbers), key=key)
        return {row["number"]: np.frombuffer(row["vector"], "<f4") for row in rows}

    def forget_learned_models(self, *, keep: int) -> None:
        """Take all but the latest few out of the project's history."""
        learned = "FROM models WHERE project = :project AND is_learned"
        latest = f"SELECT number {learned} ORDER BY number DESC LIMIT :keep"
        self._run(f"DELETE {learned} AND number NOT IN ({latest})", keep=keep)

    def learned_versions_of_all_projects(self) -> set[str]:
        rows = self._database.run("SELECT version FROM models WHERE is_learned")
        return {row["version"] for row in rows}
