"""A project's cases."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import MissingError
from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import NO_LABEL, PSEUDONYM_COLUMN, CaseRecord, ViewRecord
from ecbm_core.records.patients import Patients, patients_among
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import Array
from ecbm_core.store.database import Rows, box_from, from_json, to_json

_BATCH = 200
# A case's views after its first, for `views_from`. The primary key gives their order.
FURTHER_VIEWS = (
    "(SELECT group_concat(views.image || views.box, ' ') FROM views WHERE case_number = number)"
)
_ID_LENGTH = 64
_FIELDS = (
    "number, image, name, added, box, origin, group_name, split, reference, columns, editions, "
    f"model_split, {FURTHER_VIEWS}"
)


@lru_cache(maxsize=64)  # a click reads its case several times
def views_from(text: str | None) -> tuple[ViewRecord, ...]:
    views = text.split() if text else ()
    return tuple(ViewRecord(each[:_ID_LENGTH], box_from(each[_ID_LENGTH:])) for each in views)


class Extent(NamedTuple):
    number: int
    box: Box | None


class ColumnValue(NamedTuple):
    """What one case has in a column that a table or a mask has given it."""

    image: str
    origin: str
    value: str


class CaseColumns(NamedTuple):
    """What statistics need of every case, by rising number."""

    numbers: list[int]
    references: list[str | None]
    splits: list[str | None]
    patients: Patients

    def patients_of(self, numbers: Sequence[int] | Array) -> Array:
        """Return the patient of each of these cases. One that has been deleted is by itself."""
        by_number = -1 - np.arange(max(np.max(numbers, initial=0), *self.numbers[-1:], 0) + 1)
        by_number[self.numbers] = self.patients.of_case
        return by_number[np.asarray(numbers, int)]


class Cases(Rows):
    def _select(self, where: str, **parameters: object) -> list[CaseRecord]:
        rows = self._run(f"SELECT {_FIELDS} FROM cases WHERE {where}", **parameters)
        references = self._class_names({row["reference"] for row in rows})

        def case_from(row: sqlite3.Row) -> CaseRecord:
            number, image, name, added, box, origin, group, split, reference, *rest = row
            cells, editions, model_split, further = rest
            described = group, split, references[reference], from_json(cells), from_json(editions)
            place = box_from(box), origin
            views = views_from(further)
            return CaseRecord(number, image, name, added, *place, *described, model_split, views)

        return list(map(case_from, rows))

    def _class_names(self, references: set[int | str | None]) -> dict[object, str | None]:
        """Return the present name of each stored reference. Text that names no class stays."""
        names: dict[object, str | None] = {None: None}
        for each in references - {None}:
            form = self._database.form()
            if isinstance(each, int):
                names[each] = form.value_names[each]
            else:
                _, names[each] = form.today(CLASS, each, 0) or (CLASS, each)
        return names

    def count(self) -> int:
        return self._value("SELECT cases FROM project")

    def find(self, number: int) -> CaseRecord | None:
        found = self._select("number = :number", number=number) if 0 < number < 2**63 else []
        return found[0] if found else None

    def get(self, number: int) -> CaseRecord:
        case = self.find(number)
        if case is None:
            raise MissingError(f"There is no case {number} here. It may have been deleted.")
        return case

    def among(self, numbers: Sequence[int] | Array) -> list[CaseRecord]:
        """Return those of these cases that exist, in the order given."""
        wanted = [int(number) for number in numbers]
        where = "number IN (SELECT value FROM json_each(:numbers))"
        found = {case.number: case for case in self._select(where, numbers=to_json(wanted))}
        return [found[number] for number in wanted if number in found]

    def at(self, image: str, box: Box | None) -> CaseRecord | None:
        found = self._select("image = :image AND box = :box", image=image, box=to_json(box))
        return found[0] if found else None

    def of_image(self, image: str) -> list[CaseRecord]:
        return self._select("image = :image ORDER BY number", image=image)

    def showing(self, image: str) -> list[CaseRecord]:
        """Return an image's own cases, and then those that have it as a further view."""
        where = "number IN (SELECT case_number FROM views WHERE image = :image) AND image != :image"
        return [*self.of_image(image), *self._select(f"{where} ORDER BY number", image=image)]

    def have_views(self) -> bool:
        """Return whether any case has several views."""
        return bool(self._run("SELECT 1 FROM views LIMIT 1"))

    def origins(self, numbers: Array) -> Array:
        """Return the origin of each of these cases; an empty text for one that has been deleted."""
        sql = "SELECT number, origin FROM cases WHERE number IN (SELECT value FROM json_each(:all))"
        found = dict(map(tuple, self._run(sql, all=to_json(numbers.tolist()))))
        return np.array([found.get(number, "") for number in numbers.tolist()], str)

    def from_origins(self, origins: Sequence[str]) -> Array:
        """Return the numbers of the cases whose extent comes from one of these."""
        source = "cases WHERE origin IN (SELECT value FROM json_each(:origins))"
        return self._database.numbers("number", source, origins=to_json(origins))

    def groups_by_image(self) -> dict[str, str]:
        """Return the patient or slide of each image that has a case; blank if it has none."""
        sql = "SELECT image, coalesce(max(group_name), '') FROM cases GROUP BY image"
        return dict(map(tuple, self._run(sql)))

    def touch_showing(self, images: Sequence[str]) -> None:
        """Note that the cases of these images must be predicted again."""
        sql = "UPDATE cases SET revision = (SELECT revision FROM project)"
        among = "image IN (SELECT value FROM json_each(:images))"
        where = f"{among} OR number IN (SELECT case_number FROM views WHERE {among})"
        self._run(f"{sql} WHERE {where}", images=to_json(images))

    def extents(self, image: str) -> list[Extent]:
        """Return where each of an image's cases lies."""
        rows = self._run("SELECT number, box FROM cases WHERE image = :image", image=image)
        return sorted(Extent(number, box_from(box)) for number, box in rows)

    def page(self, *, limit: int, offset: int) -> list[CaseRecord]:
        """Return some cases in the order in which they were added."""
        return self._select("1 ORDER BY number LIMIT :n OFFSET :offset", n=limit, offset=offset)

    def __iter__(self) -> Iterator[CaseRecord]:
        """Yield the cases as they were added, with a few in memory at a time."""
        after = 0
        while cases := self._select(f"number > :after ORDER BY number LIMIT {_BATCH}", after=after):
            yield from cases
            after = cases[-1].number

    def numbers(self) -> Array:
        return self._database.numbers("number", "cases")

    def named(self, part: str) -> Array:
        """Return the numbers of the cases whose name holds this text, in any letter case."""
        source = "cases WHERE instr(folded_name, :part)"
        return self._database.numbers("number", source, part=part.casefold())

    def _group_spellings(self) -> dict[str, int]:
        sql = "SELECT group_name, count(*) FROM cases WHERE group_name NOTNULL GROUP BY group_name"
        return dict(map(tuple, self._run(sql)))

    def in_group(self, group: str) -> Array:
        """Return the numbers of a group's cases. `P01` and `p01` are one group, as in a table."""
        names = [name for name in self._group_spellings() if folded(name) == folded(group)]
        source = "cases WHERE group_name IN (SELECT value FROM json_each(:names))"
        return self._database.numbers("number", source, names=to_json(names))

    def groups(self) -> dict[str, int]:
        """Count the cases of each group, under the first of its spellings."""
        first: dict[str, str] = {}
        counts = Counter[str]()
        for name, count in self._group_spellings().items():
            counts[first.setdefault(folded(name), name)] += count
        return dict(counts)

    def as_columns(self, *, links_pictures: bool = True) -> CaseColumns:
        """Without `links_pictures`, showing the same picture makes no cases one patient's."""
        image = "substr(image, 1, 16)"
        pseudonym = (
            f"CASE WHEN instr(columns, '{PSEUDONYM_COLUMN}') "
            f"THEN json_extract(columns, '$.{PSEUDONYM_COLUMN}') END"
        )
        split_in_use = "coalesce(model_split, split)"
        numbers, groups, pseudonyms, images, references, splits = self._database.columns(
            ["number", "group_name", pseudonym, image, "reference", split_in_use],
            "cases NOT INDEXED",
        )
        holders, further = self._database.columns(["case_number", image], "views")
        is_there = np.isin(holders, numbers)  # a case may have come between the two readings
        rows = np.r_[np.arange(len(numbers)), np.searchsorted(numbers, holders)[is_there]]
        images += compress(further, is_there)
        shown = (rows, images) if links_pictures else (rows[:0], [])
        patients = patients_among(groups, pseudonyms, *shown)
        names = self._class_names(set(references))
        return CaseColumns(numbers, [names[r] for r in references], splits, patients)

    def column_names(self) -> list[str]:
        """Return the other columns that tables have given, in the order that they first appear."""
        return [row[0] for row in self._run("SELECT DISTINCT key FROM cases, json_each(columns)")]

    def label_columns(self) -> set[str]:
        """Return those of `column_names` in which some case has a label."""
        sql = (
            "SELECT DISTINCT key FROM cases, json_each(columns) "
            "WHERE key NOT IN (SELECT key FROM json_each(editions) WHERE value = :no_label)"
        )
        return {name for (name,) in self._run(sql, no_label=NO_LABEL)}

    def column_values(self, name: str) -> list[ColumnValue]:
        sql = "SELECT image, origin, value FROM cases, json_each(columns) WHERE key = :name"
        return [ColumnValue(*row) for row in self._run(sql, name=name)]

    def last_number(self) -> int:
        return self._value("SELECT last_case FROM project")

    def new_number(self) -> int:
        return self._value("UPDATE project SET last_case = last_case + 1 RETURNING last_case")

    def save(self, case: CaseRecord) -> None:
        self._database.before_changing("case", case.number)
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
            reference=case.reference and self._reference_to_store(case),
            columns=to_json(case.columns),
            editions=to_json(case.editions),
            revision=self._value("SELECT revision FROM project"),
        )

    def save_model_split(self, number: int, split: str | None) -> None:
        """Set a field that `save` leaves alone."""
        sql = "UPDATE cases SET model_split = :split, revision = (SELECT revision FROM project)"
        self._run(f"{sql} WHERE number = :number", number=number, split=split)

    def save_views(self, number: int, further: Sequence[ViewRecord]) -> None:
        """Replace a case's views after its first, which `save` leaves alone."""
        self._database.before_changing("case", number)
        self._run("DELETE FROM views WHERE case_number = :number", number=number)
        for position, (image, box) in enumerate(further, 1):
            self._put("views", case_number=number, position=position, image=image, box=to_json(box))
        self._database.touch(number)

    def _reference_to_store(self, case: CaseRecord) -> int | str | None:
        """Return the id of a case's reference class, or its text. One that is unchanged keeps its
        id, so that a merge of two classes can still be undone."""
        stored = self._value("SELECT reference FROM cases WHERE number = :n", n=case.number)
        if self._class_names({stored})[stored] == case.reference:
            return stored
        _, value = self._database.form().known_ids(CLASS, case.reference) or (0, None)
        return value or case.reference

    def delete(self, number: int) -> None:
        """Delete a case with everything that was said about it."""
        self._database.before_changing("case", number)
        self._run("DELETE FROM cases WHERE number = :number", number=number)
