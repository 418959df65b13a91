"""A project's members, and what each may do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ecbm_core.errors import DataError
from ecbm_core.model import library
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.records.names import free_name, person_key, reviewer_name, spellings_of
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import ROLES, Design, Role

NOT_A_MEMBER = "There is no such project among yours. Ask one of its owners to add you."


class Person(NamedTuple):
    """Somebody at a page. The command line and Python have the files, and so every right."""

    name: str  # empty until they give one
    is_logged_in: bool = False
    # They look after what is nobody's: the library, and projects without an owner. That is a lead,
    # or anybody on a server that has none.
    runs_server: bool = True

    def role_in(self, design: Design) -> Role | None:
        """Return this person's role; None if the project is closed to them. Without sign-in,
        everybody is an owner, except while a study runs."""
        if not self.is_logged_in:
            is_guarded = design.is_running and design.owners
            return design.role_of(self.name) or "reviewer" if is_guarded else "owner"
        return "owner" if self.runs_server and not design.owners else design.role_of(self.name)

    def refusal(self, design: Design, least: Role, deed: str = "do that") -> str:
        """Return why this person may not do what takes this role; nothing if they may."""
        if (role := self.role_in(design)) is None:
            return NOT_A_MEMBER
        if ROLES.index(role) <= ROLES.index(least):
            return ""
        *higher, last = (f"{each}s" for each in ROLES[: ROLES.index(least) + 1])
        who = f"{', '.join(higher)} and {last}" if higher else last
        owners = f" Its owners: {', '.join(design.owners)}." if design.owners else ""
        return f"Only this project's {who} can {deed}.{owners}"

    def check(self, design: Design, least: Role, deed: str = "do that") -> None:
        if refusal := self.refusal(design, least, deed):
            raise DataError(refusal)

    def manages(self, design: Design) -> bool:
        return not self.refusal(design, "owner")

    def check_manages(self, design: Design, deed: str = "do that") -> None:
        self.check(design, "owner", deed)

    def reads_blind(self, design: Design) -> bool:
        """Return whether this person is one of a study's readers, and still blind. Without a name,
        they may be any of them."""
        return design.blinds(self.name) and (design.has_reader(self.name) or not self.name)

    def check_may_see_servers_data(self, studies: Iterable[ProjectStore]) -> None:
        """Raise unless this person runs the server, and is blind in none of these studies. Any
        project's images may lie there, with their labels or in folders named for their class."""
        if not self.runs_server:
            raise DataError("The server's own data is open only to its leads.")
        for project in studies:
            if self.reads_blind(project.study.design()):
                raise DataError(
                    f"You are a reader in the study {project.name}, so the server's data is closed "
                    "to you."
                    if self.name
                    else "A study is running, so give your name first."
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
        if by and not spellings_of(design.name_of(by.name), owners):
            raise DataError("Keep your own name among the owners. Another owner can take it off.")
        if design.is_running and not owners:
            raise DataError("A study that is running needs an owner, who can end it.")
        project.study.change(owners=owners)


def add_owner(project: ProjectStore, name: str) -> None:
    """Make whoever has created or imported a project one of its owners."""
    with as_owner(project, None) as design:
        if not design.has_owner(name):
            project.study.change(owners=(*design.owners, *distinct_names(project, [name])))


def set_role(project: ProjectStore, name: str, role: Role | None, by: Person | None = None) -> None:
    """Give somebody a role, or with None take them off the project. Their answers stay."""
    with as_owner(project, by) as design:
        (name,) = distinct_names(project, [reviewer_name(name)])
        # Whoever looks after a project without owners would lose it with its first one.
        present = design.owners or distinct_names(project, [by.name] if by else [])
        owners = [each for each in present if not spellings_of(name, [each])]
        members = {each: r for each, r in design.members.items() if not spellings_of(name, [each])}
        if role in (None, "viewer") and design.is_running and design.has_reader(name):
            raise DataError(f"{name} reads in the study. Take them off its readers first.")
        if role == "owner":
            owners.append(name)
        elif role:
            members[name] = role
        set_owners(project, owners, by)
        project.study.change(members=members)


def tie(project: ProjectStore, name: str, account: str, by: Person | None = None) -> None:
    """Let an account work under a name that is already in the record, with the higher of their two
    roles. What stands under the name is then theirs."""
    with as_owner(project, by) as design:
        if spellings_of(name, design.tied.values()):
            raise DataError(f"'{name}' is tied to an account already.")
        own = design.name_of(account)
        if project.reviews.first_by(project.spelling(own)) or design.has_reader(own):
            raise DataError(f"{account} has work of their own here, which would become nobody's.")
        roles = [role for each in (name, account) if (role := design.role_of(each))]
        project.study.change(
            tied={**design.tied, account: project.spelling(name)},
            owners=tuple(each for each in design.owners if not spellings_of(own, [each])),
            members={n: r for n, r in design.members.items() if not spellings_of(own, [n])},
        )
        set_role(project, name, min(roles, key=ROLES.index, default="reviewer"))


def project_helped_by(store: Store, model: Model, person: Person) -> ProjectStore:
    """Return a project in which this very model helps: its own if this person owns that, else one
    that is theirs alone. It is made if need be."""
    if not person.is_logged_in:
        return models.helped_by(store, model)
    if person.runs_server and library.is_bundled(model.name):
        models.for_model(store, model.name)
    named = models.named_after(store, model.folder)
    for project in filter(None, [named, *models.readable(store).values()]):
        present, design = models.current(project), project.study.design()
        is_private = len(design.owners) == 1 and not design.members
        is_theirs = person.manages(design) and (is_private or project is named)
        if is_theirs and not design.is_running and present and present.folder == model.folder:
            return project
    name = free_name(model.name, {*store.projects(), *library.available()})
    project = models.create(store, name, None, model)
    add_owner(project, person.name)
    return project
