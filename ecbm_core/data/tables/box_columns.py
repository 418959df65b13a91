"""The columns that give each row a box, and the box in one row, for projects and training."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import Column
from ecbm_core.data.tables.headers import words
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.images.boxes import Box

# What the four numbers are: two corners; a corner and a size; the centre and a size; or two corners
# listed in one cell, as ECBM's exports have them.
Form = Literal["corners", "size", "centre", "listed"]
BAD_BOX = "the box is not four numbers of pixels inside the image."

_SIZES = (("width", "height"), ("w", "h"))
_FIRST_CORNERS = (("left", "top"), ("xmin", "ymin"), ("x1", "y1"), ("x0", "y0"), ("bx", "by"))
_CENTRES = (("xcenter", "ycenter"), ("centerx", "centery"), ("cx", "cy"), ("xc", "yc"))
_LAYOUTS: list[tuple[tuple[str, ...], Form]] = [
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
    form: Form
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

    def box(self, given: Sequence[str], size: tuple[int, int]) -> Box:
        """Turn `cells_of` into a box, cut to the image since boxes often overhang by a pixel.

        Raise a ValueError if they are not four numbers that mark a part of the image.
        """
        if any(_THOUSANDS.fullmatch(cell) for cell in given) and not self.in_shares:
            raise ValueError(given)
        width, height = size
        scale = (width, height) * 2 if self.in_shares else (1,) * 4
        left, top, right, bottom = (
            number(cell) * by for cell, by in zip(given, scale, strict=True)
        )
        if self.form == "centre":
            left, top = left - right / 2, top - bottom / 2
        if self.form in ("size", "centre"):
            right, bottom = left + right, top + bottom
        left, top = max(0, round(left)), max(0, round(top))
        right, bottom = min(width, round(right)), min(height, round(bottom))
        if right - left < 2 or bottom - top < 2:
            raise ValueError(given)
        return left, top, right, bottom


def number(cell: str) -> float:
    """Read a finite number with a decimal point or comma, or raise a ValueError."""
    value = float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(cell)
    return value


def lists_boxes(column: Column) -> bool:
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
                if is_new and (numbers := _numbers_in(sheet, names)) is not None:
                    found.append(
                        BoxColumns(names, form, in_shares=0 < max(numbers, default=0) <= 1)
                    )
    return found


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
        try:
            numbers.append(number(text))
        except ValueError:
            continue
    are_ticks = bool(numbers) and set(numbers) <= {0, 1}
    return None if are_ticks or len(numbers) < len(texts) / 2 else numbers
