"""What people say about a case."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ecbm_core.images.boxes import Box
from ecbm_core.records.form import Names
from ecbm_core.schema import Spec

# Why a question was answered:
# own    the person chose to, with the case open
# bulk   they chose to, for many cases at once
# model  the model was in doubt
# grid   the same, over a grid of images that showed the model's values
# whole  the case was drawn to be answered whole, with the prediction hidden
# check  the question was drawn at random, with the prediction hidden
# again  their earlier answer looked like a slip
# kept   it is from their earlier reading, and they let it stand in this one
Reason = Literal["own", "bulk", "model", "grid", "whole", "check", "again", "kept"]
# A person's first reading of a case is 1, and the assisted one after a blind one is 2.
AFTER_THE_STUDY = 3  # what a reader says once they have been unblinded


class Label(NamedTuple):
    """A question's value, with who or what chose it."""

    value: str | None
    source: str
    probability: float | None = None


Labels = dict[str, Label]  # by question


@dataclass(frozen=True)
class Answer:
    """One person's value for one question on one case."""

    value: str | None  # None is "can't tell"
    at: str
    seconds: float | None = None  # since their last action, or since the case was opened
    saw_model: bool | None = None  # None where that is not known
    reason: Reason = "own"
    chance: float | None = None  # that a random check was drawn
    model_version: str = ""
    predicted: str | None = None  # the model's value before any answer
    predicted_probability: float | None = None
    earlier: str | None = None  # their first value, if they were asked again


@dataclass(frozen=True)
class Hold:
    """A question that has been put to one person, and is kept from the others for a while."""

    case_number: int
    question: str
    reviewer: str
    reason: Reason
    until: str
    place: int  # in the order of asking
    chance: float | None = None  # that it was drawn, if that was at random
    model_version: str = ""
    predicted: str | None = None  # the model's value, given the case's other answers
    predicted_probability: float | None = None


@dataclass(frozen=True)
class Acceptance:
    """That a person saw these values and let them stand. No model changes them."""

    at: str
    labels: Labels
    model_version: str
    in_bulk: bool = False  # from a card, without opening the case


class Change(Spec):
    """A change to a review. Only the fields that were given count."""

    answers: dict[str, Answer | None] = {}  # noqa: RUF012  # None takes an answer back
    acceptance: Acceptance | None = None
    note: str = ""
    crop: Box | None = None
    flagged: bool = False
    skipped: bool = False

    def to_json(self) -> str:
        return self.model_dump_json(include=self.model_fields_set)

    def overlaps(self, other: "Change") -> bool:
        """Whether both say something about one question, or about the note, the flag and so on."""
        fields = self.model_fields_set & other.model_fields_set - {"answers", "skipped"}
        return bool(fields or self.answers.keys() & other.answers.keys())


@dataclass(frozen=True)
class Given:
    """What a person said as it is stored, under the names of that time."""

    answers: dict[str, Answer]
    acceptance: Acceptance | None
    names: dict[str, Names]  # by today's question, where they differ from today's


@dataclass(frozen=True)
class Review:
    """Everything that one person has said in one reading of a case. Each field is a fact of its
    own."""

    reviewer: str
    at: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)
    acceptance: Acceptance | None = None
    note: str = ""
    crop: Box | None = None
    flagged: bool = False
    skipped: bool = False
    # What the model makes of the case, given these answers. It follows the model.
    inferred: Labels = field(default_factory=dict)
    model_version: str = ""
    given: Given | None = None  # once `answers` and `acceptance` have been put in today's names
    reading: int = 1

    @property
    def as_given(self) -> "Review":
        if self.given is None:
            return self
        answers, acceptance = self.given.answers, self.given.acceptance
        return replace(self, answers=answers, acceptance=acceptance, given=None)

    @property
    def values(self) -> dict[str, str | None]:
        return {name: answer.value for name, answer in self.answers.items()}

    @property
    def says_anything(self) -> bool:
        return bool(self.answers or self.acceptance or self.note or self.flagged)

    def carried_into(self, reading: int, at: str, saw_model: bool | None) -> "Review":
        """The start of a later reading, with the answers that stand on their screen."""
        given = self.as_given
        kept = {
            name: replace(
                each, at=at, seconds=None, saw_model=saw_model, reason="kept", chance=None
            )
            for name, each in given.answers.items()
        }
        return replace(given, reading=reading, answers=kept)

    def after(self, change: Change) -> "Review":
        """A change is in stored names, and so is the result."""
        fields = {name: getattr(change, name) for name in change.model_fields_set}
        merged = self.as_given.answers | change.answers
        fields["answers"] = {name: answer for name, answer in merged.items() if answer}
        return replace(self.as_given, **fields)

    def inverse_of(self, change: Change) -> Change:
        """What would bring this review back after the change."""
        given = self.as_given
        fields = {name: getattr(given, name) for name in change.model_fields_set}
        fields["answers"] = {name: given.answers.get(name) for name in change.answers}
        return Change(**fields)


@dataclass(frozen=True)
class UndoStep:
    """Something that can be undone or, once `undone`, done again."""

    number: int
    what: str  # such as "your note"
    change: Change  # that reverses it
    key: str  # of the action that made it
    undone: bool = False


@dataclass(frozen=True)
class LogEntry:
    reviewer: str
    at: str
    action: str
    concept: str | None = None
    value: str | None = None
    model_version: str = ""
    predicted: str | None = None
    predicted_probability: float | None = None
    change: str | None = None  # a `Change`, as JSON
    key: str | None = None
    reading: int = 1


@dataclass(frozen=True)
class Assignment:
    """One reading of a case that a study asks of a reader."""

    case_number: int
    reviewer: str
    reading: int
    position: int  # their cases are in its order
    seconds: float | None = None  # less idle time; None until they do something to the case
    finished: str | None = None


@dataclass(frozen=True)
class Adjudication:
    """The value that settles a dispute about one question."""

    question: str
    value: str | None  # None is "can't tell"
    adjudicator: str
    at: str
    note: str = ""
