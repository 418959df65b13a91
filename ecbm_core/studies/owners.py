"""Who may change a project's design, delete from it, or unblind it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ecbm_core.errors import DataError
from ecbm_core.records.names import person_key, reviewer_name, spellings_of
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design


class Person(NamedTuple):
    """Somebody at a page. The command line and Python have the files, and so every right."""

    name: str  # empty until they give one
    is_logged_in: bool = False

    def manages(self, design: Design) -> bool:
        """Return whether this person has an owner's rights. A project without owners is
        everybody's. So is one without a login or a study."""
        is_guarded = self.is_logged_in or design.is_running
        return not (is_guarded and design.owners) or design.has_owner(self.name)

    def check_manages(self, design: Design, deed: str = "do that") -> None:
        if not self.manages(design):
            owners = ", ".join(design.owners)
            raise DataError(f"Only this project's owners can {deed}. Ask one of them: {owners}.")

    def check_reads_in_none(self, projects: Iterable[ProjectStore]) -> None:
        """Raise if this person is a study's blind reader. Its images may lie in the server's data,
        with their labels or in folders that are named for their class."""
        for project in projects:
            design = project.study.design()
            if design.has_reader(self.name) and design.blinds(self.name):
                raise DataError(
                    f"You are a reader in the study {project.name}, so the server's data is closed "
                    "to you."
                )


@contextmanager
def as_owner(project: ProjectStore, by: Person | None) -> Iterator[Design]:
    """Yield the design within a transaction, or raise if this person may not change it."""
    with project.transaction():
        design = project.study.design()
        if by:
            by.check_manages(design)
        yield design


def distinct_names(project: ProjectStore, given: Iterable[str]) -> tuple[str, ...]:
    """Return a typed list of people, each once and as the project spells them."""
    by_key: dict[str, str] = {}
    for name in map(reviewer_name, filter(person_key, given)):
        first = by_key.setdefault(person_key(name), name)
        if first != name:
            raise DataError(f"'{first}' and '{name}' look like one person. Keep one spelling.")
    return tuple(map(project.spelling, by_key.values()))


def set_owners(project: ProjectStore, names: Iterable[str], by: Person | None = None) -> None:
    with as_owner(project, by) as design:
        owners = distinct_names(project, names)
        if by and not spellings_of(by.name, owners):
            raise DataError("Keep your own name among the owners. Another owner can take it off.")
        if design.is_running and not owners:
            raise DataError("A study that is running needs an owner, who can end it.")
        project.study.change(owners=owners)


def add_owner(project: ProjectStore, name: str) -> None:
    """Make whoever has created or imported a project one of its owners."""
    with as_owner(project, None) as design:
        if not design.has_owner(name):
            project.study.change(owners=(*design.owners, *distinct_names(project, [name])))
