"""A project's cases, with their marks and features."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import MissingError
from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import CaseRecord, Mark
from ecbm_core.schema import Array
from ecbm_core.store.database import (
    Rows,
    box_from,
    from_json,
    labels_from_json,
    labels_to_json,
    to_json,
)

_BATCH = 200
_ONE_CASE = "project = :project AND case_number = :case"


class Extent(NamedTuple):
    number: int
    box: Box | None


class ColumnValue(NamedTuple):
    """What one case has in a column that a table or a mask has given it."""

    image: str
    origin: str
    value: str


def case_from(row: sqlite3.Row) -> CaseRecord:
    return CaseRecord(
        number=row["number"],
        image=row["image"],
        name=row["name"],
        added=row["added"],
        box=box_from(row["box"]),
        origin=row["origin"],
        group=row["group_name"],
        split=row["split"],
        reference=row["reference"],
        columns=from_json(row["columns"]),
        labels=labels_from_json(row["labels"]),
        model_version=row["model_version"],
        confidence=row["confidence"],
        unusual=bool(row["unusual"]),
    )


class Cases(Rows):
    def find(self, number: int) -> CaseRecord | None:
        sql = "SELECT * FROM cases WHERE project = :project AND number = :number"
        rows = self._run(sql, number=number) if 0 < number < 2**63 else []
        return case_from(rows[0]) if rows else None

    def get(self, number: int) -> CaseRecord:
        case = self.find(number)
        if case is None:
            raise MissingError(f"There is no case {number} here. It may have been deleted.")
        return case

    def at(self, image: str, box: Box | None) -> CaseRecord | None:
        sql = "SELECT * FROM cases WHERE project = :project AND image = :image AND box = :box"
        rows = self._run(sql, image=image, box=to_json(box))
        return case_from(rows[0]) if rows else None

    def of_image(self, image: str) -> list[CaseRecord]:
        sql = "SELECT * FROM cases WHERE project = :project AND image = :image"
        cases = map(case_from, self._run(sql, image=image))
        return sorted(cases, key=lambda case: case.number)

    def extents(self, image: str) -> list[Extent]:
        """Where each of an image's cases lies."""
        sql = "SELECT number, box FROM cases WHERE project = :project AND image = :image"
        rows = self._run(sql, image=image)
        return sorted(Extent(row["number"], box_from(row["box"])) for row in rows)

    def __iter__(self) -> Iterator[CaseRecord]:
        """As they were added, a few in memory at a time."""
        sql = (
            "SELECT * FROM cases WHERE project = :project AND number > :after "
            "ORDER BY number LIMIT :batch"
        )
        after = 0
        while rows := self._run(sql, after=after, batch=_BATCH):
            yield from map(case_from, rows)
            after = rows[-1]["number"]

    def column_names(self) -> list[str]:
        """Of the other columns that tables have given, in the order that they first appear."""
        sql = "SELECT DISTINCT key FROM cases, json_each(columns) WHERE project = :project"
        return [row["key"] for row in self._run(sql)]

    def column_values(self, name: str) -> list[ColumnValue]:
        sql = (
            "SELECT image, origin, value FROM cases, json_each(columns) "
            "WHERE project = :project AND key = :name"
        )
        rows = self._run(sql, name=name)
        return [ColumnValue(row["image"], row["origin"], row["value"]) for row in rows]

    def new_number(self) -> int:
        sql = (
            "UPDATE projects SET last_case = last_case + 1 WHERE id = :project RETURNING last_case"
        )
        return self._value(sql)

    def save(self, case: CaseRecord, marks: set[Mark]) -> None:
        self._put(
            "cases",
            number=case.number,
            image=case.image,
            box=to_json(case.box),
            origin=case.origin,
            name=case.name,
            folded_name=case.name.casefold(),
            added=case.added,
            group_name=case.group,
            split=case.split,
            reference=case.reference,
            model_version=case.model_version,
            confidence=case.confidence,
            unusual=case.unusual,
            labels=labels_to_json(case.labels),
            columns=to_json(case.columns),
        )
        stored = self._marks(case.number)
        for mark in stored.keys() - marks:
            sql = f"DELETE FROM marks WHERE {_ONE_CASE} AND kind = :kind AND name = :name"
            self._run(sql, case=case.number, **mark._asdict())
        for mark in marks:
            if stored.get(mark) != case.confidence:
                fields = mark._asdict()
                self._put("marks", case_number=case.number, confidence=case.confidence, **fields)

    def _marks(self, number: int) -> dict[Mark, float]:
        rows = self._run(f"SELECT kind, name, confidence FROM marks WHERE {_ONE_CASE}", case=number)
        return {Mark(row["kind"], row["name"]): row["confidence"] for row in rows}

    def marks(self, number: int) -> set[Mark]:
        return set(self._marks(number))

    def delete(self, number: int) -> None:
        """With everything that was said about it."""
        self._run("DELETE FROM cases WHERE project = :project AND number = :number", number=number)

    def features(self, number: int, box: Box | None, key: str) -> Array | None:
        sql = f"SELECT vector FROM features WHERE {_ONE_CASE} AND box = :box AND key = :key"
        vector = self._value(sql, case=number, box=to_json(box), key=key)
        return None if vector is None else np.frombuffer(vector, "<f4")

    def forget_features(self, number: int) -> None:
        self._run(f"DELETE FROM features WHERE {_ONE_CASE}", case=number)

    def save_features(self, number: int, box: Box | None, key: str, features: Array) -> None:
        sql = f"SELECT key FROM features WHERE {_ONE_CASE} AND box = :box"
        if self._value(sql, case=number, box=to_json(box)) != key:
            vector = features.astype("<f4").tobytes()
            self._put("features", case_number=number, box=to_json(box), key=key, vector=vector)
