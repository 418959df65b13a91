"""The routes by which questions are drafted, added and edited, and their guides shown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from ecbm_core.errors import MissingError, SchemaError
from ecbm_core.forms import drafts, guides, question_edits
from ecbm_core.forms.drafts import Drafts
from ecbm_core.forms.question_edits import Edit
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.project import Project
from ecbm_core.records import form
from ecbm_core.records.form import CLASS, Form, Question, Value, every_name
from ecbm_core.schema import Spec
from ecbm_core.server.requests import InProject, PageRouter, file_in
from ecbm_core.server.rights import for_owners, for_readers
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_NO_CLASS = (
    "None of these is the conclusion, so there will be no heatmap by class. If one is the "
    "diagnosis, write “class” in place of its name."
)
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
    ordered: bool
    definition: str
    values: list[EditedValue]


class QuestionList(TypedDict):
    revision: int
    edition: int
    questions: list[EditedQuestion]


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
    listed: list[EditedQuestion] = [
        {
            **_history(question),
            "label": question.label,
            "ordered": question.ordered,
            "definition": question.definition,
            "values": [{**_history(v), "examples": v.all_examples} for v in question.values],
        }
        for question in record.questions.kept_with(models.current(project))
    ]
    return {"revision": record.revision, "edition": record.questions.edition, "questions": listed}


@router.post("/questions")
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
    ordered: bool
    values: list[GuideValue]


@router.post("/guide")
@for_readers
def guide(body: AtQuestion) -> Guide:
    project = service.project(body.project)
    questions = project.record().questions.kept_with(models.current(project))
    question = questions.find(body.question, body.edition)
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
        "ordered": question.ordered,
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


class Draft(Spec):
    name: str
    values: list[str] = Field(max_length=10_000)
    group: str | None = None
    ordered: bool = False
    definition: str = ""

    def as_question(self) -> Question:
        bare = form.question(self.name, self.values, self.group)
        return replace(bare, ordered=self.ordered, definition=self.definition)


class ShownDraft(TypedDict):
    draft: Draft
    label: str
    examples: int
    taken: str  # why it can't be added


class ShownDrafts(TypedDict):
    """Questions that are not saved yet."""

    questions: list[ShownDraft]
    problems: list[str]
    notes: list[str]


def _shown(found: Drafts, project: ProjectStore) -> ShownDrafts:
    present = [question for question in project.record().questions if not question.is_lent]
    listed: list[ShownDraft] = [
        {
            "draft": Draft.model_construct(  # its limits apply once it is added
                name=question.name,
                values=list(question.value_names),
                group=question.group,
                ordered=question.ordered,
                definition=question.definition,
            ),
            "label": question.label,
            "examples": sum(len(value.all_examples) for value in question.values),
            "taken": question_edits.why_taken(question.name, present),
        }
        for question in found.questions
    ]
    has_class = any(question.name == CLASS for question in (*present, *found.questions))
    notes = [_NO_CLASS] if listed and not has_class else []
    return {"questions": listed, "problems": found.problems, "notes": notes + found.notes}


class Source(InProject):
    """Of questions: a model, else another project, else the text."""

    text: str = Field(default="", max_length=_LONGEST_TEXT)
    model: str = ""
    other_project: str = ""


@router.post("/draft-questions")
def draft_questions(body: Source) -> ShownDrafts:
    project = service.project(body.project)
    if body.model:
        found = Drafts(list(form.of_schema(_model(body.model).schema)))
    elif body.other_project:
        found = Drafts(list(_asked_in(service.store().get(body.other_project))))
    elif any(len(line) > _LONGEST_LINE for line in body.text.splitlines()):
        raise SchemaError("One line is too long. Give each question a line of its own.")
    else:
        found = drafts.from_text(body.text)
    return _shown(found, project)


class Adding(InProject):
    drafts: list[Draft] = Field(max_length=_MOST_QUESTIONS)
    examples_from: str = ""  # a project
    model: str = ""  # that the project is to use from now on


@router.post("/add-questions")
@for_owners
def add_questions(body: Adding) -> QuestionList:
    project = service.project(body.project)
    model = _model(body.model) if body.model else None
    other = service.store().get(body.examples_from) if body.examples_from else None
    new = [draft.as_question() for draft in body.drafts]
    with project.transaction():
        question_edits.add(project, guides.with_examples_of(other, new, project) if other else new)
        if model:
            Project(project).use_model(model)
    return _listed(project)
