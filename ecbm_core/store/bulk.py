"""Reads what people have said about many cases at once. All answers as arrays come from here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ecbm_core.images.boxes import Box
from ecbm_core.records.cases import ViewRecord
from ecbm_core.records.form import Form
from ecbm_core.records.outcomes import TableRow, outcomes_in
from ecbm_core.records.reviews import WHOLE_CASE
from ecbm_core.records.statements import (
    ACCEPTED,
    ANSWER,
    MEASURED,
    NO_VALUE,
    REASONS,
    ReviewSummary,
    Settlement,
    Statements,
)
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.adjudications import HAS_LAPSED
from ecbm_core.store.cases import FURTHER_VIEWS, views_from
from ecbm_core.store.database import Rows, box_from, from_json, to_json

_WANTED = "json_each(:numbers) AS wanted"
_REVIEWS = f"{_WANTED} CROSS JOIN reviews ON case_number = wanted.value"
_REASON = " ".join(f"WHEN '{reason}' THEN {place}" for place, reason in enumerate(REASONS))
_BASICS = {
    "review": "review",
    "column": "question",
    "value": f"iif(typeof(answers.value) = 'integer', answers.value, {NO_VALUE})",
    # Where no prediction existed, none was seen.
    "saw_model": "coalesce(saw_model, iif(model_version = '', 0, -1))",
    "was_suggested": "coalesce(reason = 'grid' AND saw_model AND answers.value = predicted, 0)",
}
_TIME = {"time": "CAST(round((julianday(answers.at) - 2440587.5) * 86400000) AS INTEGER)"}
_DETAILS = {
    "reason": f"CASE reason {_REASON} END",
    "is_check": "chance NOTNULL",
    "is_imported": "reason = 'imported' OR import NOTNULL",
    "predicted": f"coalesce(predicted, {NO_VALUE})",
    "predicted_probability": "predicted_probability",
    "seconds": "seconds",
    "earlier": f"coalesce(earlier, {NO_VALUE})",
}


class CaseState(NamedTuple):
    """What derived arrays need of a case besides what was said about it."""

    number: int
    revision: int
    image: str
    box: Box | None
    split: str | None  # that is in use
    further_views: tuple[ViewRecord, ...]


class Bulk(Rows):
    def revisions(self, after: int = 0) -> tuple[Array, Array]:
        """Return the numbers, rising, and the revisions of the cases that changed after this
        one."""
        source = "cases WHERE revision > :after"
        found = self._database.columns(["number", "revision"], source, after=after)
        numbers, revisions = np.array(found, np.int64)
        order = np.argsort(numbers)
        return numbers[order], revisions[order]

    def latest_revision(self) -> int:
        return self._value("SELECT max(revision) FROM cases") or 0

    def states(self, numbers: Array) -> list[CaseState]:
        """Return one for each number. That of a deleted case is blank, with the revision 0."""
        sql = (
            "SELECT wanted.value, coalesce(revision, 0), coalesce(image, ''), "
            f"coalesce(box, 'null'), coalesce(model_split, split), {FURTHER_VIEWS} "
            f"FROM {_WANTED} LEFT JOIN cases ON number = wanted.value"
        )
        rows = self._run(sql, numbers=to_json(numbers.tolist()))
        return [
            CaseState(n, at, image, box_from(box), split, views_from(further))
            for n, at, image, box, split, further in rows
        ]

    def statements(
        self, numbers: Sequence[int] | Array, form: Form, *, details: bool = True, kept: bool = True
    ) -> Statements:
        """Read all that was said about these cases, for a project's whole `form`.

        Without `details`, an answer has only its review, column, value, `saw_model` and
        `was_suggested`. That takes a third of the time. Whatever was said of a later form's
        questions is left out, and without `kept` so is what a reading took over from the last.
        """
        numbers = np.asarray(numbers, np.int64)
        wanted = to_json(numbers.tolist())
        has_merged = any(question.merged for question in form)
        fields = _BASICS | (_TIME if details or has_merged else {}) | (_DETAILS if details else {})
        with self._database.transaction(writing=False):
            reviews = self._run(
                "SELECT wanted.key, reviewer, reading, at, flagged, skipped, crop, note, "
                f"acceptance, reviews.id FROM {_REVIEWS} ORDER BY wanted.key, reviewer, reading",
                numbers=wanted,
            )
            source = f"{_REVIEWS} CROSS JOIN answers ON review = reviews.id"
            source += "" if kept else " AND reason != 'kept'"
            columns = self._database.columns(list(fields.values()), source, numbers=wanted)
            outcomes = self._outcomes(wanted, form)
            sql = (
                f"SELECT review, asked.key, answers.value FROM {source} "
                "CROSS JOIN json_each(:asked) AS asked ON question = asked.value"
            )
            asked = to_json(list(form.number_by_id))
            numeric = self._run(sql, numbers=wanted, asked=asked) if form.numbers else []
            settlements = self._run(
                f"SELECT {HAS_LAPSED}, wanted.key, question, adjudications.value, adjudicator, at, "
                "note "
                f"FROM {_WANTED} CROSS JOIN adjudications ON case_number = wanted.value "
                "ORDER BY at",
                numbers=wanted,
            )

        summaries, accepted = [], []
        for place, (row, *about, crop, note, acceptance, _) in enumerate(reviews):
            kind = accepted_at = ""
            if acceptance:
                stored = from_json(acceptance)
                kind = "bulk accepted" if stored["in_bulk"] else "accepted"
                accepted_at = stored["at"]
                accepted += [(place, int(q), v, p) for q, (v, _, p) in stored["labels"].items()]
            summaries.append(
                ReviewSummary._make((row, *about, box_from(crop), note, kind, accepted_at))
            )

        answers = np.zeros(len(columns[0]), ANSWER)
        for name, cells in zip(fields, columns, strict=True):
            answers[name] = cells
        answers["time"] /= 1000
        ids = np.array([review[-1] for review in reviews], np.int64)
        order = np.argsort(ids)
        measured = np.array([tuple(row) for row in numeric], MEASURED)
        for entries in (answers, measured):
            entries["review"] = order[np.searchsorted(ids, entries["review"], sorter=order)]
        marks = answers[answers["column"] == WHOLE_CASE]

        answers, let_stand = _in_form(answers, form), _in_form(np.array(accepted, ACCEPTED), form)
        if len(let_stand):
            let_stand = let_stand[~np.isin(_cells(let_stand, form), _cells(answers, form))]
        settled, settled_empty = _that_count(settlements, form)
        said = summaries, answers, let_stand, settled, measured
        return Statements(form, numbers, *said, marks, settled_empty, outcomes).applicable()

    def _outcomes(self, wanted: str, form: Form) -> dict[str, Array]:
        questions = [question for question in form.everything if question.is_outcome]
        if not questions:
            return {}
        sql = (
            "SELECT reference, coalesce(columns, '{}'), coalesce(editions, '{}') "
            f"FROM {_WANTED} LEFT JOIN cases ON number = wanted.value"
        )
        rows = [
            TableRow(reference, from_json(cells), from_json(editions))
            for reference, cells, editions in self._run(sql, numbers=wanted)
        ]
        return {question.name: outcomes_in(rows, question, form) for question in questions}


def _that_count(rows: Sequence[Any], form: Form) -> tuple[list[Settlement], dict[int, Settlement]]:
    """Return the settlements of questions, and by row those of whether there is anything to
    describe. `rows` come in the order of time."""
    latest = {}
    for has_lapsed, row, question, value, *about in rows:
        value = value or NO_VALUE
        if question == WHOLE_CASE:
            latest[row, UNKNOWN] = has_lapsed, Settlement(row, UNKNOWN, value, *about)
        elif (names := form.names_of(question, value or None)) and not form.is_retired[value]:
            column, meant = form.column_of[names[0]], int(form.remaining[value])
            latest[row, column] = has_lapsed, Settlement(row, column, meant, *about)
    standing = [each for has_lapsed, each in latest.values() if not has_lapsed]
    of_questions = [each for each in standing if each.column != UNKNOWN]
    return of_questions, {each.row: each for each in standing if each.column == UNKNOWN}


def _cells(entries: Array, form: Form) -> Array:
    """Return one number for each entry's review and column."""
    return entries["review"].astype(np.int64) * len(form) + entries["column"]


def _in_form(entries: Array, form: Form) -> Array:
    """Turn stored ids into a form's columns and remaining values, as `Review.named` does."""
    fields = entries.dtype.names or ()
    entries = entries[np.maximum(entries["column"], entries["value"]) < len(form.columns)]
    entries = entries[form.columns[entries["column"]] != UNKNOWN]
    questions = entries["column"].copy()
    entries["column"] = form.columns[questions]
    for name in {"value", "predicted", "earlier"}.intersection(fields):
        entries[name] = form.remaining.take(entries[name], mode="clip")
    if not any(question.merged for question in form):
        return entries
    remains = np.array([question.id for question in form])[entries["column"]] == questions
    time = entries["time"] if "time" in fields else remains
    last_first = entries[np.lexsort((remains, time))[::-1]]
    return last_first[np.unique(_cells(last_first, form), return_index=True)[1]]
