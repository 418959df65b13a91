"""The imports of answers, and what it takes to undo each.

What an import replaced is kept in its cases' own steps to undo, so it goes when a case is deleted.
"""

from ecbm_core.records.imports import ImportRecord, import_key
from ecbm_core.records.reviews import Change, Review
from ecbm_core.store.database import Rows, from_json, to_json


class Imports(Rows):
    def listed(self) -> list[ImportRecord]:
        """Return every import, the earliest first."""
        rows = self._run("SELECT number, at, person, plan FROM imports ORDER BY number")
        return [ImportRecord(n, at, people, **from_json(plan)) for n, at, people, plan in rows]

    def next_number(self) -> int:
        return (self._value("SELECT max(number) FROM imports") or 0) + 1

    def save(self, record: ImportRecord) -> None:
        plan = to_json({name: getattr(record, name) for name in ("file", "answers", "is_undone")})
        self._put("imports", number=record.number, at=record.at, person=record.people, plan=plan)

    def reviews_of(self, number: int) -> list[tuple[int, str]]:
        """Return the case and the reviewer of each review that an import changed."""
        sql = "SELECT DISTINCT case_number, reviewer FROM steps WHERE key = :key"
        return list(map(tuple, self._run(sql, key=import_key(number))))

    def replaced(self, number: int, case: int, review: Review[int]) -> Change:
        """Return the change that brings back what an import replaced in a review."""
        sql = (
            "SELECT change FROM steps WHERE case_number = :case AND reviewer = :reviewer "
            "AND reading = :reading AND key = :key AND NOT undone ORDER BY number DESC"
        )
        who = {"reviewer": review.reviewer, "reading": review.reading}
        fields: dict = {"answers": {}}
        for (stored,) in self._run(sql, case=case, key=import_key(number), **who):
            change = Change.model_validate_json(stored)
            fields["answers"] |= change.answers
            if "acceptance" in change.model_fields_set:
                fields["acceptance"] = change.acceptance
        return Change(**fields)
