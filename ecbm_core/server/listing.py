"""The routes of the Cases page: cards, counts, and exports."""

from typing import Literal
from urllib.parse import quote

import numpy as np
from fastapi import Request, Response
from pydantic import Field

from ecbm_core.exchange import moving
from ecbm_core.exchange.dataset.writing import write_zip
from ecbm_core.exchange.export import ExportLayout
from ecbm_core.predictions import assigned
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import UNCERTAIN, WARNINGS, Filter, Search
from ecbm_core.project import Project
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.names import LONGEST_REVIEWER
from ecbm_core.records.questions import CLASS
from ecbm_core.records.statuses import status_names
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.server.readers import Card, Cards, shown_label
from ecbm_core.server.requests import PROBLEM_HEADER, InProject, PageRouter, Viewer, as_download
from ecbm_core.server.reviewing import blind_reader
from ecbm_core.server.rights import for_owners, for_readers, for_reviewers, for_viewers
from ecbm_core.server.service import service
from ecbm_core.server.views import FormView, schema_for

router = PageRouter()
_PAGE_SIZE = 24
_READ = 2000  # cases to a query


class CardsWanted(Viewer):
    only: Filter = Filter()
    page: int = Field(default=0, ge=0, lt=10**9)


class Listing(Cards):
    revision: int
    schema: FormView | None
    pageSize: int


def _cards(predictions: Predictions, numbers: list[int]) -> list[Card]:
    search = Search(predictions)
    cases = predictions.project.cases.among(numbers)
    said = predictions.statements([case.number for case in cases])
    final, rows = predictions.final_labels(said), predictions.matrix.rows(said.numbers)
    warnings = {warning: search.has_warning(warning)[rows] for warning in sorted(WARNINGS)}
    is_waiting = np.isin(rows, predictions.waiting_rows())
    cards: list[Card] = []
    for row, case in enumerate(cases):
        label = final.label(row, 0) if CLASS in final.form else NO_LABEL
        cards.append(
            {
                "ref": ref_of(case, final.stamp(row)),
                "name": case.name,
                "isRegion": case.box is not None,
                "group": case.group,
                "heldOut": case.split_in_use in ("val", "test"),
                "crop": said.crops.get(row),
                "shownClass": shown_label(
                    label if label.source == "model" else label._replace(probability=None)
                ),
                "uncertain": bool(warnings[UNCERTAIN][row]),
                "waiting": bool(is_waiting[row]),
                "statuses": status_names(predictions.matrix.arrays["status"][rows[row]]),
                "warnings": [warning for warning, has_it in warnings.items() if has_it[row]],
            }
        )
    return cards


def _listing(predictions: Predictions, body: CardsWanted) -> Cards:
    search = Search(predictions)
    numbers = search.numbers(body.only, limit=_PAGE_SIZE, offset=body.page * _PAGE_SIZE)
    return {
        "cards": _cards(predictions, numbers),
        "matching": search.count(body.only),
        "cases": predictions.project.cases.count(),
        "counts": {
            "status": search.counts("status"),
            "class": search.counts("class"),
            "split": search.counts("split"),
            "warning": search.counts("warning"),
            "assigned": {
                name: search.count(Filter(assigned_to=name))
                for name in assigned.by_person(predictions.project)
            },
        },
    }


@router.post("/cards")
@for_readers
def cards(body: CardsWanted, request: Request) -> Listing:
    with service.background.held_back():
        project = service.project(body.project)
        predictions = Predictions(project)
        revision = project.record().revision  # read first, so that no later change is missed
        schema = schema_for(predictions.questions, body.schema_key)
        reader = blind_reader(project, body.as_known(request, project))
        listed = reader.listing(body.page, _PAGE_SIZE) if reader else _listing(predictions, body)
    return {**listed, "revision": revision, "schema": schema, "pageSize": _PAGE_SIZE}


@router.post("/groups")
@for_viewers
def groups(body: InProject) -> list[tuple[str, int]]:
    return list(service.project(body.project).cases.groups().items())


@router.post("/matching")
@for_viewers
def matching(body: CardsWanted) -> list[CaseRef]:
    """Every case under a filter, to act on all of them."""
    with service.project(body.project).snapshot() as project:
        predictions, refs = Predictions(project), []
        numbers = Search(predictions).numbers(body.only)
        for some in (numbers[start : start + _READ] for start in range(0, len(numbers), _READ)):
            final = predictions.final_labels(predictions.statements(some))
            cases = enumerate(project.cases.among(some))
            refs += [ref_of(case, final.stamp(row)) for row, case in cases]
        return refs


class Exporting(InProject):
    layout: ExportLayout
    file_format: Literal["csv", "jsonl", "xlsx"]
    only: Filter | None = None


@router.post("/export")
@for_reviewers
def export(body: Exporting) -> Response:
    exported = Project(service.project(body.project)).export(body.only)
    return as_download(
        lambda file: exported.write(file, body.layout, body.file_format),
        exported.problem,
    )


@router.post("/dataset")
@for_owners
def dataset(body: InProject) -> Response:
    project, notes = service.project(body.project), list[str]()
    response = as_download(lambda file: notes.extend(write_zip(project, file).notes))
    response.headers[PROBLEM_HEADER] = quote(" ".join(notes))
    return response


@router.post("/pack")
@for_owners
def pack(body: InProject) -> Response:
    project = service.project(body.project)
    return as_download(lambda file: moving.pack(project, file))


@router.post("/assignees")
@for_owners
def assignees(body: InProject) -> list[str]:
    """Return those who answer in the project."""
    project = service.project(body.project)
    design = project.study.design()
    members = (name for name, role in design.members.items() if role != "viewer")
    return sorted({*design.owners, *members, *project.reviews.reviewers()}, key=str.casefold)


class Assigning(InProject):
    cases: list[int] = Field(max_length=10**6)
    to: str | None = Field(max_length=LONGEST_REVIEWER)


@router.post("/assign")
@for_owners
def assign(body: Assigning) -> None:
    assigned.assign(service.project(body.project), body.cases, body.to)
