"""The route of the Adjudicate page: one disputed case, with what each reader said.

It sends neither the model's opinion nor the reference label, so that they can't sway a settlement.
"""

from typing import Literal

from typing_extensions import TypedDict

from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import DISPUTED, Filter, Search
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import peoples_labels
from ecbm_core.records.questions import ANYTHING, NOTHING, SOMETHING, Question
from ecbm_core.records.reviews import Adjudication, Review
from ecbm_core.server.requests import InProject, PageRouter
from ecbm_core.server.rights import for_adjudicators
from ecbm_core.server.service import service
from ecbm_core.server.views import Scan, about_image
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_DISPUTED = Filter(warning=DISPUTED, least_certain_first=False)


class Finding(InProject):
    """`next` and `previous` go from `case` through the disputed cases and the settled ones, and
    `unsettled` through the disputed alone."""

    way: Literal["case", "unsettled", "next", "previous"] = "unsettled"
    case: int = 0


class Said(TypedDict):
    value: str | None
    how: str
    atFirst: str | None  # their answer in an earlier reading, if it was another


class Settled(TypedDict):
    value: str | None
    by: str
    note: str


class DisputedQuestion(TypedDict):
    name: str
    label: str
    values: list[str]
    isDisputed: bool
    said: list[Said]  # by each of the dispute's readers
    settled: Settled | None


class ReaderNote(TypedDict):
    name: str
    note: str
    hasFlagged: bool
    isOutsideStudy: bool  # the project's study did not give them this case


class DisputeView(TypedDict):
    case: Scan
    edition: int
    readers: list[ReaderNote]
    unfinished: list[str]
    questions: list[DisputedQuestion]


class Disputes(TypedDict):
    revision: int
    dispute: DisputeView | None
    place: int | None
    unsettled: int
    all: int


@router.post("/dispute")
@for_adjudicators
def dispute(body: Finding) -> Disputes:
    project = service.project(body.project)
    revision = project.record().revision
    unsettled = Search(Predictions(project)).numbers(_DISPUTED)
    every = sorted({*unsettled, *project.adjudications.cases()})
    number = _find(body, unsettled if body.way == "unsettled" else every)
    return {
        "revision": revision,
        "dispute": None if number is None else _described(project, project.cases.get(number)),
        "place": every.index(number) + 1 if number in every else None,
        "unsettled": len(unsettled),
        "all": len(every),
    }


def _find(body: Finding, numbers: list[int]) -> int | None:
    """Return the case that is asked for. After the last of `numbers` comes the first."""
    if body.way == "case":
        return body.case
    if not numbers:
        return None
    if body.way == "previous":
        return max((each for each in numbers if each < body.case), default=numbers[-1])
    return min((each for each in numbers if each > body.case), default=numbers[0])


def _described(project: ProjectStore, case: CaseRecord) -> DisputeView:
    readings = [each for each in project.reviews.readings(case.number) if each.says_anything]
    latest = {review.reviewer: review for review in readings}
    first = {review.reviewer: review for review in reversed(readings)}
    settled = project.adjudications.of_case(case.number)
    predictions = Predictions(project)
    final = peoples_labels(predictions.statements([case.number]))
    disputed = final.questions_where(final.differ[0])
    answered = {name for review in latest.values() for name in review.answers}
    if final.is_empty[0] and disputed:  # that comes first, and may leave nothing else to settle
        disputed = [ANYTHING.name]
    # A retired question is among these, since it can still be in dispute.
    questions = final.form.kept_with(predictions.model)
    assigned = project.assignments.of_case(case.number)
    unfinished = [each for each in assigned if not each.finished]
    design = project.study.design()
    outside = latest.keys() - {each.reviewer for each in assigned} if design.readers else ()
    hides_names = design.hides_names and design.is_running
    name = f"Case {case.number}" if hides_names else case.name
    return {
        "case": about_image(project, case, name) | {"group": None if hides_names else case.group},
        "edition": questions.edition,
        "readers": [
            {
                "name": name,
                "note": review.note,
                "hasFlagged": review.flagged,
                "isOutsideStudy": name in outside,
            }
            for name, review in latest.items()
        ],
        "unfinished": sorted({each.reviewer for each in unfinished if design.is_running}),
        "questions": [
            {
                "name": question.name,
                "label": question.label,
                "values": [value.name for value in question.values if not value.retired],
                "isDisputed": question.name in disputed,
                "said": [_said(question, latest[name], first[name]) for name in latest],
                "settled": _settlement(settled.get(question.name)),
            }
            for question in (ANYTHING, *questions)
            if question.name in {*disputed, *settled, *answered}
        ],
    }


def _said(question: Question, review: Review, first: Review) -> Said:
    if question is ANYTHING:
        said = NOTHING if review.is_empty else SOMETHING if labels.opinion(review) else None
        return {"value": said, "how": "answered" if said else "", "atFirst": None}
    value, how = labels.opinion(review).get(question.name), "accepted"
    if question.name in review.answers:
        how = "answered" if value else "can't tell"
    earlier = first.values.get(question.name)
    return {
        "value": value,
        "how": how if value or question.name in review.answers else "",
        "atFirst": earlier if earlier != value else None,
    }


def _settlement(settled: Adjudication | None) -> Settled | None:
    if settled is None:
        return None
    return {"value": settled.value, "by": settled.adjudicator, "note": settled.note}
