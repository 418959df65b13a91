"""How much of a heatmap fits a laptop's screen with every name legible, and which part comes first.

Lengths are in CSS pixels, for a window of 1366 × 768. A wider one gets wider cells.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.explain.heatmaps import Heatmap
from ecbm_core.explain.plots import short_labels
from ecbm_core.schema import Array

FONT_SIZE = 12
TITLE_HEIGHT = 22  # above each panel
_WIDTH, _HEIGHT = 905, 612  # what the menu, the controls, the lists and the colour bar leave
_PICKER_HEIGHT = 48  # of the line that chooses a part
_CELL_WIDTH, _CELL_HEIGHT = 22, 14  # the least that holds a number
_TALLEST_CELL = 40
_LETTER = 5.6  # the mean width of a narrow one, and a little more


class Layout(NamedTuple):
    """How the panels stand, and how many rows and columns each has room for."""

    down: int
    across: int
    rows: int
    columns: int
    names_width: int  # of the longest row name
    names_height: int  # of the longest column name, which is slanted
    room: int  # the figure's greatest height

    def height(self, rows: int) -> int:
        """Of a figure whose panels have so many rows."""
        roomy = self.down * (rows * _TALLEST_CELL + TITLE_HEIGHT) + self.names_height
        return min(self.room, roomy)


def _width(names: Sequence[str]) -> float:
    def letters(name: str) -> float:
        return sum(
            2.2 if unicodedata.east_asian_width(c) in "WF" else 1.25 if c.isupper() else 1
            for c in name
        )

    return _LETTER * max(map(letters, short_labels(names)))


def fit(rows: Sequence[str], columns: Sequence[str], panels: int) -> Layout:
    """The arrangement that shows the most cells. If not all, it leaves room to choose a part."""
    names_height = round(_width(columns) * 0.71) + 16
    names_width = max(round(_width(rows)) + 10, names_height - 20)

    def arranged(down: int, across: int, room: int) -> Layout:
        most_rows = ((room - names_height) // down - TITLE_HEIGHT) // _CELL_HEIGHT
        most_columns = ((_WIDTH - names_width) // across - 10 * (across > 1)) // _CELL_WIDTH
        shown = max(1, min(len(rows), most_rows)), max(1, min(len(columns), most_columns))
        return Layout(down, across, *shown, names_width, names_height, room)

    def best(room: int) -> Layout:
        options = arranged(1, panels, room), arranged(panels, 1, room)
        return max(options, key=lambda each: each.rows * each.columns)

    whole = best(_HEIGHT)
    if (whole.rows, whole.columns) == (len(rows), len(columns)):
        return whole
    return best(_HEIGHT - _PICKER_HEIGHT)


def most_varied_first(
    heatmap: Heatmap, rows: Sequence[int], columns: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The rows and columns in order of how far their cells lie from their column's mean, each cell
    weighted by its images. Where nothing varies, the commonest values come first."""
    part = heatmap.select(rows, columns)
    values = np.nan_to_num(part.values)
    weights = np.where(np.isnan(part.values), 0, part.support)
    # A value always goes with itself, which shows nothing.
    weights *= np.array(part.rows)[:, None] != np.array(part.columns)
    mean = (weights * values).sum(0) / np.maximum(weights.sum(0), 1e-9)
    interest = weights * ((values - mean) ** 2 + 0.01 * values)

    def by(scores: Array, places: Sequence[int]) -> list[int]:
        return [places[k] for k in np.argsort(-scores, kind="stable")]

    if heatmap.rows != heatmap.columns:
        return by(interest.sum(1), rows), by(interest.sum(0), columns)
    # With the same values on both axes, a part should hold both directions of a pair.
    scores = np.zeros(len(heatmap.rows))
    scores[list(rows)] += interest.sum(1)
    scores[list(columns)] += interest.sum(0)
    return by(scores[list(rows)], rows), by(scores[list(columns)], columns)
