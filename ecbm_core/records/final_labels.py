"""The final label of each question on each case, and each case's status.

A final label is the adjudicated value; else the one that people answered; else one that they
accepted; else the model's. Where the strongest of these differ, there is none. One case is a batch
of one, so a page and an export can't disagree.
"""

import zlib
from collections.abc import Set
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ecbm_core.records.form import Form
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import Array

STATUSES = ("open", "answered", "accepted", "bulk accepted", "skipped", "flagged")
STATUS_BITS = {status: 1 << place for place, status in enumerate(STATUSES)}
ADJUDICATED = "adjudicated"


class LabelSource(IntEnum):
    NONE = 0
    MODEL = 1
    DISPUTED = 2
    BULK_ACCEPTED = 3
    ACCEPTED = 4
    ANSWERED = 5
    ADJUDICATED = 6


SOURCE_NAMES = np.array([each.name.lower().replace("_", " ") for each in LabelSource], object)


@dataclass(frozen=True, eq=False)
class FinalLabels:
    """Each array is [B, Q]: by case, and by question of the project's whole form."""

    form: Form
    value: Array  # an id, or NO_VALUE
    source: Array  # a LabelSource
    probability: Array  # NaN where there is none
    is_answered: Array  # somebody chose a value
    cant_tell: Array  # somebody said that they can't tell
    differ: Array  # people stand behind different values, whether or not that has been settled

    @property
    def is_unsettled(self) -> Array:
        """Whether people differ, and nobody has adjudicated."""
        return self.differ & (self.source != LabelSource.ADJUDICATED)

    def with_model(self, value: Array, probability: Array) -> "FinalLabels":
        """Return these labels with the model's values where people have said nothing."""
        is_models = falls_to_model(self.source, value)
        return replace(
            self,
            value=np.where(is_models, value, self.value),
            source=np.where(is_models, LabelSource.MODEL, self.source),
            probability=np.where(is_models, probability, self.probability),
        )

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
    for each in said.settlements:
        cell = each.row, each.column
        value[cell], source[cell] = each.value, LabelSource.ADJUDICATED
        probability[cell] = np.nan if each.value == NO_VALUE else 1.0

    is_answered, cant_tell = np.zeros(shape, bool), np.zeros(shape, bool)
    is_answered[said.cells(chosen)] = True
    cant_tell[said.cells(answers[answers["value"] == NO_VALUE])] = True
    return FinalLabels(said.form, value, source, probability, is_answered, cant_tell, differ)


def statuses(said: Statements, needed: Set[str]) -> Array:
    """Return [B] the STATUS_BITS of each status that holds for any of a case's reviewers.
    `answered` takes an answer to every question that is `needed`."""
    is_needed = np.array([name in needed for name in said.form.by_name], float)
    of_review, size = said.answers["review"], len(said.reviews)
    is_whole = np.bincount(of_review, is_needed[said.answers["column"]], size) == len(needed)
    is_whole &= np.bincount(of_review, minlength=size) > 0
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
