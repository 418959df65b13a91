"""The routes of the Review page: opening a case, and acting on it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from fastapi import Request
from pydantic import BeforeValidator, Field, ValidationError
from typing_extensions import TypedDict

from ecbm_core.errors import DataError, EcbmError, MissingError, StorageError
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import jpeg_url, to_jpeg
from ecbm_core.predictions import assigned, familiarity, models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import Filter, Search
from ecbm_core.project import Project
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.names import person_key, reviewer_name
from ecbm_core.review.actions import Action, parse_action
from ecbm_core.schema import Spec
from ecbm_core.server.examples import Correction, best_correction, examples_for
from ecbm_core.server.readers import NothingToRead, Reader
from ecbm_core.server.requests import (
    AtCase,
    InProject,
    PageRouter,
    Viewer,
    explain,
    person_at,
)
from ecbm_core.server.rights import (
    NO_EXAMPLES,
    check_may,
    checks_each_part,
    for_readers,
    studies_read_by,
)
from ecbm_core.server.service import service
from ecbm_core.server.views import (
    NamedModel,
    ReviewView,
    ScalesView,
    named_model,
    scales_view,
    view_of,
)
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import Person

router = PageRouter()
_MOST_PASSED_OVER = 500


def _upgraded(fields: object) -> object:
    """Drop what the Count page used to send with an artefact, which may still wait in an outbox."""
    if isinstance(fields, dict) and fields.get("kind") == "artefact":
        dropped = ("question", "value", "reason")
        return {name: each for name, each in fields.items() if name not in dropped}
    return fields


# It is parsed when its turn comes, so that a bad one is refused by itself.
_SentAction = Annotated[dict[str, Any], BeforeValidator(_upgraded, json_schema_input_type=Action)]


class Actions(Spec):
    actions: list[_SentAction] = Field(max_length=200)
    tab: str = ""
    then_view: AtCase | None = None


class ActionResult(TypedDict):
    outcome: Literal["saved", "refused", "retry"]
    error: NotRequired[str]
    isUnexpected: NotRequired[bool]
    done: NotRequired[list[int]]  # this and the rest are as in `Result`
    left: NotRequired[dict[str, int]]
    what: NotRequired[str]


class Acted(TypedDict):
    results: list[ActionResult]
    view: ReviewView | None


@router.post("/actions")
@checks_each_part
def act(body: Actions, request: Request) -> Acted:
    """In order. Each is `saved`, `refused` for good, or to `retry` along with those after it."""
    results = []
    shown = None
    with service.background.held_back():
        for fields in body.actions:
            results.append(_attempt(fields, body.tab, request))
            if results[-1]["outcome"] == "retry":
                break
        if body.then_view:
            try:
                check_may(service.project(body.then_view.project), person_at(request), "reader")
                shown = view(body.then_view, request)
            except Exception as error:  # the results must get through; the page asks again
                explain(error)
    return {"results": results, "view": shown}


def _attempt(fields: dict[str, Any], tab: str, request: Request) -> ActionResult:
    try:
        sender = {name: fields[name] for name in ("project", "reviewer") if name in fields}
        viewer = Viewer(tab=tab, **sender)
        reviewer = reviewer_name(viewer.name_at(request))
        is_practice = service.practice.holds(viewer.project)
        if not is_practice and person_key(reviewer) != person_key(reviewer_name(viewer.reviewer)):
            service.project(viewer.project)  # nobody can log in to one that is gone
            return {"outcome": "retry", "error": f"Log in as {viewer.reviewer} to save their work."}
        action = parse_action(fields | {"reviewer": reviewer})
        if action.kind == "carry_over" and request.state.person:
            raise DataError("With a login, work stays under the name of whoever did it.")
        project = service.project(viewer.project)
        person = Person(reviewer) if is_practice else request.state.person or Person(reviewer)
        check_may(project, person, "reader")
        result = Project(project).perform(action, person)
        if action.kind == "accept":  # a second reader may follow at once
            service.move_tab(project, tab, reviewer, None)
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][:2] or ["kind"]  # in an action, its kind comes before the field
        return {"outcome": "refused", "error": f"{place[-1]}: {first['msg']}."}
    except StorageError as error:
        return {"outcome": "retry", "error": explain(error)}
    except EcbmError as error:
        return {"outcome": "refused", "error": explain(error)}
    except Exception as error:  # it may pass, so the page tries a few times before it gives up
        return {"outcome": "retry", "error": explain(error), "isUnexpected": True}
    return {"outcome": "saved", "done": result.done, "left": result.left, "what": result.what}


class Opening(Viewer):
    """`case` and `example` name what to open. `start`, `unfinished` and `next` look for it, after
    `case`: the first two among the cases that need this person, and `next` among all."""

    way: Literal["case", "example", "start", "unfinished", "next"] = "case"
    case: int = 0
    only: Filter = Filter()


class Opened(TypedDict):
    view: ReviewView | None
    passedOver: list[str]  # the names of cases whose image is missing
    upcoming: NotRequired[str | None]  # the image that will probably be wanted next
    empty: NotRequired[NothingToRead]


@router.post("/open")
@for_readers
def open_case(body: Opening, request: Request) -> Opened:
    with service.background.held_back():
        project = service.project(body.project)
        predictions = Predictions(project)
        viewer = body.as_known(request, project)
        if reader := blind_reader(project, viewer):
            return _open_for(reader, predictions, body, viewer)
        missing: list[CaseRecord] = []
        number: int | None = body.case
        if body.way in ("start", "unfinished", "next"):
            number = _look_for(predictions, body, viewer, missing)
        is_empty = body.way == "start" and number is None and examples_for(predictions.model)
        if body.way == "example" and studies_read_by(person_at(request)):
            raise MissingError(NO_EXAMPLES)
        if body.way == "example" or (is_empty and not studies_read_by(person_at(request))):
            index = body.case if body.way == "example" else 0
            project, number = service.practice.example(predictions.model, index)
            predictions = Predictions(project)
            viewer = body.model_copy(update={"project": project.id}).as_known(request, project)
        view = upcoming = None
        if number is not None:
            view = view_of(predictions, number, viewer)
            service.move_tab(project, body.tab, viewer.reviewer, number)
            onward = body.model_copy(update={"way": "unfinished", "case": number})
            upcoming = _look_for(predictions, onward, viewer, [], give_up_after=1)
        elif body.way == "unfinished":
            service.move_tab(project, body.tab, viewer.reviewer, None)
    return {
        "view": view,
        "passedOver": [case.name for case in missing],
        "upcoming": project.cases.get(upcoming).image if upcoming else None,
    }


def blind_reader(project: ProjectStore, viewer: Viewer) -> Reader | None:
    design = project.study.design()
    return Reader(project, design, viewer.reviewer) if design.blinds(viewer.reviewer) else None


def _open_for(reader: Reader, predictions: Predictions, body: Opening, viewer: Viewer) -> Opened:
    position: int | None = body.case
    passed_over: list[str] = []
    if body.way != "case":
        after = body.case if body.way in ("unfinished", "next") else 0
        position, passed_over = reader.following(after, unfinished=body.way != "next")
    if position is None:
        return {"view": None, "passedOver": passed_over, "empty": reader.nothing_to_read()}
    view = view_of(predictions, position, viewer)
    upcoming = reader.following(position, unfinished=True).position
    return {
        "view": view,
        "passedOver": passed_over,
        "upcoming": reader.image_at(upcoming) if upcoming else None,
    }


@router.post("/first-unfinished")
@for_readers
def first_unfinished(body: Opening, request: Request) -> int | None:
    project = service.project(body.project)
    viewer = body.as_known(request, project)
    if reader := blind_reader(project, viewer):
        return reader.following(0, unfinished=True).position
    looking = body.model_copy(update={"way": "unfinished"})
    return _look_for(Predictions(project), looking, viewer, [])


@router.post("/view")
@for_readers
def view(body: AtCase, request: Request) -> ReviewView:
    project = service.project(body.project)
    return view_of(Predictions(project), body.case, body.as_known(request, project))


def _look_for(
    predictions: Predictions,
    body: Opening,
    viewer: Viewer,
    missing: list[CaseRecord],
    give_up_after: int = _MOST_PASSED_OVER,
) -> int | None:
    """Return the case to open: first any that is assigned to this person, and none that is assigned
    to another. One whose image is gone is passed over, and added to `missing`."""
    project, search = predictions.project, Search(predictions)
    after = body.case if project.cases.find(body.case) else None
    needed = body.only.model_copy(update={"status": body.only.status or "open"})
    if body.only.warning and not body.only.status:  # such as disputes, which are seldom open
        needed = body.only
    held = {hold.case_number for hold in project.holds.of_others(viewer.reviewer)}
    handed = dict(assigned.by_person(project)) if body.only.assigned_to is None else {}
    own = handed.pop(viewer.reviewer, None) and body.only.model_copy(
        update={"assigned_to": viewer.reviewer}
    )
    begun = set(project.reviews.cases_of(viewer.reviewer).tolist()) if own else set()
    held.update(*handed.values())
    while len(missing) < give_up_after:
        avoid = {case.number for case in missing}
        number = None
        if body.way != "next" and own:
            number = search.following(own, after, avoid=avoid | begun)
        if body.way != "next" and number is None:
            number = search.following(
                needed, after, avoid=avoid | held, unfinished_by=viewer.reviewer
            )
        if number is None and body.way != "unfinished":
            number = search.following(body.only, after, avoid=avoid)
        if number is None and body.way == "start":  # a filter that lets nothing through
            number = search.following(Filter(), after, avoid=avoid)
        if number is None:
            return None
        case = project.cases.get(number)
        if project.pictures.is_whole(case.image):
            return number
        missing.append(case)
    return None


class AddingProgress(TypedDict):
    stage: str
    done: int
    total: int


class ProjectState(TypedDict):
    run: str
    revision: int
    model: NamedModel | None
    cases: int
    open: int  # counted here and not with a case's view, so that no click waits for it
    isBlind: bool
    waiting: int
    problem: str
    adapting: familiarity.AdaptingRound | None
    adding: AddingProgress | None
    display: ScalesView


@router.post("/state")
@for_readers
def state(body: InProject, request: Request) -> ProjectState:
    """Each page asks every few seconds, which is how a change reaches every open tab."""
    project = service.project(body.project)
    predictions = Predictions(project)
    record, model = project.record(), predictions.model
    problem = models.lost_model(project)
    if not service.practice.holds(project.id):
        failure = service.background.watch(project.id).problem
        problem = f"The model can't run. {failure}" if failure else problem
    adding = service.adding.get(project.id)
    is_blind = record.has_study and project.study.is_blind(person_at(request).name)
    notice = None if is_blind else familiarity.notice(predictions)
    return {
        "run": service.run,
        "revision": record.revision,
        "model": named_model(model) if model else None,
        "cases": project.cases.count(),
        "open": 0 if is_blind else Search(predictions).count(Filter(status="open")),
        "isBlind": is_blind,
        "waiting": 0 if is_blind else predictions.waiting(),
        "problem": "" if is_blind else problem,
        "adapting": notice,
        "adding": {"stage": adding.stage, "done": adding.done, "total": adding.total}
        if adding
        else None,
        "display": scales_view(project, person_at(request)),
    }


@router.post("/reviewers")
@for_readers
def reviewers(body: InProject) -> Sequence[str]:
    """The names to offer. While a study runs, these are its readers."""
    project = service.project(body.project)
    design = project.study.design()
    return design.readers if design.is_running else project.reviews.reviewers()


class ExampleCard(TypedDict):
    name: str
    thumbnail: str
    correction: Correction | None


@router.post("/examples")
@for_readers
def examples(body: InProject, request: Request) -> list[ExampleCard]:
    if studies_read_by(person_at(request)):
        return []
    project = service.project(body.project)
    model = None if project.study.design().is_running else Predictions(project).model
    return [
        {
            "name": each.name,
            "thumbnail": jpeg_url(to_jpeg(open_image(each.content), longest=96)),
            "correction": best_correction(model, each) if model else None,
        }
        for each in examples_for(model)
    ]
