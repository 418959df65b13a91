"""The bytes of an xlsx file -> a grid for each visible sheet, with its merged cells."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ecbm_core.data.tables.formats.grids import Grid, Merged, check_cells, grid_of
from ecbm_core.errors import DataError
from ecbm_core.storage import archives

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
# A formula whose value is missing, or is the 0 that some programs write in its place
_FORMULA = re.compile(
    rb"""<c r="([A-Z]+\d+)"((?: \w+="\w+")*)>"""
    rb"""<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)(<v ?/>|<v>0?</v>)?</c>"""
)
_CHUNK = 1024**2
_LONGEST_TAG = 10_000


def read_grids(content: bytes, name: str) -> list[Grid]:
    import openpyxl

    with archives.opened(io.BytesIO(content)):
        pass  # an .xlsx is a ZIP, and has the same limits
    grids: list[Grid] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    grids.append(_grid(sheet, name))
                    check_cells(sum(grid.codes.size for grid in grids), name)
    except DataError:
        raise
    except Exception as error:  # openpyxl raises nearly anything on damaged input
        raise DataError(
            f"{name} is not a readable Excel workbook. Save it as .xlsx or CSV."
        ) from error
    return grids


def _grid(sheet: Any, name: str) -> Grid:
    sheet.reset_dimensions()  # some programs write wrong ones
    merged, uncalculated = _from_source(sheet)
    grid = grid_of(_rows(sheet, name, uncalculated), name)
    grid.widths[:] = grid.codes.shape[1]  # in a workbook, no separator can have gone astray
    grid.title = sheet.title
    grid.merged, grid.uncalculated = merged, uncalculated
    for rows, columns in grid.merged:  # downwards; sideways must wait until the header is known
        first_column = grid.codes[rows, columns][:, :1]
        first_column[:] = first_column[:1]
    return grid


def _rows(sheet: Any, name: str, unknown: list[str]) -> Iterator[list[str]]:
    """The cells that are `unknown` get a question mark, since a blank could be read as no."""
    from openpyxl.utils import coordinate_to_tuple

    unknown_in = defaultdict(list)
    for number, column in map(coordinate_to_tuple, unknown):
        unknown_in[number].append(column - 1)
    n_cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        n_cells += len(row)
        check_cells(n_cells, name)
        cells = [_as_text(value) for value in row]
        for column in unknown_in.get(number, ()):
            cells[column : column + 1] = ["?"]
        while cells and not cells[-1]:  # a colour may run to the sheet's last column
            cells.pop()
        yield cells


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _from_source(sheet: Any) -> tuple[list[Merged], list[str]]:
    """Return the merged cells, and the formulas that have no saved value. openpyxl lists either
    only for a workbook that is loaded whole, at a kilobyte per cell."""
    from openpyxl.utils import range_boundaries

    found: set[bytes] = set()
    formulas: dict[bytes, bool] = {}  # whether each has a 0
    n_formulas = 0
    tail = b""
    with sheet._get_source() as xml:
        while chunk := xml.read(_CHUNK):
            found.update(_MERGED.findall(tail + chunk))
            n_formulas += len(re.findall(rb"<f[ >]", chunk))
            for cell, kind, value in _FORMULA.findall(tail + chunk):
                if b'"str"' not in kind:  # which is an empty text
                    formulas[cell] = b"0" in value
            tail = chunk[-_LONGEST_TAG:]
    corners = [range_boundaries(each.decode()) for each in sorted(found)]
    merged = [
        Merged(slice(top - 1, bottom), slice(left - 1, right))
        for left, top, right, bottom in corners
    ]
    awaits_calculation = getattr(sheet.parent.calculation, "fullCalcOnLoad", False)
    zeros_stand_in = awaits_calculation and len(formulas) >= n_formulas
    return merged, [c.decode() for c, is_zero in formulas.items() if zeros_stand_in or not is_zero]
