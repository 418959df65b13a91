"""A region, or a case's views, as one picture for a person to judge."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from ecbm_core.images.boxes import Box

_SURROUNDINGS = 0.35  # of the region's longer side, added all round, as for a new model
_GAP = 0.02  # between views, as a share of a view's side


def cut_out(image: Image.Image, box: Box, at_least: int, at_most: int) -> Image.Image:
    """The region, outlined, with some surroundings. Its longer side is scaled to lie between the
    two lengths before the outline is drawn, which so stays thin."""
    left, top, right, bottom = box
    margin = max(2, round(_SURROUNDINGS * max(right - left, bottom - top)))
    x, y = max(0, left - margin), max(0, top - margin)
    part = image.crop((x, y, min(image.width, right + margin), min(image.height, bottom + margin)))
    side = min(max(*part.size, at_least), at_most)
    scale = side / max(part.size)
    size = max(1, round(part.width * scale)), max(1, round(part.height * scale))
    part = part.convert("RGB").resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    corners = [scale * edge for edge in (left - x, top - y, right - x, bottom - y)]
    ImageDraw.Draw(part).rectangle(corners, outline="#ffd400", width=max(2, side // 250))
    return part


def side_by_side(views: Sequence[Image.Image], longest: int) -> Image.Image:
    """Lay pictures out in rows, each as large as the others, within `longest` pixels a side."""
    columns = math.ceil(math.sqrt(len(views)))
    rows = math.ceil(len(views) / columns)
    side = min(longest // columns, max(max(view.size) for view in views))
    fitted = [view.resize(_within(view.size, side * (1 - _GAP))) for view in views]
    width, height = (max(view.size[i] for view in fitted) + round(side * _GAP) for i in (0, 1))
    sheet = Image.new("RGB", (columns * width, rows * height))
    for place, view in enumerate(fitted):
        row, column = divmod(place, columns)
        corner = (width - view.width) // 2, (height - view.height) // 2
        sheet.paste(view, (column * width + corner[0], row * height + corner[1]))
    return sheet


def _within(size: tuple[int, int], longest: float) -> tuple[int, int]:
    scale = longest / max(size)
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))
