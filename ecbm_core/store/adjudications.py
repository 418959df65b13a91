"""How disputes were settled. A change of mind is a further row, and the latest counts."""

from dataclasses import fields

from ecbm_core.records.reviews import Adjudication
from ecbm_core.store.database import Rows

_COLUMNS = ", ".join(field.name for field in fields(Adjudication))


class Adjudications(Rows):
    def of_case(self, case: int) -> list[Adjudication]:
        """The earliest first, in the names of their time."""
        sql = (
            f"SELECT {_COLUMNS} FROM adjudications "
            "WHERE project = :project AND case_number = :case ORDER BY at"
        )
        return [Adjudication(**row) for row in self._run(sql, case=case)]

    def add(self, case: int, adjudication: Adjudication) -> None:
        self._put("adjudications", case_number=case, **vars(adjudication))

    def cases(self) -> list[int]:
        sql = "SELECT DISTINCT case_number FROM adjudications WHERE project = :project"
        return [row["case_number"] for row in self._run(sql)]
