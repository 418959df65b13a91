"""The routes by which questions are drafted, added and edited, and their guides shown."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from ecbm_core.errors import MissingError, SchemaError
from ecbm_core.forms import drafts, guides, question_edits, several
from ecbm_core.forms.drafts import Draft, Drafts
from ecbm_core.forms.positive_class import name_positive_class, positive_class
from ecbm_core.forms.question_edits import Edit
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.project import Project
from ecbm_core.records import form, form_specs
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, Kind, Question, Value, every_name, label_of
from ecbm_core.server.requests import InProject, PageRouter, file_in, person_at
from ecbm_core.server.rights import for_owners, for_readers, for_viewers, named_project
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_LONGEST_TEXT = 200_000
_LONGEST_LINE = 6000
_MOST_QUESTIONS = 2000


class Named(TypedDict):
    """A question or a value, as the Questions page edits it."""

    id: int
    ids: list[int]  # its own, and those of all that has been merged into it
    name: str
    retired: bool
    former: list[str]
    merged: list[str]


class EditedValue(Named):
    examples: Sequence[int]


class EditedQuestion(Named):
    label: str
    kind: Kind
    unit: str
    only_if: dict[str, Sequence[str]]
    outcome: bool
    definition: str
    values: list[EditedValue]


class QuestionList(TypedDict):
    revision: int
    edition: int
    questions: list[EditedQuestion]
    positive: str | None


def _history(named: Question | Value) -> Named:
    return {
        "id": named.id,
        "ids": [part.id for part in named.parts],
        "name": named.name,
        "retired": named.retired,
        "former": [name for name in dict.fromkeys(every_name(named)) if name != named.name],
        "merged": [part.name for part in named.merged],
    }


def _listed(project: ProjectStore) -> QuestionList:
    record = project.record()
    kept = record.questions.kept_with(models.current(project))
    specs = form_specs.specs_of(kept)
    listed: list[EditedQuestion] = [
        {
            **_history(question),
            "label": question.label,
            "kind": question.kind,
            "unit": question.unit or "",
            "only_if": dict(specs[question.name or "class"].only_if),
            "outcome": question.is_outcome,
            "definition": question.definition,
            "values": [{**_history(v), "examples": v.all_examples} for v in question.values],
        }
        for question in several.questions_in(kept)
    ]
    return {
        "revision": record.revision,
        "edition": record.questions.edition,
        "questions": listed,
        "positive": positive_class(project),
    }


@router.post("/questions")
@for_viewers
def list_questions(body: InProject) -> QuestionList:
    return _listed(service.project(body.project))


class Editing(InProject):
    edit: Edit


@router.post("/edit-question")
@for_owners
def edit_question(body: Editing) -> QuestionList:
    project = service.project(body.project)
    question_edits.apply(project, body.edit)
    return _listed(project)


class AtQuestion(InProject):
    question: str
    edition: int | None = None  # of the form on the screen; None is the present one


class GuideValue(TypedDict):
    name: str
    retired: bool
    examples: Sequence[int]


class Guide(TypedDict):
    label: str
    definition: str
    kind: Kind
    unit: str
    values: list[GuideValue]


@router.post("/guide")
@for_readers
def guide(body: AtQuestion) -> Guide:
    project = service.project(body.project)
    questions = project.record().questions.kept_with(models.current(project))
    question = question_edits.find(questions, body.question, body.edition)
    values: list[GuideValue] = [
        {
            "name": value.name,
            "retired": value.retired,
            "examples": value.all_examples,
        }
        for value in question.values
    ]
    return {
        "label": question.label,
        "definition": question.definition,
        "kind": question.kind,
        "unit": question.unit or "",
        "values": values,
    }


class WithFile(InProject):
    name: str = Field(min_length=1, max_length=1000)


class NewExample(WithFile, AtQuestion):
    value: str


@router.post("/add-example")
@for_owners
async def add_example(about: Annotated[NewExample, Query()], request: Request) -> QuestionList:
    def add(content: bytes) -> QuestionList:
        project = service.project(about.project)
        guides.add_example(project, about.question, about.value, content, about.name, about.edition)
        return _listed(project)

    return await run_in_threadpool(add, await file_in(request, about.name))


class AtExample(AtQuestion):
    number: int


@router.post("/remove-example")
@for_owners
def remove_example(body: AtExample) -> QuestionList:
    project = service.project(body.project)
    guides.remove_example(project, body.question, body.number, body.edition)
    return _listed(project)


def _model(name: str) -> Model:
    folder = library.available().get(name)
    if folder is None:
        raise MissingError(f"There is no model named '{name}'. It may have been deleted.")
    return finding.shared(folder)


def _asked_in(project: ProjectStore) -> Form:
    return project.record().questions.asked_with(models.current(project))


class ShownDraft(TypedDict):
    draft: Draft
    readings: Sequence[Draft]  # if there are any, the person must pick one
    conditions: Sequence[dict[str, Sequence[str]]]  # the same, or none of them
    line: str
    label: str
    examples: int
    taken: str  # why it can't be added under this name


class ShownDrafts(TypedDict):
    """Questions that are not saved yet."""

    questions: list[ShownDraft]
    problems: list[str]
    notes: list[str]


def _shown(found: Drafts, project: ProjectStore, source: Form | None = None) -> ShownDrafts:
    questions = several.questions_in(project.record().questions)
    present = [question for question in questions if not question_edits.is_lent(question)]
    examples = {
        question.name or "class": sum(len(value.all_examples) for value in question.values)
        for question in several.questions_in(source or Form())
    }
    listed: list[ShownDraft] = [
        {
            "draft": draft,
            "readings": readings,
            "conditions": [dict(each) for each in conditions],
            "line": line,
            "label": label_of(draft.name),
            "examples": examples.get(draft.name, 0),
            "taken": question_edits.why_taken(
                CLASS if draft.name == "class" else draft.name, present
            ),
        }
        for draft, readings, conditions, line in found.questions
    ]
    return {"questions": listed, "problems": found.problems, "notes": found.notes}


class Source(InProject):
    """Of questions: a model, else another project, else the text."""

    text: str = Field(default="", max_length=_LONGEST_TEXT)
    model: str = ""
    other_project: str = ""


@router.post("/draft-questions")
@for_owners
def draft_questions(body: Source, request: Request) -> ShownDrafts:
    project = service.project(body.project)
    if body.model:
        return _shown(drafts.from_form(form.of_schema(_model(body.model).schema)), project)
    if body.other_project:
        other = named_project(body.other_project, person_at(request), "viewer")
        theirs = _asked_in(other)
        return _shown(drafts.from_form(theirs, positive_class(other)), project, theirs)
    if any(len(line) > _LONGEST_LINE for line in body.text.splitlines()):
        raise SchemaError("One line is too long. Give each question a line of its own.")
    return _shown(drafts.from_text(body.text, form_specs.specs_of(_asked_in(project))), project)


@router.post("/draft-form-file")
@for_owners
async def draft_form_file(about: Annotated[WithFile, Query()], request: Request) -> ShownDrafts:
    def read(content: bytes) -> ShownDrafts:
        found = drafts.from_specs(form_specs.parse(content, about.name))
        return _shown(found, service.project(about.project))

    return await run_in_threadpool(read, await file_in(request, about.name))


@router.post("/form-file")
@for_viewers
def form_file(body: InProject) -> Response:
    project = service.project(body.project)
    specs = form_specs.specs_of(_asked_in(project), positive_class(project))
    return Response(form_specs.as_file(specs), media_type="application/octet-stream")


class Adding(InProject):
    drafts: list[Draft] = Field(max_length=_MOST_QUESTIONS)
    examples_from: str = ""  # a project
    model: str = ""  # that the project is to use from now on


@router.post("/add-questions")
@for_owners
def add_questions(body: Adding, request: Request) -> QuestionList:
    project = service.project(body.project)
    model = _model(body.model) if body.model else None
    other = body.examples_from and named_project(body.examples_from, person_at(request), "viewer")
    new = [question for draft in body.drafts for question in draft.questions()]
    with project.transaction():
        question_edits.add(project, guides.with_examples_of(other, new, project) if other else new)
        if positive := form_specs.positive_in({draft.name: draft for draft in body.drafts}):
            name_positive_class(project, positive)
        if model:
            Project(project).use_model(model)
    return _listed(project)
