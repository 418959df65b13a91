"""Synthetic blood films: one drawn white cell among red cells, to try `blood-cells` on offline.

Colours and sizes are roughly those of a May-Grünwald-Giemsa film. Nothing is trained or measured on
these pictures.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ecbm_core.schema import Array

_SIDE = 360  # pixels
_RED_CELL = 36  # radius
_Colour = tuple[int, int, int]


class _Cell(NamedTuple):
    radius: int
    cytoplasm: _Colour
    lobes: list[tuple[int, int, int]]  # of the nucleus: centre, from the cell's, and radius
    granules: _Colour | None = None
    granule_size: float = 1.0


CELLS = {
    "eosinophil": _Cell(68, (205, 150, 165), [(-27, -16, 24), (28, -12, 23)], (176, 88, 112), 1.6),
    "neutrophil": _Cell(
        70, (218, 182, 194), [(-32, 18, 21), (-10, -26, 22), (32, 2, 21)], (182, 134, 172), 0.8
    ),
    "lymphocyte": _Cell(58, (178, 168, 206), [(5, -4, 45)], (160, 148, 198), 2.5),
}


def draw(kind: str, seed: int = 0) -> Image.Image:
    """Draw a film round one of the `CELLS`."""
    cell, rng = CELLS[kind], np.random.default_rng(seed)
    rows, columns = np.mgrid[:_SIDE, :_SIDE] - _SIDE / 2
    film = np.full((_SIDE, _SIDE, 3), (254.0, 228.0, 204.0))

    def noise(grain: float) -> Array:
        smooth = ndimage.gaussian_filter(rng.normal(size=rows.shape), grain)
        return smooth / smooth.std()

    def paint(share: Array, colour: _Colour) -> None:
        film[:] += np.clip(share, 0, 1)[..., None] * (np.array(colour) - film)

    wobble = noise(14)

    def depth(x: float, y: float, radius: float) -> Array:
        """Return how far each pixel lies within an uneven disc."""
        return radius + 1.6 * wobble - np.hypot(columns - x, rows - y)

    placed: list[Array] = []
    for place in rng.uniform(-_SIDE / 2, _SIDE / 2, (60, 2)):
        is_free = all(np.hypot(*(place - other)) > 2 * _RED_CELL for other in placed)
        if is_free and np.hypot(*place) > cell.radius + _RED_CELL:
            placed.append(place)
            inside = depth(place[0], place[1], _RED_CELL)
            paint(inside / 3, (200, 158, 156))
            paint(np.minimum((inside - 18) / 22, 0.7), (238, 205, 188))

    body = np.clip(depth(0, 0, cell.radius) / 2, 0, 1)
    paint(body * (0.92 + 0.05 * noise(3)), cell.cytoplasm)
    if cell.granules:
        paint(body * np.clip(0.3 + 0.5 * noise(cell.granule_size), 0, 1), cell.granules)
    strands = [np.linspace(a[:2], b[:2], 12) for a, b in pairwise(cell.lobes)]
    discs = [*cell.lobes, *((x, y, 4) for strand in strands for x, y in strand)]
    nucleus = np.max([depth(*disc) for disc in discs], axis=0)
    paint((nucleus + 3) / 3, (88, 44, 136))
    paint(np.clip(nucleus / 2, 0, 1) * (0.45 + 0.25 * noise(2.5)), (52, 20, 108))
    film = ndimage.gaussian_filter(film, (0.8, 0.8, 0)) + rng.normal(0, 1.2, film.shape)
    return Image.fromarray(film.clip(0, 255).astype(np.uint8))
