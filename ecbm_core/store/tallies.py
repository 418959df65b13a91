"""A whole project's answers, cases and features in bulk, for its statistics.

SQLite packs many rows into one JSON array, since a Python object for each row is what would cost.
"""

import statistics
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ecbm_core.records.reviews import Labels
from ecbm_core.schema import Array
from ecbm_core.store.database import Rows, from_json, labels_from, to_json
from ecbm_core.store.layout import SAW_MODEL

_CASES = 1000  # to a query
_IN_BATCH = "project = :project AND case_number > :after AND case_number <= :last"


class CaseColumns(NamedTuple):
    """An entry for each case, by rising number."""

    numbers: list[int]
    patients: list[str]  # its group, or else its image
    references: list[str | None]
    splits: list[str | None]
    grouped: int  # how many of them have a group


class SameAnswers(NamedTuple):
    """The cases on which one person gave one answer, in its stored names."""

    reviewer: str
    reading: int
    question: str
    value: str | None
    saw_model: bool | None
    cases: list[int]


class Accepted(NamedTuple):
    reviewer: str
    reading: int
    case: int
    labels: Labels


class Workload(NamedTuple):
    assigned: int
    finished: int
    median_seconds: float | None


class Tallies(Rows):
    def _batches(self) -> Iterator[dict[str, int]]:
        """The parameters of `_IN_BATCH`."""
        last = self._value("SELECT max(number) FROM cases WHERE project = :project") or 0
        return ({"after": after, "last": after + _CASES} for after in range(0, last, _CASES))

    def cases(self) -> CaseColumns:
        sql = (
            "SELECT json_group_array(number), json_group_array(patient), "
            "json_group_array(reference), json_group_array(split), count(group_name) FROM ("
            "SELECT number, reference, split, group_name, "
            "coalesce('group ' || group_name, substr(image, 1, 16)) AS patient "
            "FROM cases WHERE project = :project ORDER BY number)"
        )
        *columns, grouped = self._run(sql)[0]
        return CaseColumns._make([*map(from_json, columns), grouped])

    def answers(self, *, by_time: Collection[str] = ()) -> Iterator[SameAnswers]:
        """Those of first and second readings. A person's answers to the questions `by_time` come
        in the order that they were given."""
        alike = f"question, value, reviewer, reading, {SAW_MODEL}"
        orders = {"NOT IN": alike}  # which is that of the index `answers_alike`
        if by_time:
            orders["IN"] = f"at, {alike}"
        for among, order in orders.items():
            sql = (
                f"SELECT reviewer, reading, question, value, {SAW_MODEL}, "
                "json_group_array(case_number) FROM answers WHERE project = :project "
                f"AND reading <= 2 AND question {among} (SELECT value FROM json_each(:by_time)) "
                f"GROUP BY {order} ORDER BY {order}"
            )
            for *answer, cases in self._run(sql, by_time=to_json(list(by_time))):
                yield SameAnswers._make([*answer, from_json(cases)])

    def unfinished_second_readings(self) -> dict[str, list[int]]:
        """Their cases, by reader."""
        sql = (
            "SELECT reviewer, json_group_array(case_number) FROM assignments "
            "WHERE project = :project AND reading = 2 AND finished IS NULL GROUP BY reviewer"
        )
        return {reviewer: from_json(cases) for reviewer, cases in self._run(sql)}

    def acceptances(self) -> Iterator[Accepted]:
        """Those that were made with the case open."""
        sql = (
            "SELECT reviewer, reading, case_number, acceptance FROM reviews "
            f"WHERE {_IN_BATCH} AND acceptance IS NOT NULL"
        )
        for batch in self._batches():
            for row in self._run(sql, **batch):
                stored = from_json(row["acceptance"])
                if not stored.get("in_bulk"):
                    labels = labels_from(stored["labels"])
                    yield Accepted(row["reviewer"], row["reading"], row["case_number"], labels)

    def features(self, key: str) -> Iterator[tuple[list[int], Array]]:
        """Some cases' numbers, and [B, D] their features, without anybody's crop."""
        sql = (
            "SELECT case_number, vector FROM features CROSS JOIN cases USING (project, box) "
            f"WHERE {_IN_BATCH} AND number = case_number AND key = :key"
        )
        for batch in self._batches():
            if rows := self._run(sql, key=key, **batch):
                vectors = [np.frombuffer(row["vector"], "<f4") for row in rows]
                yield [row["case_number"] for row in rows], np.stack(vectors)

    def workloads(self) -> dict[tuple[str, int], Workload]:
        """By reader and reading. The time is that of the finished cases."""
        sql = (
            "SELECT reviewer, reading, count(*) AS assigned, count(finished) AS finished, "
            "json_group_array(seconds) FILTER (WHERE finished NOTNULL AND seconds > 0) AS times "
            "FROM assignments WHERE project = :project GROUP BY reviewer, reading"
        )
        found = {}
        for row in self._run(sql):
            times = from_json(row["times"])
            median = statistics.median(times) if times else None
            found[row["reviewer"], row["reading"]] = Workload(
                row["assigned"], row["finished"], median
            )
        return found

    def days_of_reading(self) -> tuple[str, str] | None:
        """The first and the last on which somebody answered, as ISO dates."""
        sql = "SELECT min(at), max(at) FROM answers WHERE project = :project AND reading <= 2"
        first, last = self._run(sql)[0]
        return (first[:10], last[:10]) if first else None

    def models_shown(self) -> list[str]:
        """The versions that somebody saw while answering or accepting."""
        sql = (
            "SELECT model_version FROM answers WHERE project = :project AND reading <= 2 "
            "AND saw_model UNION SELECT json_extract(acceptance, '$.model_version') FROM reviews "
            "WHERE project = :project AND reading <= 2"
        )
        return [version for (version,) in self._run(sql) if version]

    def adjudicated_cases(self) -> dict[str, int]:
        """By who had the last word on one of their questions."""
        sql = (
            "SELECT adjudicator, count(DISTINCT case_number) AS cases FROM ("
            "SELECT case_number, adjudicator, max(at) FROM adjudications WHERE project = :project "
            "GROUP BY case_number, question) GROUP BY adjudicator"
        )
        return {row["adjudicator"]: row["cases"] for row in self._run(sql)}
