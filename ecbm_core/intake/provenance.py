"""Where a project's table labels came from, as far as training needs to know."""

from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

_SECTION = "table_origin"  # of the project's settings


class Provenance(Spec):
    per_class: tuple[str, ...] = ()  # the columns that only a table of classes has filled in
    credit: str = ""  # of the known data sets that were added


def of(project: ProjectStore) -> Provenance:
    return project.settings.get(_SECTION, Provenance)


def change(project: ProjectStore, **changes: object) -> None:
    with project.transaction():
        project.settings.put(_SECTION, of(project).model_copy(update=changes))
