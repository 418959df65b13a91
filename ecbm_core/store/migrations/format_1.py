"""Migrates format 1, in which each model had a queue. A queue becomes a project, and a case keeps
its id as its number. The log is copied as it is, and replayed by format 1's own rules."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ecbm_core.errors import EcbmError
from ecbm_core.images.boxes import Box
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.records import form, labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.names import free_name
from ecbm_core.records.projects import ModelUse
from ecbm_core.records.reviews import Acceptance, Answer, Label, Labels, LogEntry, Review
from ecbm_core.store.database import Database, labels_from
from ecbm_core.store.layout import create_tables
from ecbm_core.store.pictures import Pictures
from ecbm_core.store.project import ProjectStore, new_id

_TABLES = ("features", "log", "reviews", "counts", "cases")  # in an order to drop them
_TRIGGERS = ("log_no_update", "log_no_delete", "count_in", "count_out", "count_moved")
_DECISIONS = ("accept", "bulk_accept", "skip", "flag")


def migrate(database: Database, pictures: Pictures) -> None:
    """Within the caller's transaction."""
    for trigger in _TRIGGERS:
        database.run(f"DROP TRIGGER {trigger}")
    for index in ("cases_doubt", "cases_status_added", "cases_status_doubt", "cases_version"):
        database.run(f"DROP INDEX {index}")
    for table in _TABLES:
        database.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(database.connection)
    queues = [row["queue"] for row in database.run("SELECT DISTINCT queue FROM old_cases")]
    taken = {queue for queue in queues if not _is_folder(queue)}
    for queue in queues:
        name = free_name(Path(queue).name, taken) if _is_folder(queue) else queue
        taken.add(name)
        _Queue(database, queue).copy_to(ProjectStore(database, pictures, new_id()), name)
    for table in _TABLES:
        database.run(f"DROP TABLE old_{table}")
    pictures.sweep_drafts()


def _is_folder(queue: str) -> bool:
    return "/" in queue or "\\" in queue


def _model_of(queue: str) -> Model | None:
    """None if it is gone or damaged, since its reviews outlive it."""
    folder = Path(queue) if _is_folder(queue) else library.available().get(queue)
    try:
        return library.load(folder) if folder else None
    except EcbmError:
        return None


@dataclass(frozen=True)
class _State:
    """Where one person's entries have led."""

    answers: dict[str, LogEntry] = field(default_factory=dict)
    crop: Box | None = None
    decision: LogEntry | None = None


class _Queue:
    def __init__(self, database: Database, queue: str) -> None:
        self.database = database
        self.queue = queue
        self.model = _model_of(queue)
        self.questions = form.of_schema(self.model.schema) if self.model else Form()
        self.used: set[str] = set()  # the questions that somebody answered or accepted

    def _cases(self) -> Iterator[sqlite3.Row]:
        sql = "SELECT id FROM old_cases WHERE queue = :queue ORDER BY id"
        for row in self.database.run(sql, queue=self.queue):
            yield self.database.run("SELECT * FROM old_cases WHERE id = :id", id=row["id"])[0]

    def copy_to(self, project: ProjectStore, name: str) -> None:
        project.insert(name, self.questions, self.queue if _is_folder(self.queue) else None)
        for use in self._history():
            project.add_model(use)
            if earlier := finding.by_version(use.version):
                lent = form.of_schema(earlier.schema)
                self.questions = self.questions.including(lent, borrowed=self.model is not None)
        for row in self._cases():
            self._copy_case(project, row)
        project.save_questions(self.questions.keeping(self.used))
        # No number that an old link may hold is given to a new case.
        last = "SELECT seq FROM sqlite_sequence WHERE name = 'old_cases'"
        self.database.run(f"UPDATE projects SET last_case = ({last}) WHERE id = :id", id=project.id)

    def _history(self) -> list[ModelUse]:
        """Each version that predicted or was on screen, and last the model of the queue's name."""
        sql = """SELECT model_version, min(at) AS at FROM (
            SELECT model_version, added AS at FROM old_cases WHERE queue = :queue UNION ALL
            SELECT old_log.model_version, at FROM old_log JOIN old_cases ON old_cases.id = case_id
                WHERE queue = :queue
        ) GROUP BY model_version ORDER BY at"""
        since = {
            row["model_version"]: row["at"] for row in self.database.run(sql, queue=self.queue)
        }
        history = [ModelUse(at, self._name_of(version), version) for version, at in since.items()]
        if self.model:
            at = history[-1].at
            history = [use for use in history if use.version != self.model.weights_version]
            folder = str(self.model.folder)
            history.append(ModelUse(at, self.model.name, self.model.version, folder))
        return history

    def _name_of(self, version: str) -> str:
        """A queue that was handed on has the name of its last model only."""
        model = finding.by_version(version)
        return model.name if model else Path(self.queue).name

    def _copy_case(self, project: ProjectStore, row: sqlite3.Row) -> None:
        log = self._log(row["id"])
        stored = self.database.run("SELECT * FROM old_reviews WHERE case_id = :id", id=row["id"])
        reviews = [self._review(review, log) for review in stored]
        inferred, version = self._prediction(row)
        if reviews:
            latest = max(reviews, key=lambda review: (bool(review.answers), review.at))
            inferred = latest.inferred
            current = self.model.weights_version if self.model else ""
            earlier = [each.model_version for each in reviews if each.model_version != current]
            version = earlier[0] if earlier else version  # so that it is predicted again
        case = CaseRecord(
            number=row["id"],
            image=row["image_id"],
            name=row["name"],
            added=row["added"],
            labels=labels.final_labels(reviews, inferred),
            model_version=version,
            confidence=row["confidence"],
            unusual=bool(row["unusual"]),
        )
        project.images.save(case.image)
        project.images.add_name(case.image, case.name)
        project.cases.save(case, labels.marks_of(case, reviews, self.questions))
        for review in reviews:
            project.reviews.save(case.number, review)
        for entry in log:
            project.reviews.append_to_log(case.number, entry)
        sql = "SELECT key, vector FROM old_features WHERE case_id = :id"
        for features in self.database.run(sql, id=case.number):
            vector = np.frombuffer(features["vector"], "<f4")
            project.cases.save_features(case.number, None, features["key"], vector)

    def _prediction(self, row: sqlite3.Row) -> tuple[Labels, str]:
        """Its concepts are numbers, which only the model that wrote them can name."""
        self._spelling(CLASS, row["class"])
        predicted = {CLASS: Label(row["class"], "predicted", round(row["class_probability"], 4))}
        shown = np.frombuffer(row["shown"], "<u2")
        if self.model and row["model_version"] == self.model.weights_version:
            with suppress(ValueError, IndexError):  # its manifest may have been edited
                values = self.model.schema.decode(shown)
                predicted |= {name: Label(value, "predicted") for name, value in values.items()}
        return predicted, row["model_version"]

    def _log(self, case: int) -> list[LogEntry]:
        columns = (
            "reviewer, at, action, concept, value, model_version, predicted, "
            "predicted_probability, key"
        )
        sql = f"SELECT {columns} FROM old_log WHERE case_id = :case ORDER BY id"
        return [LogEntry(**row) for row in self.database.run(sql, case=case)]

    def _review(self, row: sqlite3.Row, log: list[LogEntry]) -> Review:
        outcome = json.loads(row["outcome"])
        shown = labels_from({CLASS: outcome["class_"]} | outcome["concepts"])
        for name, label in shown.items():
            self._spelling(name, label.value)
        state = _replay([entry for entry in log if entry.reviewer == row["reviewer"]])
        answers = {}
        for name, entry in state.answers.items():
            name, value = self._spelling(name, entry.value if entry.action != "cant_tell" else None)
            answers[name] = Answer(
                value=value,
                at=entry.at,
                saw_model=True,
                model_version=entry.model_version,
                predicted=entry.predicted,
                predicted_probability=entry.predicted_probability,
            )
        acceptance = None
        if state.decision and row["status"] in ("accepted", "bulk accepted"):
            # A note written under a later model put that model's values in their place.
            is_intact = state.decision.model_version == outcome["model_version"]
            stood = {n: label for n, label in shown.items() if is_intact and n not in answers}
            in_bulk = row["status"] == "bulk accepted"
            acceptance = Acceptance(state.decision.at, stood, state.decision.model_version, in_bulk)
            self.used.update(stood)
        self.used.update(answers)
        return Review(
            reviewer=row["reviewer"],
            at=row["at"],
            answers=answers,
            acceptance=acceptance,
            note=row["note"],
            crop=state.crop,
            flagged=row["status"] == "flagged",
            skipped=row["status"] == "skipped",
            inferred=shown,
            model_version=outcome["model_version"],
        )

    def _spelling(self, name: str, value: str | None) -> tuple[str, str | None]:
        """A question and a value as the project spells them. Either is added if it is new, and is
        borrowed if the queue's model is there to say that it is no longer asked."""
        with suppress(EcbmError):
            name = self.questions.find(name).name if name not in ("class", CLASS) else name
        question = self.questions.by_name.get(name)
        with suppress(EcbmError):
            if question:
                return name, value and question.find_value(value)
        values = [] if value is None else [value]
        new = [form.question(name, values)]
        self.questions = self.questions.including(new, borrowed=self.model is not None)
        return name, value


def _replay(entries: list[LogEntry]) -> _State:
    """Each entry but an undo adds a state, and an undo takes the last away."""
    states = [_State()]
    for entry in entries:
        if entry.action != "undo":
            states.append(_after(states[-1], entry))
        elif len(states) > 1:
            states.pop()
    return states[-1]


def _after(state: _State, entry: LogEntry) -> _State:
    if entry.action in _DECISIONS:
        return replace(state, decision=entry)
    if entry.action == "crop":
        return replace(state, crop=tuple(json.loads(entry.value)) if entry.value else None)
    if entry.action == "reset":
        return replace(state, answers={})
    if entry.action == "note":
        return state
    name = CLASS if entry.action == "class" else entry.concept or CLASS
    answers = {other: given for other, given in state.answers.items() if other != name}
    is_taken_back = entry.action == "release" or (entry.action == "class" and entry.value is None)
    if not is_taken_back:
        answers[name] = entry
    return replace(state, answers=answers)
