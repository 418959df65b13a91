"""How much of a heatmap fits a laptop's screen with every name legible, and which part comes first.

Lengths are in CSS pixels, for a window of 1366 × 768. A wider one gets wider cells.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.explain.findings import FEW_IMAGES
from ecbm_core.explain.heatmaps import questions_of
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.explain.plots import SHORT, short_labels
from ecbm_core.schema import Array

FONT_SIZE = 12
TITLE_HEIGHT = 22  # above each panel
WIDTH, _HEIGHT = 905, 612  # what the menu, the controls, the lists and the colour bar leave
_PICKER_HEIGHT = 48  # of the line that chooses a part
_CELL_WIDTH, _CELL_HEIGHT = 22, 14  # the least that holds a number
_TALLEST_CELL = 40
_LONGEST_NAME = 90  # characters, where the heatmap is small enough
_LETTER = 5.6  # the mean width of a narrow one, and a little more


class FigureLayout(NamedTuple):
    """How the panels stand, and how many rows and columns each has room for."""

    down: int
    across: int
    rows: int
    columns: int
    names_width: int  # of the longest row name
    names_height: int  # of the longest column name, which is slanted
    room: int  # the figure's greatest height
    longest: int  # characters; a longer name is shortened
    is_folded: bool = False  # one long panel is drawn in two halves, each with its own names

    @property
    def gap_down(self) -> int:
        """From the cells of one panel to those of the one below."""
        return self.names_height if self.is_folded else TITLE_HEIGHT

    def holds(self, rows: int, columns: int) -> bool:
        return self.rows >= rows and self.columns >= columns

    def height(self, rows: int) -> int:
        """Of a figure whose panels have so many rows."""
        cells = self.down * rows * _TALLEST_CELL + (self.down - 1) * self.gap_down
        return min(self.room, TITLE_HEIGHT + cells + self.names_height)


def _width(names: Sequence[str], longest: int) -> float:
    def letters(name: str) -> float:
        return sum(
            2.2 if unicodedata.east_asian_width(c) in "WF" else 1.25 if c.isupper() else 1
            for c in name
        )

    return _LETTER * max(map(letters, short_labels(names, longest)))


def fit(rows: Sequence[str], columns: Sequence[str], panels: int) -> FigureLayout:
    """The arrangement that shows the most cells. If not all, it leaves room to choose a part.
    Long names are shortened only if the whole would not fit otherwise."""
    with_long_names = _fit(rows, columns, panels, _LONGEST_NAME)
    if with_long_names.holds(len(rows), len(columns)):
        return with_long_names
    return _fit(rows, columns, panels, SHORT)


def _fit(rows: Sequence[str], columns: Sequence[str], panels: int, longest: int) -> FigureLayout:
    names_height = round(_width(columns, longest) * 0.71) + 16
    names_width = max(round(_width(rows, longest)) + 10, names_height - 20)

    def arranged(down: int, across: int, room: int) -> FigureLayout:
        most_rows = ((room - names_height) // down - TITLE_HEIGHT) // _CELL_HEIGHT
        most_columns = ((WIDTH - names_width) // across - 10 * (across > 1)) // _CELL_WIDTH
        shown = min(len(rows), max(0, most_rows)), min(len(columns), max(0, most_columns))
        return FigureLayout(down, across, *shown, names_width, names_height, room, longest)

    def best(room: int) -> FigureLayout:
        options = arranged(1, panels, room), arranged(panels, 1, room)
        return max(options, key=lambda each: each.rows * each.columns)

    whole = best(_HEIGHT)
    if whole.holds(len(rows), len(columns)):
        return whole
    for down, across in ((2, 1), (1, 2)) if panels == 1 else ():
        height = down * (-(-len(rows) // across) * _CELL_HEIGHT + names_height) + TITLE_HEIGHT
        width = across * (-(-len(columns) // down) * _CELL_WIDTH + names_width)
        if height <= _HEIGHT and width <= WIDTH:
            sizes = len(rows), len(columns), names_width, names_height, _HEIGHT, longest
            return FigureLayout(down, across, *sizes, is_folded=True)
    part = best(_HEIGHT - _PICKER_HEIGHT)
    if panels == 1 and rows == columns and part.columns < len(columns):
        side = min(part.rows, part.columns)  # so that each value meets itself on the diagonal
        part = part._replace(rows=side, columns=side)
    return part._replace(rows=max(1, part.rows), columns=max(1, part.columns))


def most_varied_first(
    comparison: Comparison, rows: Sequence[int], columns: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The rows and columns in order of how far their cells lie from their column's mean. A cell
    with few images counts less, and a concept's values stay together. Where nothing varies, the
    commonest come first."""
    heatmap, tables = (
        comparison.predicted or comparison.labelled,
        comparison.images.tables("labels"),
    )
    assert tables is not None
    of_rows, of_columns = questions_of(tables, comparison.kind)
    cells = np.ix_(rows, columns)
    weights = np.zeros(heatmap.values.shape)
    weights[cells] = np.where(np.isnan(heatmap.values), 0, heatmap.support)[cells]
    weights *= of_rows[:, None] != of_columns  # a concept against itself shows nothing
    values = np.nan_to_num(heatmap.values)
    mean = (weights * values).sum(0) / np.maximum(weights.sum(0), 1e-9)
    interest = np.minimum(weights, FEW_IMAGES) * ((values - mean) ** 2 + 0.01 * values)
    by_row, by_column = interest.sum(1), interest.sum(0)
    if heatmap.rows == heatmap.columns:  # so that a part holds both directions of a pair
        by_row = by_column = by_row + by_column

    def ranked(places: Sequence[int], scores: Array, questions: Array) -> list[int]:
        return sorted(places, key=lambda k: -scores[questions == questions[k]].mean())

    return ranked(rows, by_row, of_rows), ranked(columns, by_column, of_columns)
