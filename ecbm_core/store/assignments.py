"""Who is to read which case of a study, and how far they have got.

A case has a row for each of its readings by a reader, and they share one position.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import NamedTuple

from ecbm_core.records.reviews import Assignment
from ecbm_core.schema import Array
from ecbm_core.store.database import Rows, from_json, to_json

_COLUMNS = ", ".join(field.name for field in fields(Assignment))
_THEIRS = "reviewer = :reviewer"
_ONE_READING = f"{_THEIRS} AND reading = :reading"
_BEGUN = "(seconds IS NOT NULL OR finished IS NOT NULL)"


class Tally(NamedTuple):
    """How far one reader has got with their first readings, or with their second."""

    reviewer: str
    reading: int
    assigned: int
    finished: int
    seconds: float  # spent on the finished ones
    latest: str | None  # when they last finished one


class Workload(NamedTuple):
    assigned: int
    finished: int
    median_seconds: float | None  # of the finished cases


class Assignments(Rows):
    def _select(self, where: str, **parameters: object) -> list[Assignment]:
        rows = self._run(f"SELECT {_COLUMNS} FROM assignments WHERE {where}", **parameters)
        return [Assignment(**row) for row in rows]

    def of_case(self, case: int) -> list[Assignment]:
        return self._select("case_number = :case ORDER BY reviewer, reading", case=case)

    def case_at(self, reviewer: str, position: int) -> int | None:
        sql = f"SELECT case_number FROM assignments WHERE {_ONE_READING} AND position = :position"
        if not 0 < position < 2**63:
            return None
        return self._value(sql, reviewer=reviewer, reading=1, position=position)

    def place(self, reviewer: str, position: int) -> int:
        """Return where a position comes in a reader's order, from 1."""
        sql = f"SELECT count(*) FROM assignments WHERE {_ONE_READING} AND position <= :position"
        return self._value(sql, reviewer=reviewer, reading=1, position=position)

    def places(self) -> dict[tuple[int, str], int]:
        """Return each case's place in each of its readers' orders."""
        sql = (
            "SELECT case_number, reviewer, "
            "row_number() OVER (PARTITION BY reviewer ORDER BY position) AS place "
            "FROM assignments WHERE reading = 1"
        )
        return {(row["case_number"], row["reviewer"]): row["place"] for row in self._run(sql)}

    def in_order(
        self,
        reviewer: str,
        reading: int,
        *,
        after: int = 0,
        unfinished: bool = False,
        due: str = "",
        limit: int,
    ) -> list[Assignment]:
        """Return a reader's assignments from the one after a position, going round. With `due`,
        leave out those whose first reading was finished after that time."""
        where = _ONE_READING + (" AND finished IS NULL" if unfinished else "")
        if due:
            where += (
                " AND NOT EXISTS (SELECT 1 FROM assignments AS first WHERE first.case_number = "
                f"assignments.case_number AND first.{_THEIRS} AND reading = 1 AND finished > :due)"
            )
        asking = {"reviewer": reviewer, "reading": reading, "after": after, "due": due}
        found: list[Assignment] = []
        for side in (">", "<="):
            onward = f"{where} AND position {side} :after ORDER BY position LIMIT :limit"
            found += self._select(onward, limit=limit - len(found), **asking)
        return found

    def first_to_read_again(self, reviewer: str) -> str | None:
        """Return when they finished the earliest of the cases that they have yet to read again."""
        sql = (
            f"SELECT min(finished) FROM assignments WHERE {_THEIRS} AND reading = 1 "
            f"AND case_number IN "
            f"(SELECT case_number FROM assignments WHERE {_THEIRS} AND finished IS NULL)"
        )
        return self._value(sql, reviewer=reviewer)

    def page(self, reviewer: str, reading: int, *, limit: int, offset: int) -> list[Assignment]:
        where = f"{_ONE_READING} ORDER BY position LIMIT :limit OFFSET :offset"
        return self._select(where, reviewer=reviewer, reading=reading, limit=limit, offset=offset)

    def tallies(self, reviewer: str | None = None) -> list[Tally]:
        sql = (
            "SELECT reviewer, reading, count(*) AS assigned, count(finished) AS finished, "
            "total(seconds) FILTER (WHERE finished IS NOT NULL) AS seconds, "
            "max(finished) AS latest FROM assignments NOT INDEXED "
            "WHERE (:reviewer IS NULL OR reviewer = :reviewer) GROUP BY reviewer, reading"
        )
        return [Tally(**row) for row in self._run(sql, reviewer=reviewer)]

    def workloads(self) -> dict[tuple[str, int], Workload]:
        """Return how much each reader was given and has done, by reader and reading."""
        sql = (
            "SELECT reviewer, reading, count(*), count(finished), "
            "json_group_array(seconds) FILTER (WHERE finished NOTNULL AND seconds > 0) "
            "FROM assignments GROUP BY reviewer, reading"
        )
        found = {}
        for reviewer, reading, assigned, finished, listed in self._run(sql):
            median = statistics.median(times) if (times := from_json(listed)) else None
            found[reviewer, reading] = Workload(assigned, finished, median)
        return found

    def of_cases(self, cases: list[int]) -> dict[tuple[int, str, int], Assignment]:
        """Return those of some cases, by case, reader and reading."""
        where = "case_number IN (SELECT value FROM json_each(:cases))"
        found = self._select(where, cases=to_json(cases))
        return {(each.case_number, each.reviewer, each.reading): each for each in found}

    def cases_of(self, reviewer: str, reading: int) -> Array:
        source = "assignments WHERE reviewer = :reviewer AND reading = :reading"
        return self._database.numbers("case_number", source, reviewer=reviewer, reading=reading)

    def unfinished_second_readings(self) -> dict[str, list[int]]:
        """Return their cases, by reader."""
        sql = (
            "SELECT reviewer, json_group_array(case_number) FROM assignments "
            "WHERE reading = 2 AND finished IS NULL GROUP BY reviewer"
        )
        return {reviewer: from_json(cases) for reviewer, cases in self._run(sql)}

    def count_cases(self) -> int:
        sql = "SELECT count(DISTINCT case_number) FROM assignments"
        return self._value(sql)

    def count_cases_with(self, readers: int) -> int:
        """Count the cases that were given to at least so many readers."""
        sql = "SELECT 1 FROM assignments GROUP BY case_number HAVING count(DISTINCT reviewer) >= :n"
        return self._value(f"SELECT count(*) FROM ({sql})", n=readers)

    def has_begun(self) -> bool:
        """Return whether any reader has done anything to a case."""
        return bool(self._value(f"SELECT 1 FROM assignments WHERE {_BEGUN} LIMIT 1"))

    def take_back_unread(self, *, staying: Sequence[str] = ()) -> dict[int, list[Assignment]]:
        """Delete the assignments that their readers have not begun. A reader who is `staying` keeps
        any that they passed over, so that no begun case changes its place in their order. Return
        the first readings that stay, by case."""
        sql = f"""
            WITH begun AS (SELECT * FROM assignments WHERE {_BEGUN}),
            reached AS (
                SELECT reviewer AS name, max(position) AS last FROM begun
                WHERE reviewer IN (SELECT value FROM json_each(:staying)) GROUP BY reviewer
            )
            DELETE FROM assignments
            WHERE (case_number, reviewer) NOT IN (SELECT case_number, reviewer FROM begun)
            AND position > coalesce((SELECT last FROM reached WHERE name = reviewer), 0)"""
        self._run(sql, staying=to_json(list(staying)))
        kept = defaultdict(list)
        for each in self._select("reading = 1"):
            kept[each.case_number].append(each)
        return kept

    def add(self, dealt: Iterable[tuple[int, str, int]], readings: int) -> None:
        """Assign cases, each given with its reader and its position."""
        sql = (
            "INSERT INTO assignments (case_number, reviewer, reading, position) "
            "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), :reading, "
            "json_extract(value, '$[2]') FROM json_each(:dealt)"
        )
        listed = to_json([tuple(each) for each in dealt])
        for reading in range(1, readings + 1):
            self._run(sql, dealt=listed, reading=reading)

    def save(self, assignment: Assignment) -> None:
        self._put("assignments", **vars(assignment))
