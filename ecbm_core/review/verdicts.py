"""Keeping or changing a label that may be wrong.

A verdict is an adjudication, so it settles the final label and leaves the answers as they were
given. Its entry in the log also has what the model suggested, and how much it doubted the label.
"""

from dataclasses import dataclass

from ecbm_core.errors import DataError
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.reviews import Adjudication, LogEntry
from ecbm_core.store.adjudications import CHANGED, KEPT
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import adjudication

DURING_A_STUDY = "A reader study is running. Its labels can be checked once it has ended."


@dataclass(frozen=True)
class LabelInDoubt:
    """What was on the screen."""

    value: str
    suggested: str
    doubt: float
    edition: int | None  # of the form that the names are from


def give(
    predictions: Predictions, case: int, verdict: Adjudication, shown: LabelInDoubt, key: str
) -> None:
    """Within a transaction: settle a label, unless it is no longer the one that was shown."""
    project = predictions.project
    if project.study.design().is_running:
        raise DataError(DURING_A_STUDY)
    final = peoples_labels(predictions.statements([case]))
    form = final.form
    question, was = form.ids_of(verdict.question, shown.value, shown.edition)
    column, before = form.columns[question], form.remaining[was or 0]
    if (final.source[0, column], final.value[0, column]) != (LabelSource.ANSWERED, before):
        raise DataError("Its label has been changed or settled since it was shown.")
    is_kept = verdict.value == shown.value
    note = "" if is_kept else f"{form.question_by_id[question].label}: was {shown.value}"
    adjudication.settle(
        project,
        case,
        Adjudication(verdict.question, verdict.value, verdict.adjudicator, verdict.at, note),
        key,
        shown.edition,
        action=KEPT if is_kept else CHANGED,
        predicted=shown.suggested,
        predicted_probability=shown.doubt,
    )


def undo(project: ProjectStore, case: int, reviewer: str, undoes: str, key: str, at: str) -> None:
    """Within a transaction: take back this person's verdict that has the key `undoes`."""
    for entry in project.reviews.log(case):
        is_meant = (entry.key, entry.reviewer) == (undoes, reviewer)
        if is_meant and entry.action in (KEPT, CHANGED):
            question = project.record().questions.find(entry.concept or "class")
            if not project.adjudications.remove_latest(case, question, entry.at):
                raise DataError("It has been settled otherwise since.")
            undone = LogEntry(reviewer, at, "undo_verdict", entry.concept, entry.value, key=key)
            return project.reviews.append_to_log(case, undone)
    raise DataError("There is nothing of yours to undo on this case.")
