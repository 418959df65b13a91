"""The final label of each question on each case.

A final label is an outcome that a table gave; else the adjudicated value; else the one that people
answered; else one that they accepted; else the model's. There is none where the strongest of these
differ, where people could not tell, or where the question does not apply. One case is a batch of
one, so a page and an export can't disagree.
"""

import zlib
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ecbm_core.records.conditions import dependences_of, switched_off_where
from ecbm_core.records.form import Form
from ecbm_core.records.questions import ANYTHING, Question
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.records.statements import FOREIGN, NO_VALUE, Statements
from ecbm_core.schema import Array

ADJUDICATED = "adjudicated"


class LabelSource(IntEnum):
    NONE = 0
    MODEL = 1
    NOT_APPLICABLE = 2
    CANT_TELL = 3
    DISPUTED = 4
    BULK_ACCEPTED = 5
    ACCEPTED = 6
    ANSWERED = 7
    ADJUDICATED = 8
    REFERENCE = 9


SOURCE_NAMES = np.array([each.name.lower().replace("_", " ") for each in LabelSource], object)
SOURCE_NAMES[LabelSource.CANT_TELL] = "cant_tell"


@dataclass(frozen=True, eq=False)
class FinalLabels:
    """Each array is [B, Q]: by case, and by question of the project's whole form."""

    form: Form
    value: Array  # an id, or NO_VALUE
    source: Array  # a LabelSource
    probability: Array  # NaN where there is none
    is_answered: Array  # somebody chose a value
    cant_tell: Array  # somebody said that they can't tell
    differ: Array  # people gave different answers, whether or not that has been settled
    is_empty: Array  # [B] somebody found nothing to describe
    # [B, C] for each of the form's conditions: what people or a table said implies that it holds
    is_backed: Array

    @property
    def is_unsettled(self) -> Array:
        """Whether people differ, and nobody has adjudicated."""
        return self.differ & (self.source != LabelSource.ADJUDICATED)

    def with_model(self, value: Array, probability: Array) -> "FinalLabels":
        """Return these labels with the model's values where people have said nothing."""
        value, source = filled_in(self.form, self.value, self.source, self.is_backed, value)
        probability = np.where(source == LabelSource.MODEL, probability, self.probability)
        return replace(self, value=value, source=source, probability=probability)

    def label(self, row: int, column: int) -> Label:
        probability = float(self.probability[row, column])
        value, source = self.value[row, column], SOURCE_NAMES[self.source[row, column]]
        return Label(
            self.form.value_names[value], source, None if np.isnan(probability) else probability
        )

    def of_row(self, row: int) -> Labels:
        """Return one case's labels by question, less those whose source is `none`."""
        columns = enumerate(self.form.by_name)
        return {name: self.label(row, q) for q, name in columns if self.source[row, q]}

    def questions_where(self, holds: Array) -> list[str]:
        """Return the names of the questions for which one row of an array is True."""
        return [name for name, each in zip(self.form.by_name, holds, strict=True) if each]

    def stamp(self, row: int) -> int:
        """Return a number that changes when one of a case's values does."""
        return zlib.crc32(self.value[row][self.value[row] != NO_VALUE].astype("<i4"))


def falls_to_model(source: Array, predicted: Array) -> Array:
    """Return where a label is the model's: it has a value, and people have none and no dispute."""
    return (source == LabelSource.NONE) & (predicted != NO_VALUE)


def filled_in(
    form: Form, value: Array, source: Array, is_backed: Array, predicted: Array
) -> tuple[Array, Array]:
    """Return [B, Q] people's values and sources with the `predicted` values in the gaps, as far as
    the form's conditions allow. No prediction switches off what people have said."""
    predicted = predicted.copy()
    children = [each for name, each in dependences_of(form).items() if name in form]
    for place, each in enumerate(dependences_of(form).values()):
        of_parent = predicted[:, form.column_of[each.parent.name]]
        of_parent[is_backed[:, place] & ~each.is_on[of_parent]] = NO_VALUE
    is_models = falls_to_model(source, predicted)
    value = np.where(is_models, predicted, value)
    source = np.where(is_models, np.int8(LabelSource.MODEL), source)
    for each in children:
        child, parent = form.column_of[each.child.name], form.column_of[each.parent.name]
        is_open = (source[:, child] <= LabelSource.MODEL) & ~each.is_on[value[:, parent]]
        is_off = (value[:, parent] != NO_VALUE) | (source[:, parent] == LabelSource.NOT_APPLICABLE)
        value[is_open, child], source[is_open, child] = NO_VALUE, LabelSource.NONE
        is_off &= ~each.is_on[value[:, parent]] & (source[:, child] <= LabelSource.CANT_TELL)
        source[is_off, child] = LabelSource.NOT_APPLICABLE
    return value, source


def _votes(said: Statements, entries: Array) -> tuple[Array, Array]:
    """Return [B, Q] one of the values of each cell's entries, and whether another differs."""
    cells = said.cells(entries)
    value = np.full((len(said.numbers), len(said.form)), NO_VALUE, np.int32)
    value[cells] = entries["value"]
    differ = np.zeros(value.shape, bool)
    differ[said.cells(entries[value[cells] != entries["value"]])] = True
    return value, differ


def peoples_labels(said: Statements) -> FinalLabels:
    """Return the final labels as far as people decide them."""
    answers, accepted = said.latest_of(said.answers), said.latest_of(said.accepted)
    chosen = answers[answers["value"] != NO_VALUE]
    in_bulk = np.array([each.acceptance == "bulk accepted" for each in said.reviews], bool)
    by_time = np.argsort(np.argsort([each.accepted_at for each in said.reviews], kind="stable"))
    accepted = accepted[np.argsort(by_time[accepted["review"]], kind="stable")]
    is_bulk = in_bulk[accepted["review"]]

    shape = len(said.numbers), len(said.form)
    value, source = np.full(shape, NO_VALUE, np.int32), np.zeros(shape, np.int8)
    probability = np.full(shape, np.nan)
    differ, opinion = np.zeros(shape, bool), np.full(shape, NO_VALUE, np.int32)
    weakest_first = {
        LabelSource.BULK_ACCEPTED: accepted[is_bulk],
        LabelSource.ACCEPTED: accepted[~is_bulk],
        LabelSource.ANSWERED: chosen,
    }
    for kind, entries in weakest_first.items():
        if not len(entries):
            continue
        cells = said.cells(entries)
        voted, is_split = (each[cells] for each in _votes(said, entries))
        value[cells] = np.where(is_split, NO_VALUE, voted)
        source[cells] = np.where(is_split, LabelSource.DISPUTED, kind)
        # Of an accepted value, it is what was on the screen of whoever accepted it last.
        sure = 1.0 if kind == LabelSource.ANSWERED else entries["probability"]
        probability[cells] = np.where(is_split, np.nan, sure)
        if kind != LabelSource.BULK_ACCEPTED:  # which can be done without seeing the case
            differ[cells] |= is_split | ((opinion[cells] != NO_VALUE) & (opinion[cells] != voted))
            opinion[cells] = voted
    is_answered, cant_tell = np.zeros(shape, bool), np.zeros(shape, bool)
    is_answered[said.cells(chosen)] = True
    cant_tell[said.cells(answers[answers["value"] == NO_VALUE])] = True
    differ |= cant_tell & is_answered  # the value stands, but an adjudicator should see it
    source[cant_tell & (source == LabelSource.NONE)] = LabelSource.CANT_TELL
    is_empty = np.zeros(len(value), bool)
    is_empty[said.rows[said.is_empty & said.is_latest]] = True
    for row, each in said.settled_empty.items():
        is_empty[row] = each.value == ANYTHING.values[1].id
    is_backed = np.zeros((len(value), len(dependences_of(said.form))), bool)
    flags = is_answered, cant_tell, differ, is_empty, is_backed
    final = FinalLabels(said.form, value, source, probability, *flags)
    _apply_empty(final, said)
    _apply_settlements(final, said)
    _apply_conditions(final, said)
    return final


def _clear(final: FinalLabels, cells: Array | tuple[Array, int], source: LabelSource) -> None:
    final.value[cells], final.source[cells], final.probability[cells] = NO_VALUE, source, np.nan
    if source != LabelSource.CANT_TELL:
        final.differ[cells] = source == LabelSource.DISPUTED


def _apply_empty(final: FinalLabels, said: Statements) -> None:
    """Where somebody found nothing to describe, no question applies, and no outcome is predicted.
    Another person's value is then in dispute, until somebody settles whether there is anything."""
    if final.is_empty.any():
        cells = final.is_empty[:, None] & ~(final.form.is_outcome & final.is_answered)
        is_opposed = final.differ | (final.source >= LabelSource.ACCEPTED)
        is_opposed[list(said.settled_empty)] = False
        _clear(final, cells & ~is_opposed, LabelSource.NOT_APPLICABLE)
        _clear(final, cells & is_opposed, LabelSource.DISPUTED)


def _apply_settlements(final: FinalLabels, said: Statements) -> None:
    """Put in what stands above any reader's word: adjudications, and the outcomes from tables."""
    for each in said.settlements:
        if final.is_empty[each.row] and each.row in said.settled_empty:
            continue
        cell = each.row, each.column
        final.value[cell], final.source[cell] = each.value, LabelSource.ADJUDICATED
        final.probability[cell] = np.nan if each.value == NO_VALUE else 1.0
    for name in said.outcomes.keys() & said.form.by_name.keys():
        listed = said.outcomes[name]
        cells = listed != NO_VALUE, said.form.column_of[name]
        _clear(final, cells, LabelSource.REFERENCE)
        final.value[cells] = np.maximum(listed[cells[0]], NO_VALUE)
        final.probability[cells] = np.where(listed[cells[0]] == FOREIGN, np.nan, 1.0)


def _apply_conditions(final: FinalLabels, said: Statements) -> None:
    """Leave no value where its question is switched off.

    Whoever answers a question says that it applies, and so does a table that gives an outcome. If a
    person's value switches it off, that value is in dispute. A question below one without a value
    shares its source.
    """
    form, value, source = final.form, final.value, final.source
    conditions = list(enumerate(dependences_of(form).values()))
    is_given = {each.child.name: _is_given(final, said, each.child) for _, each in conditions}
    has_word = {
        name: source[:, form.column_of[name]] >= LabelSource.DISPUTED if name in form else given
        for name, given in is_given.items()
    }
    for place, (child, parent, _, is_on) in reversed(conditions):
        column = form.column_of[parent.name]
        final.is_backed[:, place] = has_word[child.name]
        is_peoples = (source[:, column] >= LabelSource.BULK_ACCEPTED) & ~is_on[value[:, column]]
        is_opposed = is_given[child.name] & is_peoples & (source[:, column] <= LabelSource.ANSWERED)
        _clear(final, (is_opposed, column), LabelSource.DISPUTED)
        if parent.name in is_given:
            is_given[parent.name] = is_given[parent.name] | is_given[child.name]
            has_word[parent.name] = has_word[parent.name] | has_word[child.name]
    for name, is_off in switched_off_where(form, value).items():
        if name not in form:
            continue
        column, parent = form.column_of[name], dependences_of(form)[name].parent
        above = source[:, form.column_of[parent.name]]
        is_left = (source[:, column] == LabelSource.NONE) & (above != LabelSource.NONE)
        is_left &= value[:, form.column_of[parent.name]] == NO_VALUE
        source[is_left, column] = np.where(
            above[is_left] > LabelSource.DISPUTED, LabelSource.CANT_TELL, above[is_left]
        )
        _clear(final, (is_off, column), LabelSource.NOT_APPLICABLE)


def _is_given(final: FinalLabels, said: Statements, question: Question) -> Array:
    """Return [B] whether somebody answered a question, or a table gave it."""
    if question.name in final.form:
        column = final.form.column_of[question.name]
        return final.is_answered[:, column] | (final.source[:, column] >= LabelSource.ADJUDICATED)
    _, counts = said.measurements_of(question.name)
    return (counts > 0) | ~np.isnan(said.outcomes.get(question.name, np.nan))


def final_numbers(said: Statements, final: FinalLabels) -> dict[str, tuple[Array, Array]]:
    """Return, by the name of each question that asks for one, [B] its numbers and their sources.
    People's measurements never agree exactly, so theirs is the mean. NaN stands for none."""
    found, off = {}, switched_off_where(final.form, final.value)
    latest = said.measured[said.is_latest[said.measured["review"]]]
    for place, (name, question) in enumerate(final.form.numbers.items()):
        number, counts = said.measurements_of(name)
        source = np.zeros(len(number), np.int8)
        source[said.cells(latest[latest["column"] == place])[0]] = LabelSource.CANT_TELL
        if each := dependences_of(final.form).get(name):
            above = final.source[:, final.form.column_of[each.parent.name]]
            source[above == LabelSource.CANT_TELL] = LabelSource.CANT_TELL
        source[counts > 0] = LabelSource.ANSWERED
        if question.is_outcome:
            is_listed = ~np.isnan(said.outcomes[name])
            number[is_listed] = said.outcomes[name][is_listed]
            source[is_listed] = LabelSource.REFERENCE
        is_off = off.get(name, False) | (final.is_empty & (source < LabelSource.REFERENCE))
        is_opposed = final.is_empty & (source == LabelSource.ANSWERED)
        is_opposed[list(said.settled_empty)] = False
        number[is_off], source[is_off] = np.nan, LabelSource.NOT_APPLICABLE
        source[is_opposed] = LabelSource.DISPUTED
        found[name] = number, source
    return found
