"""The route that gives the pages their pictures, several to a request.

A study's blind reader may have an image whose id they were sent, a value's example, and the card of
a case that is assigned to them. The other kinds go by a case's number, which tells its place among
the files, or depend on the model, so they are closed to readers.
"""

import secrets
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Request, Response
from pydantic import Field

from ecbm_core.errors import DataError, ImageError, MissingError
from ecbm_core.images import masks
from ecbm_core.images.boxes import Box
from ecbm_core.images.cutout import cut_out
from ecbm_core.images.encode import jpeg_url, to_jpeg, to_png
from ecbm_core.images.levels import DisplayScale
from ecbm_core.predictions import display
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.schema import Spec
from ecbm_core.server.requests import (
    PICTURE_HEADERS,
    InProject,
    PageRouter,
    person_at,
    picture_type,
    status_of,
)
from ecbm_core.server.rights import CLOSED_TO_READERS, for_owners, for_readers, for_viewers
from ecbm_core.server.service import service
from ecbm_core.server.views import ImageFacts, ScalesView, Scan, about_image, facts_of, scales_view
from ecbm_core.store.project import ProjectStore

router = PageRouter()
_LARGEST_REGION = 1024  # pixels a side that a small region is enlarged to
_SURROUNDINGS = 1.3  # a tile's side, as a multiple of its region's longer one


class WholeImage(Spec):
    """An image as it is stored or, with `mask`, the outline of one of its masks. A deep image
    is drawn through one of the `scales`, or else the project's."""

    kind: Literal["image"]
    image: str
    mask: str | None = None
    scales: list[DisplayScale] = []  # noqa: RUF012


class ValueExample(Spec):
    """A picture that shows what a value looks like."""

    kind: Literal["example"]
    number: int = Field(ge=0, lt=2**53)


class CasePicture(Spec):
    """A `card` is a thumbnail of what a case's reviewers look at, and a `tile` a square one with
    some surroundings. A `region` is the case outlined, or its views side by side, at up to
    `side` pixels."""

    kind: Literal["card", "tile", "region"]
    case: int  # for a blind reader, its position among their cases
    image: str = ""  # the start of its id
    side: int = Field(default=4096, ge=64, le=4096)


WantedPicture = Annotated[WholeImage | ValueExample | CasePicture, Field(discriminator="kind")]


class PicturesRequest(InProject):
    wanted: list[WantedPicture] = Field(min_length=1, max_length=100)


class FormDataResponse(Response):
    media_type = "multipart/form-data"


@router.post("/pictures", response_class=FormDataResponse)
@for_readers
def pictures(body: PicturesRequest, request: Request) -> FormDataResponse:
    """Send one part for each picture, in order. A part's name is an HTTP status: with 200 it is a
    file or a data URL, and otherwise a text that says why there is none."""
    project, person = service.project(body.project), person_at(request).name
    reader = project.spelling(person) if project.study.design().blinds(person) else None
    if reader is not None and any(each.kind in ("tile", "region") for each in body.wanted):
        raise DataError(CLOSED_TO_READERS)
    cards = [
        each.case for each in body.wanted if isinstance(each, CasePicture) and each.kind == "card"
    ]
    crops = _crops(project, cards) if cards and reader is None else {}
    boundary, parts = secrets.token_hex(16), []
    for wanted in body.wanted:
        try:
            content = _picture(project, wanted, reader, crops)
            about = f'name="200"; filename="picture"\r\nContent-Type: {picture_type(content)}'
            if wanted.kind in ("card", "tile"):  # a browser draws many of these sooner as text
                content, about = jpeg_url(content).encode(), 'name="200"'
        except (ImageError, MissingError) as error:
            content, about = str(error).encode(), f'name="{status_of(error, if_missing=410)}"'
        head = f"--{boundary}\r\nContent-Disposition: form-data; {about}\r\n\r\n"
        parts += [head.encode(), content, b"\r\n"]
    content = b"".join([*parts, f"--{boundary}--\r\n".encode()])
    return FormDataResponse(
        content, 200, PICTURE_HEADERS, f"multipart/form-data; boundary={boundary}"
    )


class CaseWanted(InProject):
    case: int
    image: str  # the start of its id


@router.post("/case-views")
@for_viewers
def case_views(body: CaseWanted) -> Scan:
    """Return what the viewer needs to draw a case, less its names, which may hold a label."""
    project = service.project(body.project)
    case = project.cases.find(body.case)
    if case is None or not case.image.startswith(body.image):
        raise MissingError("The case has been deleted.")
    return about_image(project, replace(case, group=None), "this image")


class ImageWanted(InProject):
    image: str


@router.post("/image-facts")
@for_readers
def image_facts(body: ImageWanted) -> ImageFacts:
    """Describe the image of a further view, once the viewer turns to it."""
    return facts_of(service.project(body.project), body.image, "this view")


class ScaleChoice(InProject):
    kind: str
    scale: DisplayScale | None  # None makes it automatic


@router.post("/display-scale")
@for_owners
def display_scale(body: ScaleChoice, request: Request) -> ScalesView:
    project = service.project(body.project)
    display.choose(project, body.kind, body.scale)
    return scales_view(project, person_at(request))


def _crops(project: ProjectStore, cases: list[int]) -> dict[int, Box]:
    """Return, by case, the latest crop that a reviewer made."""
    said = Predictions(project).statements([case.number for case in project.cases.among(cases)])
    return {int(said.numbers[row]): crop for row, crop in said.crops.items()}


def _picture(
    project: ProjectStore, wanted: WantedPicture, reader: str | None, crops: dict[int, Box]
) -> bytes:
    """Return a JPEG or a PNG. `reader` is the name of who asks, if a study blinds them."""
    if isinstance(wanted, WholeImage):
        return _whole_image(project, wanted)
    if isinstance(wanted, ValueExample):
        if example := project.examples.picture(wanted.number):
            return example
        raise MissingError("This example has been removed.")
    number = wanted.case if reader is None else project.assignments.case_at(reader, wanted.case)
    case = project.cases.find(number or 0)
    if case is None or not case.image.startswith(wanted.image):
        raise MissingError("The case has been deleted.")
    size = project.pictures.size(case.image, "this image")
    if wanted.kind == "region":
        return _region(project, case, size, wanted.side)
    if wanted.kind == "tile":
        return project.pictures.thumbnail(case.image, _square(project, case, size))
    return project.pictures.thumbnail(case.image, crops.get(case.number, case.box))


def _whole_image(project: ProjectStore, wanted: WholeImage) -> bytes:
    is_here = project.images.find(wanted.image) is not None
    if not is_here or wanted.mask not in (None, *project.images.masks(wanted.image)):
        raise MissingError("This image has been deleted.")
    if wanted.mask:
        with project.pictures.opened(wanted.mask, "its mask") as mask:
            return to_png(masks.outline(mask))
    return project.pictures.for_display(wanted.image, tuple(wanted.scales))


def _region(project: ProjectStore, case: CaseRecord, size: tuple[int, int], side: int) -> bytes:
    if case.further_views:
        with service.background.held_back():
            longest = min(2 * side, 2 * _LARGEST_REGION)
            return to_jpeg(project.pictures.side_by_side(case.views, longest), longest=longest)
    if case.box is None and max(size) <= side:
        return project.pictures.for_display(case.image)
    with service.background.held_back(), project.pictures.opened(case.image) as image:
        shown = cut_out(image, case.box, min(side, _LARGEST_REGION), side) if case.box else image
        return to_jpeg(shown, longest=side, quality=92)


def _square(project: ProjectStore, case: CaseRecord, size: tuple[int, int]) -> Box | None:
    """Return a square round a case's region, or round the only cell of its image. The square is
    shifted, and if need be cut, to lie inside the image."""
    box = case.box
    if case.origin == "image" and (model := Predictions(project).model) and model.finder:
        with project.pictures.opened(case.image) as image:
            box = model.finder.cells_of(image)[0] if model.finder.is_of_one_cell(image) else None
    if box is None:
        return None
    side = round(_SURROUNDINGS * max(box[2] - box[0], box[3] - box[1]))
    left = max(0, min((box[0] + box[2] - side) // 2, size[0] - side))
    top = max(0, min((box[1] + box[3] - side) // 2, size[1] - side))
    return left, top, min(left + side, size[0]), min(top + side, size[1])
