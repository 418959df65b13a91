"""Rows of cells from any kind of file -> a grid of clean text."""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import DataError
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.schema import Array
from ecbm_core.storage.spreadsheet import unguard

MAX_CELLS = 50_000_000

_END_OF_FILE = "\x1a"  # as old programs mark it
_INVISIBLE = str.maketrans("", "", "\0\ufeff\u200b\u200e\u200f\ufe0f" + _END_OF_FILE)


class Merged(NamedTuple):
    """Cells that a workbook shows as one."""

    rows: slice
    columns: slice


@dataclass
class Grid:
    texts: list[str]  # the first is empty
    codes: Array  # [rows, columns] indices into them
    widths: Array  # [rows] how many cells each was written with
    with_line_breaks: dict[str, int]  # those cells as they were written, each with its code
    title: str = ""  # of a workbook's sheet
    merged: list[Merged] = field(default_factory=list)
    uncalculated: list[str] = field(default_factory=list)  # formulas with no value, as C2

    def row(self, index: int) -> list[str]:
        return [self.texts[code] for code in self.codes[index, : self.widths[index]].tolist()]


def names_an_image(cells: Iterable[str]) -> bool:
    return any(IMAGE_NAME.search(cell.strip()) for cell in cells)


def check_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise DataError(f"{name} has over {MAX_CELLS:,} cells. Split it.")


def clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell.translate(_INVISIBLE))
    return unguard(" ".join(cell.split()))


class _Codes(dict[str, int]):
    """Each cell's code, by the cell as it was written. So each text is cleaned once."""

    def __init__(self) -> None:
        super().__init__()
        self.of_clean = {"": 0}

    def __missing__(self, cell: str) -> int:
        self[cell] = self.of_clean.setdefault(clean(cell), len(self.of_clean))
        return self[cell]


def grid_of(rows: Iterable[Sequence[str]], name: str) -> Grid:
    """The rows are read one at a time. `name` is for messages."""
    code_of = _Codes()
    cells, widths = array("i"), array("i")
    for row in rows:
        cells.fromlist(list(map(code_of.__getitem__, row)))
        widths.append(len(row))
        check_cells(len(cells) + len(widths), name)  # so that empty rows count too
    width = max(widths, default=0)
    check_cells(width * len(widths), name)
    if len(cells) == width * len(widths):
        codes = np.asarray(cells).reshape(len(widths), width)
    else:
        codes = np.zeros((len(widths), width), dtype=np.int32)
        codes[np.arange(width) < np.asarray(widths)[:, None]] = cells
    with_line_breaks = {cell: code for cell, code in code_of.items() if "\n" in cell}
    return Grid(list(code_of.of_clean), codes, np.array(widths), with_line_breaks)
