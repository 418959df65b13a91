"""What is in a picture of a smear: its scale and its cells."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy import ndimage

from ecbm_core.images.boxes import Box
from ecbm_core.schema import Array
from ecbm_core.smears.first_framing import ruler
from ecbm_core.smears.first_framing.cells import FAINTEST_NUCLEUS, FoundCell, find_cells
from ecbm_core.smears.stain import HOME_RED_CELL, absorbance, background_of, nuclear_stain

_LARGEST = 2048  # pixels a side; a larger picture is shrunk first
_GLANCE = 256  # pixels a side, for a first look at the nuclei
_WIDEST_NUCLEUS = 2.7  # red cells across
_USUAL_NUCLEUS = 1.3  # the width of a disc of its area
_RELIABLE = 0.6  # clear red cells
_RELIABLE_IN_CROP = 2  # where the cell's own parts may pass for them
_CLOSE_CROP = 1.9  # nuclei across


@dataclass(frozen=True)
class Survey:
    red_cell: float  # its width in pixels
    cells: tuple[FoundCell, ...]

    def within(self, box: Box) -> FoundCell | None:
        """Of the cells whose centres are in a box, the one nearest to its middle."""
        left, top, right, bottom = box
        middle = (left + right) / 2, (top + bottom) / 2
        inside = [c for c in self.cells if left <= c.centre[0] <= right]
        inside = [c for c in inside if top <= c.centre[1] <= bottom]
        return min(inside, key=lambda cell: math.dist(cell.centre, middle), default=None)


def survey(image: Image.Image) -> Survey:
    """The last few are remembered, since every cell of a field asks for it."""
    shrink = math.ceil(max(image.size) / _LARGEST)
    small = image.reduce(shrink).convert("RGB")
    return _survey(small.tobytes(), small.size, image.size)


@lru_cache(maxsize=4)
def _survey(content: bytes, small_size: tuple[int, int], size: tuple[int, int]) -> Survey:
    small = Image.frombytes("RGB", small_size, content)
    shrink = size[0] / small.width
    background = background_of(small)
    thickest, widest = _nuclei_at_a_glance(small, background)
    expected = max(1, min(widest / _USUAL_NUCLEUS, 2 * thickest))
    found = ruler.measure(small, background, at_least=thickest / _WIDEST_NUCLEUS, expected=expected)
    is_close_crop = max(small.size) < _CLOSE_CROP * widest
    if found and found.support >= (_RELIABLE_IN_CROP if is_close_crop else _RELIABLE):
        red_cell = found.width
    else:
        red_cell = _guess(widest, max(small.size))
    cells = [
        FoundCell(_enlarged(cell.box, shrink, size))
        for cell in find_cells(small, background, red_cell)
    ]
    return Survey(red_cell * shrink, tuple(cells))


def _nuclei_at_a_glance(image: Image.Image, background: Array) -> tuple[float, float]:
    """In pixels: the widest disc that fits in a nucleus, and a disc with the area of the largest
    one. Both are 0 if nothing is stained."""
    copy = image.copy()
    copy.thumbnail((_GLANCE, _GLANCE))
    stain = ndimage.gaussian_filter(nuclear_stain(absorbance(copy, background)), 1.5)
    mask = stain > max(FAINTEST_NUCLEUS, 0.55 * stain.max())
    if not mask.any():
        return 0, 0
    (stained,) = ndimage.find_objects(mask.astype(np.uint8))
    mask = mask[stained]
    thickest = 2 * ndimage.distance_transform_edt(np.pad(mask, 1)).max()
    bridged = ndimage.maximum_filter(mask, round(0.5 * thickest) + 1, mode="constant")
    nuclei, _ = ndimage.label(bridged)
    widest = 2 * math.sqrt(np.bincount(nuclei[mask]).max() / math.pi)
    shrink = image.width / copy.width
    return float(thickest * shrink), widest * shrink


def _guess(nucleus: float, side: int) -> float:
    """A red cell's width where none shows, as in a close crop. If the nucleus could be at the
    model's own magnification, it is taken to be."""
    if not nucleus:
        return side / 5
    if 0.7 < nucleus / HOME_RED_CELL < 1.9:
        return HOME_RED_CELL
    return max(nucleus / _USUAL_NUCLEUS, side / 60)


def _enlarged(box: Box, by: float, size: tuple[int, int]) -> Box:
    left, top, right, bottom = (round(edge * by) for edge in box)
    return left, top, min(right, size[0]), min(bottom, size[1])
