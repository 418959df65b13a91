"""The routes of the Label page: rounds of questions, and how far the labels are.

A file's name can give its label away, so none of them sends one.
"""

from collections.abc import Sequence
from typing import Literal, NotRequired

from fastapi import Request
from pydantic import Field
from typing_extensions import TypedDict

from ecbm_core.labelling import asking
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.status import about_unseen, status
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.project import Project
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.form import Form
from ecbm_core.records.names import reviewer_name
from ecbm_core.records.questions import Kind, Question, label_of
from ecbm_core.reports.sentences import counted, percent_down
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.review.measures import millimetres_in
from ecbm_core.server.requests import InProject, PageRouter, Viewer
from ecbm_core.server.rights import for_reviewers, for_viewers
from ecbm_core.server.service import service

router = PageRouter()


class RoundCondition(TypedDict):
    question: str
    tick: str | None  # where that has several values: the one whose yes or no decides
    values: Sequence[str]


class RoundQuestion(TypedDict):
    id: int
    ids: list[int]  # its own, and those of its ticks and of what has been merged into it
    edition: int  # of the form that its name and its values' names are from
    name: str
    label: str
    definition: str
    kind: Kind
    values: Sequence[str]
    valueIds: list[int]  # of its values, or of its ticks' `yes`
    unit: str
    millimetres: float | None  # in its unit, if that is one of length
    onlyIf: RoundCondition | None


def _condition(questions: Form, question: Question) -> RoundCondition | None:
    if (found := dependences_of(questions).get(question.name)) is None:
        return None
    tick = found.parent.name_in_group if found.parent.is_tick else None
    return {"question": found.parent.asked_as, "tick": tick, "values": found.values}


def _described(questions: Form) -> list[RoundQuestion]:
    """Return the questions that people are asked. One of several values comes once."""
    described: dict[str, RoundQuestion] = {}
    for question in (each for each in questions.everything if not each.is_outcome):
        name = question.asked_as
        ticks = questions.ticks[name] if question.is_tick else []
        described[name] = described.get(name) or {
            "id": question.id,
            "ids": [part.id for each in ticks or [question] for part in each.parts],
            "edition": questions.edition,
            "name": name,
            "label": label_of(name),
            "definition": question.definition,
            "kind": question.kind,
            "values": [each.name_in_group for each in ticks] or question.value_names,
            "valueIds": [each.values[-1].id for each in ticks] or [v.id for v in question.values],
            "unit": question.unit or "",
            "millimetres": millimetres_in(question.unit or ""),
            "onlyIf": _condition(questions, question),
        }
    return list(described.values())


class RoundWanted(Viewer):
    question: int | None = None  # its id; None leaves it to the model
    value: int | None = None  # the id of one to find more of, in place of `question`
    size: int = Field(default=asking.ROUND_SIZE, ge=1, le=100)
    left_out: list[tuple[int, int]] = Field(default=[], max_length=1000)  # case and question id


class RoundAsk(TypedDict):
    ref: CaseRef
    question: str
    isWaiting: bool  # it is asked only if an answer on the same screen switches it on
    predicted: NotRequired[str | list[str] | None]  # only in a grid


_Kind = Literal[asking.RoundKind, "no questions", "no images", "no name"]


class RoundView(TypedDict):
    kind: _Kind
    asks: list[RoundAsk]
    questions: list[RoundQuestion]
    modelVersion: str


@router.post("/round")
@for_reviewers
def next_round(body: RoundWanted, request: Request) -> RoundView:
    with service.background.held_back():
        project = service.project(body.project)
        predictions = Predictions(project)
        questions, reviewer = predictions.questions, body.as_known(request, project).reviewer
        asks: list[RoundAsk] = []
        kind: _Kind
        described = _described(questions)
        if not described:
            kind = "no questions"
        elif not project.cases.count():
            kind = "no images"
        elif not reviewer.strip():
            kind = "no name"
        else:
            names = {id_: question["name"] for question in described for id_ in question["ids"]}
            drawn = Project(project).round_for_page(
                reviewer=reviewer,
                question=names.get(body.question or 0),
                value=body.value,
                size=body.size,
                left_out=[(case, names[id_]) for case, id_ in body.left_out if id_ in names],
            )
            if project.record().questions.edition != questions.edition:  # its names may be newer
                return next_round(body, request)
            kind = drawn.kind
            for ask in (*drawn.asks, *drawn.later):
                if case := project.cases.find(ask.case):
                    is_waiting = ask in drawn.later
                    asks.append(
                        {"ref": ref_of(case), "question": ask.question, "isWaiting": is_waiting}
                    )
                    if kind == "grid":
                        asks[-1]["predicted"] = ask.suggested
    return {
        "kind": kind,
        "asks": asks,
        "questions": described,
        "modelVersion": predictions.version,
    }


class GivingBack(Viewer):
    cases: list[int] | None = Field(default=None, max_length=1000)  # None is all that they hold


@router.post("/give-back")
@for_reviewers
def give_back(body: GivingBack, request: Request) -> None:
    project = service.project(body.project)
    asking.give_back(project, reviewer_name(body.as_known(request, project).reviewer), body.cases)


def _share_right(accuracy: Accuracy, target: float) -> str:
    """Say how many labels are right, and how far that is from the target."""
    if accuracy.waiting:
        return "The figure follows once the model has seen the images."
    if not accuracy.is_measured:
        return "Too few random checks yet to say how many labels are right."
    estimate, low, high = map(percent_down, (accuracy.estimate, accuracy.low, accuracy.high))
    share, aim = f"{estimate} of labels right ({low} to {high})", f"{round(100 * target, 1):g}%"
    left = accuracy.left
    if left.is_at_target:
        return f"{share} · Your target of {aim} is reached. {left.in_words()}"
    if not left.answers:
        hindrance = "disputes are settled" if accuracy.disputed else "more is done: see Progress"
        return f"{share} · Not sure of {aim} until {hindrance}"
    return f"{share} · about {counted(left.answers, 'more answer')} until you can stop at {aim}"


class LabellingProgress(TypedDict):
    questions: list[RoundQuestion]
    right: str  # a line on how many labels are right
    isReached: bool
    sentence: str
    advice: str


@router.post("/progress")
@for_viewers
def progress(body: InProject) -> LabellingProgress:
    project = service.project(body.project)
    accuracy, learning = Project(project).accuracy(wait=False), status(project)
    predictions = Predictions(project)
    matrix = predictions.matrix
    parts = [
        counted(accuracy.answers, "answer"),
        f"{matrix.finished:,} of {counted(len(matrix.numbers), 'case')} fully answered",
        _share_right(accuracy, project.learning.settings().target),
    ]
    problem = service.background.watch(project.id).learning_problem
    if accuracy.cant_tell:
        parts.insert(-1, f"{accuracy.cant_tell:,} left empty as “can't tell”")
    return {
        "questions": _described(predictions.questions),
        "right": " · ".join(parts) if accuracy.labels and accuracy.answers else "",
        "isReached": accuracy.can_stop,
        "sentence": learning.sentence,
        "advice": about_unseen(predictions) or problem or learning.advice,
    }
