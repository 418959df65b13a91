"""The cases that an owner has handed to somebody, outside a study. Review opens those first."""

from collections.abc import Collection

from ecbm_core.errors import DataError
from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

_SECTION = "assigned"  # of the settings, which every click reads
_MOST = 5000


class _Assigned(Spec):
    cases: dict[str, tuple[int, ...]] = {}  # noqa: RUF012


def by_person(project: ProjectStore) -> dict[str, tuple[int, ...]]:
    return project.settings.get(_SECTION, _Assigned).cases


def assign(project: ProjectStore, cases: Collection[int], person: str | None) -> None:
    """Hand cases to one person, in place of whoever had them; with None, to nobody."""
    with project.transaction():
        present, moved = set(project.cases.numbers().tolist()), set(cases)
        kept = {name: present.intersection(own) - moved for name, own in by_person(project).items()}
        if person:
            kept.setdefault(project.spelling(person), set()).update(moved & present)
        if sum(map(len, kept.values())) > _MOST:
            raise DataError(
                f"Up to {_MOST:,} cases can be assigned at a time. Take some back first."
            )
        listed = {name: tuple(sorted(own)) for name, own in kept.items() if own}
        project.settings.put(_SECTION, _Assigned(cases=listed))
