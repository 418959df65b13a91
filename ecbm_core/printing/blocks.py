"""The parts of a document. A page, a PDF and a CSV are drawn from the same ones, in which every
number is already rounded, so they cannot disagree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple, Protocol

from ecbm_core.storage.spreadsheet import to_csv

DISCLAIMER = "A research and annotation tool, not a medical device."
NOTHING = "–"


class Interval(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class Number:
    """Rounded as it is shown, and with its 95% interval if it has one."""

    value: Decimal
    low: Decimal | None = None
    high: Decimal | None = None
    unit: str = ""
    is_signed: bool = False

    def _shown(self, number: Decimal) -> str:
        sign = "+" if self.is_signed and number > 0 else ""
        return f"{sign}{number}".replace("-", "−")

    @property
    def text(self) -> str:
        return self._shown(self.value) + self.unit

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{self._shown(self.low)} to {self._shown(self.high)}"

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


def rounded(
    figure: Interval | float | None,
    places: int,
    *,
    times: int = 1,
    unit: str = "",
    is_signed: bool = False,
) -> Number | None:
    def digits(number: float) -> Decimal:
        return Decimal(f"{times * number:z.{places}f}")

    if figure is None:
        return None
    if isinstance(figure, float | int):
        return Number(digits(figure), unit=unit, is_signed=is_signed)
    return Number(digits(figure.value), digits(figure.low), digits(figure.high), unit, is_signed)


def percentage(figure: Interval | float | None) -> Number | None:
    return rounded(figure, 1, times=100, unit="%")


def percent(p: float) -> str:
    """Return a probability as a whole percentage, whose rounding never claims certainty."""
    if p >= 0.995:
        return ">99%"
    return "<1%" if p < 0.005 else f"{math.floor(100 * p + 0.5 + 1e-9)}%"


def points(figure: Interval | None) -> Number | None:
    """A difference between two percentages."""
    return rounded(figure, 1, times=100, is_signed=True)


Cell = str | int | Number | None


def text_of(cell: Cell) -> str:
    """Without its interval."""
    if isinstance(cell, Number):
        return cell.text
    if isinstance(cell, int):
        return f"{cell:,}"
    return NOTHING if cell is None else cell


def interval_of(cell: Cell) -> str:
    return cell.interval if isinstance(cell, Number) else ""


class Column(NamedTuple):
    title: str  # in everyday words
    term: str = ""  # the technical one, beneath it


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    term: str = ""
    note: str = ""

    def to_csv(self) -> bytes:
        """An interval takes two further columns."""
        header: list[str] = []
        rows: list[list[object]] = [[] for _ in self.rows]
        for c, column in enumerate(self.columns):
            cells = [row[c] for row in self.rows]
            numbers = [cell for cell in cells if isinstance(cell, Number)]
            title = f"{column.title} ({column.term})" if column.term else column.title
            header.append(f"{title}, %" if numbers and numbers[0].unit else title)
            has_intervals = any(number.interval for number in numbers)
            if has_intervals:
                header += [f"{column.term or column.title}, 95% {end}" for end in ("low", "high")]
            for row, cell in zip(rows, cells, strict=True):
                row.append(cell.value if isinstance(cell, Number) else cell)
                if has_intervals:
                    row += [cell.low, cell.high] if isinstance(cell, Number) else [None, None]
        return to_csv([header, *rows])


@dataclass(frozen=True)
class Heading:
    text: str
    term: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "small", "warning"] = "plain"


class ColourScale(NamedTuple):
    """The legend of a coloured map. Its colours and its ticks are evenly spaced."""

    title: str
    colours: Sequence[str]  # as #rrggbbaa, to be drawn over mid-grey
    ticks: Sequence[str]


Edges = tuple[float, float, float, float]  # left, top, right, bottom, from 0 to 1


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    aspect: float  # width over height
    outline: Edges  # dashed: what the model saw
    marks: Sequence[Edges] = ()  # solid: a region or a crop
    caption: str = ""
    scale: ColourScale | None = None


@dataclass(frozen=True)
class Intervals:
    """A chart with a dot and a line for each name, on an axis that ends at 1."""

    title: str
    rows: Sequence[tuple[str, Number]]


@dataclass(frozen=True)
class Roc:
    """Each point is 1 - specificity, and sensitivity."""

    title: str
    curves: dict[str, Sequence[tuple[float, float]]]
    dots: dict[str, tuple[float, float]]


Block = Heading | Paragraph | Table | Picture | Intervals | Roc
