"""The public routes of the models in the library."""

import asyncio
import uuid
from contextlib import suppress
from typing import Annotated, NamedTuple

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from ecbm_core.errors import DataError, MissingError, ModelError, choices
from ecbm_core.explain import heatmaps, plots
from ecbm_core.explain.image_sets import Comparison, StoredImages
from ecbm_core.images.boxes import Box, parse_box
from ecbm_core.images.decode import open_frames
from ecbm_core.model import finding, library
from ecbm_core.model.case import Case
from ecbm_core.model.model import Model
from ecbm_core.model.tables import SOURCES
from ecbm_core.server.api.batching import Batcher, Views
from ecbm_core.server.api.shapes import SEND_JSON, Answers, HeatmapData, ModelCard, Prediction
from ecbm_core.server.requests import quick_reply
from ecbm_core.storage.recent import Recent

router = APIRouter(tags=["Models"])
corrections = APIRouter(tags=["Models"])  # tried first, since each route that is passed takes time
REMEMBERED = 256  # predictions that can be corrected
_MOST_FILES = 200  # of one case
_FORM = {
    "type": "object",
    "required": ["image"],
    "properties": {
        "image": {"type": "string", "format": "binary"},
        "view": {"type": "array", "items": {"type": "string", "format": "binary"}},
        "region": {"type": "string", "description": "left,top,right,bottom, for each view"},
        "answers": {"type": "string", "description": 'JSON, such as {"crest": "yes"}'},
        "known_class": {"type": "string"},
    },
}
_CORRECTION = {
    "parameters": [
        {"name": "prediction", "in": "path", "required": True, "schema": {"type": "string"}}
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": Answers.model_json_schema()}},
    },
}
_BY_CONCEPT = TypeAdapter(dict[str, str | list[str] | None])


class _Seen(NamedTuple):
    name: str  # of the file
    case: Case

    def given(self, known: Answers) -> Response:
        posterior = self.case.posterior(known.answers, known_class=known.known_class)
        return quick_reply({"image": self.name} | posterior.to_dict())


_SEEN = Recent[_Seen](REMEMBERED)
_BATCHER = Batcher()


def _model(name: str) -> Model:
    """Only by its name in the library: a caller never names a folder."""
    known = library.available()
    if name not in known:
        raise MissingError(f"There is no model named '{name}'. {choices(name, known)}")
    return finding.shared(known[name])


def _card(model: Model) -> ModelCard:
    schema = model.schema
    classes = schema.classes if schema.has_classes else ()
    return ModelCard(
        name=model.name, version=model.version, classes=classes, concepts=schema.concepts
    )


@router.get("/models")
def list_models() -> list[ModelCard]:
    """A damaged one is left out."""
    cards = []
    for name in library.available():
        with suppress(ModelError):
            cards.append(_card(_model(name)))
    return cards


@router.get("/models/{name}")
def describe_model(name: str) -> ModelCard:
    return _card(_model(name))


async def _known_in(form: FormData, model: Model) -> Answers:
    """Checked before the image waits for the backbone."""
    unknown = sorted(form.keys() - _FORM["properties"])
    if unknown:
        raise DataError(
            f"There is no field '{unknown[0]}'. Send image, view, region, answers or known_class."
        )
    if any(len(form.getlist(name)) > 1 for name in ("image", "answers", "known_class")):
        raise DataError(
            "A field was sent twice. Send one image in each request, and its case's others as view."
        )
    given = form.get("answers") or "{}"
    try:
        text = await given.read() if isinstance(given, UploadFile) else given
        known = Answers.model_validate(
            {"answers": _BY_CONCEPT.validate_json(text), "known_class": form.get("known_class")}
        )
    except ValidationError:
        raise DataError('answers must be JSON such as {"concept": "value"}.') from None
    model.schema.encode(model.schema.by_concept(known.answers))
    if known.known_class is not None:
        model.schema.class_index(known.known_class)
    return known


def _region_in(given: str | UploadFile) -> Box | None:
    box = parse_box(given) if isinstance(given, str) else None
    if given and box is None:
        raise DataError("region must be left,top,right,bottom in whole pixels, as in 10,20,90,80.")
    return box


def _files_in(form: FormData) -> list[tuple[UploadFile, Box | None]]:
    """Return the views of the case, each with its region."""
    sent = [form.get("image"), *form.getlist("view")]
    images = [each for each in sent if isinstance(each, UploadFile)]
    if len(images) < len(sent):
        raise DataError("Send the picture as a file, in the multipart field 'image' or 'view'.")
    regions = list(map(_region_in, form.getlist("region") or [""] * len(images)))
    if len(regions) != len(images):
        raise DataError("Send a region for each view, or none. An empty one is the whole image.")
    return list(zip(images, regions, strict=True))


def _decoded(files: list[tuple[UploadFile, Box | None]], model: Model) -> Views:
    for file, region in files:
        for frame in open_frames(
            file.file.read(), name=file.filename or "image", scales=model.scales
        ):
            yield frame, region


@router.post(
    "/models/{name}/predict",
    response_model=Prediction,
    openapi_extra={
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}
    },
)
async def predict(name: str, request: Request) -> Response:
    """Each `view`, and each frame of a file, is a further view of the `image`'s case.

    The `Location` header has the address at which to correct this prediction."""
    with _BATCHER.place():
        model = await run_in_threadpool(_model, name)
        async with request.form(max_files=_MOST_FILES + 1, max_fields=_MOST_FILES + 4) as form:
            known, files = await _known_in(form, model), _files_in(form)
            file_name = " + ".join(file.filename or "image" for file, _ in files)
            waiting = _BATCHER.observe(model, lambda: _decoded(files, model))
            seen = _Seen(file_name, await asyncio.wrap_future(waiting))
        response = await run_in_threadpool(seen.given, known)
    prediction = uuid.uuid4().hex
    _SEEN.put(prediction, seen)
    response.headers["Location"] = f"{request.scope['root_path']}/predictions/{prediction}"
    return response


async def _known_in_body(request: Request) -> Answers:
    """As a parameter of the route, it would take half as long as the correction itself."""
    body = await request.body()
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise DataError(SEND_JSON)
    try:
        return Answers.model_validate_json(body)
    except ValidationError as error:
        errors = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(errors) from None


@corrections.post("/predictions/{prediction}", response_model=Prediction, openapi_extra=_CORRECTION)
async def correct(request: Request) -> Response:
    """With other answers, by the same model, and without running the backbone again."""
    known = await _known_in_body(request)
    seen = _SEEN.get(request.path_params["prediction"])
    if seen is None:
        raise MissingError(
            f"That is not among the latest {REMEMBERED} predictions. Send the image again."
        )
    if seen.case.model.manifest.energies.kind == "closed-form":  # quicker than changing threads
        return seen.given(known)
    return await run_in_threadpool(seen.given, known)


ClassName = Annotated[str | None, Query(alias="class", description="For within-class and joint")]
HeatmapSource = Annotated[str, Query(description=", ".join(SOURCES))]


def _heatmap(name: str, kind: str, class_name: str | None, source: str) -> heatmaps.Heatmap:
    if kind in heatmaps.KINDS and heatmaps.KINDS[kind].needs_class and class_name is None:
        raise DataError(f"The {kind} heatmap needs a class. Add ?class=NAME.")
    return heatmaps.heatmap(_model(name).tables(source), kind, class_name)


@router.get(
    "/models/{name}/heatmaps/{kind}.png",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
def heatmap_picture(
    name: str, kind: str, class_name: ClassName = None, source: HeatmapSource = "energies"
) -> Response:
    heatmap = _heatmap(name, kind, class_name, source)
    comparison = Comparison.of(StoredImages(_model(name)), kind, class_name, source)
    picture = plots.export([heatmap], "png", caption=comparison.caption())
    return Response(picture, media_type="image/png")


@router.get("/models/{name}/heatmaps/{kind}")
def heatmap_data(
    name: str, kind: str, class_name: ClassName = None, source: HeatmapSource = "energies"
) -> HeatmapData:
    """`kind` is class-concept, concept-class, within-class, concept-concept or joint."""
    heatmap = _heatmap(name, kind, class_name, source)
    figures = {name: getattr(heatmap, name) for name in ("values", "counts", "support")}
    figures |= {"low": heatmap.interval.low, "high": heatmap.interval.high}
    cells = {name: np.where(np.isnan(a), np.array(None), a).tolist() for name, a in figures.items()}
    return HeatmapData.model_validate(vars(heatmap) | cells)
