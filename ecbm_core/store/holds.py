"""The questions that have been put to people, until they are answered."""

from collections.abc import Iterable
from dataclasses import fields

from ecbm_core.records.reviews import Hold
from ecbm_core.store.database import Rows

_SELECT = f"SELECT {', '.join(field.name for field in fields(Hold))} FROM asks"
_ONE = "project = :project AND case_number = :case AND question = :question"


class Holds(Rows):
    def all(self) -> list[Hold]:
        """In the order of asking. One that has run out stays until somebody else gets it."""
        rows = self._run(f"{_SELECT} WHERE project = :project ORDER BY place")
        return [Hold(**row) for row in rows]

    def find(self, case: int, question: str) -> Hold | None:
        rows = self._run(f"{_SELECT} WHERE {_ONE}", case=case, question=question)
        return Hold(**rows[0]) if rows else None

    def save(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self._put("asks", **vars(hold))

    def release(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            sql = f"DELETE FROM asks WHERE {_ONE}"
            self._run(sql, case=hold.case_number, question=hold.question)
