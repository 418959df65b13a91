"""Which column holds the class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.guesses.concept_guess import is_measurement, why_no_concept
from ecbm_core.data.tables.headers import CLASS_NAMES, words
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.schema import UNKNOWN

_FEW_CLASSES = 12
_FEW_EXAMPLES = 3  # of the median class
_WELL_FILLED = 0.8
_MAY_BE_MANY = ("class", "class name", "label", "class label", "species")  # by these names
_CLASS_VALUES = {"benign", "malignant", "normal", "abnormal", "healthy", "cancer", "control"}


class ClassColumn(NamedTuple):
    name: str
    is_doubtful: bool = False
    rivals: tuple[str, ...] = ()  # other columns whose names suggest the class


class _Flaws(NamedTuple):
    """Of a column as the class. An earlier field outweighs the later."""

    is_no_label: bool  # one value, or measurements
    is_unlearnable: bool  # most values have too few rows, or most rows have no value
    lacks_telling_name: bool
    is_unwieldy: bool  # many values, or many gaps
    name_rank: int
    is_about_the_patient: bool
    lacks_telling_values: bool


def name_rank(name: str) -> int | None:
    """How surely a name means the class, the lowest first. None if it says nothing."""
    text = words(name)
    if text in headers.VAGUE_CLASS_NAMES:
        return len(CLASS_NAMES) + 1
    if text in CLASS_NAMES:
        return CLASS_NAMES.index(text)
    is_aside = "::" in name or headers.UNSEEN.search(text)
    return len(CLASS_NAMES) if headers.CLASS_WORD.search(text) and not is_aside else None


def is_named_as_class(sheet: Sheet, name: str) -> bool:
    """`label` is, but not `label_date`, `class_source`, or a `y` beside an `x`."""
    if words(name) == "y" and sheet.spelling_of("x"):
        return False
    if words(name) in CLASS_NAMES:
        return True
    why_not = name_rank(name) is not None and why_no_concept(sheet, name)
    return why_not in (None, "it has too many values", "nearly every row differs")


def _flaws(sheet: Sheet, name: str) -> _Flaws:
    column = sheet.columns[name]
    values, labels = cells.categories(column)
    sizes = np.bincount(labels[labels != UNKNOWN], minlength=1)
    filled = sizes.sum() / len(labels)
    rank = name_rank(name)
    is_plainly_named = words(name) in _MAY_BE_MANY
    is_many = len(values) > _FEW_CLASSES and not is_plainly_named
    is_thin = len(values) > _FEW_CLASSES / 2 and np.median(sizes) < _FEW_EXAMPLES
    return _Flaws(
        is_no_label=not is_plainly_named and (len(values) < 2 or is_measurement(name, column)),
        is_unlearnable=not is_plainly_named and bool(is_thin or filled < 0.5),
        lacks_telling_name=rank is None
        and not {"benign", "malignant"} <= set(map(cells.key, values)),
        is_unwieldy=bool(is_many or (filled < _WELL_FILLED and not is_plainly_named)),
        name_rank=len(CLASS_NAMES) + 2 if rank is None else rank,
        is_about_the_patient=bool(headers.UNSEEN.search(words(name))),
        lacks_telling_values=_CLASS_VALUES.isdisjoint(map(cells.key, values)),
    )


def guess_class(sheet: Sheet, free: Sequence[str], *, by_name: bool = False) -> ClassColumn | None:
    """Among the `free` columns: one with a telling name and few, well-filled values. Failing that,
    and unless it must be `by_name`, the first that could be a single concept."""
    named = [name for name in free if is_named_as_class(sheet, name)]
    flaws = {name: _flaws(sheet, name) for name in named}
    if not by_name and all(any(each[:4]) for each in flaws.values()):
        for name in free:
            is_single = name not in named and not cells.separator_of(sheet.columns[name])
            if is_single and not why_no_concept(sheet, name):
                flaws[name] = _flaws(sheet, name)
    if not flaws:
        return None
    best = min(flaws, key=lambda name: flaws[name])
    rivals = tuple(name for name in named if name != best and not flaws[name].is_no_label)
    is_sure = words(best) in CLASS_NAMES and all(
        flaws[best].name_rank < flaws[name].name_rank for name in rivals
    )
    return ClassColumn(best, not is_sure, rivals)
