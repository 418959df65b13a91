"""The training cells as the backbone sees them, drawn afresh each time: as they are at home, or
as synthetic copies from another laboratory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.blood_model.data import FINDER, SCHEMA
from benchmarks.blood_model.restaining import from_elsewhere
from ecbm_core.data.dataset import Dataset
from ecbm_core.images.decode import open_image
from ecbm_core.schema import Array
from ecbm_core.smears import colours, framing
from ecbm_core.smears.stain import background_of

_AT_A_TIME = 32  # cells that a process is handed
_USUAL_CELL = 0.55  # of the frame's side, for a cell that was not found
_SLANTED = 0.7  # the share of pictures at any angle; the rest are in quarter turns
_SHIFT = 0.02  # a standard deviation, as a share of the frame's side
_BRIGHTNESS = 0.05
# Cells round up in a thick film, and the red cells are an inexact ruler.
_SCALES = (0.55, 1, 1.3)  # the least, the usual and the most
_BLAST_SCALES = (1.5, 2)
_WASHED_OUT = 0.4  # the share of basophils


class Cell(NamedTuple):
    """In the pixels of its file."""

    path: Path
    name: str  # of its class
    x: float  # of its centre
    y: float
    frame: float  # the side of the square that the backbone sees
    width: float
    glass: Array  # [3] its colour


Drawing = Callable[[Cell, int, np.random.Generator], Array]  # [size, size, 3] bytes


def cells_of(train: Dataset, kept_in: Path) -> list[Cell]:
    """They are found once, and then read from the folder."""
    file = kept_in / "places.npy"
    if not file.exists():
        kept_in.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            np.save(file, list(pool.map(_place, train.paths, chunksize=_AT_A_TIME)))
    found = zip(train.paths, train.classes, np.load(file), strict=True)
    return [
        Cell(path, SCHEMA.classes[kind], x, y, frame, width, np.array(glass))
        for path, kind, (x, y, frame, width, *glass) in found
    ]


def _place(path: Path) -> tuple[float, ...]:
    image = open_image(path)
    finder = framing.named(FINDER)
    left, top, right, bottom = finder.frame(image, None)
    frame = right - left
    found = finder.is_of_one_cell(image) and finder.cells_of(image)[0]
    width = np.subtract(found[2:], found[:2]).mean() if found else _USUAL_CELL * frame
    return (left + right) / 2, (top + bottom) / 2, frame, width, *background_of(image)


def draw(drawing: Drawing, cells: Sequence[Cell], size: int, rng: np.random.Generator) -> Array:
    """[N, size, size, 3] bytes."""
    sizes = [size] * len(cells)
    with ProcessPoolExecutor() as pool:
        drawn = pool.map(drawing, cells, sizes, rng.spawn(len(cells)), chunksize=_AT_A_TIME)
        return np.stack(list(drawn))


def at_home(cell: Cell, size: int, rng: np.random.Generator) -> Array:
    """A little lighter or darker than it was."""
    posed = _posed(cell, size, 1, rng)
    pixels = np.asarray(posed) if colours.is_home(cell.glass) else colours.as_at_home(posed)
    gain = np.float32(1 + rng.uniform(-_BRIGHTNESS, _BRIGHTNESS))
    return (gain * pixels).clip(0, 255).astype(np.uint8)


def restained(cell: Cell, size: int, rng: np.random.Generator) -> Array:
    return _restained_at(rng.triangular(*_SCALES), cell, size, rng)


def as_blast(cell: Cell, size: int, rng: np.random.Generator) -> Array:
    """A lymphocyte, restained and too large."""
    return _restained_at(rng.uniform(*_BLAST_SCALES), cell, size, rng)


def _restained_at(scale: float, cell: Cell, size: int, rng: np.random.Generator) -> Array:
    return from_elsewhere(
        _posed(cell, size, scale, rng),
        width=scale * cell.width / cell.frame,
        is_washed_out=cell.name == "Basophil" and rng.random() < _WASHED_OUT,
        rng=rng,
    )


def _posed(cell: Cell, size: int, scale: float, rng: np.random.Generator) -> Image.Image:
    """Enlarged, turned, mirrored and shifted. What lies beyond the file is bare glass."""
    side = round(cell.frame / scale)
    is_slanted = rng.random() < _SLANTED
    angle = np.pi / 2 * (rng.uniform(0, 4) if is_slanted else rng.integers(4))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn[:, 0] *= rng.choice([-1, 1])
    centre = np.array([cell.x, cell.y]) + rng.normal(0, _SHIFT * side, 2)
    corner = np.rint(centre - turn @ [side / 2, side / 2])
    square = open_image(cell.path).transform(
        (side, side),
        Image.Transform.AFFINE,
        np.column_stack([turn, corner]).ravel().tolist(),
        Image.Resampling.BICUBIC if is_slanted else Image.Resampling.NEAREST,
        fillcolor=tuple(cell.glass.astype(int).tolist()),
    )
    return square.resize((size, size), Image.Resampling.BICUBIC)
