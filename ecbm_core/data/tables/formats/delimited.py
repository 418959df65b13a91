"""The bytes of a CSV or TSV file -> a grid, whatever its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import chardet

from ecbm_core.data.tables.formats.grids import Grid, grid_of, names_an_image
from ecbm_core.errors import DataError
from ecbm_core.images import formats

_SEPARATORS = ",;\t|"
_START = 100_000  # characters from which the separator is told
_START_OF_A_ROW = re.compile(rf"[^ ]*\.({'|'.join(formats.SUFFIXES)})[,;\t|]", re.IGNORECASE)


class _Regularity(NamedTuple):
    """How much a separator makes a text look like a table. An earlier field outweighs the later."""

    frees_image_names: bool  # many rows get a cell that ends as an image's name does
    rows_of_usual_width: int
    usual_width: int


def encoding_of(content: bytes, name: str) -> str:
    found = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(content) + 1,
        prefer_superset=True,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise DataError(
            f"{name} is not a table of text, or its encoding can't be told. Save it as CSV (UTF-8) "
            "or .xlsx, or name its encoding with --encoding."
        )
    return found["encoding"]


def read_grid(content: bytes, name: str, encoding: str) -> Grid:
    def lines() -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
        if text.read(1) != "\ufeff":  # which would hide a quote that follows it
            text.seek(0)
        return text

    try:
        start = lines().read(_START)
        separator = max(_SEPARATORS, key=lambda separator: _regularity(start, separator))
        grid = grid_of(_parse(lines(), separator), name)
    except LookupError as error:
        raise DataError(f"'{encoding}' is not an encoding. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise DataError(
            f"{name} is not in the encoding {encoding}. Name another with --encoding."
        ) from error
    except csv.Error as error:
        raise DataError(
            f"{name} can't be read as CSV ({error}). Look for an unclosed quote."
        ) from error
    for cell, code in grid.with_line_breaks.items():
        if any(_START_OF_A_ROW.match(line) for line in cell.splitlines()[1:]):
            number = (grid.codes == code).any(1).argmax() + 1
            raise DataError(
                f"{name}, row {number}: a quote is not closed, and swallows later rows."
            )
    return grid


def _parse(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> _Regularity:
    rows = list(_parse(io.StringIO(text, newline=""), separator))
    split_rows = [row for row in rows if len(row) > 1]
    with_image = sum(1 for row in split_rows if names_an_image(row))
    rows_of_width = Counter(len(row) for row in split_rows)
    usual_width = max(rows_of_width, key=lambda width: (rows_of_width[width], width), default=0)
    return _Regularity(with_image > len(rows) / 4, rows_of_width[usual_width], usual_width)
