"""The route of the Likely errors page. It never fits a model: the background thread does."""

from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from ecbm_core.labelling.likely_errors import scoring
from ecbm_core.labelling.likely_errors.listing import RECENT, ErrorList, LikelyError
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.questions import Question, label_of
from ecbm_core.reports.sentences import counted
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.server.requests import InProject, PageRouter
from ecbm_core.server.rights import for_reviewers
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_AHEAD = 4  # labels, so that the next is at hand


class ErrorsWanted(InProject):
    left_out: list[tuple[int, int]] = Field(default=[], max_length=5000)  # case and question id


class DoubtedQuestion(TypedDict):
    id: int
    edition: int
    name: str
    label: str
    values: list[str]


class DoubtedLabel(TypedDict):
    ref: CaseRef
    name: str
    question: DoubtedQuestion
    value: str
    by: str
    suggested: str
    doubt: float
    why: list[str]
    others: list[tuple[str, str]]  # the case's other labels


class ErrorsView(TypedDict):
    state: Literal["study", "no labels", "working", "failed", "too few", "open", "rare", "done"]
    labels: list[DoubtedLabel]
    found: str  # what the verdicts have found so far
    left: str  # how many errors are left, and what that rests on
    news: str  # of the work in the background


def _title(question: Question) -> str:
    if question.is_tick:
        return f"{label_of(question.asked_as)}: {question.name_in_group}"
    return question.label


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else "over 99%" if share >= 0.995 else f"{share:.0%}"


def _why(errors: ErrorList, error: LikelyError) -> list[str]:
    value, suggested = f"“{error.value}”", f"“{error.suggested}”"
    reasons = [
        f"From the image alone, a model that never saw this case's labels gives {suggested} "
        f"{_percent(error.of_suggested_by_image)}, and {value} {_percent(error.of_value_by_image)}."
    ]
    if found := errors.precedent(error):
        reasons.append(
            f"This case also has “{_title(found.question)}: {found.value}”. Of the {found.cases:,} "
            f"other cases with that, {suggested} is the label of {found.with_suggested:,}, and "
            f"{value} of {found.with_value or 'none'}."
        )
    elif error.is_opposed:
        reasons.append("Taken together, the case's other labels speak against it.")
    return [*reasons, f"The chance that the label is wrong: {_percent(error.probability)}."]


def _described(
    predictions: Predictions, errors: ErrorList, error: LikelyError, case: CaseRecord
) -> DoubtedLabel:
    question, matrix = error.question, predictions.matrix
    reviews = predictions.project.reviews.of_case(case.number)
    own = zip(
        matrix.questions, matrix.evidence(matrix.rows(np.array([case.number])))[0], strict=True
    )
    return {
        "ref": ref_of(case),
        "name": case.name,
        "question": {
            "id": question.id,
            "edition": matrix.asked.edition,
            "name": question.name,
            "label": _title(question),
            "values": list(question.value_names),
        },
        "value": error.value,
        "by": ", ".join(
            n for n, r in reviews.items() if r.values.get(question.name) == error.value
        ),
        "suggested": error.suggested,
        "doubt": error.doubt,
        "why": _why(errors, error),
        "others": [(_title(q), q.value_names[v]) for q, v in own if v >= 0 and q.id != question.id],
    }


def _found(errors: ErrorList) -> str:
    checked, recent = len(errors.was_wrong), errors.was_wrong[-RECENT:]
    lately = f", {recent.sum()} of them among the last {RECENT}" if checked > RECENT else ""
    return f"{checked:,} checked, {errors.was_wrong.sum():,} changed{lately}." if checked else ""


def _left(errors: ErrorList) -> str:
    left, checked = errors.chances.left(), len(errors.was_wrong)
    basis = f"and on the {counted(checked, 'label')} checked" if checked else "alone"
    unchecked = counted(len(errors.open), "unchecked label")
    unscored = f" It leaves out {counted(errors.unscored, 'label')}." if errors.unscored else ""
    return (
        f"Roughly {left.estimate:,} wrong among the {unchecked}: perhaps {left.low:,} to "
        f"{left.high:,}, though it can be more or fewer. That rests on the model's doubts {basis}. "
        f"A mistake that is made every time can't be found here.{unscored}"
    )


def _view(project: ProjectStore, left_out: set[tuple[int, int]]) -> ErrorsView:
    view: ErrorsView = {"state": "study", "labels": [], "found": "", "left": "", "news": ""}
    if project.study.design().is_running:
        return view
    predictions, watch = Predictions(project), service.background.watch(project.id)
    matrix = predictions.matrix
    if not len(matrix.trusted):
        return view | {"state": "no labels"}
    scores = scoring.latest_scores(project, matrix)
    watch.wants_scores = not (scores and scores.digest == matrix.digest)
    if scores is None or (watch.wants_scores and not len(scores.labels)):
        state: Literal["failed", "working"] = "failed" if watch.scoring_problem else "working"
        return view | {"state": state, "news": watch.scoring_problem or watch.scoring_step}
    errors = ErrorList(project, matrix, scores)
    if not len(scores.labels) and errors.unscored:
        return view | {"state": "too few"}
    for error in errors.first(_AHEAD, left_out):
        if case := project.cases.find(error.case):
            view["labels"].append(_described(predictions, errors, error, case))
    view["state"] = "done" if not view["labels"] else "rare" if errors.have_become_rare else "open"
    return view | {"found": _found(errors), "left": _left(errors) if len(errors.open) else ""}


@router.post("/likely-errors")
@for_reviewers
def likely_errors(body: ErrorsWanted) -> ErrorsView:
    with service.background.held_back():
        return _view(service.project(body.project), set(body.left_out))
