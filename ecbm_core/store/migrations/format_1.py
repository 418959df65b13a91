"""From format 1 to format 2. This file is frozen: it imports nothing from the product.

In format 1 each model had a queue. A queue becomes a project, and a case keeps its id as its
number. The log is copied as it is, and replayed by format 1's own rules. The result is read only by
the next migration, so it leaves out the predictions, which that would drop.
"""

import itertools
import json
import re
import secrets
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

_CLASS = ""
_DECISIONS = ("accept", "bulk_accept", "skip", "flag")
_EXTENSION = re.compile(r"\.(dcm|dicom|jpe?g|png|tiff?|bmp|webp|heic|heif)$")
_READER = "project, case_number, reviewer, reading DEFAULT 1"
_LOGGED = "reviewer, at, action, concept, value, model_version, predicted, predicted_probability"
_TABLES = f"""
CREATE TABLE projects (id, name, model_folder, created, questions, settings, last_case, revision);
CREATE TABLE models (project, number, at, name, version, folder, is_learned DEFAULT 0);
CREATE TABLE images (project, id, pixel_width_mm, pixel_height_mm);
CREATE TABLE names (project, image, name, stem);
CREATE TABLE masks (project, image, mask);
CREATE TABLE cases (
    project, number, image, box DEFAULT 'null', origin DEFAULT '', name, folded_name, added,
    group_name, split, reference, columns DEFAULT '{{}}'
);
CREATE TABLE features (project, case_number, box DEFAULT 'null', key, vector);
CREATE TABLE reviews ({_READER}, at, flagged, skipped, crop, note, acceptance);
CREATE TABLE answers (
    {_READER}, question, value, at, seconds, saw_model DEFAULT 1, reason DEFAULT 'own', chance,
    model_version, predicted, predicted_probability, earlier
);
CREATE TABLE steps ({_READER}, number, undone, what, key, change);
CREATE TABLE log (project, case_number, number, reading DEFAULT 1, {_LOGGED}, key, change);
CREATE TABLE receipts (project, key, result);
CREATE TABLE asks (
    project, case_number, question, reviewer, reason, until, place, chance, model_version,
    predicted, predicted_probability
);
CREATE TABLE examples (project, number, question, value, picture);
CREATE TABLE estimates (project, answers, estimate, low, high);
CREATE TABLE assignments ({_READER}, position, seconds, finished);
CREATE TABLE adjudications (project, case_number, question, at, adjudicator, value, note);
PRAGMA user_version = 2;
"""


class ModelFacts(NamedTuple):
    """What the migration needs to know of a model that is still on this computer."""

    name: str
    version: str
    weights_version: str  # by which format 1 knows it
    folder: str
    questions: list[tuple[str, tuple[str, ...], str | None]]  # name, values and group


Lookup = Callable[[str], ModelFacts | None]


def migrate(
    old: sqlite3.Connection, new: sqlite3.Connection, *, of_queue: Lookup, of_version: Lookup
) -> None:
    """Write the queues of `old` into the empty database `new`."""
    old.row_factory = sqlite3.Row
    new.executescript(f"{_TABLES} BEGIN;")
    queues = [queue for (queue,) in old.execute("SELECT DISTINCT queue FROM cases")]
    taken = {queue for queue in queues if not _is_folder(queue)}
    for queue in queues:
        name = _free_name(PureWindowsPath(queue).name, taken) if _is_folder(queue) else queue
        taken.add(name)
        _Queue(old, new, queue, of_queue(queue)).copy(name, of_version)
    new.execute("COMMIT")


def _is_folder(queue: str) -> bool:
    return "/" in queue or "\\" in queue


def _free_name(wanted: str, taken: set[str]) -> str:
    allowed = re.sub(r"[^\w .-]+", "-", wanted)[:64].strip(" .-") or "project"
    numbered = (f"{allowed[:58]}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([allowed], numbered) if name not in taken)


def _stem(name: str) -> str:
    folded = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return _EXTENSION.sub("", PurePosixPath(folded).name)


def _spelled(given: str, known: Iterable[str]) -> str:
    """Return the known name that differs at most in letter case, or else the given one."""
    alike = [name for name in known if name.casefold() == given.strip().casefold()]
    return alike[0] if len(alike) == 1 else given


@dataclass(frozen=True)
class _State:
    """Where one person's entries in the log have led."""

    answers: dict[str, sqlite3.Row] = field(default_factory=dict)
    crop: str = "null"  # JSON
    decision: sqlite3.Row | None = None

    def after(self, entry: sqlite3.Row) -> "_State":
        action, value = entry["action"], entry["value"]
        if action in _DECISIONS:
            return replace(self, decision=entry)
        if action == "crop":
            return replace(
                self, crop=json.dumps(json.loads(value or "null"), separators=(",", ":"))
            )
        if action == "reset":
            return replace(self, answers={})
        if action == "note":
            return self
        name = _CLASS if action == "class" else entry["concept"] or _CLASS
        answers = {other: given for other, given in self.answers.items() if other != name}
        if action != "release" and (action != "class" or value is not None):
            answers[name] = entry
        return replace(self, answers=answers)


def _replay(entries: Iterable[sqlite3.Row]) -> _State:
    """Return where one person's log entries have led. Each entry but an undo adds a state, and an
    undo takes the last away."""
    states = [_State()]
    for entry in entries:
        if entry["action"] != "undo":
            states.append(states[-1].after(entry))
        elif len(states) > 1:
            states.pop()
    return states[-1]


class _Queue:
    def __init__(
        self, old: sqlite3.Connection, new: sqlite3.Connection, queue: str, model: ModelFacts | None
    ) -> None:
        self.old, self.new, self.queue, self.model = old, new, queue, model
        self.project = 1 + secrets.randbits(48)
        self.values: dict[str, dict[str, bool]] = {}  # by question: whether each is borrowed
        self.groups: dict[str, str | None] = {}
        self.used: set[str] = set()  # the questions that somebody answered or accepted

    def _insert(self, table: str, **fields: object) -> None:
        sql = f"INSERT INTO {table} (project, {', '.join(fields)}) VALUES (?{', ?' * len(fields)})"
        self.new.execute(sql, [self.project, *fields.values()])

    def _include(self, model: ModelFacts | None, *, borrowed: bool) -> None:
        for name, values, group in model.questions if model else ():
            self.groups.setdefault(name, group)
            for value in values:
                self.values.setdefault(name, {}).setdefault(value, borrowed)

    def _spelling(self, name: str, value: str | None) -> tuple[str, str | None]:
        """Return a question and a value as the project spells them. Either is added if it is new,
        and is borrowed if the queue's model is there to say that it is no longer asked."""
        name = _spelled(name, self.values)
        values = self.values.setdefault(name, {})
        if value is not None:
            value = _spelled(value, values)
            values.setdefault(value, self.model is not None)
        return name, value

    def copy(self, name: str, of_version: Lookup) -> None:
        self._include(self.model, borrowed=False)
        created = self._copy_history(of_version)
        for case in self.old.execute(
            "SELECT * FROM cases WHERE queue = ? ORDER BY id", [self.queue]
        ):
            self._copy_case(case)
        questions = [
            {
                "name": question,
                "group": self.groups.get(question),
                "values": [
                    {"name": value, "borrowed": borrowed and question not in self.used}
                    for value, borrowed in self.values[question].items()
                ],
            }
            for question in sorted(self.values, key=lambda each: each != _CLASS)
        ]
        # No number that an old link may hold is given to a new case.
        (last,) = self.old.execute(
            "SELECT seq FROM sqlite_sequence WHERE name = 'cases'"
        ).fetchone()
        folder = self.queue if _is_folder(self.queue) else None
        row = self.project, name, folder, created, json.dumps(questions), last
        self.new.execute("INSERT INTO projects VALUES (?, ?, ?, ?, ?, '{}', ?, 0)", row)

    def _copy_history(self, of_version: Lookup) -> str:
        """Enter each version that predicted or was on screen, and last the model of the queue's
        name. Return the time of the first."""
        sql = """SELECT model_version, min(at) AS at FROM (
            SELECT model_version, added AS at FROM cases WHERE queue = :queue UNION ALL
            SELECT log.model_version, at FROM log JOIN cases ON cases.id = case_id
                WHERE queue = :queue
        ) GROUP BY model_version ORDER BY at"""
        since = self.old.execute(sql, {"queue": self.queue}).fetchall()
        history = []
        for version, at in since:
            if not self.model or version != self.model.weights_version:
                earlier = of_version(version)
                self._include(earlier, borrowed=self.model is not None)
                name = earlier.name if earlier else PureWindowsPath(self.queue).name
                history.append((at, name, version, ""))
        if self.model:
            history.append(
                (since[-1]["at"], self.model.name, self.model.version, self.model.folder)
            )
        for number, (at, name, version, folder) in enumerate(history, 1):
            self._insert("models", number=number, at=at, name=name, version=version, folder=folder)
        return since[0]["at"]

    def _copy_case(self, case: sqlite3.Row) -> None:
        number, image, name = case["id"], case["image_id"], case["name"]
        self._insert("images", id=image)
        self._insert("names", image=image, name=name, stem=_stem(name))
        described = {"name": name, "folded_name": name.casefold(), "added": case["added"]}
        self._insert("cases", number=number, image=image, **described)
        sql = f"SELECT {_LOGGED}, key FROM log WHERE case_id = ? ORDER BY id"
        log = self.old.execute(sql, [number]).fetchall()
        for place, entry in enumerate(log, 1):
            self._insert("log", case_number=number, number=place, **entry)
        for review in self.old.execute("SELECT * FROM reviews WHERE case_id = ?", [number]):
            own = (entry for entry in log if entry["reviewer"] == review["reviewer"])
            self._copy_review(review, _replay(own))
        self._spelling(_CLASS, case["class"])
        for row in self.old.execute("SELECT key, vector FROM features WHERE case_id = ?", [number]):
            self._insert("features", case_number=number, **row)

    def _copy_review(self, review: sqlite3.Row, state: _State) -> None:
        reader = {"case_number": review["case_id"], "reviewer": review["reviewer"]}
        outcome, status = json.loads(review["outcome"]), review["status"]
        shown: dict[str, list[Any]] = {}
        for given, (value, *details) in ({_CLASS: outcome["class_"]} | outcome["concepts"]).items():
            name, value = self._spelling(given, value)
            shown[name] = [value, *details]
        answers = {}
        for given, entry in state.answers.items():
            is_given = entry["action"] != "cant_tell"
            name, value = self._spelling(given, entry["value"] if is_given else None)
            kept = ("at", "model_version", "predicted", "predicted_probability")
            answers[name] = {"value": value} | {column: entry[column] for column in kept}
        for name, answer in answers.items():
            self._insert("answers", **reader, question=name, **answer)
        self.used.update(answers)
        acceptance = None
        if state.decision and status in ("accepted", "bulk accepted"):
            # A note written under a later model put that model's values in their place.
            is_intact = state.decision["model_version"] == outcome["model_version"]
            stood = {n: label for n, label in shown.items() if is_intact and n not in answers}
            self.used.update(stood)
            decided = {column: state.decision[column] for column in ("at", "model_version")}
            acceptance = json.dumps(decided | {"labels": stood, "in_bulk": status != "accepted"})
        self._insert(
            "reviews",
            **reader,
            at=review["at"],
            flagged=status == "flagged",
            skipped=status == "skipped",
            crop=state.crop,
            note=review["note"],
            acceptance=acceptance,
        )
