"""The class that a project wants to find, which sensitivity and specificity are about.

Somebody names it. Nothing guesses it, since a wrong guess makes those two change places.
"""

from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

_SECTION = "decision"  # of the project's settings


class _Decision(Spec):
    positive: int = 0  # the id of a class, so that it follows a rename or a merge


def positive_class(project: ProjectStore) -> str | None:
    """Return the present name of the class that was named; None if none was, or it is retired."""
    chosen = project.settings.get(_SECTION, _Decision).positive
    value = project.record().questions.value_by_id.get(chosen)
    return value.name if value and not value.retired else None


def name_positive_class(project: ProjectStore, name: str) -> None:
    """Make this the class to find, or raise a SchemaError if the project has no such class."""
    with project.transaction():
        question = project.record().questions.find("class")
        value = question.values[question.value_names.index(question.find_value(name))]
        project.settings.put(_SECTION, _Decision(positive=value.id))
