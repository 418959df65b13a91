"""The routes that take a while, and so never travel with an action: why this class, where the
model looked, a case's files, and handing an unfamiliar image to another model."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from ecbm_core.errors import DataError, ModelError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import views
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.labelling.similar import nearest
from ecbm_core.model import finding, library
from ecbm_core.predictions.copies import copies_of, lacks_signature
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.checklists import checklists_of, title_and_value
from ecbm_core.records.final_labels import FinalLabels, peoples_labels
from ecbm_core.records.questions import NO
from ecbm_core.reports.case_report import case_report, evidence_png
from ecbm_core.review.actions import CaseRef, ref_of
from ecbm_core.review.measures import from_mask
from ecbm_core.review.reading import Reading
from ecbm_core.review.where import EvidenceMap, evidence_map
from ecbm_core.review.why import explain
from ecbm_core.schema import Spec
from ecbm_core.server.requests import AtCase, PageRouter, person_at
from ecbm_core.server.rights import for_readers, for_reviewers, for_viewers
from ecbm_core.server.service import service
from ecbm_core.server.views import reading_of
from ecbm_core.studies.owners import project_helped_by

router = PageRouter()
_SIMILAR_CASES = 4


def _reading(body: AtCase, request: Request) -> Reading:
    project = service.project(body.project)
    return reading_of(Predictions(project), body.case, body.as_known(request, project))


class MaskNumber(TypedDict):
    what: str
    number: float


@router.post("/mask-numbers")
@for_readers
def mask_numbers(body: AtCase, request: Request) -> dict[str, MaskNumber]:
    """What the case's mask measures, for each question whose unit that can be given in."""
    project = service.project(body.project)
    name = body.as_known(request, project).reviewer
    is_blind = project.study.is_blind(name)
    number = project.assignments.case_at(name, body.case) if is_blind else body.case
    found = from_mask(project, project.cases.get(number or 0), Predictions(project).questions)
    return {name: {"what": what, "number": number} for name, (what, number) in found.items()}


class SimilarCase(TypedDict):
    ref: CaseRef
    name: str
    said: list[str]  # such as `Shape: oval`
    isCopy: bool


@router.post("/similar")
@for_viewers
def similar(body: AtCase) -> list[SimilarCase]:
    """The case's near copies, and then the nearest cases that people have answered. No outcome is
    among what is said of them."""
    project = service.project(body.project)
    predictions = Predictions(project)
    matrix = predictions.matrix
    is_answered = np.isin(matrix.numbers, matrix.answers["case"], kind="table")
    found = nearest(project, matrix, body.case, _SIMILAR_CASES, among=is_answered)
    is_new = lacks_signature(project, matrix)
    likely = nearest(project, matrix, body.case, _SIMILAR_CASES, is_new) if is_new.any() else []
    copies = copies_of(project, matrix, body.case, [each.case for each in likely])
    shown = list(dict.fromkeys([*copies, *(each.case for each in found)]))
    cases = project.cases.among(shown[:_SIMILAR_CASES])
    final = peoples_labels(predictions.statements([case.number for case in cases]))
    return [
        {
            "ref": ref_of(case),
            "name": case.name,
            "said": _answers_in_words(final, row),
            "isCopy": case.number in copies,
        }
        for row, case in enumerate(cases)
    ]


def _answers_in_words(final: FinalLabels, row: int) -> list[str]:
    values: dict[str, list[str]] = {}
    for name, (value, source, _) in final.of_row(row).items():
        if value and source in ("answered", "adjudicated"):
            title, word = title_and_value(final.form, name, value) if name else ("Class", value)
            is_absent = value == NO and name in checklists_of(final.form)
            values.setdefault(title, []).extend([] if is_absent else [word])
    return [f"{title}: {' + '.join(words) or 'none'}" for title, words in values.items()]


class WhyRequest(AtCase):
    against: str | None = None


class WhyPart(TypedDict):
    label: str
    weight: float
    words: str


class WhyView(TypedDict):
    title: str
    total: float
    totalWords: str
    parts: list[WhyPart]
    whatWouldChangeIt: str


@router.post("/why")
@for_readers
def why(body: WhyRequest, request: Request) -> WhyView:
    found = explain(_reading(body, request), body.against)
    return {
        "title": found.title,
        "total": found.total.weight,
        "totalWords": found.total.words,
        "parts": [
            {"label": part.label, "weight": part.weight, "words": part.words}
            for part in found.parts
        ],
        "whatWouldChangeIt": found.what_would_change_it,
    }


class Subject(Spec):
    """What a map of where the model looked is about. With neither, the leading class."""

    concept: str | None = None
    class_name: str | None = None
    view: int | None = Field(default=None, ge=0)  # by default, the one that matters most

    def map_of(self, reading: Reading) -> EvidenceMap:
        return evidence_map(
            reading, concept=self.concept, class_name=self.class_name, view=self.view
        )


class EvidenceRequest(AtCase, Subject):
    """A request for where the model looked."""


class Legend(TypedDict):
    title: str
    colours: Sequence[str]
    ticks: Sequence[str]


class EvidenceView(TypedDict):
    caption: str
    grid: list[list[list[int]]]
    scale: Legend
    view: int  # that the grid lies over, counting from 0
    seen: Box  # the part of it that the model saw


@router.post("/evidence")
@for_readers
def evidence(body: EvidenceRequest, request: Request) -> EvidenceView:
    """Return a grid of RGBA colours to stretch over the part that the model saw, and its legend."""
    found = body.map_of(_reading(body, request))
    grid, scale = np.asarray(found.overlay).tolist(), found.scale
    legend = Legend(title=scale.title, colours=scale.colours, ticks=scale.ticks)
    return {
        "caption": found.caption,
        "grid": grid,
        "scale": legend,
        "view": found.view,
        "seen": found.seen,
    }


@router.post("/better-model")
@for_viewers
def better_model(body: AtCase, request: Request) -> str | None:
    """Return the name of a bundled model to which this image is familiar, or null.

    Only models that bring their own backbone are tried, so that nothing is downloaded unasked.
    """
    reading = _reading(body, request)
    for name, folder in library.bundled().items():
        model = finding.shared(folder)
        is_offline = model.manifest.backbone and model.manifest.backbone.stored
        if is_offline and reading.model and model.version != reading.model.version:
            with reading.project.pictures.opened(reading.case.image) as image:
                pixels = model.preprocessing.pixels(image)
            if not model.observe_features(model.extractor(pixels[None])[0]).unusual:
                return name
    return None


class Handover(AtCase):
    model: str


class HandedOver(TypedDict):
    project: str  # its name
    case: int


@router.post("/hand-over")
@for_reviewers
def hand_over(body: Handover, request: Request) -> HandedOver:
    """Add the case's image, without anybody's answers, to a bundled model's project."""
    if body.model not in library.bundled():
        raise DataError(f"There is no bundled model named '{body.model}'.")
    source = service.project(body.project)
    case = source.cases.get(body.case)
    names = source.images.names_of(view.image for view in case.views) | {case.image: case.name}
    source.pictures.check(case.image, case.name)
    model = finding.shared(library.bundled()[body.model])
    try:
        _ = model.extractor  # this may download its backbone
    except ModelError as error:
        raise ModelError(
            f"“{model.name}” can't run yet. {error} Your image and answers are still here."
        ) from error
    target = project_helped_by(service.store(), model, person_at(request))
    files = [
        Incoming(name, partial(source.pictures.read, image, name), stored_as=image)
        for image, name in names.items()
    ]
    added = add_files(target, files, find_masks=False, find_cells=len(files) == 1)
    # The target may have the same pixels already, from another file.
    there = {image: added.images.get(file, image) for image, file in zip(names, files, strict=True)}
    if len(files) > 1:
        with target.transaction():
            views.join(target, [view._replace(image=there[view.image]) for view in case.views])
    return {"project": target.name, "case": target.cases.showing(there[case.image])[0].number}


class Download(AtCase):
    """`against` and `evidence` say what "Why this class?" and "Where it looked" are showing."""

    kind: Literal["json", "pdf", "png"]
    against: str | None = None
    evidence: Subject | None = None


@router.post("/case-file")
@for_viewers
def case_file(body: Download, request: Request) -> Response:
    """Return the case as JSON or as a PDF, or where the model looked as a PNG."""
    reading = _reading(body, request)
    if body.kind == "json":
        return Response(json.dumps(reading.to_dict(), indent=2), media_type="application/json")
    if body.kind == "png":
        found = (body.evidence or Subject()).map_of(reading)
        return Response(evidence_png(reading, found), media_type="image/png")
    shown = body.evidence.map_of(reading) if body.evidence and reading.after else None
    return Response(case_report(reading, body.against, shown), media_type="application/pdf")
