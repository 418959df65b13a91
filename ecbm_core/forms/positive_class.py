"""The class that a project wants to find, and the share of its cases that the model should find.

Somebody names it. Nothing guesses it, since with a wrong guess sensitivity and specificity change
places.
"""

from ecbm_core.errors import DataError, ModelError
from ecbm_core.evaluation.threshold import as_share
from ecbm_core.records.decisions import WISH, Wish
from ecbm_core.store.project import ProjectStore


def positive_class(project: ProjectStore) -> str | None:
    """Return the present name of the class that was named; None if none was, or it is retired."""
    return project.settings.get(WISH, Wish).positive_in(project.record().questions)


def name_positive_class(project: ProjectStore, name: str) -> None:
    """Make this the class to find, or raise a SchemaError if the project has no such class."""
    with project.transaction():
        question = project.record().questions.find("class")
        value = question.values[question.value_names.index(question.find_value(name))]
        _change(project, positive=value.id)


def ask_for_sensitivity(project: ProjectStore, sensitivity: float | None) -> None:
    """Have the model find this share of the positive cases; with None, give the likeliest class."""
    with project.transaction():
        if sensitivity is not None and positive_class(project) is None:
            raise DataError("A sensitivity is about one class. Name the class to find first.")
        _change(project, sensitivity=None if sensitivity is None else as_share(sensitivity))


def _change(project: ProjectStore, **changes: float | None) -> None:
    before = project.settings.get(WISH, Wish)
    after = before.model_copy(update=changes)
    moves_threshold = after != before and (before.sensitivity or after.sensitivity)
    if moves_threshold and project.study.design().is_frozen:
        raise ModelError(
            "The model is frozen for this project's study, and so is its threshold. To change "
            "that, an owner must first unfreeze it on the Study page."
        )
    project.settings.put(WISH, after)
