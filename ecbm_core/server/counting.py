"""The routes of the Count page: a group's cases in rows by class, and a report."""

from collections import defaultdict

from fastapi import Response
from typing_extensions import TypedDict

from ecbm_core.images.boxes import Box
from ecbm_core.predictions import familiarity
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.printing.blocks import interval_of, text_of
from ecbm_core.records.final_labels import ADJUDICATED
from ecbm_core.records.questions import ARTEFACT
from ecbm_core.reports.counting import Entry, Gallery
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.server.requests import InProject, PageRouter, Viewer
from ecbm_core.server.service import service

router = PageRouter()
_SHOWN = 60  # of a row, until more are asked for


class InGroup(Viewer):
    group: str | None = None  # empty for the cases in none, and None for all
    shown: dict[str, int] = {}  # noqa: RUF012  # by row


class Tile(TypedDict):
    ref: CaseRef
    name: str
    box: Box | None
    probability: float | None
    isChecked: bool
    isSettled: bool
    isDoubtful: bool
    isUnusual: bool


class TileRow(TypedDict):
    """A class, or a reason why cases are in none."""

    name: str
    edition: int  # of the form that the name is from
    isClass: bool
    size: int
    tiles: list[Tile]  # perhaps only the first of `size`


class CountFigure(TypedDict):
    name: str
    count: int
    share: str
    interval: str


class CountView(TypedDict):
    revision: int
    modelVersion: str
    cases: int
    groups: list[tuple[str, int]]
    ungrouped: int
    rows: list[TileRow]
    total: str
    shareTitle: str
    figures: list[CountFigure]
    note: str
    checking: str
    warnings: list[str]


def _tile(entry: Entry) -> Tile:
    return {
        "ref": ref_of(entry.case),
        "name": entry.case.name,
        "box": entry.case.box,
        "probability": entry.label.probability,
        "isChecked": entry.is_checked,
        "isSettled": entry.label.source == ADJUDICATED,
        "isDoubtful": entry.is_doubtful,
        "isUnusual": entry.is_unusual,
    }


def _rows(
    gallery: Gallery, classes: list[str], shown: dict[str, int], edition: int
) -> list[TileRow]:
    """One for each class, and then one for each reason why cases are in none."""
    in_class: dict[str, list[Entry]] = {name: [] for name in classes}
    left_out: dict[str, list[Entry]] = defaultdict(list)
    for entry in gallery.entries:
        if entry.label.value:
            in_class.setdefault(entry.label.value, []).append(entry)
        else:
            left_out[entry.why_not].append(entry)
    return [
        {
            "name": name,
            "edition": edition,
            "isClass": rows is in_class,
            "size": len(entries),
            "tiles": [_tile(entry) for entry in entries[: shown.get(name, _SHOWN)]],
        }
        for rows in (in_class, left_out)
        for name, entries in rows.items()
    ]


@router.post("/count")
def count(body: InGroup) -> CountView:
    with service.background.held_back():
        project = service.project(body.project)
        predictions = Predictions(project)
        revision = project.record().revision
        groups = project.cases.groups()
        cases = project.cases.count()
        gallery = Gallery(predictions, body.group)
        counted = gallery.count()
        table = counted.table()
        finds_cells = bool(predictions.model and predictions.model.finder)
        classes = [str(name) for name, *_ in table.rows]
        if finds_cells and ARTEFACT.casefold() not in map(str.casefold, classes):
            classes.append(ARTEFACT)
        return {
            "revision": revision,
            "modelVersion": predictions.version,
            "cases": cases,
            "groups": list(groups.items()),
            "ungrouped": cases - sum(groups.values()),
            "rows": _rows(gallery, classes, body.shown, predictions.questions.edition),
            "total": table.title,
            "shareTitle": table.columns[2].title,
            "figures": [
                {
                    "name": str(name),
                    "count": counted.figures.counts[str(name)],
                    "share": text_of(share),
                    "interval": interval_of(share),
                }
                for name, _, share, _ in table.rows
            ],
            "note": table.note,
            "checking": counted.checking(),
            "warnings": counted.warnings(),
        }


@router.post("/count-members")
def members(body: InGroup) -> list[CaseRef]:
    gallery = Gallery(Predictions(service.project(body.project)), body.group)
    return [ref_of(entry.case) for entry in gallery.entries]


@router.post("/count-report")
def report(body: InGroup) -> Response:
    with service.project(body.project).snapshot() as project:
        counted = Gallery(Predictions(project), body.group).count()
    return Response(counted.to_pdf(), media_type="application/pdf")


class Adapting(InProject):
    stage: familiarity.Stage


@router.post("/adapting")
def adapting(body: Adapting) -> None:
    familiarity.go_on_to(service.project(body.project), body.stage)
