"""The routes of the Count page: a group's cases in rows by class, its fields, and a report."""

from collections import defaultdict
from contextlib import suppress
from statistics import median

from fastapi import Response
from typing_extensions import TypedDict

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box
from ecbm_core.intake.fields import proposals
from ecbm_core.predictions import familiarity, scales
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.printing.blocks import interval_of, text_of
from ecbm_core.project import Project
from ecbm_core.records.final_labels import ADJUDICATED
from ecbm_core.records.form import Form
from ecbm_core.records.questions import ARTEFACT
from ecbm_core.reports.count_report import EMPTY
from ecbm_core.reports.counting import DISPUTED, NO_MORE, REPLACED, Entry, Gallery
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.server.requests import InProject, PageRouter, Viewer
from ecbm_core.server.rights import for_reviewers, for_viewers
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_SHOWN = 60  # of a row, until more are asked for
_CELLS_ACROSS = 5  # a guess, for a field without any box to go by


class InGroup(Viewer):
    group: str | None = None  # empty for the cases in none, and None for all
    shown: dict[str, int] = {}  # noqa: RUF012  # by row
    with_fields: bool = False


class Tile(TypedDict):
    ref: CaseRef
    name: str
    group: str | None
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
    key: str  # that moves cases to it, if any
    size: int
    tiles: list[Tile]  # perhaps only the first of `size`


class FieldCell(TypedDict):
    ref: CaseRef
    row: str
    isCounted: bool  # or will be, once it has a class
    isChecked: bool


class ShownField(TypedDict):
    image: str
    name: str
    group: str | None
    size: tuple[int, int] | None  # None if its picture is missing
    cellSize: int  # the side of the box that a click adds
    scale: float | None  # the width of the ruler
    isScaleGiven: bool
    checkers: list[str]  # who found no cell missing
    cells: list[FieldCell]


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
    disputed: list[int]  # the cases on which reviewers differ
    findsCells: bool
    ruler: str  # what gives the scale; blank if nothing does
    scale: str
    fieldCount: int
    checkedFields: int
    fields: list[ShownField]  # if they were asked for
    total: str
    shareTitle: str
    figures: list[CountFigure]
    note: str
    checking: str
    fieldChecking: str
    warnings: list[str]


def _tile(entry: Entry) -> Tile:
    return {
        "ref": ref_of(entry.case),
        "name": entry.case.name,
        "group": entry.case.group,
        "box": entry.case.box,
        "probability": entry.label.probability,
        "isChecked": entry.is_checked,
        "isSettled": entry.label.source == ADJUDICATED,
        "isDoubtful": entry.is_doubtful,
        "isUnusual": entry.is_unusual,
    }


def _rows(gallery: Gallery, classes: list[str], shown: dict[str, int], form: Form) -> list[TileRow]:
    """One for each class, and then one for each reason why cases are in none."""
    # By the form's order, which a new class joins at the end.
    keyed = [name for name in form.classes if name != ARTEFACT]
    keys = dict(zip(keyed, "123456789", strict=False)) | {ARTEFACT: "x"}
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
            "edition": form.edition,
            "isClass": rows is in_class,
            "key": keys.get(name, "") if rows is in_class else "",
            "size": len(entries),
            "tiles": [_tile(entry) for entry in entries[: shown.get(name, _SHOWN)]],
        }
        for rows in (in_class, left_out)
        for name, entries in rows.items()
    ]


def _is_cell(entry: Entry) -> bool:
    return (entry.label.value or entry.why_not) not in (ARTEFACT, EMPTY, NO_MORE, REPLACED)


def _cell_size(entries: list[Entry], size: tuple[int, int] | None) -> int:
    """Return the usual width of these cells, by those that people checked if there are any."""
    cells = [entry for entry in entries if entry.case.box and _is_cell(entry)]
    boxes = [entry.case.box for entry in [each for each in cells if each.is_checked] or cells]
    widths = [max(box[2] - box[0], box[3] - box[1]) for box in boxes if box]
    return round(median(widths or [min(size or (0, 0)) / _CELLS_ACROSS]))


def _fields(project: ProjectStore, gallery: Gallery) -> list[ShownField]:
    sizes: dict[str, tuple[int, int] | None] = dict.fromkeys(gallery.fields)
    of_size: dict[tuple[int, int] | None, list[Entry]] = defaultdict(list)
    for image, entries in gallery.fields.items():
        with suppress(ImageError):
            sizes[image] = project.pictures.size(image)
        of_size[sizes[image]] += entries
    cell_sizes = {size: _cell_size(entries, size) for size, entries in of_size.items()}
    return [
        {
            "image": image,
            "name": entries[0].case.name,
            "group": entries[0].case.group,
            "size": sizes[image],
            "cellSize": cell_sizes[sizes[image]],
            "scale": scales.scale_of(project, image),
            "isScaleGiven": scales.is_given(project, image),
            "checkers": sorted(gallery.field_checkers.get(image, ())),
            "cells": [
                {
                    "ref": ref_of(entry.case),
                    "row": entry.label.value or entry.why_not,
                    "isCounted": _is_cell(entry),
                    "isChecked": entry.is_checked,
                }
                for entry in entries
            ],
        }
        for image, entries in gallery.fields.items()
    ]


@router.post("/count")
@for_viewers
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
        finds_cells, finder = gallery.finds, predictions.model and predictions.model.finder
        classes = [str(name) for name, *_ in table.rows]
        if finds_cells and ARTEFACT.casefold() not in map(str.casefold, classes):
            classes.append(ARTEFACT)
        return {
            "revision": revision,
            "modelVersion": predictions.version,
            "cases": cases,
            "groups": list(groups.items()),
            "ungrouped": cases - sum(groups.values()),
            "rows": _rows(gallery, classes, body.shown, predictions.questions),
            "disputed": [each.case.number for each in gallery.entries if each.why_not == DISPUTED],
            "findsCells": finds_cells,
            "ruler": finder.ruler if finder else "",
            "scale": counted.scale,
            "fieldCount": len(counted.fields),
            "checkedFields": counted.checked_fields,
            "fields": _fields(project, gallery) if body.with_fields else [],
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
            "fieldChecking": counted.field_checking(),
            "warnings": counted.warnings(),
        }


@router.post("/count-members")
@for_viewers
def members(body: InGroup) -> list[CaseRef]:
    gallery = Gallery(Predictions(service.project(body.project)), body.group)
    return [ref_of(entry.case) for entry in gallery.entries]


@router.post("/count-report")
@for_viewers
def report(body: InGroup) -> Response:
    with service.project(body.project).snapshot() as project:
        counted = Gallery(Predictions(project), body.group).count()
    return Response(counted.to_pdf(), media_type="application/pdf")


@router.post("/count-find")
@for_reviewers
def find(body: InGroup) -> str:
    """Look for the rest in a group's unchecked fields, and say what came of it."""
    with service.showing_progress(project := service.project(body.project)) as progress:
        return str(Project(project).find_objects(group=body.group, progress=progress))


class NewScale(InProject):
    image: str
    width: float | None  # None goes back to what is measured


@router.post("/count-scale")
@for_reviewers
def set_scale(body: NewScale) -> str:
    """Correct the scale of a field's slide, look for its cells again, and say what came of it."""
    with service.showing_progress(project := service.project(body.project)) as progress:
        return str(proposals.rescale(project, body.image, body.width, progress))


class Adapting(InProject):
    stage: familiarity.Stage


@router.post("/adapting")
@for_reviewers
def adapting(body: Adapting) -> None:
    familiarity.go_on_to(service.project(body.project), body.stage)
