"""A sheet as it was saved -> the sheet that is meant: the first guess, under a person's choices."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from ecbm_core.data.choices import CHANGE_IT, Choices, ColumnChoices
from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats import label_studio
from ecbm_core.data.tables.guesses import one_hot
from ecbm_core.data.tables.guesses.value_guess import guess_values, quoted
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError

_UNKNOWN = "?"  # a blank could be read as no


@dataclass(frozen=True)
class Prepared:
    written: Sheet  # every row, with its cells as they were written; one-hot columns are joined
    sheet: Sheet  # the rows that are left, with their cells as they are meant
    choices: Choices  # the person's, with the guesses that they left standing
    problems: list[Problem]
    doubts: dict[str, Problem]  # about a column's values; they matter only if it is used


def prepare(
    sheet: Sheet,
    said: Choices | None = None,
    *,
    keep: Collection[str] = (),
    class_column: str | None = None,
    guesses: bool = True,
) -> Prepared:
    """No guess joins the columns to `keep`, or one that has been given a role."""
    said = in_spelling_of(sheet, said or Choices())
    class_column = class_column or said.column_with("class")
    problems = list(sheet.problems)
    joins = said.joined if guesses else said.joined or {}
    if joins is None:
        to_keep = set(map(loose, keep))
        kept = {name for name in sheet.columns if loose(name) in to_keep}
        kept |= {name for name, each in said.columns.items() if each.role}
        has_class = loose(class_column or "") in map(loose, sheet.columns)
        joins = one_hot.guess_joins(sheet, kept, needs_class=not has_class)
        for name, members in joins.items():
            problems += _notes_of_join(sheet, name, members)
    written = one_hot.joined(sheet, joins)
    written = written.with_columns({name: _unwrapped(c) for name, c in written.columns.items()})

    choices = {name: column.choices for name, column in written.columns.items()}
    doubts = {}
    for name, guess, note in guess_values(written, class_column) if guesses else ():
        choices[name] = guess.over(choices[name])
        if note and not guess.values.keys() <= said.of(name).values.keys():
            doubts[name] = Problem("ambiguous values", f"{note} {CHANGE_IT}")
    for name in joins if said.joined is None else ():
        choices[name] = _several_as_unknown(written.columns[name]).over(choices[name])
    choices = {name: said.of(name).over(guess) for name, guess in choices.items()}
    written = written.with_columns({n: c.under(choices[n]) for n, c in written.columns.items()})

    meant = _without_excluded(written, said.exclude_rows, problems)
    meant = meant.with_columns({name: _as_meant(column) for name, column in meant.columns.items()})
    return Prepared(written, meant, said.but(joined=joins, columns=choices), problems, doubts)


def in_spelling_of(sheet: Sheet, said: Choices) -> Choices:
    """With each column named as this sheet spells it."""
    spelling = {loose(name): name for name in sheet.columns}

    def spelled(name: str) -> str:
        return spelling.get(loose(name), name)

    joins = said.joined and {name: tuple(map(spelled, m)) for name, m in said.joined.items()}
    return said.but(joined=joins, columns={spelled(n): each for n, each in said.columns.items()})


def _notes_of_join(sheet: Sheet, name: str, members: tuple[str, ...]) -> Iterator[Problem]:
    note = (
        f"Each row ticks one of {first_few(members, 12)}, so these one-hot columns were joined "
        f"into '{name}'. {CHANGE_IT}"
    )
    yield Problem("joined columns", note)
    if (has_several := one_hot.ticks_several(sheet, members)).any():
        note = (
            f"These rows tick more than one of the columns joined into '{name}', so it is read as "
            f"unknown. {CHANGE_IT}"
        )
        yield Problem("several ticks", note, sheet.rows_where(has_several))


def _several_as_unknown(joined: TextColumn) -> ColumnChoices:
    several = [text for text in joined.texts if one_hot.BETWEEN in text]
    return ColumnChoices(values=dict.fromkeys(several), separator="" if several else None)


def _unwrapped(column: TextColumn) -> TextColumn:
    """`{"choices": ["red", "brown"]}` and `["red", "brown"]` become `red; brown`."""
    lists = {text: label_studio.listed_in(text) for text in column.texts if text[:1] in ("[", "{")}
    if not lists or None in lists.values():
        return column
    values = {value for text in column.texts for value in lists.get(text) or [text]}
    free = [sign for sign in (";", "|", "¦") if not any(sign in value for value in values)]
    sign = free[0] if free else ";"
    has_several = any(len(listed or ()) > 1 for listed in lists.values())
    column = column.rewritten(lambda text: f"{sign} ".join(lists.get(text, [text]) or ()))
    return column.under(ColumnChoices(separator=sign if has_several else ""))


def _as_meant(column: TextColumn) -> TextColumn:
    meaning = {cells.folded(value): meant for value, meant in column.choices.values.items()}
    if not meaning:
        return column
    separator = cells.separator_of(column)

    def read(value: str) -> str:
        meant = meaning.get(cells.folded(value), value)
        return _UNKNOWN if meant is None else meant

    def rewritten(text: str) -> str:
        listed = cells.split(text, separator)
        if cells.folded(text) in meaning or meaning.keys().isdisjoint(map(cells.folded, listed)):
            return read(text)
        return f"{separator} ".join(dict.fromkeys(map(read, listed)))

    # A merge must not change how the cells are split.
    return column.rewritten(rewritten).under(
        column.choices.model_copy(update={"separator": separator or column.choices.separator})
    )


def _without_excluded(sheet: Sheet, rows: tuple[int, ...], problems: list[Problem]) -> Sheet:
    is_excluded = np.isin(sheet.rows, rows)
    if is_excluded.any():
        problems.append(
            Problem("excluded rows", "Left out, as chosen.", sheet.rows_where(is_excluded))
        )
    for name, column in sheet.columns.items():
        if column.choices.exclude and (has_one := rows_to_exclude(column)).any():
            says = quoted([value or "(empty)" for value in column.choices.exclude])
            note = f"Left out, since '{name}' says {says}. {CHANGE_IT}"
            problems.append(Problem("excluded rows", note, sheet.rows_where(has_one)))
            is_excluded |= has_one
    if is_excluded.all():
        raise DataError(f"Every row of {sheet.name} is excluded. {CHANGE_IT}")
    return sheet.take(np.flatnonzero(~is_excluded))


def rows_to_exclude(column: TextColumn) -> np.ndarray:
    """[N] whether each row holds, or lists, a value that excludes it."""
    unwanted = set(map(cells.folded, column.choices.exclude or ()))
    separator = cells.separator_of(column)

    def is_unwanted(text: str) -> bool:
        return not unwanted.isdisjoint(map(cells.folded, [text, *cells.split(text, separator)]))

    return column.each(is_unwanted, bool)
