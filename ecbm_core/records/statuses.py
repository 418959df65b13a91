"""How far people have got with each case."""

from collections.abc import Set

import numpy as np

from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.statements import Statements
from ecbm_core.schema import Array

STATUSES = ("open", "answered", "accepted", "bulk accepted", "skipped", "flagged")
STATUS_BITS = {status: 1 << place for place, status in enumerate(STATUSES)}


def _is_complete(said: Statements, needed: Set[str]) -> Array:
    """Return [R] whether each review has answered every question that is needed and applies."""
    form = said.form
    answers = said.answers[~form.is_retired[said.answers["value"]]]
    is_answered = np.zeros((len(said.reviews), len(form) + len(form.numbers)), bool)
    is_answered[answers["review"], answers["column"]] = True
    is_answered[said.measured["review"], len(form) + said.measured["column"]] = True
    is_due = np.array([[name in needed for name in (*form.by_name, *form.numbers)]], bool)
    is_due = is_due.repeat(len(said.reviews), 0)
    for column, name in enumerate((*form.by_name, *form.numbers)):
        if each := dependences_of(form).get(name):
            is_due[:, column] &= each.is_on[said.own_values[:, form.column_of[each.parent.name]]]
    return said.is_empty | (is_answered.any(1) & (is_answered | ~is_due).all(1))


def statuses(said: Statements, needed: Set[str]) -> Array:
    """Return [B] the STATUS_BITS of each status that holds for any of a case's reviewers.
    `answered` takes an answer to every question that is `needed` and applies."""
    is_whole = _is_complete(said, needed)
    bits = [0] * len(said.numbers)
    for review, whole in zip(said.latest, is_whole[said.is_latest].tolist(), strict=True):
        bits[review.row] |= (
            STATUS_BITS.get(review.acceptance, STATUS_BITS["answered"] * whole)
            | STATUS_BITS["flagged"] * review.flagged
            | STATUS_BITS["skipped"] * review.skipped
        )
    found = np.array(bits, np.int8)
    others = found & ~STATUS_BITS["skipped"]
    return np.where(others, others, np.where(found, found, STATUS_BITS["open"])).astype(np.int8)


def status_names(bits: int) -> list[str]:
    return [status for status, bit in STATUS_BITS.items() if bits & bit]
