"""What people have said about a project's cases: reviews, steps to undo, and the log."""

import sqlite3
from collections import defaultdict
from dataclasses import fields

from ecbm_core.records import form, wording
from ecbm_core.records.reviews import Acceptance, Answer, Change, LogEntry, Review, UndoStep
from ecbm_core.store.database import (
    Rows,
    box_from,
    from_json,
    labels_from,
    labels_from_json,
    labels_to_json,
    to_json,
)

_ONE_CASE = "project = :project AND case_number = :case"
_ONE_REVIEW = f"{_ONE_CASE} AND reviewer = :reviewer AND reading = :reading"
_ANSWER_FIELDS = [field.name for field in fields(Answer)]
_LOG_FIELDS = [field.name for field in fields(LogEntry)]


def _answer_from(row: sqlite3.Row) -> Answer:
    stored = {name: row[name] for name in _ANSWER_FIELDS}
    if stored["saw_model"] is not None:
        stored["saw_model"] = bool(stored["saw_model"])
    return Answer(**stored)


def _acceptance_from(text: str | None) -> Acceptance | None:
    if text is None:
        return None
    stored = from_json(text)
    return Acceptance(**stored | {"labels": labels_from(stored["labels"])})


def _key(case: int, review: Review) -> dict[str, object]:
    """The parameters of `_ONE_REVIEW`."""
    return {"case": case, "reviewer": review.reviewer, "reading": review.reading}


def _columns(case: int, review: Review) -> dict[str, object]:
    return {"case_number": case, "reviewer": review.reviewer, "reading": review.reading}


class Reviews(Rows):
    def of_case(self, case: int) -> dict[str, Review]:
        """Each person's latest reading: by reviewer, in alphabetical order, in today's names."""
        return {review.reviewer: review for review in self.readings(case)}

    def readings(self, case: int) -> list[Review]:
        """The same, with each person's earlier readings before their latest."""
        with self._database.transaction(writing=False):
            reviews = self._as_given(case)
            stored = reviews and self._value("SELECT questions FROM projects WHERE id = :project")
        if not stored:
            return []
        today = form.from_json(stored)
        return [wording.review_today(review, today) for review in reviews]

    def count_answers(self, question: str | None) -> int:
        """Everybody's, to one question or to all, other than "can't tell"."""
        sql = (
            "SELECT count(value) FROM answers "
            "WHERE project = :project AND question = coalesce(:question, question)"
        )
        return self._value(sql, question=question)

    def _as_given(self, case: int) -> list[Review]:
        answers: dict[tuple[str, int], dict[str, Answer]] = defaultdict(dict)
        for row in self._run(f"SELECT * FROM answers WHERE {_ONE_CASE}", case=case):
            answers[row["reviewer"], row["reading"]][row["question"]] = _answer_from(row)
        sql = f"SELECT * FROM reviews WHERE {_ONE_CASE} ORDER BY reviewer, reading"
        return [
            Review(
                reviewer=row["reviewer"],
                reading=row["reading"],
                at=row["at"],
                answers=answers[row["reviewer"], row["reading"]],
                acceptance=_acceptance_from(row["acceptance"]),
                note=row["note"],
                crop=box_from(row["crop"]),
                flagged=bool(row["flagged"]),
                skipped=bool(row["skipped"]),
                inferred=labels_from_json(row["inferred"]),
                model_version=row["model_version"],
            )
            for row in self._run(sql, case=case)
        ]

    def save(self, case: int, review: Review, before: Review | None = None) -> None:
        """`before` is what is stored now, so that only the answers that differ are written."""
        review = review.as_given
        self._put(
            "reviews",
            **_columns(case, review),
            at=review.at,
            flagged=review.flagged,
            skipped=review.skipped,
            crop=to_json(review.crop),
            note=review.note,
            model_version=review.model_version,
            acceptance=review.acceptance and to_json(vars(review.acceptance)),
            inferred=labels_to_json(review.inferred),
        )
        stored = before.as_given.answers if before and before.reading == review.reading else {}
        for name in stored.keys() - review.answers.keys():
            sql = f"DELETE FROM answers WHERE {_ONE_REVIEW} AND question = :question"
            self._run(sql, question=name, **_key(case, review))
        for name, answer in review.answers.items():
            if stored.get(name) != answer:
                self._put("answers", **_columns(case, review), question=name, **vars(answer))

    def delete(self, case: int, review: Review) -> None:
        """Its entries in the log stay."""
        for table in ("answers", "steps", "reviews"):
            self._run(f"DELETE FROM {table} WHERE {_ONE_REVIEW}", **_key(case, review))

    def cases_of(self, reviewer: str) -> list[int]:
        sql = "SELECT case_number FROM reviews WHERE project = :project AND reviewer = :reviewer"
        return [row["case_number"] for row in self._run(sql, reviewer=reviewer)]

    def reviewers(self) -> list[str]:
        """Everyone who has worked on the project. Each name takes one step along the index."""
        sql = "SELECT min(reviewer) FROM reviews WHERE project = :project AND reviewer > :after"
        names: list[str] = []
        while name := self._value(sql, after=names[-1] if names else ""):
            names.append(name)
        return names

    def cases_reviewed_by(self, at_least: int) -> list[int]:
        sql = (
            "SELECT case_number FROM reviews WHERE project = :project "
            "GROUP BY case_number HAVING count(DISTINCT reviewer) >= :at_least"
        )
        return [row["case_number"] for row in self._run(sql, at_least=at_least)]

    def to_undo(self, case: int, review: Review) -> UndoStep | None:
        return self._step(case, review, "NOT undone ORDER BY number DESC")

    def to_redo(self, case: int, review: Review) -> UndoStep | None:
        sql = f"SELECT max(number) FROM steps WHERE {_ONE_REVIEW}"
        last = self._value(sql, **_key(case, review))
        if not last or not self._step(case, review, f"undone AND number = {int(last)}"):
            return None  # without walking through every step
        return self._step(case, review, "undone ORDER BY number")

    def _step(self, case: int, review: Review, which: str) -> UndoStep | None:
        sql = f"SELECT * FROM steps WHERE {_ONE_REVIEW} AND {which} LIMIT 1"
        for row in self._run(sql, **_key(case, review)):
            return UndoStep(
                number=row["number"],
                what=row["what"],
                change=Change.model_validate_json(row["change"]),
                key=row["key"],
                undone=bool(row["undone"]),
            )
        return None

    def save_step(self, case: int, review: Review, step: UndoStep) -> None:
        self._put(
            "steps",
            **_columns(case, review),
            number=step.number,
            undone=step.undone,
            what=step.what,
            key=step.key,
            change=step.change.to_json(),
        )

    def drop_steps(self, case: int, review: Review, *, after: int = 0) -> None:
        sql = f"DELETE FROM steps WHERE {_ONE_REVIEW} AND number > :after"
        self._run(sql, after=after, **_key(case, review))

    def append_to_log(self, case: int, entry: LogEntry) -> None:
        last = self._value(f"SELECT max(number) FROM log WHERE {_ONE_CASE}", case=case)
        self._put("log", case_number=case, number=(last or 0) + 1, **vars(entry))

    def log(self, case: int) -> list[LogEntry]:
        rows = self._run(f"SELECT * FROM log WHERE {_ONE_CASE} ORDER BY number", case=case)
        return [LogEntry(**{name: row[name] for name in _LOG_FIELDS}) for row in rows]
