"""Several yes/no columns that are really one: each row ticks one of them."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses.class_guess import is_named_as_class, name_rank
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError
from ecbm_core.schema import Array

Joins = dict[str, tuple[str, ...]]  # the columns that make each new one
_ONE_BOX_OF_MANY = re.compile(r"::|___|\(choice=")  # of which several may be ticked
BETWEEN = "; "  # the values of a row that ticks several
_COVERED = 0.9  # of the rows must tick one
_SLIPS = 0.02  # of the rows may tick two


def _ticks(column: TextColumn) -> Array | None:
    """[N] None if it is no yes/no column."""
    label_of = cells.yes_or_no(column) or ({"": 0} if column.texts == [""] else None)
    return column.each(lambda cell: label_of[cell] == 1, bool) if label_of else None


def _prefix(names: Sequence[str]) -> str:
    """`dx_`, of `dx_mel` and `dx_nv`."""
    shared = re.match(r".*[^\w]|.*_", os.path.commonprefix(list(names)))  # noqa: RUF071
    is_whole_name = shared and shared[0] in names
    return shared[0] if shared and not is_whole_name else ""


def _run_from(names: Sequence[str], ticks: Mapping[str, Array | None]) -> dict[str, Array]:
    """As many of these columns as exclude each other, but for a few slips."""
    run: dict[str, Array] = {}
    by_row = np.zeros(1, np.int16)
    by_column: list[int] = []
    for name in names:
        ticked = ticks.get(name)
        if ticked is None or not (run or ticked.any()):
            break
        by_row = by_row + ticked
        by_column.append(int(np.count_nonzero(ticked)))
        slips = np.flatnonzero(by_row > 1)
        if len(slips) > max(1, _SLIPS * len(ticked)):
            break
        in_slips = np.array([each[slips].sum() for each in (*run.values(), ticked)])
        is_of_another_name = len(run) > 1 and _prefix(list(run)) and in_slips[-1]
        is_mostly_beside_others = (2 * in_slips > by_column).any()
        if not _prefix([*run, name]) and (is_of_another_name or is_mostly_beside_others):
            break  # such a column is a finding of its own
        run[name] = ticked
    return run


def _runs(sheet: Sheet, keep: Collection[str]) -> Iterator[list[str]]:
    """Neighbouring columns of which nearly every row ticks exactly one."""
    ticks = {
        name: _ticks(column)
        for name, column in sheet.columns.items()
        if name not in keep and not _ONE_BOX_OF_MANY.search(name)
    }
    names = list(sheet.columns)
    start = 0
    while start < len(names):
        run = _run_from(names[start:], ticks)
        n_used = sum(ticked.any() for ticked in run.values())
        if n_used > 1 and np.any(list(run.values()), axis=0).mean() >= _COVERED:
            yield list(run)
            start += len(run)
        else:
            start += 1


def guess_joins(sheet: Sheet, keep: Collection[str], *, needs_class: bool) -> Joins:
    """Columns with a shared heading or prefix are joined under it. Others are joined only to make
    the class, where no column is named as one. Those to `keep` stay as they are."""
    taken = {loose(name) for name in sheet.columns}
    joins: Joins = {}
    for heading, titles in sheet.headings.items():
        under = replace(sheet, columns={n: sheet.columns[n] for n in titles if n in sheet.columns})
        run = next(_runs(under, keep), [])
        if run[:1] == [titles[0]] and loose(heading) not in taken:
            joins[heading] = tuple(run)
            taken.add(loose(heading))
    members = {name for run in joins.values() for name in run}
    runs = sorted(_runs(sheet, {*keep, *members}), key=len, reverse=True)
    members |= {name for run in runs for name in run}
    nameless = []
    for run in runs:
        name = _prefix(run).strip(" _.:-=")
        if len(name) > 1 and loose(name) not in {*taken, "is", "has"}:
            joins[name] = tuple(run)
            taken.add(loose(name))
        elif not any(headers.UNSEEN.search(headers.words(member)) for member in run):
            nameless.append(run)
    has_class = any(name_rank(name) is not None for name in joins) or any(
        is_named_as_class(sheet, name) and headers.words(name) not in headers.VAGUE_CLASS_NAMES
        for name in sheet.columns
        if name not in members
    )
    if nameless and needs_class and not has_class and "class" not in taken:
        joins["class"] = tuple(nameless[0])
    return joins


def unjoined(sheet: Sheet) -> list[str]:
    """Return the most columns of a sheet that look like one question's values; or none."""
    return max(_runs(sheet, ()), key=len, default=[])


def ticks_several(sheet: Sheet, members: Sequence[str]) -> Array:
    """[N] for columns that `guess_joins` has found."""
    return np.count_nonzero(np.array([_ticks(sheet.columns[name]) for name in members]), axis=0) > 1


def joined(sheet: Sheet, joins: Mapping[str, Sequence[str]]) -> Sheet:
    """Each new column stands where the first of its members stood."""
    for name, members in joins.items():
        present = [member for member in members if member in sheet.columns]
        if not present:
            continue
        if loose(name) in {loose(other) for other in sheet.columns if other not in present}:
            raise DataError(f"The joined column can't be named '{name}': there is one already.")
        columns = {}
        for title, column in sheet.columns.items():
            if title == present[0]:
                columns[name] = _one_column(sheet, present, len(_prefix(members)))
            elif title not in present:
                columns[title] = column
        sheet = replace(sheet, columns=columns)
    return sheet


def _one_column(sheet: Sheet, members: list[str], prefix_length: int) -> TextColumn:
    """A row that ticks several lists them all."""
    ticks = []
    for member in members:
        ticked = _ticks(sheet.columns[member])
        if ticked is None:
            raise DataError(
                f"'{member}' can't be joined with others: it holds more than yes and no."
            )
        ticks.append(ticked)
    patterns, codes = np.unique(np.packbits(ticks, axis=0), axis=1, return_inverse=True)
    values = np.array([member[prefix_length:] for member in members])
    is_ticked = np.unpackbits(patterns, axis=0, count=len(members)).astype(bool).T
    return TextColumn([BETWEEN.join(values[pattern]) for pattern in is_ticked], codes.ravel())
