"""From format 2 to format 3. This file is frozen: it imports nothing from the product.

Format 2 had one database for every project, in which answers named their questions and values.
Format 3 has a folder for each project, in which answers refer to ids. Predictions are dropped, and
so are the tables that only sped up searches.
"""

import hashlib
import itertools
import json
import os
import re
import shutil
import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]

_TABLES = """
CREATE TABLE project (created TEXT NOT NULL, form TEXT NOT NULL, settings TEXT NOT NULL DEFAULT
    '{}', last_case INTEGER NOT NULL DEFAULT 0, cases INTEGER NOT NULL DEFAULT 0, revision INTEGER
    NOT NULL DEFAULT 1);
CREATE TABLE models (number INTEGER PRIMARY KEY, at TEXT NOT NULL, name TEXT NOT NULL, version TEXT
    NOT NULL, folder TEXT NOT NULL, is_learned INTEGER NOT NULL, edition INTEGER NOT NULL);
CREATE TABLE imports (number INTEGER PRIMARY KEY, at TEXT NOT NULL, person TEXT NOT NULL, plan TEXT
    NOT NULL);
CREATE TABLE images (id TEXT PRIMARY KEY, pixel_width_mm REAL, pixel_height_mm REAL, pixels TEXT,
    checksum INTEGER) WITHOUT ROWID;
CREATE TABLE names (image TEXT NOT NULL REFERENCES images ON DELETE CASCADE, name TEXT NOT NULL,
    stem TEXT NOT NULL, PRIMARY KEY (image, name)) WITHOUT ROWID;
CREATE INDEX names_stem ON names (stem);
CREATE TABLE masks (image TEXT NOT NULL REFERENCES images ON DELETE CASCADE, mask TEXT NOT NULL,
    PRIMARY KEY (image, mask)) WITHOUT ROWID;
CREATE INDEX masks_mask ON masks (mask);
CREATE TABLE cases (number INTEGER PRIMARY KEY, image TEXT NOT NULL REFERENCES images ON DELETE
    CASCADE, box TEXT NOT NULL, origin TEXT NOT NULL, name TEXT NOT NULL, folded_name TEXT NOT NULL,
    added TEXT NOT NULL, group_name TEXT, split TEXT, reference, columns TEXT NOT NULL, editions
    TEXT NOT NULL, import INTEGER, revision INTEGER NOT NULL, model_split TEXT,
    UNIQUE (image, box));
CREATE INDEX cases_revision ON cases (revision);
CREATE INDEX cases_name ON cases (folded_name);
CREATE INDEX cases_group ON cases (group_name) WHERE group_name IS NOT NULL;
CREATE TRIGGER case_added AFTER INSERT ON cases BEGIN UPDATE project SET cases = cases + 1; END;
CREATE TRIGGER case_deleted AFTER DELETE ON cases BEGIN UPDATE project SET cases = cases - 1; END;
CREATE TABLE views (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE, position
    INTEGER NOT NULL, image TEXT NOT NULL REFERENCES images ON DELETE CASCADE, box TEXT NOT NULL,
    PRIMARY KEY (case_number, position)) WITHOUT ROWID;
CREATE INDEX views_image ON views (image);
CREATE TABLE reviews (id INTEGER PRIMARY KEY, case_number INTEGER NOT NULL REFERENCES cases ON
    DELETE CASCADE, reviewer TEXT NOT NULL, reading INTEGER NOT NULL DEFAULT 1, at TEXT NOT NULL,
    flagged INTEGER NOT NULL, skipped INTEGER NOT NULL, crop TEXT NOT NULL, note TEXT NOT NULL,
    acceptance TEXT, UNIQUE (case_number, reviewer, reading));
CREATE INDEX reviews_reviewer ON reviews (reviewer);
CREATE TABLE answers (review INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE, question INTEGER
    NOT NULL, value, at TEXT NOT NULL, seconds REAL, saw_model INTEGER, reason TEXT NOT NULL, chance
    REAL, model_version TEXT NOT NULL, predicted, predicted_probability REAL, earlier, given_as TEXT
    NOT NULL, import INTEGER, PRIMARY KEY (review, question)) WITHOUT ROWID;
CREATE TABLE steps (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE, reviewer TEXT
    NOT NULL, reading INTEGER NOT NULL DEFAULT 1, number INTEGER NOT NULL, undone INTEGER NOT NULL,
    what TEXT NOT NULL, key TEXT NOT NULL, change TEXT NOT NULL, PRIMARY KEY (case_number, reviewer,
    reading, number));
CREATE TABLE log (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE, number INTEGER
    NOT NULL, reviewer TEXT NOT NULL, reading INTEGER NOT NULL DEFAULT 1, at TEXT NOT NULL, action
    TEXT NOT NULL, concept TEXT, value TEXT, model_version TEXT NOT NULL, predicted TEXT,
    predicted_probability REAL, key TEXT, change TEXT, PRIMARY KEY (case_number, number));
CREATE TRIGGER log_no_update BEFORE UPDATE ON log
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER log_no_delete BEFORE DELETE ON log WHEN EXISTS (SELECT 1 FROM cases WHERE number =
    OLD.case_number) BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TABLE receipts (key TEXT PRIMARY KEY, result TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE holds (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE, question
    INTEGER NOT NULL, tab TEXT NOT NULL, reviewer TEXT NOT NULL, reason TEXT NOT NULL, until TEXT
    NOT NULL, place INTEGER NOT NULL, chance REAL, model_version TEXT NOT NULL, predicted,
    predicted_probability REAL, PRIMARY KEY (case_number, question, tab)) WITHOUT ROWID;
CREATE TABLE examples (number INTEGER PRIMARY KEY, picture BLOB NOT NULL);
CREATE TABLE assignments (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE, reviewer
    TEXT NOT NULL, reading INTEGER NOT NULL DEFAULT 1, position INTEGER NOT NULL, seconds REAL,
    finished TEXT, PRIMARY KEY (case_number, reviewer, reading)) WITHOUT ROWID;
CREATE INDEX assignments_order ON assignments (reviewer, reading, position);
CREATE TABLE adjudications (case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    question INTEGER NOT NULL, at TEXT NOT NULL, adjudicator TEXT NOT NULL, value, note TEXT NOT
    NULL, PRIMARY KEY (case_number, question, at)) WITHOUT ROWID;
PRAGMA user_version = 3;
"""

_READER = "case_number, reviewer, reading"
_LOGGED = "at, action, concept, value, model_version, predicted, predicted_probability, key"
# By table: the columns that are copied as they are, and what fills the others.
_COPIES: dict[str, tuple[str, dict[str, str]]] = {
    "images": ("id, pixel_width_mm, pixel_height_mm", {}),
    "names": ("image, name, stem", {}),
    "masks": ("image, mask", {}),
    "cases": (
        "number, image, box, origin, name, folded_name, added, group_name, split, columns",
        {"reference": "class_id(reference)", "editions": "'{}'", "revision": "1"},
    ),
    "reviews": (
        f"{_READER}, at, flagged, skipped, crop, note",
        {"acceptance": "new_acceptance(acceptance)"},
    ),
    "steps": (f"{_READER}, number, undone, what, key", {"change": "new_change(change)"}),
    "log": (f"{_READER}, number, {_LOGGED}", {"change": "new_change(change)"}),
    "receipts": ("key", {"result": "json_remove(result, '$.to_erase')"}),
    "examples": ("number, picture", {}),
    "assignments": (f"{_READER}, position, seconds, finished", {}),
    "adjudications": (
        "case_number, at, adjudicator, note",
        {"question": "question_id(question)", "value": "value_id(question, value)"},
    ),
}
# Where one question was answered or held under two of its names, the later row replaces the other.
_ANSWERS = f"""
INSERT OR REPLACE INTO main.answers SELECT
    reviews.id, question_id(question), value_id(question, value), given.at, seconds, saw_model,
    reason, chance, model_version, value_id(question, predicted), predicted_probability,
    value_id(question, earlier), json_array(question, value), NULL
FROM old.answers AS given CROSS JOIN main.reviews USING ({_READER})
WHERE project = :project ORDER BY reviews.id, given.at
"""
_HOLDS = """
INSERT OR REPLACE INTO main.holds SELECT
    case_number, remaining_id(question), '', reviewer, reason, until, place, chance, model_version,
    value_id(question, predicted), predicted_probability
FROM old.asks WHERE project = :project ORDER BY until
"""


def migrate_home(database: Path, home: Path, projects: Path) -> None:
    """Write a folder under `projects` for each project of a database. Nothing in `home` changes."""
    with closing(sqlite3.connect(database)) as old:
        ids = [project for (project,) in old.execute("SELECT id FROM projects")]
    for project in ids:
        folder = projects / str(project)
        _migrate(
            database,
            project,
            folder,
            picture_at=lambda picture: home / "images" / picture[:2] / picture,
            learned_at=lambda version: next((home / "learned" / version).glob("[!.]*"), None),
        )
        for path in (home / "waiting-masks" / str(project)).glob("[!.]*"):
            _link(path, folder / "waiting-masks" / path.name)


def migrate_pack(packed: Path, folder: Path) -> None:
    """Turn the files of a pack into those of a pack of format 3, in the new `folder`."""
    database = packed / "project.sqlite"
    with closing(sqlite3.connect(database)) as old:
        ((project,),) = old.execute("SELECT id FROM projects LIMIT 2")
    _migrate(
        database,
        project,
        folder,
        picture_at=lambda picture: packed / "images" / picture,
        learned_at=lambda version: packed / "models" / version,
    )
    for model in packed.glob("models/*"):
        if not (folder / "models" / model.name).exists():
            shutil.copytree(model, folder / "library" / model.name, copy_function=_link)


def _migrate(
    database: Path,
    project: int,
    folder: Path,
    *,
    picture_at: Callable[[str], Path],
    learned_at: Callable[[str], Path | None],
) -> None:
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "record.sqlite", isolation_level=None)) as record:
        record.row_factory = sqlite3.Row
        record.execute("ATTACH ? AS old", [str(database)])
        record.executescript(f"PRAGMA foreign_keys = ON; BEGIN; {_TABLES}")
        row = record.execute("SELECT * FROM old.projects WHERE id = ?", [project]).fetchone()
        _copy_rows(record, row)
        _copy_history(record, row, folder / "models", learned_at)
        _copy_pictures(record, folder / "pictures", picture_at)
        record.execute("COMMIT")
        with suppress(sqlite3.DatabaseError):  # damaged ones are computed again
            _copy_features(record, project, folder / "derived" / "features")
        sql = "SELECT answers, estimate, low, high FROM old.estimates WHERE project = ? ORDER BY 1"
        curve = [list(point) for point in record.execute(sql, [project])]
    _write(folder / "estimates.json", json.dumps(curve))
    _write(folder / "name.txt", row["name"])


def _copy_rows(record: sqlite3.Connection, project: sqlite3.Row) -> None:
    form = _Form(json.loads(project["questions"]))
    functions: dict[str, Callable[..., Any]] = {
        "question_id": lambda question: form.question(question)["id"],
        "remaining_id": lambda question: form.remaining(question)["id"],
        "value_id": form.value_id,
        "class_id": form.class_id,
        "new_acceptance": lambda text: text and _to_json(form.acceptance(json.loads(text))),
        "new_change": lambda text: text and _to_json(form.change(json.loads(text))),
    }
    for name, function in functions.items():
        record.create_function(name, -1, function)
    settings = json.loads(project["settings"])
    if required := settings.get("study", {}).get("required"):
        settings["study"]["required"] = [form.question(name)["id"] for name in required]
    sql = "INSERT INTO main.project VALUES (?, '', ?, ?, 0, ?)"
    revision = project["revision"] + 1
    record.execute(sql, (project["created"], _to_json(settings), project["last_case"], revision))
    only = {"project": project["id"]}
    for table, (same, changed) in _COPIES.items():
        columns, values = ", ".join([same, *changed]), ", ".join([same, *changed.values()])
        sql = f"INSERT INTO main.{table} ({columns}) SELECT {values} FROM old.{table}"
        record.execute(f"{sql} WHERE project = :project", only)
    record.execute(_ANSWERS, only)
    record.execute(_HOLDS, only)
    stored = {"edition": 1, "questions": form.questions}
    record.execute("UPDATE main.project SET form = ?", [_to_json(stored)])


def _parts(named: Json) -> Iterator[Json]:
    """Yield a question or a value, and all that have been merged into it."""
    yield named
    for merged in named.get("merged", ()):
        yield from _parts(merged)


def _part_named(name: str, among: list[Json]) -> Json | None:
    """Return the question or value that had a name. In format 2, no name ever passed from one to
    another, so it has one holder at most."""
    parts = (part for each in among for part in _parts(each))
    return next((p for p in parts if name == p["name"] or [name, 0] in p.get("former", ())), None)


class _Form:
    """A project's questions, with ids. A stored name that they lack is added as borrowed."""

    def __init__(self, stored: list[Json] | Json) -> None:
        self.questions: list[Json] = stored if isinstance(stored, list) else stored["questions"]
        self._ids = itertools.count(1)
        self.value_id = cache(self._value_id)
        self.question = cache(self._question)
        parts = [part for question in self.questions for part in _parts(question)]
        for question in parts:
            for each in [question, *(p for value in question["values"] for p in _parts(value))]:
                each["id"] = next(self._ids)
                each["former"] = [[name, 0] for name in each.get("former", ())]
        for question in parts:
            for value in (v for merged in question.get("merged", ()) for v in merged["values"]):
                name = value.get("counts_as") or value["name"]
                meant = _part_named(name, question["values"])
                value["counts_as"] = meant["id"] if meant else self.value_id(question["name"], name)

    def _question(self, name: str) -> Json:
        if found := _part_named(name, self.questions):
            return found
        self.questions.append({"name": name, "values": [], "id": next(self._ids)})
        return self.questions[-1]

    def remaining(self, name: str) -> Json:
        """Return the question that has this name, or that it has been merged into."""
        self.question(name)
        return next(each for each in self.questions if _part_named(name, [each]))

    def _value_id(self, question: str, name: str | None) -> int | None:
        if name is None:
            return None
        values = self.remaining(question)["values"]
        found = _part_named(name, self.question(question)["values"]) or _part_named(name, values)
        if found is None:
            values.append(found := {"name": name, "id": next(self._ids), "borrowed": True})
        return found["id"]

    def class_id(self, text: str | None) -> int | str | None:
        """Return the id of the class that a reference label names, or else its text."""
        question = _part_named("", self.questions)
        found = question and text is not None and _part_named(text, question["values"])
        return found["id"] if found else text

    def acceptance(self, old: Json) -> Json:
        labels, given_as = {}, {}
        for name, (value, *details) in old["labels"].items():
            question = self.question(name)["id"]
            labels[question] = [self.value_id(name, value), *details]
            given_as[question] = name, value
        return old | {"labels": labels, "given_as": given_as}

    def change(self, old: Json) -> Json:
        """Return a change with ids for its names. An answer under a new name took back the one
        under the former name, so it comes last."""
        new = dict(old)
        if old.get("acceptance"):
            new["acceptance"] = self.acceptance(old["acceptance"])
        if "answers" in old:
            in_order = sorted(old["answers"].items(), key=lambda p: p[1]["at"] if p[1] else "")
            new["answers"] = {
                self.question(name)["id"]: answer and self._answer(name, answer)
                for name, answer in in_order
            }
        return new

    def _answer(self, question: str, old: Json) -> Json:
        ids = {
            key: self.value_id(question, old.get(key)) for key in ("value", "predicted", "earlier")
        }
        return old | ids | {"given_as": (question, old["value"])}


def _copy_history(
    record: sqlite3.Connection,
    project: sqlite3.Row,
    models: Path,
    learned_at: Callable[[str], Path | None],
) -> None:
    sql = "SELECT * FROM old.models WHERE project = ? ORDER BY number"
    for place, use in enumerate(record.execute(sql, [project["id"]]).fetchall()):
        folder = use["folder"]
        if use["is_learned"]:
            version, name = _plain(use["version"]), _plain(use["name"])
            folder, source = f"{version}/{name}", learned_at(version)
            if source and source.is_dir() and not (models / folder).exists():
                shutil.copytree(source, models / folder, copy_function=_link)
        elif place == 0:  # the first entry's folder now says which model the project goes with
            folder = project["model_folder"] or folder
        row = use["number"], use["at"], use["name"], use["version"], folder, use["is_learned"]
        record.execute("INSERT INTO main.models VALUES (?, ?, ?, ?, ?, ?, 0)", row)


def _copy_pictures(
    record: sqlite3.Connection, pictures: Path, picture_at: Callable[[str], Path]
) -> None:
    sql = "SELECT id FROM main.images UNION SELECT mask FROM main.masks"
    for (picture,) in record.execute(sql).fetchall():
        source, target = picture_at(picture), pictures / picture[:2] / picture
        if not (re.fullmatch("[0-9a-f]{64}", picture) and source.is_file()):
            continue
        _link(source, target)
        if (thumbnail := source.with_suffix(".jpg")).is_file():
            _link(thumbnail, target.with_suffix(".jpg"))
        with source.open("rb") as file:
            if (start := file.read(2)) == b"\xff\xd8":
                checksum = zlib.crc32(start + file.read())
                record.execute(
                    "UPDATE main.images SET checksum = ? WHERE id = ?", (checksum, picture)
                )


def _view_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _copy_features(record: sqlite3.Connection, project: int, features: Path) -> None:
    """Write each backbone's `vectors`, and an `index` with an entry for each of them."""
    sql = (
        "SELECT key, image, features.box, vector FROM old.features "
        "CROSS JOIN main.cases ON number = case_number WHERE project = ?"
    )
    with ExitStack() as stack:

        @cache
        def opened(key: str, name: str) -> Any:
            (features / key).mkdir(parents=True, exist_ok=True)
            return stack.enter_context((features / key / name).open("wb"))

        for key, image, box, vector in record.execute(sql, [project]):
            if not re.fullmatch(r"\w[\w.-]{0,99}", key) or len(vector) % 4:
                continue
            edges = ",".join(map(str, json.loads(box) or ()))
            view, vectors = _view_key(f"{image} {edges}".strip()), opened(key, "vectors")
            stored = vector if len(vector) <= 4 * 1536 else _halved(np.frombuffer(vector, "<f4"))
            checksum = (int(np.frombuffer(stored, "<u4").sum(dtype=np.uint64)) + view) % 2**32
            entry = view, _view_key(image), vectors.tell(), len(vector) // 4, checksum
            opened(key, "index").write(struct.pack("<QQQII", *entry))
            vectors.write(stored)


def _halved(vector: Any) -> bytes:
    """Return a wide vector as a float32 step and int16 multiples of it, in whole words."""
    step = np.float32(max(np.abs(vector).max() / 32767, 1e-30))
    multiples = np.rint(vector / step).astype("<i2").tobytes()
    return struct.pack("<f", step) + multiples + bytes(len(multiples) % 4)


def _plain(name: str) -> str:
    """Return a name that can be a folder's."""
    return re.sub(r"[^\w, -]+", "-", name)[:80] or "learned"


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _link(source: Path | str, target: Path | str) -> None:
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # the disk has no hard links
        shutil.copyfile(source, target)


def _write(path: Path, text: str) -> None:
    with path.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
