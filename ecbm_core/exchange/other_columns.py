"""The columns of added tables that are no question. The final table and a pack carry them."""

from collections.abc import Collection
from dataclasses import replace

from ecbm_core.records.cases import MASK_COLUMN, PSEUDONYM_COLUMN
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.upkeep.erasures import Erasure


def listed(project: ProjectStore) -> list[str]:
    labels, form = project.cases.label_columns(), project.record().questions
    asked = {name for each in form.everything for name in (each.name, each.group)}
    asked |= {former.name for each in form.everything for former in each.former}
    own = (asked & labels) | {MASK_COLUMN, PSEUDONYM_COLUMN}
    return [name for name in project.cases.column_names() if name not in own]


def caution(project: ProjectStore) -> str:
    """Return what to check before a final table or a pack is passed on; nothing if no table has
    given other columns."""
    names = ", ".join(listed(project))
    return names and (
        f"It has the files' names, and these columns of added tables: {names}. To pass the work on "
        "without them, use `ecbm project dataset`."
    )


def delete(project: ProjectStore, names: Collection[str]) -> None:
    """Delete columns for good, from the backups too."""
    with project.transaction():
        for case in list(project.cases):
            if any(name in case.columns for name in names):
                columns = {n: cell for n, cell in case.columns.items() if n not in names}
                editions = {n: each for n, each in case.editions.items() if n not in names}
                project.cases.save(replace(case, columns=columns, editions=editions))
        project.erasures.add(Erasure(has_copies=True))
    project.finish_erasing()
