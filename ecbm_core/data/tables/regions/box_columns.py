"""The columns that give each row a box, and the box in one row, for projects and training."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.headers import words
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.images.boxes import Box

# What the four numbers are: two corners; a corner and a size; the centre and a size; or two corners
# listed in one cell, as ECBM's exports have them.
BoxForm = Literal["corners", "size", "centre", "listed"]
BAD_BOX = "the box is not four numbers of pixels inside the image."

_READINGS: dict[BoxForm, str] = {
    "corners": "the left, top, right and bottom edges",
    "size": "the top left corner and the size",
    "centre": "the centre and the size",
    "listed": "the left, top, right and bottom edges",
}
_ROUNDING = 2  # pixels by which a box may overhang its image
_ANY_IMAGE = (1000, 1000)  # a size at which to judge boxes that are given in shares
_ROWS_TO_TRY = 1000
_SIZES = (("width", "height"), ("w", "h"))
_FIRST_CORNERS = (("left", "top"), ("xmin", "ymin"), ("x1", "y1"), ("x0", "y0"), ("bx", "by"))
_CENTRES = (("xcenter", "ycenter"), ("centerx", "centery"), ("cx", "cy"), ("xc", "yc"))
_LAYOUTS: list[tuple[tuple[str, ...], BoxForm]] = [
    (("left", "top", "right", "bottom"), "corners"),
    (("xmin", "ymin", "xmax", "ymax"), "corners"),
    (("minx", "miny", "maxx", "maxy"), "corners"),
    (("x1", "y1", "x2", "y2"), "corners"),
    (("x0", "y0", "x1", "y1"), "corners"),
    *(((*corner, *size), "size") for corner in (*_FIRST_CORNERS, ("x", "y")) for size in _SIZES),
    *(((*centre, *size), "centre") for centre in _CENTRES for size in _SIZES),
]
_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")  # 1,024 pixels, or about one?
_NUMBER = r"-?\d+(?:\.\d+)?"
_FOUR_NUMBERS = re.compile(rf"[\[(]? ?{_NUMBER}(?:(?:[,;] ?| ){_NUMBER}){{3}} ?[\])]?")


class BoxColumns(NamedTuple):
    names: tuple[str, ...]  # four; or, if `listed`, any number, of which the first filled counts
    form: BoxForm
    in_shares: bool = False  # of the image's width and height, and not in pixels

    def cells_of(self, sheet: Sheet, index: int) -> list[str]:
        """Return the numbers of a row's box as they are written; none if it has no box."""
        given = [sheet.columns[name][index] for name in self.names]
        if self.form == "listed":
            cell = next(filter(cells.key, given), "")
            return (
                re.findall(_NUMBER, cell) if _FOUR_NUMBERS.fullmatch(cell) else [cell] * bool(cell)
            )
        keys = set(map(cells.key, given))
        return [] if keys in ({""}, {"0"}, {"-1"}) else given

    def reading(self) -> str:
        """Say in a sentence what the numbers are taken for."""
        unit = "shares of the image" if self.in_shares else "pixels"
        return f"{', '.join(self.names)}: read as {_READINGS[self.form]} of a box, in {unit}."

    def edges(self, given: Sequence[str], size: tuple[int, int]) -> Box:
        """Turn `cells_of` into a box that may reach beyond the image, or raise a ValueError."""
        scale = size * 2 if self.in_shares else (1,) * 4
        left, top, right, bottom = (
            number(cell) * by for cell, by in zip(given, scale, strict=True)
        )
        if self.form == "centre":
            left, top = left - right / 2, top - bottom / 2
        if self.form in ("size", "centre"):
            right, bottom = left + right, top + bottom
        return round(left), round(top), round(right), round(bottom)

    def overhangs(self, given: Sequence[str], size: tuple[int, int]) -> bool:
        """Whether a box reaches further beyond the image than rounding explains."""
        left, top, right, bottom = self.edges(given, size)
        return max(-left, -top, right - size[0], bottom - size[1]) > _ROUNDING

    def box(self, given: Sequence[str], size: tuple[int, int]) -> Box:
        """Turn `cells_of` into a box that is cut to the image.

        Raise a ValueError if they are not four numbers that mark a part of the image.
        """
        if any(_THOUSANDS.fullmatch(cell) for cell in given) and not self.in_shares:
            raise ValueError(given)
        left, top, right, bottom = self.edges(given, size)
        box = max(0, left), max(0, top), min(size[0], right), min(size[1], bottom)
        if not _has_extent(box):
            raise ValueError(given)
        return box


def _has_extent(box: Box) -> bool:
    left, top, right, bottom = box
    return right - left >= 2 and bottom - top >= 2


def number(cell: str) -> float:
    """Read a finite number with a decimal point or comma, or raise a ValueError."""
    value = float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(cell)
    return value


def lists_boxes(column: TextColumn) -> bool:
    """Whether most of its filled cells hold four numbers, some of them too large for grades."""
    filled = [text for text in column.texts if cells.key(text)]
    boxes = [text for text in filled if _FOUR_NUMBERS.fullmatch(text)]
    return len(boxes) > len(filled) / 2 and any(re.search(r"\d\d", text) for text in boxes)


def find_boxes(sheet: Sheet, among: Sequence[str]) -> list[BoxColumns]:
    """Return each set of box columns among these, the likeliest first.

    The four may share any prefix, as `bbox_x` and `ROI left` have.
    """
    found: list[BoxColumns] = []
    by_prefix: dict[str, dict[str, str]] = {}
    for name in among:
        for prefix, ending in _splits_of(name):
            by_prefix.setdefault(prefix, {}).setdefault(ending, name)
    for endings, form in _LAYOUTS:
        for by_ending in by_prefix.values():
            if by_ending.keys() >= set(endings):
                names = tuple(by_ending[ending] for ending in endings)
                is_new = all(set(names).isdisjoint(other.names) for other in found)
                may_be_centres = endings[:2] == ("x", "y")
                if is_new and (box := _as_box(sheet, names, form, may_be_centres=may_be_centres)):
                    found.append(box)
    return found


def _as_box(
    sheet: Sheet, names: tuple[str, ...], form: BoxForm, *, may_be_centres: bool
) -> BoxColumns | None:
    """Return how to read four columns, or None if most of their filled rows make no box.

    A bare x and y in shares are the centre, as YOLO has them, unless more boxes then overhang.
    """
    numbers = _numbers_in(sheet, names)
    if numbers is None:
        return None
    columns = BoxColumns(names, form, in_shares=0 < max(numbers, default=0) <= 1)
    tried = range(0, len(sheet.rows), max(1, len(sheet.rows) // _ROWS_TO_TRY))
    filled = [given for index in tried if (given := columns.cells_of(sheet, index))]
    valid = []
    for given in filled:
        with suppress(ValueError):
            if _has_extent(columns.edges(given, _ANY_IMAGE)):
                valid.append(given)
    if len(valid) < len(filled) / 2:
        return None
    if not (may_be_centres and columns.in_shares):
        return columns
    return min(
        (columns._replace(form="centre"), columns),
        key=lambda each: sum(each.overhangs(given, _ANY_IMAGE) for given in valid),
    )


def _splits_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to part a header into a prefix and an ending: `box x min` ends in `xmin`, too."""
    parts = [
        w.replace("centre", "center") for w in words(name).split() if w not in ("px", "pixels")
    ]
    for cut in range(max(0, len(parts) - 2), len(parts)):
        yield " ".join(parts[:cut]), "".join(parts[cut:])


def _numbers_in(sheet: Sheet, names: Sequence[str]) -> list[float] | None:
    """None if the columns hold words or ticks, as those for the sides of a body may."""
    texts = [text for name in names for text in sheet.columns[name].texts if cells.key(text)]
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(number(text))
    are_ticks = bool(numbers) and set(numbers) <= {0, 1}
    return None if are_ticks or len(numbers) < len(texts) / 2 else numbers
