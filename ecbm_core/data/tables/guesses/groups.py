"""Which columns group images, such as those of one patient, lesion or slide."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.choices import CHANGE_IT
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports, headers
from ecbm_core.data.tables.headers import words
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.schema import Array

_CODE = re.compile(r"(\w{1,12}?[-_]?)\d[\d._-]*")  # such as N7 or HAM_0001
_FEWEST_CODES = 8  # fewer may be stages, such as T1 to T4


def is_patient(name: str) -> bool:
    return headers.PATIENT_COLUMN.fullmatch(words(name)) is not None


def is_named_as_group(name: str) -> bool:
    return is_patient(name) or headers.GROUP_COLUMN.fullmatch(words(name)) is not None


def linked(sheet: Sheet, columns: Sequence[str]) -> Array:
    """[N] a number that rows share if any of these columns joins them."""
    return splits.linked_groups(*(cells.keys(sheet.columns[name]) for name in columns))


def group_names(sheet: Sheet, columns: Sequence[str]) -> list[str]:
    """Each row's group, by the first name that these columns give to any row of it."""
    groups = linked(sheet, columns).tolist()
    name_of: dict[int, str] = {}
    for place, title in enumerate(columns):
        column = sheet.columns[title]
        for group, cell, word in zip(groups, column, cells.keys(column), strict=True):
            if word:  # a later column's names could be mistaken for the first's
                name_of.setdefault(group, f"{title} {cell}" if place else cell)
    return [name_of.get(group, "") for group in groups]


def guess_groups(
    sheet: Sheet, free: Sequence[str], given: Sequence[str], class_column: str | None
) -> list[str]:
    """The `given` ones, and each of the `free` columns that names something which several rows
    share. One is passed over if it would leave too few groups to split."""
    found = [*given, *(name for name in free if is_patient(name))]
    for name in sorted(free, key=lambda name: not is_named_as_group(name)):
        is_exported = exports.is_group(sheet, name)
        if name in found or not (_repeats(sheet, name) if is_exported else _may_group(sheet, name)):
            continue
        sizes = np.bincount(linked(sheet, [*found, name]))
        fewest, largest_share = (3, 1 / 2) if is_exported or is_named_as_group(name) else (5, 1 / 3)
        can_be_split = len(sizes) >= fewest and sizes.max() <= largest_share * len(sheet.rows)
        if can_be_split and not _stands_for_the_class(sheet, name, class_column):
            found.append(name)
    return found


def possible_leaks(sheet: Sheet, unused: Iterable[str], split_of: Array) -> Iterator[Problem]:
    """Of the columns that are not used, those that may group images which the split divides."""
    for name in unused:
        column = sheet.columns[name]
        keys = np.array(cells.keys(column))
        values, sizes = np.unique(keys[keys != ""], return_counts=True)
        is_named = is_named_as_group(name) and len(values) > 1
        is_shaped = len(values) >= _FEWEST_CODES and np.median(sizes) >= 2 and _may_be_an_id(name)
        if not (is_named or is_shaped):
            continue
        divided = len(set(keys[split_of == "train"]) & set(keys[split_of != "train"]) - {""})
        if divided:
            note = (
                f"'{name}' may group the images, and {divided:,} of its values are both trained on "
                f"and held out. If it names a patient, a lesion or a slide, make it a group. "
            )
            yield Problem("group across splits", note + CHANGE_IT)


def _may_be_an_id(name: str) -> bool:
    text = words(name)
    others = headers.MEASUREMENT, headers.NO_GROUP_COLUMN, headers.CLASS_WORD, headers.CONCLUSION
    return not any(pattern.search(text) for pattern in others)


def _repeats(sheet: Sheet, name: str) -> bool:
    """Whether any two rows share a value."""
    column = sheet.columns[name]
    n_filled = column.each(lambda cell: bool(cells.key(cell)), bool).sum()
    return bool(len(cells.distinct_keys(column)) < n_filled)


def _may_group(sheet: Sheet, name: str) -> bool:
    text, column = words(name), sheet.columns[name]
    if headers.NO_GROUP_COLUMN.fullmatch(text) or headers.CLASS_WORD.search(text):
        return False
    if cells.yes_or_no(column) or len(column.texts) == len(column):
        return False
    if not _repeats(sheet, name):
        return False
    used = cells.distinct_keys(column)
    if is_named_as_group(name):
        return True
    if headers.POSSIBLE_GROUP_COLUMN.fullmatch(text):  # "lesion" may as well hold "mass" and "cyst"
        is_a_noun = " " not in text and not text.endswith(("id", "name"))
        are_codes = all(re.search(r"\d", word) for word in used) or len(used) >= 2 * _FEWEST_CODES
        return not is_a_noun or are_codes
    codes = [_CODE.fullmatch(word) for word in used]
    stems = {code[1] if code else "" for code in codes}
    return len(used) >= _FEWEST_CODES and len(stems) == 1 and stems.pop()[:1].isalpha()


def _stands_for_the_class(sheet: Sheet, name: str, class_column: str | None) -> bool:
    """Then whole classes would be held out."""
    if class_column is None:
        return False
    classes = sheet.columns[class_column]
    return len(set(zip(classes, sheet.columns[name], strict=True))) == len(classes.texts)
