"""CSV and xlsx in which text stays text."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import IO

from ecbm_core.errors import DataError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_HARMLESS = re.compile(r"[-+][-+/ ]*|[-+][0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?%?")  # grades, numbers
_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384  # of a sheet in Excel


def _needs_guard(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _needs_guard(text) and not _HARMLESS.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`, and that of earlier releases, which also guarded signs and numbers."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def write_csv(file: IO[bytes], rows: Iterable[Sequence[object]], *, for_excel: bool = True) -> None:
    """Write rows as UTF-8; `for_excel`, with the byte-order mark that it needs."""
    writer = csv.writer(codecs.getwriter("utf-8-sig" if for_excel else "utf-8")(file))
    guarded = lru_cache(maxsize=4096)(guard)  # most cells repeat a few names
    writer.writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def write_xlsx(file: IO[bytes], sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Write a workbook, given each sheet's rows by its title. The first row is its header. Rows
    that Excel has no room for go on in a further sheet."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def as_text(sheet: object, content: object) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(content)))
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        return cell

    workbook = Workbook(write_only=True)
    remaining = {title: iter(rows) for title, rows in sheets.items()}
    headers = {title: next(rows, ()) for title, rows in remaining.items()}
    if parts := [title for title, header in headers.items() if len(header) > _MOST_COLUMNS]:
        raise DataError(f"Excel has no room for the columns of '{parts[0]}'. Export it as CSV.")
    for title, header in headers.items():
        for count in itertools.count(1):
            rows = itertools.islice(remaining[title], _MOST_ROWS - 1)
            first = list(itertools.islice(rows, 1))
            if count > 1 and not first:
                break
            sheet = workbook.create_sheet(title + f" {count}" * (count > 1))
            sheet.freeze_panes = "A2"
            for row in itertools.chain([header], first, rows):
                sheet.append([as_text(sheet, x) if isinstance(x, str | list) else x for x in row])
    workbook.save(file)


def to_csv(rows: Iterable[Sequence[object]], *, for_excel: bool = True) -> bytes:
    file = io.BytesIO()
    write_csv(file, rows, for_excel=for_excel)
    return file.getvalue()
