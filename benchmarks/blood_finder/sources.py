"""Real pictures with their boxes, all at one scale. BCCD's types are never read here."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.blood_model.data import home_cells
from ecbm_core.data.known.listed import read_rows
from ecbm_core.images.decode import open_image
from ecbm_core.schema import Array
from ecbm_core.smears.first_framing.cells import find_cells
from ecbm_core.smears.first_framing.survey import survey
from ecbm_core.smears.stain import HOME_RED_CELL, absorbance, background_of, nuclear_stain
from ecbm_core.storage.paths import data_home

UNIT = 32  # pixels across a red cell
BOXED = ("bccd", "aslan")  # by their authors. The others' boxes are model-labelled.
SOURCES = ("barcelona", "munich", *BOXED)
_OF_EACH_CLASS = 170  # at home


class Picture(NamedTuple):
    """Its glass is white. Boxes are [N, 4]: the middle's x and y, the width and the height."""

    image: Image.Image
    cells: Array
    platelets: Array


def pictures_of(source: str, kept_in: Path) -> list[Picture]:
    """They are prepared once, and then read from the folder."""
    file = kept_in / f"{source}.pickle"
    if not file.exists():
        read = _boxed(source) if source in BOXED else _single_cells(source)
        kept_in.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(list(read)))
    return pickle.loads(file.read_bytes())


def _red_cell(paths: list[Path]) -> float:
    sample = paths[:: len(paths) // 40]
    return float(np.median([survey(open_image(path)).red_cell for path in sample]))


def _boxed(source: str) -> Iterator[Picture]:
    folder = data_home() / "smears" / source
    boxes: dict[Path, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    for row in read_rows(folder / "boxes.csv"):
        kind = row["label"] if row["label"] in ("rbc", "platelet") else "cell"
        edges = [int(row[edge]) for edge in ("xmin", "ymin", "xmax", "ymax")]
        boxes[folder / row["path"]][kind].append(edges)
    red_cell = _red_cell(list(boxes))
    for path, marked in boxes.items():
        yield _picture(open_image(path), red_cell, marked["cell"], marked["platelet"])


def _single_cells(source: str) -> Iterator[Picture]:
    """The first framing's rules find a cell well once they are told the scale. A picture in whose
    middle they find none is left out, unless it is of a platelet."""
    if source == "barcelona":
        train, red_cell = home_cells().split("train"), HOME_RED_CELL
        order = np.random.default_rng(0).permutation(len(train))
        named = [
            (train.paths[row], name)
            for kind, name in enumerate(train.schema.classes)
            for row in order[train.classes[order] == kind][:_OF_EACH_CLASS]
        ]
    else:
        folder = data_home() / "smears" / source
        rows = [row for row in read_rows(folder / "labels.csv") if row["label"] != "smudge"]
        named = [(folder / row["path"], row["label"]) for row in rows]
        red_cell = _red_cell([path for path, _ in named])
    for path, name in named:
        image = open_image(path)
        found = find_cells(image, background_of(image), red_cell)
        is_central = [np.hypot(*(np.divide(c.centre, image.size) - 0.5)) < 0.12 for c in found]
        if name == "Platelet":
            found = [cell for cell, central in zip(found, is_central, strict=True) if not central]
        elif sum(is_central) != 1:
            continue
        cells = [list(cell.box) for cell in found]
        yield _picture(image, red_cell, cells, _platelets(image, red_cell, cells))


def _platelets(image: Image.Image, red_cell: float, cells: list[list[int]]) -> list[list[int]]:
    small = image.reduce(3)
    is_stained = nuclear_stain(absorbance(small, background_of(small))) > 0.3
    for left, top, right, bottom in np.array(cells, int).reshape(-1, 4) // 3:
        is_stained[top : bottom + 1, left : right + 1] = False
    blobs = ndimage.find_objects(ndimage.label(ndimage.binary_closing(is_stained))[0])
    boxes = [[3 * x.start, 3 * y.start, 3 * x.stop, 3 * y.stop] for y, x in blobs]
    return [box for box in boxes if min(box[2] - box[0], box[3] - box[1]) > 0.15 * red_cell]


def _picture(
    image: Image.Image, red_cell: float, cells: list[list[int]], platelets: list[list[int]]
) -> Picture:
    factor = UNIT / red_cell
    size = round(image.width * factor), round(image.height * factor)
    small = image.resize(size, Image.Resampling.LANCZOS)
    whitened = (np.asarray(small) * (240 / background_of(small))).clip(0, 255).astype(np.uint8)

    def centred(boxes: list[list[int]]) -> Array:
        corners = factor * np.array(boxes, float).reshape(-1, 2, 2)
        return np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])

    return Picture(Image.fromarray(whitened), centred(cells), centred(platelets))
