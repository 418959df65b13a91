"""CSV and xlsx in which text stays text."""

import codecs
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import IO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _needs_guard(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _needs_guard(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def write_csv(file: IO[bytes], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as UTF-8 with a byte-order mark, which Excel needs."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    guarded = lru_cache(maxsize=4096)(guard)  # most cells repeat a few names
    writer.writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def write_xlsx(file: IO[bytes], sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Write a workbook, given each sheet's rows by its title. The first row is its header."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def as_text(sheet: object, content: object) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(content)))
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        return cell

    workbook = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        for row in rows:
            sheet.append([as_text(sheet, x) if isinstance(x, str | list) else x for x in row])
    workbook.save(file)


def to_csv(rows: Iterable[Sequence[object]]) -> bytes:
    file = io.BytesIO()
    write_csv(file, rows)
    return file.getvalue()
