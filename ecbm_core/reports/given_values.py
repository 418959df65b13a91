"""Every value that anybody gave in any reading, as lists that follow the record.

The answer matrix has only each person's latest reading, and nothing that they merely accepted.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ecbm_core.records.form import Form
from ecbm_core.records.statements import Statements
from ecbm_core.schema import Array
from ecbm_core.store.answer_matrix import READ_AT_ONCE, layout_of
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.project import ProjectStore


class AnswerMode(IntEnum):
    """How a value was given."""

    NOT_AT_ALL = 0
    ALONE = 1
    WITH_MODEL = 2
    NOT_RECORDED = 3  # whether they saw the model
    ACCEPTED = 4


# By an answer's `saw_model`, which is 0, 1 or -1.
_MODES = np.array([AnswerMode.ALONE, AnswerMode.WITH_MODEL, AnswerMode.NOT_RECORDED])


class ReaderPass(NamedTuple):
    """One reader's first reading of the cases, or their second."""

    reader: str
    reading: int


_WHOSE = [("case", np.int32), ("pass", np.int16)]  # a place among `GivenValues.passes`
_LISTS = {
    # A column is of the whole form, and a value is its id. Within a case, acceptances come first.
    "values": np.dtype(
        [*_WHOSE, ("column", np.int16), ("value", np.int32), ("mode", np.int8), ("is_answer", bool)]
    ),
    "empty_marks": np.dtype([*_WHOSE, ("mode", np.int8)]),  # that there is nothing to describe
    "numbers": np.dtype([*_WHOSE, ("column", np.int16), ("value", np.float64)]),
}


@dataclass(frozen=True)
class GivenValues:
    arrays: CaseArrays  # of `_LISTS`
    passes: tuple[ReaderPass, ...]


_CACHE = ArrayCache[GivenValues](None, keep=2)


def given_values(snapshot: ProjectStore, form: Form, cases: Array, *, kept: bool) -> GivenValues:
    """Return what was given on some `cases`, whose numbers rise. Only those that have changed since
    the last call are read. `kept` is as in `Bulk.statements`."""
    name = f"{layout_of(form)} {kept}"
    blank = CaseArrays({each: np.zeros(0, dtype) for each, dtype in _LISTS.items()})
    last = _CACHE.last(snapshot, name) or GivenValues(blank, ())
    arrays, passes = last.arrays.over(cases), {each: i for i, each in enumerate(last.passes)}
    numbers, revisions = snapshot.bulk.revisions()
    stamps = np.zeros(len(cases), np.int64)  # 0 for a case that has just been deleted
    stamps[np.isin(cases, numbers)] = revisions[np.isin(numbers, cases)]
    stale = np.flatnonzero(arrays["stamps"] != stamps)
    for start in range(0, len(stale), READ_AT_ONCE):
        rows = stale[start : start + READ_AT_ONCE]
        said = snapshot.bulk.statements(cases[rows], form.whole, details=False, kept=kept)
        arrays = arrays.patched(rows, _lists_of(said, passes) | {"stamps": stamps[rows]})
    return _CACHE.put(snapshot, name, GivenValues(arrays, tuple(passes)))


def _lists_of(said: Statements, passes: dict[ReaderPass, int]) -> dict[str, Array]:
    """`passes` gains those that it lacks."""
    keys = (ReaderPass(each.reviewer, each.reading) for each in said.reviews)
    whose = np.array([passes.setdefault(key, len(passes)) for key in keys], int)

    def listed(name: str, entries: Array, **given: object) -> Array:
        found = np.zeros(len(entries), _LISTS[name])
        found["case"] = said.numbers[said.rows[entries["review"]]]
        found["pass"] = whose[entries["review"]]
        for field in (found.dtype.names or ())[len(_WHOSE) :]:
            found[field] = given[field] if field in given else entries[field]
        return found

    was_open = np.array([each.acceptance == "accepted" for each in said.reviews], bool)
    accepted, is_suggested = (
        said.accepted[was_open[said.accepted["review"]]],
        said.answers["was_suggested"],
    )
    own = said.answers[~is_suggested]
    values = [
        listed("values", accepted, mode=AnswerMode.ACCEPTED, is_answer=False),
        listed("values", said.answers[is_suggested], mode=AnswerMode.ACCEPTED, is_answer=True),
        listed("values", own, mode=_MODES[own["saw_model"]], is_answer=True),
    ]
    every, marks = np.concatenate(values), said.empty_marks
    return {
        "values": every[np.argsort(every["case"], kind="stable")],
        "empty_marks": listed("empty_marks", marks, mode=_MODES[marks["saw_model"]]),
        "numbers": listed("numbers", said.measured),
    }
