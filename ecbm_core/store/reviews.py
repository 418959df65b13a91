"""What people have said about a project's cases: reviews, steps to undo, and the log."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from ecbm_core.records.questions import Question
from ecbm_core.records.reviews import Acceptance, Answer, Change, LogEntry, Review, UndoStep
from ecbm_core.schema import Array
from ecbm_core.store.database import Rows, box_from, from_json, to_json

_ONE_CASE = "case_number = :case"
_ONE_REVIEW = "case_number = :case_number AND reviewer = :reviewer AND reading = :reading"
_ANSWERS = "reviews CROSS JOIN answers ON review = reviews.id"
_ANSWER_FIELDS = [field.name for field in fields(Answer) if "number" not in field.name]
_LOG_FIELDS = ", ".join(field.name for field in fields(LogEntry))
_ACCEPTANCE = TypeAdapter(Acceptance[int])


def _answer_from(row: sqlite3.Row) -> Answer[int]:
    stored = {name: row[name] for name in _ANSWER_FIELDS}
    if stored["saw_model"] is not None:
        stored["saw_model"] = bool(stored["saw_model"])
    if isinstance(stored["value"], float):  # an id is a whole number
        stored["number"] = stored.pop("value")
        stored["value"] = None
    stored["given_as"] = tuple(from_json(row["given_as"]))
    return Answer(**stored, import_number=row["import"])


def _key(case: int, review: Review[Any]) -> dict[str, object]:
    """Return the columns that identify a review, which are the parameters of `_ONE_REVIEW`."""
    return {"case_number": case, "reviewer": review.reviewer, "reading": review.reading}


# The readings that a report counts: the first two, and in a study only those that it assigned.
_IN_REPORT = """reading <= 2 AND (NOT EXISTS (SELECT 1 FROM assignments)
    OR (case_number, reviewer, reading)
    IN (SELECT case_number, reviewer, reading FROM assignments))"""


class Reviews(Rows):
    def of_case(self, case: int) -> dict[str, Review]:
        """Return each person's latest reading of a case, by reviewer in alphabetical order."""
        return {review.reviewer: review for review in self.readings(case)}

    def readings(self, case: int) -> list[Review]:
        """Return every reading of a case, by reviewer and then in the order of reading."""
        stored = self.stored(case)
        form = self._database.form() if stored else None  # afterwards, so that it knows every id
        return [review.named(form) for review in stored if form is not None]

    def stored(self, case: int) -> list[Review[int]]:
        """Return the same with ids in place of names, as they are to be changed and saved."""
        with self._database.transaction(writing=False):
            sql = f"SELECT * FROM reviews WHERE {_ONE_CASE} ORDER BY reviewer, reading"
            reviews = self._run(sql, case=case)
            rows = self._run(f"SELECT answers.* FROM {_ANSWERS} WHERE {_ONE_CASE}", case=case)
        answers: dict[int, dict[int, Answer[int]]] = defaultdict(dict)
        for row in rows:
            answers[row["review"]][row["question"]] = _answer_from(row)
        return [
            Review(
                reviewer=row["reviewer"],
                reading=row["reading"],
                at=row["at"],
                answers=answers[row["id"]],
                acceptance=row["acceptance"] and _ACCEPTANCE.validate_json(row["acceptance"]),
                note=row["note"],
                crop=box_from(row["crop"]),
                flagged=bool(row["flagged"]),
                skipped=bool(row["skipped"]),
            )
            for row in reviews
        ]

    def save(self, case: int, review: Review[int], before: Review[int] | None = None) -> None:
        """Write a review. `before` is what is stored now, so that only the answers that differ are
        written."""
        self._put(
            "reviews",
            **_key(case, review),
            at=review.at,
            flagged=review.flagged,
            skipped=review.skipped,
            crop=to_json(review.crop),
            note=review.note,
            acceptance=review.acceptance and _ACCEPTANCE.dump_json(review.acceptance).decode(),
        )
        row = self._value(f"SELECT id FROM reviews WHERE {_ONE_REVIEW}", **_key(case, review))
        stored = before.answers if before and before.reading == review.reading else {}
        for question in stored.keys() - review.answers.keys():
            sql = "DELETE FROM answers WHERE review = :review AND question = :question"
            self._run(sql, review=row, question=question)
        for question, answer in review.answers.items():
            if stored.get(question) != answer:
                columns = vars(answer) | {"given_as": to_json(answer.given_as)}
                columns["import"] = columns.pop("import_number")
                if (number := columns.pop("number")) is not None:
                    columns["value"] = float(number)
                self._put("answers", review=row, question=question, **columns)
        self._database.touch(case)

    def delete(self, case: int, review: Review[Any]) -> None:
        """Delete a review and its steps. Its entries in the log stay."""
        for table in ("steps", "reviews"):
            self._run(f"DELETE FROM {table} WHERE {_ONE_REVIEW}", **_key(case, review))
        self._database.touch(case)

    def count_answers(self, question: Question | None, *, up_to: int) -> int:
        """Count everybody's answers to one question or to all, other than "can't tell"."""
        sql = (
            "SELECT count(*) FROM (SELECT 1 FROM answers "
            "WHERE value NOTNULL AND question = coalesce(:question, question) LIMIT :up_to)"
        )
        return self._value(sql, question=question and question.id, up_to=up_to)

    def cases_of(self, reviewer: str, *, finished: bool = False) -> Array:
        """Return the cases that a person has touched; or accepted, flagged or skipped."""
        source = "reviews WHERE reviewer = :reviewer"
        if finished:
            source += " AND (acceptance NOTNULL OR flagged OR skipped)"
        return self._database.numbers("case_number", source, reviewer=reviewer)

    def cases(self, *, cropped: bool = False) -> Array:
        """Return the cases that somebody has touched, or cropped."""
        where = "WHERE crop != 'null'" if cropped else ""
        source = f"(SELECT DISTINCT case_number FROM reviews {where})"
        return self._database.numbers("case_number", source)

    def reviewers(self) -> list[str]:
        """Return everyone who has worked on the project. Each takes one step along the index."""
        sql = "SELECT min(reviewer) FROM reviews WHERE reviewer > :after"
        names: list[str] = []
        while name := self._value(sql, after=names[-1] if names else ""):
            names.append(name)
        return names

    def first_by(self, reviewer: str) -> int | None:
        """Return the id of the earliest review under exactly this name. Ids rise with time."""
        return self._value("SELECT min(id) FROM reviews WHERE reviewer = :name", name=reviewer)

    def days_of_reading(self) -> tuple[str, str] | None:
        """Return the first and the last day with an answer of a first or second reading."""
        sql = f"SELECT min(answers.at), max(answers.at) FROM {_ANSWERS} WHERE {_IN_REPORT}"
        first, last = self._run(sql)[0]
        return (first[:10], last[:10]) if first else None

    def times(self, *, longest: float) -> list[tuple[str, int, float, float | None]]:
        """Return for each person their timed answers, the seconds that those took, and the mean of
        those that were asked alone and once. No answer counts as more than the `longest`."""
        sql = (
            "SELECT reviewer, count(*), sum(min(seconds, :longest)), "
            "avg(iif(reason = 'grid' OR earlier NOTNULL, NULL, min(seconds, :longest))) "
            f"FROM {_ANSWERS} WHERE seconds NOTNULL AND reason != 'bulk' GROUP BY reviewer"
        )
        return list(map(tuple, self._run(sql, longest=longest)))

    def models_shown(self) -> list[str]:
        """Return the versions of the models that somebody saw while answering or accepting."""
        sql = (
            f"SELECT model_version FROM {_ANSWERS} WHERE {_IN_REPORT} AND saw_model UNION "
            f"SELECT json_extract(acceptance, '$.model_version') FROM reviews WHERE {_IN_REPORT}"
        )
        return [version for (version,) in self._run(sql) if version]

    def to_undo(self, case: int, review: Review[Any]) -> UndoStep | None:
        return self._step(case, review, "NOT undone ORDER BY number DESC")

    def to_redo(self, case: int, review: Review[Any]) -> UndoStep | None:
        sql = f"SELECT max(number) FROM steps WHERE {_ONE_REVIEW}"
        last = self._value(sql, **_key(case, review))
        if not last or not self._step(case, review, f"undone AND number = {int(last)}"):
            return None  # without walking through every step
        return self._step(case, review, "undone ORDER BY number")

    def _step(self, case: int, review: Review[Any], which: str) -> UndoStep | None:
        sql = f"SELECT * FROM steps WHERE {_ONE_REVIEW} AND {which} LIMIT 1"
        for row in self._run(sql, **_key(case, review)):
            change = Change.model_validate_json(row["change"])
            return UndoStep(row["number"], row["what"], change, row["key"], bool(row["undone"]))
        return None

    def save_step(self, case: int, review: Review[int], step: UndoStep) -> None:
        stored = vars(step) | {"change": step.change.to_json()}
        self._put("steps", **_key(case, review), **stored)

    def drop_steps(self, case: int, review: Review[Any], *, after: int = 0) -> None:
        sql = f"DELETE FROM steps WHERE {_ONE_REVIEW} AND number > :after"
        self._run(sql, after=after, **_key(case, review))

    def append_to_log(self, case: int, entry: LogEntry) -> None:
        last = self._value(f"SELECT max(number) FROM log WHERE {_ONE_CASE}", case=case)
        self._put("log", case_number=case, number=(last or 0) + 1, **vars(entry))

    def logged(
        self, cases: Sequence[int] | None, actions: Sequence[str]
    ) -> list[tuple[int, LogEntry]]:
        """Return the entries of some kinds, each with its case, the earliest first. They are of
        some cases, or with None of all."""
        among = "1" if cases is None else "case_number IN (SELECT value FROM json_each(:cases))"
        sql = (
            f"SELECT case_number, {_LOG_FIELDS} FROM log WHERE {among} "
            "AND action IN (SELECT value FROM json_each(:actions)) ORDER BY at, number"
        )
        rows = self._run(sql, cases=to_json(cases or []), actions=to_json(actions))
        return [(number, LogEntry(*entry)) for number, *entry in rows]

    def log(self, case: int) -> list[LogEntry]:
        sql = f"SELECT {_LOG_FIELDS} FROM log WHERE {_ONE_CASE} ORDER BY number"
        return [LogEntry(**row) for row in self._run(sql, case=case)]
