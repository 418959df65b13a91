"""Undoes an import of answers as a whole."""

import uuid
from dataclasses import replace

from ecbm_core.errors import DataError
from ecbm_core.exchange.answers.saving import check_no_study
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.clock import now
from ecbm_core.records.imports import ImportRecord
from ecbm_core.review.editing import Editor
from ecbm_core.store.project import ProjectStore

_BATCH = 100  # reviews to a transaction


def undo(project: ProjectStore, number: int | None, progress: Progress = silent) -> ImportRecord:
    """Undo the import of this number, or the latest, and return it. What it replaced comes back,
    and what people have changed since stays. An undoing that was interrupted can be repeated."""
    standing = {each.number: each for each in project.imports.listed() if not each.is_undone}
    record = standing.get(max(standing, default=0) if number is None else number)
    if record is None:
        others = "; ".join(f"{each.number} ({each.file})" for each in standing.values())
        which = "" if number is None else f" {number}"
        raise DataError(
            f"There is no import{which} to undo. {others and f'There are: {others}.'}".strip()
        )
    check_no_study(project)
    undone = {each.number for each in project.imports.listed() if each.is_undone}
    predictions, key = Predictions(project), f"{uuid.uuid4().hex}@file"
    predictions.warm_up()
    reviews = project.imports.reviews_of(record.number)
    for start in range(0, len(reviews), _BATCH):
        with project.transaction():
            for case_number, reviewer in reviews[start : start + _BATCH]:
                if case := project.cases.find(case_number):
                    editor = Editor(predictions, case, reviewer, key, now())
                    editor.undo_import(record.number, undone)
        progress(Step("Undoing the import", start, len(reviews)))
    with project.transaction():
        project.imports.save(replace(record, is_undone=True))
    return record
