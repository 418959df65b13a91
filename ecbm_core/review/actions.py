"""What a person can do to cases. An action names its cases and has a key, so it lands where it
was meant, and counts once however often it is sent."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from ecbm_core.errors import DataError, ImageError, MissingError, ModelError
from ecbm_core.images.boxes import Box, holds_middle_of
from ecbm_core.intake import groups, regions
from ecbm_core.intake.plans import waiting_files
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.clock import now
from ecbm_core.records.names import LONGEST_REVIEWER
from ecbm_core.records.questions import CLASS
from ecbm_core.records.reviews import Adjudication, Given, Label, Labels, Reason
from ecbm_core.review import verdicts
from ecbm_core.review.editing import Editor
from ecbm_core.review.fields import FieldEditor
from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design, Role
from ecbm_core.store.upkeep.erasures import Erasure
from ecbm_core.studies import adjudication, turns
from ecbm_core.studies.owners import Person

_OF_READERS = {
    "answer",
    "empty",
    "release",
    "reset",
    "note",
    "flag",
    "resolve",
    "undo",
    "redo",
    "finish",
    "time",
}
_LEAST_ROLES: dict[str, Role] = {"delete": "owner", "adjudicate": "adjudicator", "time": "viewer"}
LONGEST_NOTE = 10_000
_A_YEAR = 365 * 24 * 3600


class CaseRef(Spec):
    """A case as it was shown. A page must name its image too."""

    model_config = ConfigDict(json_schema_extra={"required": ["number", "image"]})

    number: int
    image: str = ""  # the start of its id; a restored backup may give the number to another image
    stamp: int | None = None  # of the labels that its card showed
    whole: bool = False  # it was shown as a whole image; a mask or a box may make it a region
    box: Box | None = None  # as it was shown; a region may be moved onto something else
    views: int = 1  # how many it has


class BaseAction(Spec):
    """What every kind of action has: who did it, to which cases, and what was on their screen."""

    key: str = Field(min_length=1, max_length=80)
    cases: list[CaseRef] = Field(min_length=1, max_length=1000)
    reviewer: str = Field(min_length=1, max_length=LONGEST_REVIEWER)
    project: int | None = None  # its id, by which the server routes a page's action
    waited: float = Field(default=0, ge=0, le=_A_YEAR)  # seconds since it was done
    seconds: float | None = Field(default=None, ge=0, le=_A_YEAR)  # since their last; not idle
    saw_model: bool | None = None
    edition: int | None = None  # of the form on the screen; None is the present one
    reading: int | None = None  # that was on the screen, in a study; `cases` then has a position


class PlainAction(BaseAction):
    kind: Literal[
        "reset", "bulk_accept", "withdraw", "skip", "flag", "redo", "delete", "finish", "time"
    ]


class AnswerAction(BaseAction):
    kind: Literal["answer"]
    question: str = CLASS
    value: Given
    reason: Reason = "own"
    model_version: str = ""  # of the model on the screen
    was_suggested: bool = False  # it only confirms the value that a grid showed


class EmptyAction(BaseAction):
    kind: Literal["empty"]
    is_empty: bool  # there is nothing to describe; False takes that back


class ArtefactAction(BaseAction):
    kind: Literal["artefact"]
    model_version: str = ""


class ReleaseAction(BaseAction):
    kind: Literal["release"]
    question: str = CLASS


class NoteAction(BaseAction):
    kind: Literal["note"]
    note: str = Field(max_length=LONGEST_NOTE)


class BoxAction(BaseAction):
    kind: Literal["crop", "region", "move"]
    box: Box | None = None  # None clears a crop
    is_pointed: bool = False  # a new region was only clicked on, so its size is a guess


class FieldAction(BaseAction):
    """Says that no box is missing in a case's image, or takes back that or a new region."""

    kind: Literal["check_field", "uncheck_field", "remove_region"]


class AcceptAction(BaseAction):
    kind: Literal["accept"]
    labels: dict[str, Label] = {}  # noqa: RUF012  # the values on the screen
    model_version: str = ""


class PeopleAction(BaseAction):
    kind: Literal["resolve", "carry_over"]
    people: list[str]  # whose flags to resolve, or whose review to carry over


class UndoAction(BaseAction):
    kind: Literal["undo"]
    undoes: str | None = None  # the key of the one action that it may take back


class GroupAction(BaseAction):
    kind: Literal["group"]
    value: str | None  # the group's name
    with_image: bool = False  # the other cases of each one's image go too


class AdjudicateAction(BaseAction):
    kind: Literal["adjudicate"]
    question: str = CLASS
    value: str | None
    note: str = Field(default="", max_length=LONGEST_NOTE)


class VerdictAction(BaseAction):
    """Keeps or changes a label that was shown as a likely error."""

    kind: Literal["verdict"]
    question: str = CLASS
    value: str | None
    was: str
    suggested: str = Field(max_length=LONGEST_NOTE)
    doubt: float = Field(ge=0, le=1)


class UndoVerdictAction(BaseAction):
    kind: Literal["undo_verdict"]
    undoes: str  # the verdict's key


Action = Annotated[
    PlainAction
    | AnswerAction
    | EmptyAction
    | ArtefactAction
    | ReleaseAction
    | NoteAction
    | BoxAction
    | FieldAction
    | AcceptAction
    | PeopleAction
    | UndoAction
    | GroupAction
    | AdjudicateAction
    | VerdictAction
    | UndoVerdictAction,
    Field(discriminator="kind"),
]
parse_action = TypeAdapter[Action](Action).validate_python


@dataclass
class Result:
    done: list[int] = field(default_factory=list)  # cases; for a region, the new one
    left: dict[str, int] = field(default_factory=dict)  # how many were left alone, by the reason
    what: str = ""  # that was undone or done again
    to_erase: list[str] = field(default_factory=list)  # the pictures of deleted cases


def ref_of(case: CaseRecord, stamp: int | None = None) -> CaseRef:
    """Return the reference by which a page that shows this case will name it."""
    image, is_whole = case.image[:16], case.box is None
    return CaseRef(
        number=case.number,
        image=image,
        stamp=stamp,
        whole=is_whole,
        box=case.box,
        views=len(case.views),
    )


def perform(predictions: Predictions, action: Action, person: Person | None = None) -> Result:
    """Apply an action. If this returns, it is on disk. If it raises, it is safe to send again.

    An action on one case raises where it can't be applied. One on several passes over such cases.
    `person` is whoever sent it from a page.
    """
    project = predictions.project
    _warm_up(predictions, action)
    with project.transaction():
        receipt = project.receipt(action.key)
        if receipt is None:
            receipt = asdict(_apply(predictions, action, person))
            project.save_receipt(action.key, receipt)
    if action.kind == "delete":
        project.finish_erasing()  # files can't go within the transaction
    return Result(**receipt)


def _apply(predictions: Predictions, action: Action, person: Person | None) -> Result:
    project = predictions.project
    design, action = project.study.design(), _respelled(project, action)
    if person:
        person.check(design, _LEAST_ROLES.get(action.kind, "reviewer"))
    is_blind = design.blinds(action.reviewer)
    if is_blind and person and action.reading is None:
        raise DataError("A study has begun in this project, and it gives you your cases.")
    result, left = Result(), Counter[str]()
    cards = None
    if action.kind == "bulk_accept" or any(ref.stamp is not None for ref in action.cases):
        numbers = [ref.number if 0 < ref.number < 2**63 else 0 for ref in action.cases]
        cards = predictions.final_labels(predictions.statements(numbers))
    for row, ref in enumerate(action.cases):
        try:
            shown: Labels = {}
            if cards and not is_blind and project.cases.find(ref.number):
                if ref.stamp not in (None, cards.stamp(row)):
                    raise DataError("Its values changed after its card was shown.")
                if action.kind == "bulk_accept":
                    shown = cards.of_row(row)
            if is_blind and (person or turns.own(project, ref.number, action.reviewer)):
                _read(predictions, design, action, ref, result)
            else:
                _change(predictions, action, ref, shown, result)
        except (MissingError, DataError) as error:
            if len(action.cases) == 1:
                raise
            left[str(error)] += 1
    if action.kind == "delete" and result.done:
        project.erasures.add(Erasure(pictures=tuple(result.to_erase), has_copies=True))
        result.to_erase = []
    result.left = dict(left)
    return result


def _respelled(project: ProjectStore, action: Action) -> Action:
    """Return an action with its people named as the project spells them."""
    names: dict[str, object] = {"reviewer": project.spelling(action.reviewer)}
    if isinstance(action, PeopleAction):
        names["people"] = list(map(project.spelling, action.people))
    return action.model_copy(update=names)


def _editor(
    predictions: Predictions,
    action: Action,
    case: CaseRecord,
    reading: int,
    *,
    starts_blank: bool = False,
) -> Editor:
    return Editor(
        predictions,
        case,
        action.reviewer,
        action.key,
        now(action.waited),
        reading=reading,
        saw_model=action.saw_model,
        edition=action.edition,
        starts_blank=starts_blank,
    )


def _change(
    predictions: Predictions, action: Action, ref: CaseRef, shown: Labels, result: Result
) -> None:
    """Apply to one case the action of somebody who is not a blind reader. `shown` has the labels
    behind its card, for accepting in bulk."""
    project = predictions.project
    if action.kind == "time":
        return
    if action.reading is not None or action.kind == "finish":
        raise DataError("Your reading for the study has been closed.")
    case = _case(project, ref)
    field_editor = FieldEditor(project, action.reviewer, action.key, now(action.waited))
    if action.kind == "delete":
        for view in case.views:
            if len(project.cases.showing(view.image)) == 1:
                waiting_files.forget(project, view.image)
        result.to_erase += regions.delete_case(project, case)
        groups.forget_if_gone(project, case.group)
    elif action.kind == "region":
        case = field_editor.add_box(case, action.box, is_pointed=action.is_pointed)
    elif action.kind == "move":
        field_editor.move_box(case, action.box)
    elif action.kind == "remove_region":
        field_editor.remove_box(case)
    elif action.kind in ("check_field", "uncheck_field"):
        field_editor.check(case.image, is_checked=action.kind == "check_field")
    elif action.kind == "group":
        cases = project.cases.of_image(case.image) if action.with_image else [case]
        groups.move(project, cases, groups.tidied(action.value))
    elif action.kind == "adjudicate":
        settlement = Adjudication(
            action.question, action.value, action.reviewer, now(action.waited), action.note
        )
        adjudication.settle(project, case.number, settlement, action.key, action.edition)
    elif action.kind == "verdict":
        verdict = Adjudication(action.question, action.value, action.reviewer, now(action.waited))
        label = verdicts.LabelInDoubt(action.was, action.suggested, action.doubt, action.edition)
        verdicts.give(predictions, case.number, verdict, label, action.key)
    elif action.kind == "undo_verdict":
        at = now(action.waited)
        verdicts.undo(project, case.number, action.reviewer, action.undoes, action.key, at)
    else:
        reading = turns.reading_outside(project, action.reviewer, case.number)
        editor = _editor(predictions, action, case, reading)
        if action.kind == "bulk_accept":
            editor.accept_in_bulk(shown)
        else:
            result.what = _edit(editor, action)
    result.done.append(case.number)


def _read(
    predictions: Predictions, design: Design, action: Action, ref: CaseRef, result: Result
) -> None:
    """Apply a blind reader's action to one of their cases."""
    project, asked, reader = predictions.project, predictions.questions, action.reviewer
    is_about_others = action.kind == "resolve" and set(action.people) - {reader}
    if action.kind not in _OF_READERS or is_about_others:
        raise DataError("A reader can't do that while the study is running.")
    if action.reading is None:
        turn = turns.turn_on(project, design, reader, ref.number)
    else:
        turn = turns.turn_at(project, design, reader, ref.number)
        action = action.model_copy(update={"saw_model": turn.shows_model and action.saw_model})
    assignment = turn.assignment
    case = _case(project, ref.model_copy(update={"number": assignment.case_number}))
    is_late = action.reading not in (None, assignment.reading)
    if action.kind in ("time", "finish") and (is_late or assignment.finished):
        return
    turn.check_open()
    if is_late:
        raise DataError("Your blind reading of it is finished, and can't be changed.")
    editor = _editor(predictions, action, case, assignment.reading, starts_blank=design.has_washout)
    finished = None
    if action.kind == "finish":
        turns.check_complete(turn, asked, turn.own_review(project))
        finished = now(action.waited)
    if action.kind != "time":
        result.what = _edit(editor, action)
    turns.record(project, turn, asked, seconds=action.seconds, finished=finished)
    result.done.append(ref.number)


def _case(project: ProjectStore, ref: CaseRef) -> CaseRecord:
    case = project.cases.find(ref.number)
    if case is None or not case.image.startswith(ref.image):
        raise MissingError("The case has been deleted.")
    if ref.whole and case.box:
        raise DataError("A mask or a box has made it a region since it was shown.")
    if ref.box and case.box and not holds_middle_of(case.box, ref.box):
        raise DataError("The region has been moved since it was shown.")
    return case


def _warm_up(predictions: Predictions, action: Action) -> None:
    """Do what is slow before the transaction, which others wait for."""
    if action.kind != "delete":
        predictions.warm_up()
    if action.kind == "bulk_accept":
        _ = Predictions(predictions.project).table
    if action.kind == "crop":
        with suppress(MissingError, ImageError, ModelError):
            case = predictions.project.cases.get(action.cases[0].number)
            predictions.observe(case, action.box or case.box)


def _edit(editor: Editor, action: Action) -> str:
    """Change the person's own review. Return what was undone or done again, if anything."""
    match action.kind:
        case "answer":
            editor.answer(
                action.question,
                action.value,
                seconds=action.seconds,
                saw_model=action.saw_model,
                reason=action.reason,
                shown_version=action.model_version,
                was_suggested=action.was_suggested,
            )
        case "empty":
            editor.mark_empty(is_empty=action.is_empty, saw_model=action.saw_model)
        case "artefact":
            editor.artefact(action.saw_model, action.model_version)
        case "release":
            editor.release(action.question)
        case "note":
            editor.note(action.note)
        case "crop":
            editor.crop(action.box)
        case "accept":
            editor.accept(action.labels, action.model_version)
        case "resolve":
            editor.resolve(action.people)
        case "carry_over":
            editor.carry_over(action.people)
        case "undo":
            return editor.undo(action.undoes)
        case "redo":
            return editor.redo()
        case "reset":
            editor.reset()
        case "finish":
            editor.finish()
        case "withdraw":
            editor.withdraw()
        case "skip":
            editor.skip()
        case "flag":
            editor.flag()
        case _:
            raise AssertionError(f"'{action.kind}' is no edit of a review.")
    return ""
