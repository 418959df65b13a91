"""Settling a dispute. What the readers said stays as it is."""

from datetime import datetime, timedelta
from typing import Any

from ecbm_core.errors import DataError
from ecbm_core.records.questions import ANYTHING
from ecbm_core.records.reviews import WHOLE_CASE, Adjudication, LogEntry
from ecbm_core.store.project import ProjectStore

_JITTER = timedelta(seconds=2)  # by which the times of two actions in a row can be out of order


def settle(
    project: ProjectStore,
    case: int,
    given: Adjudication,
    key: str,
    edition: int | None = None,
    *,
    action: str = "adjudicate",
    **for_log: Any,
) -> None:
    """Within a transaction: record a settlement whose names are of this edition of the form. It
    raises before it writes anything."""
    form = project.record().questions
    if given.question == ANYTHING.name:
        question, name, value_name = WHOLE_CASE, ANYTHING.name, given.value
        value = next((each.id for each in ANYTHING.values if each.name == value_name), None)
    else:
        question, value = form.ids_of(given.question, given.value, edition)
        name, value_name = form.question_by_id[question].name, form.value_names[value or 0]
    at = _after(given.at, project.adjudications.of_case(case).get(name))
    project.adjudications.add(
        case, Adjudication(question, value, given.adjudicator, at, given.note)
    )
    entry = LogEntry(given.adjudicator, at, action, name or "class", value_name, key=key, **for_log)
    project.reviews.append_to_log(case, entry)


def _after(at: str, earlier: Adjudication | None) -> str:
    """Return a time after the earlier settlement's, or raise. A settlement that waited in a closed
    tab must not replace one that was made since."""
    if earlier is None or earlier.at < at:
        return at
    latest = datetime.fromisoformat(earlier.at)
    if latest - datetime.fromisoformat(at) > _JITTER:
        raise DataError(f"It arrived late, and {earlier.adjudicator} has settled this since.")
    return (latest + timedelta(milliseconds=1)).isoformat(timespec="milliseconds")
