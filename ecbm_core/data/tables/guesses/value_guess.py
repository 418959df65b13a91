"""The first guess at what a column's values mean, with a note where it may be wrong."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.sheets import Sheet, loose

_CODES_FOR_UNKNOWN = re.compile(r"-1|-?9{2,4}|-9")
_NO_ANSWER = {"not applicable", "not specified", "not done", "no data", "n/k", "n.d", "tbd"}
_DOUBT = {"unsure", "not sure", "uncertain", "unclear", "missing", "undefined", "nd", "nk", "u"}
_CHECKBOX = re.compile(r"(?P<question>.+?)(?:___(?P<code>\w+)| \(choice=(?P<label>.+)\))")  # REDCap


class Guess(NamedTuple):
    column: str
    choices: ColumnChoices
    note: str = ""


def quoted(values: list[str]) -> str:
    return first_few([f"'{value}'" for value in values], 4)


def guess_values(sheet: Sheet, class_column: str | None) -> Iterator[Guess]:
    """`class_column` is the one that the user has named, if any."""
    used = {name: cells.distinct_keys(column) for name, column in sheet.columns.items()}
    kinds = list(used.values())
    has_both = {"1", "0", "-1"} in kinds
    prefers_zero = kinds.count({"1", "0"}) >= kinds.count({"1", "-1"})
    for name, column in sheet.columns.items():
        may_be_class = (
            loose(name) == loose(class_column or "") or headers.words(name) in headers.CLASS_NAMES
        )
        zero_means_no = not may_be_class and (has_both or (prefers_zero and "" in column))
        if box := _CHECKBOX.fullmatch(name):
            yield Guess(
                name, ColumnChoices(name=f"{box['question']}::{box['code'] or box['label']}")
            )
        if flag := _flag(name, column):
            yield flag
        elif used[name] == {"1"} and "" in column and has_both and not may_be_class:
            note = (
                f"In '{name}', empty cells are read as unknown, since other columns say no with 0."
            )
            yield Guess(name, ColumnChoices(values={"": None}), note)
        elif used[name] == {"1", "-1"} and zero_means_no:
            yield _uncertain(name, column)
        elif unknown := _words_for_unknown(used[name]) or _codes_for_unknown(used[name]):
            spelled = [text for text in column.texts if cells.key(text) in unknown]
            values: dict[str, str | None] = dict.fromkeys(spelled)
            note = f"In '{name}', {quoted(spelled)} is read as unknown."
            yield Guess(name, ColumnChoices(values=values), note)


def _flag(name: str, column: TextColumn) -> Guess | None:
    """A column that says which rows to use."""
    excludes = headers.EXCLUDING.fullmatch(headers.words(name))
    if not (excludes or headers.INCLUDING.fullmatch(headers.words(name))):
        return None
    label_of = cells.yes_or_no(column)
    if label_of:
        unwanted = [text for text, label in label_of.items() if label == (1 if excludes else 0)]
    elif excludes:  # it gives reasons
        unwanted = [text for text in column.texts if cells.key(text) not in {"", *cells.NO}]
    else:
        unwanted = [text for text in column.texts if cells.key(text) in cells.NO]
    if not unwanted or len(unwanted) == len(column.texts):
        return None
    return Guess(name, ColumnChoices(exclude=tuple(unwanted)))


def _uncertain(name: str, column: TextColumn) -> Guess:
    """As in CheXpert, where -1 is "uncertain", and a column may happen to have no 0."""
    unsaid = [text for text in column.texts if cells.key(text) != "1"]
    note = f"In '{name}', -1 is read as unknown and not as no, since other columns say no with 0."
    return Guess(name, ColumnChoices(values=dict.fromkeys(unsaid)), note)


def _words_for_unknown(used: set[str]) -> set[str]:
    """Beside yes and no, doubt is no third answer. Elsewhere "missing" may be a finding."""
    is_yes_no = bool(used & cells.YES) and used - _DOUBT - _NO_ANSWER <= cells.YES | cells.NO
    return used & (_NO_ANSWER | _DOUBT if is_yes_no else _NO_ANSWER)


def _codes_for_unknown(used: set[str]) -> set[str]:
    """Such as -1 or 99, among small grades or among words."""
    codes = set(filter(_CODES_FOR_UNKNOWN.fullmatch, used))
    rest = used - codes
    if used == {"1", "0", "-1"} or len(rest) < 2:  # the first may be a scale; it gets a warning
        return set()
    are_grades = all(word.isdecimal() and len(word) < 3 and int(word) <= 20 for word in rest)
    are_words = not any(re.search(r"\d", word) for word in rest)
    return codes if are_grades or are_words else set()
