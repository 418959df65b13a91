"""What people say about a case.

The record holds questions and values by id, as in `Review[int]`. A plain `Review` has the form's
present names in their place, and `Review.named` makes one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple

from typing_extensions import TypeVar

from ecbm_core.images.boxes import Box
from ecbm_core.records.conditions import dependences_of, switched_off
from ecbm_core.records.form import Form
from ecbm_core.records.questions import Names
from ecbm_core.schema import Spec

Key = TypeVar("Key", int, str, default=str)  # of a question or a value: its id, or its name

# Why a question was answered:
# own    the person chose to, with the case open
# bulk   they chose to, for many cases at once
# model  the model was in doubt
# grid   the same, over a grid of images that showed the model's values
# whole  the case was drawn to be answered whole, with the prediction hidden
# check  the question was drawn at random, with the prediction hidden
# again  a second look, to find mistakes and to measure how many there are
# third  a later look, since their answers differed; it agrees with the one before
# unsettled  the same, but it differs from the one before
# kept   it is from their earlier reading, and they let it stand in this one
# measure  it asks for a number, which no model gives
# imported  it is from a table or from another program
Reason = Literal[
    "own",
    "bulk",
    "model",
    "grid",
    "whole",
    "check",
    "again",
    "third",
    "kept",
    "measure",
    "imported",
    "unsettled",
]
LOOKS: tuple[Reason, ...] = "again", "third", "unsettled"  # after the first
# An answer as a person gives it: a value, the ticked ones of several, a number, or "can't tell".
Given = str | list[str] | float | None

# A person's first reading of a case is 1, and the assisted one after a blind one is 2.
AFTER_THE_STUDY = 3  # what a reader says once they have been unblinded
WHOLE_CASE = 0  # in place of a question's id. An answer to it says "nothing to describe here".


class Label(NamedTuple, Generic[Key]):
    """A question's value, with who or what chose it."""

    value: Key | None
    source: str
    probability: float | None = None


Labels = dict[str, Label]  # by question


@dataclass(frozen=True)
class Answer(Generic[Key]):
    """One person's value for one question on one case."""

    value: Key | None  # None is "can't tell"
    at: str
    seconds: float | None = None  # since their last action, or since the case was opened
    saw_model: bool | None = None  # None where that is not known
    reason: Reason = "own"
    chance: float | None = None  # that a random check was drawn
    model_version: str = ""
    predicted: Key | None = None  # the model's value before any answer
    predicted_probability: float | None = None
    earlier: Key | None = None  # their first value, if they were asked again
    given_as: Names = ("", None)  # the names that were on their screen
    number: float | None = None  # in place of `value`, where the question asks for one
    import_number: int | None = None  # of the import that brought it


@dataclass(frozen=True)
class Acceptance(Generic[Key]):
    """That a person saw these values and let them stand. No model changes them."""

    at: str
    labels: dict[Key, Label[Key]]
    model_version: str
    in_bulk: bool = False  # from a card, without opening the case
    given_as: dict[Key, Names] = field(default_factory=dict)


class Change(Spec):
    """A change to a review. Only the fields that were given count."""

    answers: dict[int, Answer[int] | None] = {}  # noqa: RUF012  # None takes an answer back
    acceptance: Acceptance[int] | None = None
    note: str = ""
    crop: Box | None = None
    flagged: bool = False
    skipped: bool = False

    def to_json(self) -> str:
        return self.model_dump_json(include=self.model_fields_set)

    def overlaps(self, other: "Change") -> bool:
        """Return whether both say something about one question, or about the note, the flag and so
        on."""
        fields = self.model_fields_set & other.model_fields_set - {"answers", "skipped"}
        return bool(fields or self.answers.keys() & other.answers.keys())


@dataclass(frozen=True)
class Review(Generic[Key]):
    """Everything that one person has said in one reading of a case. As it is stored, `answers` also
    holds what `named` sets apart as `measurements` and `is_empty`."""

    reviewer: str
    at: str = ""
    answers: dict[Key, Answer[Key]] = field(default_factory=dict)
    acceptance: Acceptance[Key] | None = None
    note: str = ""
    crop: Box | None = None
    flagged: bool = False
    skipped: bool = False
    reading: int = 1
    measurements: dict[str, float | None] = field(default_factory=dict)  # None is "can't tell"
    is_empty: bool = False  # they found nothing to describe

    @property
    def values(self) -> dict[Key, Key | None]:
        return {question: answer.value for question, answer in self.answers.items()}

    @property
    def says_anything(self) -> bool:
        return bool(self.has_answers or self.acceptance or self.note or self.flagged)

    @property
    def has_answers(self) -> bool:
        return bool(self.answers or self.measurements or self.is_empty)

    def named(self: "Review[int]", form: Form) -> "Review":
        """Return this review in the form's names. Of a person's answers to two questions that have
        been merged, the later counts; and of two accepted values, the remaining question's. What
        does not apply, given their other values, is left out."""
        questions, names = form.question_by_id, form.value_names

        def merged_first(ids: Iterable[int]) -> list[int]:
            return sorted(ids, key=lambda each: questions[each].id == each)

        def with_names(answer: Answer[int]) -> Answer:
            ids = {key: getattr(answer, key) for key in ("value", "predicted", "earlier")}
            return Answer(
                **vars(answer) | {key: each and names.item(each) for key, each in ids.items()}
            )

        with_values = merged_first(each for each in self.answers if each in questions)
        in_order = sorted(with_values, key=lambda each: self.answers[each].at)
        answers = {questions[each].name: with_names(self.answers[each]) for each in in_order}
        measurements = {
            question.name: self.answers[each].number
            for each, question in form.number_by_id.items()
            if each in self.answers
        }
        labels, given_as, is_empty = {}, {}, WHOLE_CASE in self.answers
        if (accepted := self.acceptance) and not is_empty:
            for each in merged_first(accepted.labels):
                value, source, probability = accepted.labels[each]
                labels[questions[each].name] = Label(names.item(value or 0), source, probability)
                given_as[questions[each].name] = accepted.given_as[each]
        if dependences_of(form):
            values = {name: label.value for name, label in labels.items()}
            values |= {name: answer.value for name, answer in answers.items()}
            for name in switched_off(form, values):
                for said in (answers, labels, measurements):
                    said.pop(name, None)
        fields: dict[str, Any] = {
            "answers": answers,
            "measurements": measurements,
            "is_empty": is_empty,
        }
        if accepted:
            renamed: dict[str, Any] = {"labels": labels, "given_as": given_as}
            fields["acceptance"] = Acceptance(**vars(accepted) | renamed)
        return Review(**vars(self) | fields)

    def carried_into(self, reading: int, at: str, saw_model: bool | None) -> "Review[Key]":
        """Return the start of a later reading, with the answers that stand on their screen."""
        kept = {
            key: replace(each, at=at, seconds=None, saw_model=saw_model, reason="kept", chance=None)
            for key, each in self.answers.items()
        }
        return replace(self, reading=reading, answers=kept)

    def after(self: "Review[int]", change: Change) -> "Review[int]":
        fields = {name: getattr(change, name) for name in change.model_fields_set}
        merged = self.answers | change.answers
        fields["answers"] = {question: answer for question, answer in merged.items() if answer}
        return replace(self, **fields)

    def inverse_of(self: "Review[int]", change: Change) -> Change:
        """Return the change that would bring this review back after the given one."""
        fields = {name: getattr(self, name) for name in change.model_fields_set}
        fields["answers"] = {question: self.answers.get(question) for question in change.answers}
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
    """One action on a case, in the names of its time."""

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
class Hold:
    """A question that has been put to one person, or a case that they have open. Until it runs
    out, it is kept from everybody else."""

    case_number: int
    question: int  # its id, or WHOLE_CASE
    reviewer: str
    until: str = ""
    tab: str = ""  # in which a whole case is open
    reason: Reason = "own"
    place: int = 0  # in the order of asking
    chance: float | None = None  # that it was drawn, if that was at random
    model_version: str = ""
    predicted: int | None = None  # the model's value, given the case's other answers
    predicted_probability: float | None = None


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
class Adjudication(Generic[Key]):
    """The value that settles a dispute about one question."""

    question: Key
    value: Key | None  # None is "can't tell"
    adjudicator: str
    at: str
    note: str = ""
