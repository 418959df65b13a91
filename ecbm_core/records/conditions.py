"""Questions that apply only when another has certain values.

A question has at most one such parent, so the conditions form trees. A question is switched off
when its parent has another value, or is switched off itself. While the parent has no value, it is
undecided.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import SchemaError
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, YES, Question, label_of
from ecbm_core.schema import Array, readable


class Dependence(NamedTuple):
    """A condition as it holds now, after any renaming, merging and retiring."""

    child: Question
    parent: Question
    values: tuple[str, ...]  # of the parent, which switch the child on
    is_on: Array  # the same, by a value's id

    def in_words(self) -> str:
        """Return a phrase such as `margin is indistinct or spiculated`."""
        if self.parent.is_tick and self.values == (YES,):
            return f"{readable(self.parent.asked_as)} includes {self.parent.name_in_group}"
        return f"{readable(self.parent.name or 'class')} is {' or '.join(self.values)}"


def _dependence(form: Form, child: Question) -> Dependence | None:
    """Return None where there is no condition, or where its parent is no longer asked."""
    parent = child.only_if and form.question_by_id.get(int(child.only_if.question))
    if not (child.only_if and parent) or parent.retired:
        return None
    wanted = {form.whole.remaining[int(each)] for each in child.only_if.values}
    on = {value.id: value.name for value in parent.values if value.id in wanted}
    is_on = form.table_by_id(dict.fromkeys(on, 1), 0).astype(bool)
    return Dependence(child, parent, tuple(on.values()), is_on)


@lru_cache(maxsize=32)
def dependences_of(form: Form) -> dict[str, Dependence]:
    """Return each condition by the name of its question, with parents before their children.
    Raise a SchemaError if some questions depend on each other."""
    waiting = {q.name: each for q in form.everything if (each := _dependence(form, q))}
    found: dict[str, Dependence] = {}
    while waiting:
        ready = [name for name, each in waiting.items() if each.parent.name not in waiting]
        if not ready:
            names = dict.fromkeys(f"“{each.child.asked_as}”" for each in waiting.values())
            raise SchemaError(f"The conditions of {' and '.join(names)} go round in a circle.")
        found |= {name: waiting.pop(name) for name in ready}
    return found


def check_conditions(form: Form) -> None:
    """Raise a SchemaError unless the form's conditions can be followed."""
    if CLASS in dependences_of(form):
        raise SchemaError("The class applies to every case, so it can't have a condition.")


def why_not_applicable(form: Form, question: Question) -> str:
    """Return a sentence that gives a question's condition."""
    condition = dependences_of(form)[question.name].in_words()
    return f"“{label_of(question.asked_as)}” applies only if {condition}."


def switched_off(form: Form, values: Mapping[str, str | None]) -> set[str]:
    """Return the questions that do not apply to a case with these values, by name."""
    off: set[str] = set()
    for name, each in dependences_of(form).items():
        if each.parent.name in off or values.get(each.parent.name) not in (None, *each.values):
            off.add(name)
    return off


def switched_off_where(form: Form, values: Array) -> dict[str, Array]:
    """Return, by the name of each question that has a condition, [B] the rows of `values` in which
    it is switched off. `values` [B, Q] are ids, with 0 for none."""
    off: dict[str, Array] = {}
    for name, each in dependences_of(form).items():
        of_parent = values[:, form.column_of[each.parent.name]]
        above = off.get(each.parent.name, np.False_)
        off[name] = above | ((of_parent != 0) & ~each.is_on[of_parent])
    return off
