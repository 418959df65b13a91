"""The columns that give each row a box, and the box in one row, for projects and training."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from ecbm_core.data.choices import BoxUnit
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.headers import words
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box, Geometry, upright

# What the four numbers are: two corners; a corner and a size; the centre and a size; or two corners
# listed in one cell, as ECBM's exports have them.
BoxForm = Literal["corners", "size", "centre", "listed"]
BAD_BOX = "the box is not four numbers of pixels inside the image."
WHICH_UNIT = (
    "no box reaches beyond 100, so the numbers may be pixels or percentages. Say which, with "
    '"box_unit" in --choices.'
)

_READINGS: dict[BoxForm, str] = {
    "corners": "the left, top, right and bottom edges",
    "size": "the top left corner and the size",
    "centre": "the centre and the size",
    "listed": "the left, top, right and bottom edges",
}
_UNITS: dict[BoxUnit, str] = {
    "pixels": "pixels",
    "shares": "shares of the image",
    "percent": "percent of the image",
}
_PERCENT_MATTERS = 150  # pixels a side, from which an image has more than percentages cover
_FRAME = re.compile(r"(.* )?(slice|frame|plane|page|z)( (no|nr|num|number|index|idx|id))?")
_ROUNDING = 2  # pixels by which a box may overhang its image
_ANY_SIDE = 1000  # pixels, at which to judge boxes that are given in shares
_SHARE_ROUNDING = _ROUNDING / _ANY_SIDE
_ROWS_TO_TRY = 1000
_UNIT_WORDS = ("px", "pixels", "percent", "pct")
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


class Placed(NamedTuple):
    """A row's box on its upright image."""

    box: Box | None = None  # None if the row has none
    frame: int | None = None  # from 0, where the row names one of several
    is_cut: bool = False  # it reached further beyond the image than rounding explains
    notes: tuple[str, ...] = ()  # for the user, on what was assumed


class BoxColumns(NamedTuple):
    names: tuple[str, ...]  # four; or, if `listed`, any number, of which the first filled counts
    form: BoxForm
    unit: BoxUnit | None = "pixels"  # None if they may as well be percentages
    size: tuple[str, ...] = ()  # the width and the height of the image that they were drawn on
    frame: str | None = None
    first_frame: int = 1
    rotation: str | None = None

    def cells_of(self, sheet: Sheet, index: int) -> list[str]:
        """Return the numbers of a row's box as they are written; none if it has no box."""
        given = [sheet.columns[name][index] for name in self.names]
        if self.form == "listed":
            cell = next(filter(cells.key, given), "")
            return (
                re.findall(_NUMBER, cell) if _FOUR_NUMBERS.fullmatch(cell) else [cell] * bool(cell)
            )
        keys = set(map(cells.key, given))
        has_digit = any(sign.isdigit() for cell in given for sign in cell)
        return given if has_digit and keys not in ({"0"}, {"-1"}) else []

    def reading(self) -> str:
        """Say in a sentence what the numbers are taken for."""
        unit = _UNITS[self.unit or "pixels"]
        return f"{', '.join(self.names)}: read as {_READINGS[self.form]} of a box, in {unit}."

    def edges(self, given: Sequence[str]) -> tuple[float, ...]:
        """Turn `cells_of` into the four edges in their own unit, or raise a ValueError."""
        left, top, right, bottom = (number(cell.removesuffix("%")) for cell in given)
        if self.form == "centre":
            left, top = left - right / 2, top - bottom / 2
        if self.form in ("size", "centre"):
            right, bottom = left + right, top + bottom
        return left, top, right, bottom

    def place(self, sheet: Sheet, index: int, image: Geometry) -> Placed:
        """Return a row's box, cut to its image. Raise an ImageError if it can't be placed."""
        given = self.cells_of(sheet, index)
        if not given:
            return Placed()
        is_in_pixels = self.unit in ("pixels", None)
        try:
            edges = self.edges(given)
        except ValueError:
            raise ImageError(BAD_BOX) from None
        if is_in_pixels and any(map(_THOUSANDS.fullmatch, given)):
            raise ImageError(BAD_BOX)
        if self.unit is None and max(image.size) > _PERCENT_MATTERS:
            raise ImageError(WHICH_UNIT)
        if self.rotation and _number_at(sheet, self.rotation, index):
            raise ImageError(
                f"the box is turned by '{self.rotation}', and only upright ones are read."
            )
        width, height = (_number_at(sheet, name, index) for name in self.size or ("", ""))
        drawn_on = (width, height) if width and height else image.size
        whole = drawn_on if is_in_pixels else (100, 100) if self.unit == "percent" else (1, 1)
        shares = tuple(edge / side for edge, side in zip(edges, whole * 2, strict=True))
        notes = []
        is_same_shape = _is_same_shape(drawn_on, image.size)
        is_on_its_side = image.orientation >= 5 and _is_same_shape(drawn_on[::-1], image.size)
        if is_in_pixels and not (is_same_shape or is_on_its_side):
            raise ImageError(
                f"'{self.size[0]}' and '{self.size[1]}' give a size of another shape than the "
                "image has, so the box can't be placed. It may have been cropped or turned."
            )
        if is_on_its_side and not is_same_shape:
            shares = upright(shares, image.orientation)
            notes.append("the photograph has an EXIF rotation, and its box was turned with it.")
        elif image.orientation > 1 and (image.orientation < 5 or not width or width == height):
            notes.append("the photograph has an EXIF rotation. Its box is taken as drawn upright.")
        if is_in_pixels and sorted(drawn_on) != sorted(image.size):
            notes.append("the box was drawn on an image of another size, and was scaled to fit.")
        size = image.size
        left, top, right, bottom = (
            round(round(a * b, 6)) for a, b in zip(shares, size * 2, strict=True)
        )
        box = max(0, left), max(0, top), min(size[0], right), min(size[1], bottom)
        if not _has_extent(box):
            raise ImageError(BAD_BOX)
        is_cut = max(-left, -top, right - size[0], bottom - size[1]) > _ROUNDING
        frame = self._frame_of(sheet, index, image.frames)
        if frame is not None:
            notes.append(f"'{self.frame}' gives the box's frame, counting from {self.first_frame}.")
        elif image.frames > 1:
            notes.append("no column says which frame the box is on, so it is on every frame.")
        return Placed(box, frame, is_cut, tuple(notes))

    def _frame_of(self, sheet: Sheet, index: int, frames: int) -> int | None:
        said = _number_at(sheet, self.frame, index) if self.frame and frames > 1 else None
        if said is None:
            return None
        if said - self.first_frame not in range(frames):
            raise ImageError(f"'{self.frame}' names a frame that the box's image lacks.")
        return int(said) - self.first_frame


def _number_at(sheet: Sheet, column: str, index: int) -> float | None:
    with suppress(ValueError, KeyError):
        return number(sheet.columns[column][index])
    return None


def _is_same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.02)


def _has_extent(box: Sequence[float]) -> bool:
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


def find_boxes(sheet: Sheet, among: Sequence[str], unit: BoxUnit | None = None) -> list[BoxColumns]:
    """Return each set of box columns among these, the likeliest first.

    The four may share any prefix, as `bbox_x` and `ROI left` have. `unit` is the user's choice.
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
                    found.append(_with_context(sheet, box, by_prefix, unit))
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
    is_in_shares = 0 < max(numbers, default=0) <= 1 + _SHARE_ROUNDING
    columns = BoxColumns(names, form, "shares" if is_in_shares else "pixels")
    tried = _tried(sheet, columns)
    valid = [each for each in tried.values() if each]
    if len(valid) < len(tried) / 2:
        return None
    if not (may_be_centres and is_in_shares):
        return columns

    def n_overhanging(reading: BoxColumns) -> int:
        boxes = filter(None, _tried(sheet, reading).values())
        return sum(max(-min(box), max(box) - 1) > _SHARE_ROUNDING for box in boxes)

    return min((columns._replace(form="centre"), columns), key=n_overhanging)


def _tried(sheet: Sheet, columns: BoxColumns) -> dict[int, tuple[float, ...]]:
    """Return, for some of the rows that have a box, its edges; none if they mark nothing."""
    found: dict[int, tuple[float, ...]] = {}
    side = _ANY_SIDE if columns.unit == "shares" else 1
    for index in range(0, len(sheet.rows), max(1, len(sheet.rows) // _ROWS_TO_TRY)):
        if given := columns.cells_of(sheet, index):
            found[index] = ()
            with suppress(ValueError):
                edges = columns.edges(given)
                found[index] = edges if _has_extent([side * edge for edge in edges]) else ()
    return found


def _with_context(
    sheet: Sheet, columns: BoxColumns, by_prefix: dict[str, dict[str, str]], unit: BoxUnit | None
) -> BoxColumns:
    """Add the unit of the boxes, and the columns that say what they were drawn on."""
    boxes = {index: edges for index, edges in _tried(sheet, columns).items() if edges}

    def is_size(pair: tuple[str, ...]) -> bool:
        """An image holds its boxes, whereas a box's or a lesion's own size does not."""
        sizes = [[_number_at(sheet, name, index) or 0 for name in pair] for index in boxes]
        holding = (
            all(
                side > 1 and side % 1 == 0 and edge <= side + _ROUNDING
                for edge, side in zip(box[2:], size, strict=True)
            )
            for box, size in zip(boxes.values(), sizes, strict=True)
        )
        return set(pair).isdisjoint(columns.names) and sum(holding) > len(boxes) / 2

    pairs = [
        tuple(by_ending[end] for end in endings)
        for by_ending in by_prefix.values()
        for endings in (*_SIZES, ("columns", "rows"))
        if by_ending.keys() >= set(endings)
    ]
    free = [name for name, column in sheet.columns.items() if column.choices.role != "concept"]
    frame = next((name for name in free if _FRAME.fullmatch(words(name))), None)
    rotation = next((name for name in free if words(name) == "rotation"), None)
    counts_from_0 = frame and "0" in cells.distinct_keys(sheet.columns[frame])
    size = next(filter(is_size, pairs), ())
    columns = columns._replace(
        size=size, frame=frame, first_frame=0 if counts_from_0 else 1, rotation=rotation
    )
    return columns._replace(unit=unit or _unit_of(sheet, columns, list(boxes.values())))


def _unit_of(sheet: Sheet, columns: BoxColumns, boxes: list[tuple[float, ...]]) -> BoxUnit | None:
    """Pixels are mostly whole or half, and seldom all within 100. Percentages are known by their
    sign, or by the size that stands beside them, as in Label Studio's boxes."""
    texts = [text for name in columns.names for text in (name, *sheet.columns[name].texts[:3])]
    if any("%" in text or re.search("percent|pct", words(text)) for text in texts):
        return "percent"
    if columns.unit != "shares" and not {"px", "pixels"}.isdisjoint(
        words(columns.names[0]).split()
    ):
        return "pixels"
    edges = [edge for box in boxes for edge in box]
    if columns.unit == "shares" or not edges or max(edges) > 100 + _ROUNDING:
        return columns.unit
    is_fractional = sum(2 * edge % 1 > 0 for edge in edges) > len(edges) / 2
    if (
        columns.size
        and "original" in words(columns.size[0])
        and (is_fractional or columns.rotation)
    ):
        return "percent"
    return None if is_fractional else "pixels"


def _splits_of(name: str) -> Iterator[tuple[str, str]]:
    """Each way to part a header into a prefix and an ending: `box x min` ends in `xmin`, too."""
    parts = [w.replace("centre", "center") for w in words(name).split() if w not in _UNIT_WORDS]
    for cut in range(max(0, len(parts) - 2), len(parts)):
        yield " ".join(parts[:cut]), "".join(parts[cut:])


def _numbers_in(sheet: Sheet, names: Sequence[str]) -> list[float] | None:
    """None if the columns hold words or ticks, as those for the sides of a body may."""
    texts = [text for name in names for text in sheet.columns[name].texts if cells.key(text)]
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(number(text.removesuffix("%")))
    are_ticks = bool(numbers) and set(numbers) <= {0, 1}
    return None if are_ticks or len(numbers) < len(texts) / 2 else numbers
