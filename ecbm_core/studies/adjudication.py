"""Settling a dispute. What the readers said stays as it is."""

from dataclasses import replace
from datetime import datetime, timedelta

from ecbm_core.errors import DataError
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import labels, wording
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.reviews import Adjudication, Label, LogEntry
from ecbm_core.store.project import ProjectStore

_JITTER = timedelta(seconds=2)  # by which the times of two actions in a row can be out of order


def settled(project: ProjectStore, case: int) -> dict[str, Adjudication]:
    """The settlements that count, by question, in today's names."""
    return wording.settlements_today(
        project.adjudications.of_case(case), project.record().questions
    )


def settle(predictions: Predictions, case: CaseRecord, given: Adjudication, key: str) -> None:
    """Within a transaction. It raises before it writes anything."""
    project = predictions.project
    questions = project.record().questions
    question, value = questions.spelled(given.question, given.value)
    today = questions.find(question).name
    at = _after(given.at, settled(project, case.number).get(today))
    project.adjudications.add(case.number, replace(given, question=question, value=value, at=at))
    entry = LogEntry(given.adjudicator, at, "adjudicate", question or "class", value, key=key)
    project.reviews.append_to_log(case.number, entry)
    marked = case.labels | {today: Label(value, labels.ADJUDICATED)}
    predictions.resave(replace(case, labels=marked))


def _after(at: str, earlier: Adjudication | None) -> str:
    """A settlement that waited in a closed tab must not replace one that was made since."""
    if earlier is None or earlier.at < at:
        return at
    latest = datetime.fromisoformat(earlier.at)
    if latest - datetime.fromisoformat(at) > _JITTER:
        raise DataError(f"It arrived late, and {earlier.adjudicator} has settled this since.")
    return (latest + timedelta(milliseconds=1)).isoformat(timespec="milliseconds")
