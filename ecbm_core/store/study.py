"""A project's owners and the design of its reader study, and what follows for each person."""

from typing import Literal

from pydantic import Field

from ecbm_core.schema import Spec
from ecbm_core.store.database import Database, Rows
from ecbm_core.store.settings import ProjectSettings

Mode = Literal["assisted", "blind", "blind then assisted"]
_SECTION = "study"


class Design(Spec):
    """The defaults are those of a project that is no study."""

    mode: Mode = "assisted"
    hides_names: bool = False  # of the files and the groups, from readers
    is_frozen: bool = False  # the model is neither changed nor refitted
    readers: tuple[str, ...] = ()
    overlap: int = Field(default=2, ge=1)  # how many readers a shared case is given to
    shared_percent: int = Field(default=100, ge=0, le=100)  # of the cases; the rest get one reader
    seed: int = Field(default=1, ge=0, lt=2**32)  # of who reads what, and in which order
    required: tuple[str, ...] = ()  # the questions that each reading answers; empty for all
    owners: tuple[str, ...] = ()
    unblinded_owners: tuple[str, ...] = ()  # who were readers too, and have finished
    unblinded: str = ""  # when an owner ended the study

    @property
    def is_running(self) -> bool:
        return (self.mode != "assisted" or bool(self.readers)) and not self.unblinded

    @property
    def readings(self) -> int:
        """Of each case, by each of its readers."""
        return 2 if self.mode == "blind then assisted" else 1

    def blinds(self, person: str) -> bool:
        """Whether this person sees nothing but the cases that are assigned to them: no reference
        label, nobody else's answer, and the model only where the mode says so."""
        is_reading = person in self.readers and person not in self.unblinded_owners
        return self.is_running and (is_reading or person not in self.owners)


class Study(Rows):
    def __init__(self, database: Database, project: int) -> None:
        super().__init__(database, project)
        self._settings = ProjectSettings(database, project)

    def design(self) -> Design:
        return self._settings.get(_SECTION, Design)

    def save_design(self, design: Design) -> None:
        self._settings.put(_SECTION, design)

    def is_blind(self, person: str) -> bool:
        return self.design().blinds(person)
