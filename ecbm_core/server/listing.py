"""The routes of the Queue page: cards, counts, and exports."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from ecbm_core.errors import ImageError
from ecbm_core.exchange import packing
from ecbm_core.exchange.export import Export
from ecbm_core.images.encode import jpeg_url
from ecbm_core.predictions.predictor import Predictions, seen_box
from ecbm_core.records import labels, wording
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS
from ecbm_core.review.actions import ref_of, stamp_of
from ecbm_core.server.downloads import as_download
from ecbm_core.server.requests import InProject, Viewer
from ecbm_core.server.reviewing import blind_reader
from ecbm_core.server.rights import for_readers
from ecbm_core.server.service import service
from ecbm_core.server.views import schema_for
from ecbm_core.store.search import Filter

router = APIRouter()
_PAGE_SIZE = 24
_COUNTED = 1000  # where counting has to look at the cases, it stops here


class Listing(Viewer):
    only: Filter = Filter()
    page: int = Field(default=0, ge=0, lt=10**9)


def _reference_to(case: CaseRecord) -> dict[str, Any]:
    return ref_of(case) | {"stamp": stamp_of(case)}


def _card(predictions: Predictions, case: CaseRecord) -> dict[str, Any]:
    project = predictions.project
    marks = project.cases.marks(case.number)
    reviews = project.reviews.of_case(case.number).values()
    thumbnail = None
    try:
        project.pictures.size(case.image)
        thumbnail = jpeg_url(project.pictures.thumbnail(case.image, seen_box(case, reviews)))
    except ImageError:
        pass  # the card says that it is missing
    shown_class = wording.labels_today(case.labels, predictions.questions).get(
        CLASS, labels.NO_LABEL
    )
    statuses = {mark.name for mark in marks if mark.kind == "status"}
    is_current = predictions.is_current(case.model_version)
    return {
        "ref": _reference_to(case),
        "name": case.name,
        "isRegion": case.box is not None,
        "group": case.group,
        "heldOut": case.split in ("val", "test"),
        "thumbnail": thumbnail,
        "shownClass": shown_class._asdict(),
        "uncertain": labels.is_uncertain(shown_class),
        "waiting": not is_current,
        "statuses": [status for status in labels.STATUSES if status in statuses],
        "warnings": sorted(mark.name for mark in marks if mark.kind == "warning"),
    }


@router.post("/cards")
@for_readers
def cards(body: Listing, request: Request) -> Response:
    with service.background.held_back():
        project = service.project(body.project)
        predictions = Predictions(project)
        common = {
            "revision": project.record().revision,
            "schema": schema_for(predictions.questions, body.schema_key),
            "pageSize": _PAGE_SIZE,
        }
        if reader := blind_reader(project, body.as_known(request)):
            return JSONResponse(common | reader.listing(body.page, _PAGE_SIZE))
        search = project.search
        numbers = search.numbers(body.only, limit=_PAGE_SIZE + 1, offset=body.page * _PAGE_SIZE)
        cases = filter(None, map(project.cases.find, numbers[:_PAGE_SIZE]))
        is_all = body.page == 0 and len(numbers) <= _PAGE_SIZE
        total = len(numbers) if is_all else search.count(body.only, up_to=_COUNTED + 1)
        is_capped = total > _COUNTED and not body.only.is_counted_already
        return JSONResponse(
            {
                **common,
                "cards": [_card(predictions, case) for case in cases],
                "hasMore": len(numbers) > _PAGE_SIZE,
                "matching": _COUNTED if is_capped else total,
                "isCapped": is_capped,
                "cases": search.count_of(labels.ALL),
                "counts": {
                    kind: search.counts(kind) for kind in ("status", "class", "split", "warning")
                },
            }
        )


@router.post("/groups")
def groups(body: InProject) -> Response:
    return JSONResponse(list(service.project(body.project).search.counts("group").items()))


@router.post("/matching")
def matching(body: Listing) -> Response:
    """Every case under a filter, to act on all of them."""
    with service.project(body.project).snapshot() as project:
        cases = map(project.cases.get, project.search.numbers(body.only))
        return JSONResponse([_reference_to(case) for case in cases])


class Exporting(InProject):
    layout: Literal["labels", "reviews"]
    file_format: Literal["csv", "jsonl", "xlsx"]
    only: Filter | None = None


@router.post("/export")
def export(body: Exporting) -> Response:
    exported = Export(service.project(body.project), body.only)
    return as_download(
        lambda file: exported.write(file, body.layout, body.file_format),
        exported.problem,
    )


@router.post("/pack")
def pack(body: InProject) -> Response:
    store = service.store_of(body.project)
    project = service.project(body.project)
    return as_download(lambda file: packing.pack(store, project, file))
