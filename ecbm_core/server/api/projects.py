"""The public routes of projects. A person's token has their rights; any other has an owner's."""

import hashlib
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.exceptions import HTTPException

from ecbm_core.errors import DataError, MissingError
from ecbm_core.exchange.export import ExportLayout
from ecbm_core.forms import question_edits
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.project import Project
from ecbm_core.records import form_specs
from ecbm_core.records.names import person_key
from ecbm_core.server.api import shapes
from ecbm_core.server.api.gate import TOKEN_SETTING
from ecbm_core.server.requests import as_download, picture_reply
from ecbm_core.server.rights import Right, named_project, projects_of
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

router = APIRouter(prefix="/projects", tags=["Projects"])
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}
_A_FILE: dict[int | str, dict[str, object]] = {
    200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}
}


def _project(right: Right, name: str, request: Request) -> ProjectStore:
    if person := request.state.person:
        try:
            project = named_project(name, person, right)
        except DataError as refusal:
            raise HTTPException(
                404 if isinstance(refusal, MissingError) else 403, str(refusal)
            ) from None
    else:
        project = service.store().get(name)
        if project.study.design().is_running and not request.state.has_token:
            advice = f"Start the server with {TOKEN_SETTING}."
            raise HTTPException(403, f"A study is running, so this needs a token. {advice}")
    service.background.watch(project.id)  # so that it is predicted, and learns
    return project


def _reviewer(request: Request, named: str) -> str:
    person = request.state.person
    if person and person_key(named) != person_key(person.name):
        raise HTTPException(403, f"This token is {person.name}'s, and answers only as them.")
    return named


Named = Annotated[ProjectStore, Depends(partial(_project, "viewer"))]
Answered = Annotated[ProjectStore, Depends(partial(_project, "reviewer"))]
Owned = Annotated[ProjectStore, Depends(partial(_project, "owner"))]
FileFormat = Annotated[Literal["jsonl", "csv"], Query(alias="format")]


@router.get("")
def list_projects(request: Request) -> list[shapes.ProjectCard]:
    cards, person = [], request.state.person
    theirs = person and projects_of(person)
    for name, project in models.readable(service.store()).items():
        if theirs is not None and name not in theirs:
            continue
        model, cases = models.current(project), project.cases.count()
        cards.append(
            shapes.ProjectCard(name=name, model=model.name if model else None, cases=cases)
        )
    return cards


@router.get("/{name}/cases")
def list_cases(
    project: Named,
    offset: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> shapes.CasePage:
    """In the order in which they were added."""
    cases = [
        shapes.CaseCard(
            case=case.number, image=case.name, box=case.box, group=case.group, views=len(case.views)
        )
        for case in project.cases.page(limit=limit, offset=offset)
    ]
    return shapes.CasePage(total=project.cases.count(), cases=cases)


@router.get(
    "/{name}/cases/{case}/image",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}, "image/png": {}}}},
)
def case_image(project: Named, case: int, view: Annotated[int, Query(ge=1)] = 1) -> Response:
    """The whole stored picture of one view. A case's box refers to that of its first."""
    record = project.cases.get(case)
    if view > len(record.views):
        raise MissingError(f"Case {case} has no view {view}: it has {len(record.views)}.")
    return picture_reply(project.pictures.as_plain_file(record.views[view - 1].image, record.name))


@router.get("/{name}/questions")
def list_questions(project: Named) -> list[shapes.QuestionCard]:
    specs = form_specs.specs_of(Predictions(project).questions, positive_class(project))
    return [
        shapes.QuestionCard(question=name, ordered=spec.kind == "ordered", **vars(spec))
        for name, spec in specs.items()
    ]


@router.post("/{name}/questions")
def add_questions(project: Owned, body: form_specs.Specs) -> list[shapes.QuestionCard]:
    """Add those of a form's questions that the project lacks. The others stay as they are."""
    question_edits.add_form(project, form_specs.read(body))
    return list_questions(project)


@router.post("/{name}/next-round")
def next_round(
    project: Answered, body: shapes.ForReviewer, request: Request
) -> list[shapes.AskedQuestion]:
    """What the Label page would show this person now. Show the model's value only where one is
    `suggested`. They are kept from other people for ten minutes."""
    asks = Project(project).next_round(reviewer=_reviewer(request, body.reviewer))
    return [shapes.AskedQuestion.model_validate(vars(ask)) for ask in asks]


@router.post("/{name}/next-questions")
def next_questions(
    project: Answered, body: shapes.Asking, request: Request
) -> list[shapes.AskedQuestion]:
    """Those most worth this person's answer. Random checks are among them, so ask them without
    showing the model's values. They are kept from other people for ten minutes."""
    asks = Project(project).next_questions(body.count, reviewer=_reviewer(request, body.reviewer))
    return [shapes.AskedQuestion.model_validate(vars(ask)) for ask in asks]


@router.post("/{name}/answers")
def answer(project: Answered, body: shapes.GivenAnswer, request: Request) -> shapes.Saved:
    """It is on disk when this returns."""
    # Of the whole body, since two callers may choose the same key.
    digest = hashlib.sha256(body.model_dump_json().encode()).hexdigest()
    with service.background.held_back():
        Project(project).answer(
            body.case,
            body.question,
            body.value,
            reviewer=_reviewer(request, body.reviewer),
            saw_model=body.saw_model,
            key=digest if body.key else None,
        )
    return shapes.Saved()


def _exported(project: ProjectStore, layout: ExportLayout, file_format: str) -> Response:
    export = Project(project).export()
    return as_download(
        lambda file: export.write(file, layout, file_format),
        export.problem,
        _MEDIA_TYPES[file_format],
    )


@router.get("/{name}/answers", response_class=Response, responses=_A_FILE)
def list_answers(project: Answered, file_format: FileFormat = "jsonl") -> Response:
    """A row for each person and case, in which each value has its source."""
    return _exported(project, "reviews", file_format)


@router.get("/{name}/labels", response_class=Response, responses=_A_FILE)
def list_labels(project: Answered, file_format: FileFormat = "jsonl") -> Response:
    """The final labels: a row for each case."""
    return _exported(project, "labels", file_format)


@router.get("/{name}/accuracy")
def accuracy(project: Named) -> shapes.ShareRight:
    return shapes.ShareRight.model_validate(Project(project).accuracy(), from_attributes=True)
