"""CSV, TSV, xlsx and Label Studio's JSON as people save them -> a header and rows of clean text."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ecbm_core.data.choices import CHANGE_IT, Choices
from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats import box_files, delimited, label_studio, workbooks
from ecbm_core.data.tables.formats.grids import Grid, grid_of, names_an_image
from ecbm_core.data.tables.headers import EXPORT_COLUMNS
from ecbm_core.errors import DataError, choices
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.schema import Array

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_BYTES = 200 * 1024**2
SHEET_COLUMN = "sheet"  # says where each row is from, when several sheets are read
NO_VALUE = "formula without a value"  # a kind of problem
_HEADER_WITHIN = 200  # rows from the top
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ZIP = b"PK\x03\x04"
_NOT_DATA = re.compile(
    r"example|template|instruction|read ?me|exclu|(?<![a-z])old\b|backup", re.IGNORECASE
)


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, TextColumn]  # by header, in order
    rows: list[int]  # each data row's number, as a spreadsheet shows it
    encoding: str | None = None  # of a text file
    titles: tuple[str, ...] = ()  # of a workbook's sheets that hold a table
    titles_read: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    headings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the columns under each

    @cached_property
    def _by_loose_name(self) -> dict[str, str]:
        return {loose(name): name for name in self.columns}

    def spelling_of(self, name: str) -> str | None:
        """Return the header that is this name, whatever its case and its separators."""
        return name if name in self.columns else self._by_loose_name.get(loose(name))

    def take(self, keep: Sequence[int] | Array) -> "Sheet":
        """Some of the rows, by their indices."""
        places = np.asarray(keep, dtype=int)
        if np.array_equal(places, np.arange(len(self.rows))):
            return self
        columns = {name: column.take(places) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=[self.rows[i] for i in places.tolist()])

    def with_columns(self, columns: Mapping[str, Sequence[str]]) -> "Sheet":
        """Each is added, or replaces the one of its name."""
        new = {name: TextColumn.of(cells) for name, cells in columns.items()}
        return replace(self, columns=self.columns | new)

    def noting(self, problems: Iterable[Problem]) -> "Sheet":
        return replace(self, problems=(*self.problems, *problems))

    def rows_where(self, mask: Array) -> tuple[int, ...]:
        return tuple(self.rows[i] for i in np.flatnonzero(mask).tolist())


def loose(name: str) -> str:
    """A column's name without the differences that people don't mean."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def read_sheet(path: Path, chosen: Choices | None = None) -> Sheet:
    """The table in a file, without any title above it, blank rows or repeats of its header."""
    return parse_sheet(read_bytes(path), path.name, chosen)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(
                f"{path.name} is over the limit of {MAX_BYTES // 1024**2} MB. Split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Can't read {path}: {error.strerror}. Check the path.") from error


def parse_sheet(content: bytes, name: str, chosen: Choices | None = None) -> Sheet:
    """The kind of file is known by its content. Of `chosen`, the encoding and the sheets count."""
    chosen = chosen or Choices()
    if content.startswith(_OLD_EXCEL):
        raise DataError(f"{name} is an old or protected Excel file. Save it as .xlsx or CSV.")
    if content.startswith(_ZIP):
        return _of_workbook(workbooks.read_grids(content, name), name, chosen.sheets)
    if name.lower().endswith(".jsonl") and b'"image_id"' in content.partition(b"\n")[0]:
        raise DataError(f"{name} is in JSON Lines. Export the project as CSV or xlsx instead.")
    if label_studio.is_json(content, name):
        if rows := box_files.coco_rows(content, name):
            return of_rows(rows, name)
        return of_annotations(label_studio.read_rows(content, name), name)
    encoding = chosen.encoding or delimited.encoding_of(content, name)
    is_ascii = content.removeprefix(BOM_UTF8).isascii() and b"\0" not in content
    sheet = _of_grid(delimited.read_grid(content, name, encoding), name)
    sheet = replace(sheet, encoding="ascii" if is_ascii else encoding)
    return sheet if chosen.encoding else sheet.noting(_doubt_of_encoding(sheet))


def _doubt_of_encoding(sheet: Sheet) -> tuple[Problem, ...]:
    if sheet.encoding is None or sheet.encoding.startswith("utf"):
        return ()
    texts = [*sheet.columns, *(text for column in sheet.columns.values() for text in column.texts)]
    examples = [f"'{text[:40]}'" for text in texts if not text.isascii()]
    note = (
        f"{sheet.name} was read in the encoding {sheet.encoding}, which gives "
        f"{first_few(examples, 3)}. If those letters are wrong, name its encoding with --encoding."
    )
    return (Problem("guessed encoding", note),) if examples else ()


def of_annotations(rows: list[label_studio.Row], name: str) -> Sheet:
    if not rows:
        raise DataError(f"{name} holds no tasks. Export it again.")
    return of_rows([row.cells for row in rows], name)


def of_rows(rows: Sequence[Mapping[str, str]], name: str) -> Sheet:
    """Its rows count from 1."""
    header = list(dict.fromkeys(title for row in rows for title in row))
    grid = grid_of(([row.get(title, "") for title in header] for row in rows), name)
    columns = {
        title: TextColumn.among(grid.texts, grid.codes[:, i]) for i, title in enumerate(header)
    }
    return Sheet(name, columns, list(range(1, len(rows) + 1)))


def _of_workbook(grids: list[Grid], name: str, wanted: Sequence[str] | None) -> Sheet:
    by_title = {grid.title: grid for grid in grids}
    for title in wanted or ():
        if title not in by_title:
            raise DataError(f"{name} has no sheet '{title}'. {choices(title, by_title)}")
    tables = {}
    for grid in grids:
        with suppress(DataError):
            tables[grid.title] = _of_grid(grid, name)
    with_images = [grid for grid in grids if names_an_image(grid.texts)]
    # An export's first sheet is the layout that was asked for, though the other may be longer.
    exported = [g for g in grids if g.title in tables and _is_exported(tables[g.title])]
    main = max(exported[:1] or with_images or grids, key=_likelihood, default=None)
    if main is None:
        raise DataError(f"{name} has no visible sheet. Unhide the one with the labels.")
    for title in wanted or [main.title]:
        if title not in tables:
            _of_grid(by_title[title], f"{name}, sheet '{title}'")  # says what is wrong with it
    titles = list(dict.fromkeys(wanted or _alike(tables, main.title)))
    sheet = _stacked({title: tables[title] for title in titles})
    if uncalculated := [cell for title in titles for cell in by_title[title].uncalculated]:
        note = (
            f"In {name}, {len(uncalculated):,} formulas have no saved value, and are read as "
            f"unknown: {first_few(uncalculated, 4)}. Open it in a spreadsheet, and save it again."
        )
        sheet = sheet.noting([Problem(NO_VALUE, note)])
    unused = [f"'{title}'" for title in tables if title not in titles]
    if not wanted and len(tables) > 1:
        note = f"Of the sheets of {name}, {' and '.join(map(repr, titles))} was read"
        note = note.replace(" was read", " were read") if len(titles) > 1 else note
        note += f", and not {first_few(unused, 8)}." if unused else "."
        sheet = replace(
            sheet, problems=(Problem("guessed sheet", f"{note} {CHANGE_IT}"), *sheet.problems)
        )
    return replace(sheet, titles=tuple(tables), titles_read=tuple(titles))


def _is_exported(sheet: Sheet) -> bool:
    return all(map(sheet.spelling_of, EXPORT_COLUMNS))


def _likelihood(grid: Grid) -> tuple[bool, int, int]:
    """That a sheet holds the labels."""
    return not _NOT_DATA.search(grid.title), int(grid.codes.any(1).sum()), grid.codes.shape[1]


def _alike(tables: dict[str, Sheet], main: str) -> list[str]:
    """The main sheet, and those that go on with it: the same columns, about other images."""

    def images_in(sheet: Sheet) -> set[str]:
        texts = (text for column in sheet.columns.values() for text in column.texts)
        return set(filter(IMAGE_NAME.search, texts))

    header = set(map(loose, tables[main].columns))
    named = images_in(tables[main])
    alike = []
    for title, sheet in tables.items():
        images = images_in(sheet)
        is_new = bool(images) and images.isdisjoint(named) and not _NOT_DATA.search(title)
        if title == main or (is_new and set(map(loose, sheet.columns)) == header):
            alike.append(title)
            named |= images
    return alike


def _stacked(tables: dict[str, Sheet]) -> Sheet:
    """Row 5 of the second sheet gets a number such as 1005."""
    first, *others = tables.values()
    if not others:
        return first
    step = 10 ** max(3, len(str(max(sheet.rows[-1] for sheet in tables.values()))))
    names = {loose(name): name for sheet in reversed(tables.values()) for name in sheet.columns}
    columns: dict[str, list[str]] = {
        names[loose(n)]: [] for s in tables.values() for n in s.columns
    }
    rows, origins = [], []
    for place, (title, sheet) in enumerate(tables.items()):
        own = {loose(name): column for name, column in sheet.columns.items()}
        for name, cells in columns.items():
            cells += own.get(loose(name), ["?"] * len(sheet.rows))  # a blank could be read as no
        rows += [place * step + row for row in sheet.rows]
        origins += [title] * len(sheet.rows)
    columns.setdefault(SHEET_COLUMN, origins)
    note = f"Row 2 of the sheet '{list(tables)[1]}' is called row {step + 2} here, and so on."
    stacked = Sheet(first.name, {}, rows, problems=(Problem("row numbers", note),))
    return stacked.with_columns(columns)


def _of_grid(grid: Grid, name: str) -> Sheet:
    filled = np.flatnonzero(grid.codes.any(1))
    if len(filled) < 2:
        raise DataError(f"{name} has no rows of data. It needs a header and a row for each image.")
    top = int(filled[_header_index([grid.row(i) for i in filled[:_HEADER_WITHIN]], name)])
    top += _header_goes_on(grid, top)
    for rows, columns in grid.merged:
        grid.codes[rows, columns] = grid.codes[rows, columns][:, :1]
    header = _titles(grid, top)
    is_repeat = (grid.codes == grid.codes[top]).all(1)
    body = filled[(filled > top) & ~is_repeat[filled]]
    if _has_row_names(grid, header, body):
        header = ["", *header]
    if _n_filled(header) < 2 - (len(header) > 1 and not header[0]) or not len(body):
        raise DataError(f"{name} needs a header and rows, split by commas, semicolons or tabs.")
    for index in body[grid.codes[body, len(header) :].any(1)]:
        if names_an_image(grid.row(index)):
            raise DataError(
                f"{name}, row {index + 1} has more cells than the header. Name the extra column, "
                "or put quotes around a value that contains the separator."
            )
    titled = _columns(header, grid, body, name)
    return Sheet(name, titled, (body + 1).tolist(), headings=_headings(grid, top, header))


def _has_row_names(grid: Grid, header: list[str], body: Array) -> bool:
    """Whether each row starts with a name of its own, for which R writes no title."""
    if len(body) < 2 or (grid.widths[body] != len(header) + 1).any():
        return False
    first = grid.codes[body, 0]
    is_image = names_an_image(grid.texts[code] for code in first[:10])
    return grid.codes[body, len(header)].any() and len(set(first)) == len(body) and not is_image


def _headings(grid: Grid, top: int, header: list[str]) -> dict[str, tuple[str, ...]]:
    """Return the titles under each cell of the row above. In a CSV file, a merged cell is followed
    by blanks. A table's own title stands over its first column, and is none."""
    found: dict[str, list[str]] = {}
    above, heading = grid.row(top - 1) if top else [], ""
    for place, title in enumerate(header if above else ()):
        cell = above[place] if place < len(above) else ""
        heading = cell if cell or grid.merged else heading
        if title and heading not in ("", title, above[0]):
            found.setdefault(heading, []).append(title)
    return {heading: tuple(titles) for heading, titles in found.items() if len(titles) > 1}


def _header_goes_on(grid: Grid, top: int) -> bool:
    """Whether it has a second row: merged headings stand over titles that name no image."""
    merged = [rows for rows, _ in grid.merged if rows.start == top]
    if not merged or top + 2 >= len(grid.codes) or names_an_image(grid.row(top + 1)):
        return False
    return any(rows.stop > top + 1 for rows in merged) or names_an_image(grid.row(top + 2))


def _titles(grid: Grid, top: int) -> list[str]:
    """The header. Under merged cells, the heading above completes an empty or a repeated title."""
    header = grid.row(top)
    if not any(rows.start < top <= rows.stop for rows, _ in grid.merged):
        return header
    is_a_title = len(set(grid.row(top - 1)) - {""}) == 1 and all(grid.row(top - 1))
    above = [""] * len(header) if is_a_title else grid.row(top - 1)
    return [
        f"{heading} {title}".strip() if not title or header.count(title) > 1 else title
        for heading, title in zip(above, header, strict=True)
    ]


def _n_filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell)


def _header_index(top: list[list[str]], name: str) -> int:
    """The fullest row before the first that names an image; without any, the first full row."""
    filled = [_n_filled(row) for row in top]
    if label_studio.ANNOTATION in top[0]:
        return 0
    for index, row in enumerate(top):
        if filled[index] >= 2 and names_an_image(row):
            if index == 0:
                raise DataError(f"{name} has no header. Add a first row that names the columns.")
            return filled.index(max(filled[:index]))
    usual = sorted(filled)[len(filled) * 3 // 4]
    enough = usual - 1 if usual > 3 else usual  # a wide table may leave one column unnamed
    first = next(index for index, n in enumerate(filled) if n >= enough)
    return first - 1 if first and _lacks_first_titles(top[first - 1], top[first:]) else first


def _lacks_first_titles(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is a header with no title for the rows' own numbers, as pandas and R write it.
    Under a heading for some columns stands a header, whose cells no later row repeats."""
    n_unnamed = len(below[0]) - _n_filled(row)
    is_flush_right = n_unnamed > 0 and all(row[-_n_filled(row) :]) and len(row) <= len(below[0])
    has_numbers = all(each[0].isdigit() for each in below[:2])
    repeats = any(set(below[0]) & set(each) - {""} for each in below[1:])
    return is_flush_right and (has_numbers or (repeats and _n_filled(row) > 1))


def _columns(header: list[str], grid: Grid, body: Array, name: str) -> dict[str, TextColumn]:
    columns = {}
    taken = set()
    for i, title in enumerate(header):
        codes = grid.codes[body, i]
        if not title and not codes.any():
            continue
        title = title or f"(unnamed column {i + 1})"
        if loose(title) in taken:
            raise DataError(f"{name} has two columns named '{title}'. Rename or remove one.")
        taken.add(loose(title))
        columns[title] = TextColumn.among(grid.texts, codes)
    return columns
