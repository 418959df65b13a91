"""A smear's cells, and what the backbone sees of each: centred, at one magnification, and in one
set of colours. The scale is a red cell's width in pixels."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image

from ecbm_core.finding.scales import Scale, follows
from ecbm_core.finding.trained import TrainedFinder
from ecbm_core.images.boxes import Box, area, holds_middle_of
from ecbm_core.networks.specs import FinderName
from ecbm_core.schema import Array
from ecbm_core.smears import colours
from ecbm_core.smears.stain import HOME_RED_CELL, background_of
from ecbm_core.storage.paths import product_root

WEIGHTS = product_root() / "assets" / "finders" / "blood-smear-2.onnx"
_SMALLEST = 16  # pixels a side; enlarging less makes cells out of single pixels
_MERGED = 2  # a found cell of this many times a box's area is not what the box was drawn round
# In red cells' widths:
_FRAME = 3.24
_USUAL_CELL = 1.9
_NARROWEST_BOX, _WIDEST_BOX = 0.3, 4  # round a platelet, and loosely round a monocyte
_AROUND = 2  # how far beyond a box its cell is looked for
_PORTRAIT = 7  # a picture of one cell is at most so wide


@dataclass(frozen=True)
class SmearFinder:
    """Where no `scale` is given, the picture is measured by itself."""

    trained: TrainedFinder
    ruler = "red cell"

    def with_head(self, head: Array) -> "SmearFinder":
        return replace(self, trained=self.trained.with_head(head))

    def measure(self, image: Image.Image) -> Scale:
        """A close crop shows no red cell. If it has the colours of the model's own laboratory, and
        could have that laboratory's magnification, it is taken to."""
        own = self.trained.measure(image)
        is_close_crop = max(image.size) < _FRAME * own.width
        could_be = follows(own._replace(confidence=1), HOME_RED_CELL)
        if is_close_crop and could_be and self.is_from_home(image):
            return own._replace(width=HOME_RED_CELL)
        return own

    def cells_of(self, image: Image.Image, scale: float | None = None) -> list[Box]:
        """Return a box round each nucleated cell. A picture of one cell has that one alone."""
        return self._survey(image, scale)[0]

    def is_of_one_cell(self, image: Image.Image, scale: float | None = None) -> bool:
        return self._survey(image, scale)[1]

    def _survey(self, image: Image.Image, scale: float | None) -> tuple[list[Box], bool]:
        if max(image.size) < _SMALLEST:
            return [], False
        scale = scale or self.measure(image).width
        cells, platelets = self.trained.search(image, scale)
        longer, middle = max(image.size), (image.width / 2, image.height / 2)
        is_close_crop = longer < _FRAME * scale
        if not (is_close_crop or longer < min(_PORTRAIT * scale, 1.2 * min(image.size))):
            return cells, False
        whole = [cell for cell in cells if not _is_sliver(cell, image.size, scale)]
        if len(whole) == 1 and math.dist(_middle(whole[0]), middle) < 0.2 * longer:
            return whole, True
        if not whole and any(math.dist(each, middle) < 0.07 * longer for each in platelets):
            return [_square(middle, min(scale, *image.size))], True
        return cells, False

    def is_from_home(self, image: Image.Image) -> bool:
        return colours.is_home(background_of(image))

    def frame(self, image: Image.Image, crop: Box | None, scale: float | None = None) -> Box:
        """Return a square round the cell in a crop, or round the one nearest to the middle of the
        picture. It may reach beyond the picture.

        A crop only says which cell is meant. But where no cell is found in it, and the picture's
        own scale is in doubt or the crop does not fit the scale, the crop gives the scale too.
        """
        box, scale = crop or (0, 0, *image.size), scale or self.measure(image).width
        if cell := self._cell_in(image, box, scale) if crop else self._nearest(image, scale):
            box = cell
        elif crop:
            width = math.sqrt(area(crop))
            if not (_NARROWEST_BOX < width / scale < _WIDEST_BOX and self.measure(image).is_sure):
                scale = width / _USUAL_CELL
        return _square(_middle(box), _FRAME * scale)

    def _nearest(self, image: Image.Image, scale: float) -> Box | None:
        return _nearest_in((0, 0, *image.size), self.cells_of(image, scale))

    def _cell_in(self, image: Image.Image, box: Box, scale: float) -> Box | None:
        reach = _AROUND * scale
        window = np.clip(np.add(box, [-reach, -reach, reach, reach]), 0, image.size * 2)
        cell = _nearest_in(box, self.trained.search(image, scale, tuple(window.tolist())).objects)
        return cell if cell and area(cell) < _MERGED * area(box) else None

    def pixels(
        self, image: Image.Image, crop: Box | None, size: int, scale: float | None = None
    ) -> Array:
        """[size, size, 3] bytes."""
        framed = cut_out(image, self.frame(image, crop, scale), size)
        return np.asarray(framed) if self.is_from_home(image) else colours.as_at_home(framed)


class _FirstFraming(SmearFinder):
    """Finds cells as any other does, but frames them as the models that name it have learned."""

    ruler = ""

    def frame(self, image: Image.Image, crop: Box | None, scale: float | None = None) -> Box:
        from ecbm_core.smears.first_framing.survey import survey

        found, box = survey(image), crop or (0, 0, *image.size)
        cell = found.within(box)
        if cell and area(cell.box) < _MERGED * area(box):
            box = cell.box
        return _square(_middle(box), _FRAME * found.red_cell)


@cache
def named(name: FinderName) -> SmearFinder:
    return (_FirstFraming if name == "blood-smear" else SmearFinder)(TrainedFinder.load(WEIGHTS))


def _middle(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _square(middle: tuple[float, float], width: float) -> Box:
    side = max(1, round(width))
    left, top = (round(each - side / 2) for each in middle)
    return left, top, left + side, top + side


def _nearest_in(box: Box, cells: list[Box]) -> Box | None:
    inside = [cell for cell in cells if holds_middle_of(box, cell)]
    return min(inside, key=lambda cell: math.dist(_middle(cell), _middle(box)), default=None)


def _is_sliver(cell: Box, size: tuple[int, int], scale: float) -> bool:
    """Return whether the picture's edge cuts off a third of a cell or more."""
    extent = np.subtract(cell[2:], cell[:2])
    gaps = np.minimum(cell[:2], np.subtract(size, cell[2:]))
    is_cut = gaps < 0.08 * extent.max()
    whole = max(extent.max(), _USUAL_CELL * scale * is_cut.all())  # a corner cuts both ways
    return bool((is_cut & (extent < 2 / 3 * whole)).any())


def cut_out(image: Image.Image, square: Box, size: int) -> Image.Image:
    """What lies beyond the picture is filled with bare glass."""
    left, top, right, bottom = square
    scale = size / (right - left)
    inside = max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)
    x, y, far_x, far_y = np.rint((np.array(inside) - [left, top] * 2) * scale).astype(int).tolist()
    part = image.resize((max(1, far_x - x), max(1, far_y - y)), Image.Resampling.BICUBIC, inside)
    glass = tuple(background_of(part).astype(int).tolist())
    framed = Image.new("RGB", (size, size), glass)
    framed.paste(part, (x, y))
    return framed
