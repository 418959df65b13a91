"""Counting a project's cases, listing them under a filter, and finding the next."""

from collections.abc import Collection
from typing import NamedTuple

from ecbm_core.records.cases import CaseRecord, Mark
from ecbm_core.records.labels import ALL
from ecbm_core.schema import Spec
from ecbm_core.store.cases import case_from
from ecbm_core.store.database import Rows, to_json


class Filter(Spec):
    """Which cases, in which order. None lets any through."""

    status: str | None = None
    class_name: str | None = None  # empty for the cases without one
    group: str | None = None
    split: str | None = None
    warning: str | None = None
    name: str = ""  # any part of it
    value: tuple[str, str] | None = None  # a concept, and its final label
    least_certain_first: bool = True

    @property
    def is_counted_already(self) -> bool:
        return len(self.marks) <= 1 and not self.name.strip() and not self.value

    @property
    def marks(self) -> list[Mark]:
        asked = {
            "status": self.status,
            "class": self.class_name,
            "group": self.group,
            "split": self.split,
            "warning": self.warning,
        }
        return [Mark(kind, name) for kind, name in asked.items() if name is not None]  # type: ignore[arg-type]


class _Query(NamedTuple):
    source: str  # FROM and WHERE; `first` is the row of the rarest mark
    order: str
    parameters: dict[str, object]


_SAME_CASE = "project = first.project AND case_number = first.case_number"
_NAMED = "SELECT number FROM cases WHERE project = :project AND instr(folded_name, :part)"
_FEW = 500
_ITS_CASE = "project = first.project AND number = first.case_number"


class Search(Rows):
    def counts(self, kind: str) -> dict[str, int]:
        sql = "SELECT name, n FROM counts WHERE project = :project AND kind = :kind"
        return {row["name"]: row["n"] for row in self._run(sql, kind=kind)}

    def count_of(self, mark: Mark) -> int:
        sql = "SELECT n FROM counts WHERE project = :project AND kind = :kind AND name = :name"
        return self._value(sql, **mark._asdict()) or 0

    def _few_named(self, part: str) -> list[int] | None:
        """The cases whose name holds this; None if they are many."""
        rows = self._run(f"{_NAMED} LIMIT {_FEW + 1}", part=part)
        return [row["number"] for row in rows] if len(rows) <= _FEW else None

    def _query(self, only: Filter, *, ordered: bool = True) -> _Query:
        rarest, *others = sorted(only.marks or [ALL], key=self.count_of)
        parameters: dict[str, object] = {"kind": rarest.kind, "name": rarest.name}
        terms = ["first.project = :project AND first.kind = :kind AND first.name = :name"]
        for i, mark in enumerate(others):
            marked = f"{_SAME_CASE} AND kind = :kind{i} AND name = :name{i}"
            terms.append(f"EXISTS (SELECT 1 FROM marks WHERE {marked})")
            parameters |= {f"kind{i}": mark.kind, f"name{i}": mark.name}
        part = only.name.strip().casefold()
        few = self._few_named(part) if part else None
        if few is not None:
            terms.append("first.case_number IN (SELECT value FROM json_each(:few))")
            parameters["few"] = to_json(few)
        elif part:
            terms.append(f"+first.case_number IN ({_NAMED})")
            parameters["part"] = part
        if only.value:
            concept, value = only.value
            terms.append(
                f"EXISTS (SELECT 1 FROM cases WHERE {_ITS_CASE} AND instr(labels, :label))"
            )
            # A quote inside a name is escaped, so this text can't match within another name.
            parameters["label"] = f"{to_json(concept)}:[{to_json(value)},"
        index, order = "marks_as_added", "first.case_number"
        if ordered and only.least_certain_first:
            order = "first.confidence, first.case_number"
            index = "marks_by_doubt" if few is None else index  # a few are quicker to sort
        source = f"FROM marks AS first INDEXED BY {index} WHERE {' AND '.join(terms)}"
        return _Query(source, order, parameters)

    def count(self, only: Filter, *, up_to: int = -1) -> int:
        """Where it has to look at the cases, it stops at `up_to`."""
        if only.is_counted_already:
            return self.count_of(only.marks[0] if only.marks else ALL)
        query = self._query(only, ordered=False)
        sql = f"SELECT count(*) FROM (SELECT 1 {query.source} LIMIT :up_to)"
        return self._value(sql, up_to=up_to, **query.parameters)

    def numbers(self, only: Filter, *, limit: int = -1, offset: int = 0) -> list[int]:
        query = self._query(only)
        sql = (
            f"SELECT case_number {query.source} ORDER BY {query.order} LIMIT :limit OFFSET :offset"
        )
        rows = self._run(sql, limit=limit, offset=offset, **query.parameters)
        return [row["case_number"] for row in rows]

    def following(
        self,
        only: Filter,
        after: CaseRecord | None,
        *,
        avoid: Collection[int] = (),
        unfinished_by: str | None = None,
    ) -> int | None:
        """The case after this one, going round. `unfinished_by` passes over those that this person
        has accepted, and those that they flagged or skipped, unless the filter asks for such."""
        query = self._query(only)
        passed_over = [*avoid, after.number] if after else list(avoid)
        parameters = query.parameters | {"avoid": to_json(passed_over)}
        sql = (
            f"SELECT case_number {query.source} "
            "AND case_number NOT IN (SELECT value FROM json_each(:avoid))"
        )
        if unfinished_by is not None and only.status not in ("flagged", "skipped"):
            finished = "reviewer = :reviewer AND (acceptance IS NOT NULL OR flagged OR skipped)"
            sql += f" AND NOT EXISTS (SELECT 1 FROM reviews WHERE {_SAME_CASE} AND {finished})"
            parameters["reviewer"] = unfinished_by
        first = f"ORDER BY {query.order} LIMIT 1"
        if after:
            place = ":confidence, :after" if only.least_certain_first else ":after"
            onward = f"{sql} AND ({query.order}) > ({place}) {first}"
            found = self._value(
                onward, confidence=after.confidence, after=after.number, **parameters
            )
            if found:
                return found
        return self._value(f"{sql} {first}", **parameters)

    def with_mark(self, mark: Mark, limit: int) -> list[CaseRecord]:
        sql = (
            "SELECT cases.* FROM marks INDEXED BY marks_as_added "
            "CROSS JOIN cases ON cases.project = marks.project AND number = case_number "
            "WHERE marks.project = :project AND kind = :kind AND marks.name = :name LIMIT :limit"
        )
        return [case_from(row) for row in self._run(sql, limit=limit, **mark._asdict())]
