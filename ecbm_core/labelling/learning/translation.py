"""`Vocabulary` for many cases at once: between a matrix's columns and a model's arrays.

A model has T outputs: its Y classes, and then the K values of its concepts.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ecbm_core.inference.joint import Joint
from ecbm_core.inference.policies import shown_values
from ecbm_core.predictions.vocabulary import vocabulary_of
from ecbm_core.records.form import CLASS, Form
from ecbm_core.schema import UNKNOWN, Array, Schema


def outputs_of(schema: Schema) -> list[tuple[str, str]]:
    """[T] each output's question and value."""
    concepts = [(concept.name, value) for concept in schema.concepts for value in concept.values]
    return [*((CLASS, name) for name in schema.classes), *concepts]


def owners_of(schema: Schema) -> Array:
    """[T] each output's question: 0 for the class, and 1 + g for a concept."""
    return np.concatenate([np.zeros(len(schema.classes), int), 1 + schema.owner])


class Said(NamedTuple):
    """What a model says of B cases. Where it says nothing, these are UNKNOWN and NaN."""

    value: Array  # [B, Q] as a page or an export would show it
    probability: Array  # [B, Q] of that value
    of_wanted: Array  # [B, Q] the probability of the values that were asked about


class Translation:
    def __init__(self, schema: Schema, asked: Form) -> None:
        vocabulary = vocabulary_of(schema, asked)
        questions = list(asked)
        column_of = {question.name: column for column, question in enumerate(questions)}
        self.schema = schema
        self.owner = owners_of(schema)
        self.column = np.full(len(self.owner), UNKNOWN)  # [T]
        self.value = np.full(len(self.owner), UNKNOWN)  # [T]
        for output, (name, own) in enumerate(outputs_of(schema)):
            today = vocabulary.question.get(name)
            meant = None if today is None else vocabulary.value(today, own)
            if today is not None and meant is not None:
                self.column[output] = column_of[today]
                self.value[output] = asked.by_name[today].value_names.index(meant)
        self._sizes = np.array([len(question.values) for question in questions], int)
        self._starts = np.cumsum(self._sizes) - self._sizes
        known = np.flatnonzero(self.column != UNKNOWN)
        places = self._starts[self.column[known]] + self.value[known]
        shape = len(self.owner), self._sizes.sum()
        self._summed = csr_array((np.ones(len(known)), (known, places)), shape)
        self._counts = np.bincount(places, minlength=shape[1])  # over 1 for merged values
        self._output = np.full(shape[1], UNKNOWN)  # one of each value's outputs
        self._output[places] = known
        self._columns, first = np.unique(self.column[known], return_index=True)
        self._sources = self.owner[known[first]]  # the model's question for each of `_columns`
        self._merged = np.unique(self.column[known[self._counts[places] > 1]])
        self._first_output = np.searchsorted(self.owner, np.arange(1 + len(schema.concepts)))

    def output(self, columns: Array, values: Array) -> Array:
        """An output that stands for each of these values."""
        return self._output[self._starts[columns] + values]

    def allowed(self, labels: Array) -> Array:
        """[B, T] the outputs that labels [B, Q] leave possible."""
        usable = np.where(self._counts[self._places(labels)] > 0, labels, UNKNOWN)
        by_question = np.full((len(labels), len(self._first_output)), UNKNOWN)
        by_question[:, self._sources] = usable[:, self._columns]
        wanted = by_question[:, self.owner]
        return (wanted < 0) | (wanted == self.value)

    def say(self, joint: Joint, evidence: Array, wanted: Array, margin: float) -> Said:
        """Given the answers `evidence` [B, Q]. `wanted` [B, Q] are values to be told about."""
        told = self.told(evidence)
        belief = joint.given(told[:, 1:], told[:, 0])
        predicted = self.schema.best(joint.prediction().concepts)
        concepts = shown_values(self.schema, predicted, belief.concepts, margin)
        shown = self._first_output + np.column_stack([belief.classes.argmax(1), concepts])
        probabilities = np.hstack([belief.classes, belief.concepts]) @ self._summed
        value = np.full(evidence.shape, UNKNOWN)
        value[:, self._columns] = self.value[shown[:, self._sources]]
        for column in self._merged:  # merged values may lead together
            start = self._starts[column]
            value[:, column] = probabilities[:, start : start + self._sizes[column]].argmax(1)

        def probability_of(values: Array) -> Array:
            picked = np.take_along_axis(probabilities, self._places(values), axis=1)
            return np.where((values < 0) | (value < 0), np.nan, picked)

        return Said(value, probability_of(value), probability_of(wanted))

    def _places(self, labels: Array) -> Array:
        return self._starts + np.maximum(labels, 0)

    def told(self, labels: Array) -> Array:
        """[B, 1 + G] in the model's terms. What is not exactly one of its values tells nothing."""
        places = self._places(labels)[:, self._columns]
        is_exact = (labels[:, self._columns] >= 0) & (self._counts[places] == 1)
        own = self._output[places] - self._first_output[self._sources]
        told = np.full((len(labels), len(self._first_output)), UNKNOWN)
        told[:, self._sources] = np.where(is_exact, own, UNKNOWN)
        return told


@lru_cache(maxsize=16)
def translation_of(schema: Schema, asked: Form) -> Translation:
    return Translation(schema, asked)
