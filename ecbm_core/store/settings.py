"""A project's settings: one JSON object, with a section for each feature."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import Field

from ecbm_core.images.levels import Scales
from ecbm_core.records.form import Form
from ecbm_core.records.names import spellings_of
from ecbm_core.records.questions import Question, Value
from ecbm_core.schema import Spec
from ecbm_core.store.database import Rows

Section = TypeVar("Section", bound=Spec)
Mode = Literal["assisted", "blind", "blind then assisted"]
Role = Literal["owner", "adjudicator", "reviewer", "viewer"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that the next may
GeneralBackbone = Literal["facebook/dinov2-small", "facebook/dinov2-base", "facebook/dinov2-large"]
GENERAL_BACKBONES: tuple[GeneralBackbone, ...] = get_args(GeneralBackbone)
DISPLAY = "display"


class DisplaySettings(Spec):
    scales: Scales = ()
    # The kinds of image whose scale is not automatic:
    chosen: tuple[str, ...] = ()  # by a person
    trained_on: tuple[str, ...] = ()  # by the model


class LearningSettings(Spec):
    learns: bool = True
    target: float = Field(default=0.99, ge=0.5, lt=1)  # the share of labels that should be right
    backbone: GeneralBackbone = GENERAL_BACKBONES[0]  # where no chosen model brings its own
    twice: float = Field(default=0, ge=0, le=0.5)  # the share of answers that a second person gives
    is_offline: bool = False  # the general backbone could not be downloaded
    # By a value's id: the share of its cases that should be found, where somebody has set that.
    finding: dict[int, Annotated[float, Field(ge=0, le=1)]] = {}  # noqa: RUF012

    def to_find(self, value: Value) -> float:
        """Return the share of a value's cases that should be found. 0 waives it."""
        return self.finding.get(value.id, 0.5)


class Design(Spec):
    """A project's members and its reader study. The defaults are those of one that is no study."""

    mode: Mode = "assisted"
    washout_days: int = Field(default=0, ge=0, le=365)  # before a case's second reading
    hides_names: bool = False  # of the files and the groups, from readers
    is_frozen: bool = False  # the model is neither changed nor refitted
    readers: tuple[str, ...] = ()
    overlap: int = Field(default=2, ge=1)  # how many readers a shared case is given to
    shared_percent: int = Field(default=100, ge=0, le=100)  # of the cases; the rest get one reader
    seed: int = Field(default=1, ge=0, lt=2**32)  # of who reads what, and in which order
    required: tuple[int, ...] = ()  # the ids of the questions that a reading answers; empty for all
    owners: tuple[str, ...] = ()
    members: dict[str, Role] = {}  # noqa: RUF012  # by name; all but the owners
    tied: dict[str, str] = {}  # noqa: RUF012  # an account's name -> their name in this project
    unblinded_owners: tuple[str, ...] = ()  # who were readers too, and have finished
    unblinded: str = ""  # when an owner ended the study

    @property
    def is_running(self) -> bool:
        return (self.mode != "assisted" or bool(self.readers)) and not self.unblinded

    @property
    def readings(self) -> int:
        """How often each of a case's readers reads it."""
        return 2 if self.mode == "blind then assisted" else 1

    @property
    def has_washout(self) -> bool:
        """Whether the second reading waits, and then starts without the first one's answers."""
        return self.readings > 1 and self.washout_days > 0

    def name_of(self, person: str) -> str:
        """Return the name in this project that an account is tied to, or else its own."""
        return next((self.tied[each] for each in spellings_of(person, self.tied)), person)

    def has_reader(self, person: str) -> bool:
        return bool(spellings_of(self.name_of(person), self.readers))

    def has_owner(self, person: str) -> bool:
        return bool(spellings_of(self.name_of(person), self.owners))

    def role_of(self, person: str) -> Role | None:
        """Return the role that somebody was given. A running study's readers are reviewers."""
        if self.has_owner(person):
            return "owner"
        given = [self.members[each] for each in spellings_of(self.name_of(person), self.members)]
        if self.is_running and self.has_reader(person):
            given.append("reviewer")
        return min(given, key=ROLES.index, default=None)

    def blinds(self, person: str) -> bool:
        """Return whether this person sees nothing but the cases that are assigned to them: no
        reference label, nobody else's answer, and the model only where the mode says so."""
        if not self.is_running:
            return False
        has_finished = spellings_of(self.name_of(person), self.unblinded_owners)
        is_reading = self.has_reader(person) and not has_finished
        return is_reading or self.role_of(person) not in ("owner", "adjudicator")

    def required_among(self, form: Form) -> list[Question]:
        """Return the questions of this form that `required` names."""
        found = map((form.question_by_id | form.number_by_id).get, self.required)
        return list({question.id: question for question in found if question}.values())


class ProjectSettings(Rows):
    def get(self, name: str, kind: type[Section]) -> Section:
        """Return a section, with the defaults of `kind` for whatever has not been set."""
        sql = "SELECT json_extract(settings, :path) FROM project"
        return kind.model_validate_json(self._value(sql, path=f"$.{name}") or "{}")

    def display(self) -> DisplaySettings:
        return self.get(DISPLAY, DisplaySettings)

    def put(self, name: str, section: Spec) -> None:
        sql = (
            "UPDATE project SET settings = json_set(settings, :path, json(:section)), "
            "revision = revision + 1"
        )
        with self._database.transaction():
            self._run(sql, path=f"$.{name}", section=section.model_dump_json(exclude_defaults=True))


class Study(ProjectSettings):
    def design(self) -> Design:
        return self.get("study", Design)

    def save_design(self, design: Design) -> None:
        self.put("study", design)

    def change(self, **changes: Any) -> None:
        with self._database.transaction():
            self.save_design(self.design().model_copy(update=changes))

    def is_blind(self, person: str) -> bool:
        return self.design().blinds(person)


class Learning(ProjectSettings):
    def settings(self) -> LearningSettings:
        return self.get("learning", LearningSettings)

    def change(self, **changes: Any) -> None:
        with self._database.transaction():
            self.put("learning", LearningSettings(**self.settings().model_dump() | changes))

    def aim_to_find(self, values: Iterable[int], share: float) -> None:
        with self._database.transaction():
            self.change(finding=self.settings().finding | dict.fromkeys(values, share))
