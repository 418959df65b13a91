"""`ecbm predict`."""

import itertools
import json
import os
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ecbm_core.cli import common
from ecbm_core.errors import EcbmError, ImageError
from ecbm_core.images.boxes import Box, around, parse_box
from ecbm_core.images.decode import open_frames, open_image, scales_for
from ecbm_core.images.files import regions_in
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import Case, notes_on
from ecbm_core.model.library import load
from ecbm_core.model.report import as_risk
from ecbm_core.networks.batch import features_of
from ecbm_core.reports.magnification import Magnification
from ecbm_core.schema import Array, Schema
from ecbm_core.storage.folders import readable_name

_NEW_SCALE = "The model has no display scale for images of this depth, so these share a new one."
_ELSEWHERE = "It seems to be from another laboratory, where the model is wrong more often."


def _parse_answer(text: str, schema: Schema) -> tuple[str, str]:
    """CONCEPT=VALUE as its two sides. A concept's name may hold "=" too."""
    signs = [i for i, character in enumerate(text) if character == "="]
    if not signs:
        raise EcbmError(f"--set takes CONCEPT=VALUE, not '{text}'.")
    after_a_name = [i for i in signs if text[:i].strip() in (*schema.names, *schema.ticks)]
    sign = after_a_name[0] if after_a_name else signs[0]
    return text[:sign].strip(), text[sign + 1 :].strip()


def _parse_answers(texts: list[str], schema: Schema) -> dict[str, str | None]:
    """Read each --set, or raise an error. A question of several values collects its own."""
    several = {name.casefold(): name for name in schema.ticks}
    ticked: dict[str, list[str]] = {}
    single = {}
    for name, value in (_parse_answer(text, schema) for text in texts):
        if name.casefold() in several:
            ticked.setdefault(several[name.casefold()], []).extend([value] if value else [])
        else:
            single[name] = value
    answers = schema.by_concept({**ticked, **single})
    schema.check_possible(schema.encode(answers))
    return answers


def _parse_region(text: str) -> Box | Path:
    """Read --region as a box, or as the path of a mask."""
    if box := parse_box(text):
        return box
    if not os.path.isfile(path := Path(text).expanduser()):  # noqa: PTH113  # it never raises
        raise EcbmError(
            f"--region takes LEFT,TOP,RIGHT,BOTTOM in whole pixels, or a mask. '{text}' is neither."
        )
    return path


def _box_of(mask: Path, size: tuple[int, int]) -> Box:
    boxes = regions_in(mask, size)
    if not boxes:
        raise ImageError(f"The mask {readable_name(mask.name)} marks nothing.")
    return around(boxes)


def _class_in_words(posterior: Posterior) -> str:
    top_class, schema = posterior.top_class, posterior.joint.schema
    if schema.decision and schema.threshold and posterior.risk is not None:
        risk = f"the risk of {schema.decision.positive[0]} is {as_risk(posterior.risk)}"
        return f"{top_class} ({risk}, against a threshold of {as_risk(schema.threshold)})"
    verdict = f"uncertain, perhaps {top_class}" if posterior.uncertain else top_class
    return f"{verdict} ({posterior.classes[top_class]:.1%})"


def _print_posterior(image: str, posterior: Posterior, schema: Schema) -> None:
    print(f"{image}: {_class_in_words(posterior)}" if schema.has_classes else f"{image}:")
    width = max(map(len, schema.names), default=0)
    for name, value in posterior.values.items():
        if posterior.sources[name] == "not applicable":
            print(f"  {name:<{width}}  not applicable")
        if value is None:
            continue
        details = f"{posterior.concepts[name][value]:.1%}"
        if posterior.sources[name] != "predicted":
            details += f", {posterior.sources[name]}"
        print(f"  {name:<{width}}  {value} ({details})")
    if not posterior.is_described:
        print("  The model has not learned the concepts of this class.")
    for warning in posterior.warnings:
        print(f"  Warning: {warning}")


def predict(
    name: common.ModelName,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")],
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="CONCEPT=VALUE",
            help="An answer; repeatable, also to tick several values. CONCEPT= ticks none.",
        ),
    ] = None,
    frame: Annotated[
        int | None, typer.Option(min=1, help="Only this one of a file's frames, and not all.")
    ] = None,
    one_case: Annotated[
        bool, typer.Option("--one-case", help="The images are the views of one case.")
    ] = False,
    region: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BOX_OR_MASK",
            help="LEFT,TOP,RIGHT,BOTTOM in pixels, or a mask file; once, or once for each image.",
        ),
    ] = None,
    red_cell: common.RedCell = None,
    solver: common.SolverOption = None,
    as_json: common.Json = False,
) -> int:
    """Predict the concepts and the class. A bad image is reported, and the rest go on."""
    model = load(name)
    answers = _parse_answers(set_ or [], model.schema)

    regions: list[Box | Path | None] = [_parse_region(text) for text in region or []] or [None]
    if len(regions) not in (1, len(images)):
        raise EcbmError(f"Give --region once, or once for each of the {len(images)} images.")
    files = list(zip(images, itertools.cycle(regions)))
    cases = [tuple(files)] if one_case else [(file,) for file in files]
    notes: dict[object, list[str]] = {}  # by case
    from_elsewhere: set[object] = set()
    magnification = Magnification(model, red_cell, images, open_image)
    widths: dict[object, float | None] = {}

    def pixels_of(views: tuple[tuple[str, Box | Path | None], ...]) -> Array:
        pixels: list[Array] = []
        for path, marked in views:
            chosen = [open_image(path, frame=frame - 1, scales=scales)] if frame else None
            for image in chosen or open_frames(path, scales=scales):
                box = _box_of(marked, image.size) if isinstance(marked, Path) else marked
                scale = magnification.of(image)
                if not pixels:
                    notes[views], widths[views] = notes_on(image, box, finder, scale), scale
                    if finder and not finder.is_from_home(image):
                        from_elsewhere.add(views)
                pixels.append(preprocessing.pixels(image, box, scale))
        return np.stack(pixels)

    preprocessing, finder = model.preprocessing, model.finder
    scales = scales_for(map(Path, images), model.scales)
    if scales != model.scales and len(images) > 1:
        common.note(_NEW_SCALE)
    status = 0
    for views, result in features_of(lambda: model.extractor, cases, pixels_of):
        if isinstance(result, ImageError):
            common.to_stderr(f"Error: {result}")
            status = common.BAD_INPUT
            continue
        path = " + ".join(path for path, _ in views)
        case = Case(
            model,
            result,
            notes=notes[views],
            is_whole=not region,
            is_at_home=views not in from_elsewhere,
        )
        posterior = case.posterior(answers, solver=solver)
        if as_json:
            width = widths[views]
            found = {
                "from_elsewhere": views in from_elsewhere,
                "red_cell": width and round(width, 1),
            }
            print(json.dumps({"image": path} | posterior.to_dict() | (found if finder else {})))
        else:
            _print_posterior(readable_name(path), posterior, model.schema)
            if views in from_elsewhere:
                print(f"  Note: {_ELSEWHERE}")
    if not as_json and (scale := magnification.in_words()):
        common.note(f"{scale} --red-cell sets another width.")
    return status
