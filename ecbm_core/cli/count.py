"""`ecbm count`: a differential count of one patient's or slide's images, with no project."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from PIL import Image

from ecbm_core.cli import common
from ecbm_core.errors import DataError, ImageError, ModelError
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import open_frames, open_image
from ecbm_core.inference.posterior import Posterior
from ecbm_core.intake import sources
from ecbm_core.intake.groups import UNREADABLE
from ecbm_core.intake.sources import Incoming
from ecbm_core.model.case import Case
from ecbm_core.model.library import load
from ecbm_core.model.model import Model
from ecbm_core.progress import Step
from ecbm_core.reports.count_report import EMPTY, UNFAMILIAR, Count, Counted, LeftOut
from ecbm_core.reports.magnification import Magnification
from ecbm_core.storage.files import write_file
from ecbm_core.store.images import frame_name
from ecbm_core.store.pictures import pixels_id


class _Cell(NamedTuple):
    image: str
    box: Box
    posterior: Posterior
    scale: float | None


def _files(paths: list[Path], stack: ExitStack) -> Iterator[Incoming]:
    """Each is named by its path as given."""
    for path in paths:
        is_many = path.is_dir() or sources.is_zip(path.name)
        for file in stack.enter_context(sources.incoming(path)):
            yield file._replace(name=str(path / file.name if is_many else path))


def _cells(model: Model, name: str, image: Image.Image, scale: float | None) -> Iterator[_Cell]:
    """To a model that finds no cells, the whole image is one."""
    boxes = model.finder.cells_of(image, scale) if model.finder else [None]
    is_at_home = bool(model.finder and model.finder.is_from_home(image))
    for box in boxes:
        (features,) = model.extractor(model.preprocessing.pixels(image, box, scale)[None])
        posterior = Case(model, features, is_at_home=is_at_home).posterior()
        yield _Cell(name, box or (0, 0, *image.size), posterior, scale)


class _Tally:
    """The cells of some files, in which each frame is a field, and what was left out."""

    def __init__(self, model: Model, magnification: Magnification) -> None:
        self._model = model
        self._magnification = magnification
        self.cells: list[_Cell] = []
        self.skipped: list[str] = []
        self._left_out: dict[str, list[str]] = defaultdict(list)
        self._names: dict[str, str] = {}  # of the first image with these pixels
        self._from_elsewhere = 0

    def take(self, file: Incoming) -> None:
        frames = 0
        try:
            for image in open_frames(file.read(), name=file.name):
                self._take_image(frame_name(file.name, frames), image)
                frames += 1
        except ImageError as error:
            common.to_stderr(f"Error: {error}")
            self.skipped.append(str(error))
            self._left_out[UNREADABLE].append(frame_name(file.name, frames))

    def _take_image(self, name: str, image: Image.Image) -> None:
        if (pixels := pixels_id(image)) in self._names:
            common.note(f"{name} is the same as {self._names[pixels]}, and is counted once.")
            self._left_out["Copies of another image"].append(name)
            return
        self._names[pixels], finder = name, self._model.finder
        cells = list(_cells(self._model, name, image, self._magnification.of(image)))
        self.cells += cells
        if not cells:
            self._left_out[EMPTY].append(name)
        self._from_elsewhere += bool(finder and not finder.is_from_home(image))

    def count(self, title: str) -> Count:
        model, images = self._model, len(self._names)
        return Count(
            title=title,
            classes=model.schema.classes,
            cases=[
                Counted(c.image, c.posterior.top_class, False, bool(c.posterior.warnings))
                for c in self.cells
            ],
            rules=model.manifest.advice.counting,
            model=f"{model.name}, version {model.version}",
            cautions=[UNFAMILIAR] if self._from_elsewhere > images / 2 else [],
            scale=self._magnification.in_words(),
            images=images,
            fields=[()] * images if model.finder else [],
            left_out=[LeftOut(why, names) for why, names in self._left_out.items()],
        )


def _as_json(cells: list[_Cell], count: Count, skipped: list[str]) -> dict[str, Any]:
    figures = count.figures
    return {
        "cells": [
            {
                "image": image,
                "box": box,
                "class": posterior.top_class,
                "probability": posterior.classes[posterior.top_class],
                "warnings": posterior.warnings,
                "red_cell": scale and round(scale, 1),
            }
            for image, box, posterior, scale in cells
        ],
        "counts": figures.counts,
        "total": figures.total,
        "shares": {name: f and f.model_dump() for name, f in figures.shares.items()},
        "per_100": {name: f and f.model_dump() for name, f in figures.per_hundred.items()},
        "checked": 0,
        "left_out": {each.why: each.names for each in count.left_out},
        "warnings": count.warnings(),
        "skipped": skipped,
    }


def _print(count: Count) -> None:
    table = count.table()
    print(table.title)
    width = max(len(name) for name in count.figures.counts)
    for name, n, share, _ in table.rows:
        print(f"  {name:<{width}}  {n:>5,}  {share or ''}".rstrip())
    print(table.note)
    print(count.checking())
    if count.scale:
        print(f"{count.scale} --red-cell sets another width.")
    for each in count.left_out:
        print(f"Left out. {each.in_full()}")
    for warning in count.warnings():
        print(f"Warning: {warning}")


def count(
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    name: Annotated[str, typer.Option("--model", help="Its name, or its folder.")] = "blood-cells",
    out: Annotated[Path | None, typer.Option(help="Also write the report, as this PDF.")] = None,
    red_cell: common.RedCell = None,
    as_json: common.Json = False,
) -> int:
    """Find and count the cells of one patient or slide. A bad image is reported; the rest go on."""
    model = load(name)
    if not model.schema.has_classes:
        raise ModelError(f"'{model.name}' has no classes to count. Choose another model.")
    if out and out.suffix.lower() != ".pdf":
        raise DataError(f"The report is a PDF, so end --out with .pdf, not '{out.suffix}'.")
    with ExitStack() as stack, common.shown_progress() as progress:
        files = list(_files(paths, stack))
        tally = _Tally(model, Magnification(model, red_cell, files, lambda f: open_image(f.read())))
        for done, file in enumerate(files, 1):
            tally.take(file)
            progress(Step("Counting", done, len(files)))
    if not files:
        raise DataError("There is no image to count. Check the path.")
    result = tally.count(f"Count for {', '.join(path.resolve().name for path in paths[:3])}")
    if as_json:
        print(json.dumps(_as_json(tally.cells, result, tally.skipped)))
    else:
        _print(result)
    if out:
        write_file(out, result.to_pdf())
    return common.BAD_INPUT if tally.skipped else 0
