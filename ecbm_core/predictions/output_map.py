"""Which of a form's values each of a model's outputs stands for.

A model has T outputs: its Y classes, and then the K values of its G concepts. A form has Q
questions with V values in all. A model goes on helping when those are renamed or merged, and what
it says of anything retired is left out. Pages, exports, reports and refits all read a model through
this map.
"""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ecbm_core.data.kinds import with_kinds
from ecbm_core.inference.joint import Joint, Marginals
from ecbm_core.inference.policies import shown_values
from ecbm_core.inference.posterior import Posterior
from ecbm_core.records.form import Form
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.records.questions import CLASS
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.schema import UNKNOWN, Array, Decision, Schema, median
from ecbm_core.storage.recent import cached_property


def outputs_of(schema: Schema) -> list[tuple[str, str]]:
    """Return [T] each output's question and value, in the model's own names."""
    return [*((CLASS, name) for name in schema.classes), *schema.value_names]


def owners_of(schema: Schema) -> Array:
    """Return [T] each output's question: 0 for the class, and 1 + g for a concept."""
    return np.concatenate([np.zeros(len(schema.classes), int), 1 + schema.owner])


class Shown(NamedTuple):
    """What a model says of B cases."""

    value: Array  # [B, Q] each question's value, by its place; UNKNOWN where it says nothing
    probabilities: Array  # [B, V]
    outputs: Array  # [B, 1 + G] the same values, by their places among the model's own


class OutputMap:
    """Ties the outputs of a model's `schema` to a form's values. `edition` is that of the form
    whose names the model has; None is the present one. `decision` is in the form's names.

    Its own `schema` is the model's as the project sees it: with the form's conditions and order,
    and the project's decision. Any model's joint can follow those, so make joints with this one.
    """

    def __init__(
        self, schema: Schema, form: Form, edition: int | None, decision: Decision | None = None
    ) -> None:
        self.form = form
        self.owner = owners_of(schema)
        outputs = outputs_of(schema)
        self.ids = [form.known_ids(*names, edition) for names in outputs]  # [T]

        # By the form's question: the model's that stands for it. Of two that have been merged,
        # that is the one which remains.
        self.source: dict[str, str] = {}
        for name in [CLASS] * schema.has_classes + list(schema.names):
            part = form.part_named(name, edition)
            question = part and form.question_by_id.get(part.id)
            if part and question and (question.id == part.id or question.name not in self.source):
                self.source[question.name] = name
        self.question = {own: name for name, own in self.source.items()}

        self.column = np.full(len(outputs), UNKNOWN)  # [T]
        self.value = np.full(len(outputs), UNKNOWN)  # [T]
        self._values: dict[str, dict[str, str]] = {name: {} for name in self.source}
        for output, ((name, own), ids) in enumerate(zip(outputs, self.ids, strict=True)):
            if name in self.question and ids and ids[1] in form.value_by_id:
                self.column[output], self.value[output] = form.columns[ids[0]], form.places[ids[1]]
                self._values[self.question[name]][own] = form.value_names[ids[1]]
        # Whether the model's own sentences hold no former or retired name.
        self.is_verbatim = all(
            self._values.get(name, {}).get(own) == own and self.source[name] == name
            for name, own in outputs[not schema.has_classes :]
        )

        self.sizes = np.array([len(question.values) for question in form], int)  # [Q]
        self.starts = np.cumsum(self.sizes) - self.sizes  # [Q] among the V
        known = np.flatnonzero(self.column != UNKNOWN)
        self.place = np.full(len(outputs), UNKNOWN)  # [T] among the V
        self.place[known] = self.starts[self.column[known]] + self.value[known]
        # [V] how many outputs stand for each value: over 1 if values have been merged
        self._counts = np.bincount(self.place[known], minlength=self.sizes.sum())
        self._output = np.full(self.sizes.sum(), UNKNOWN)  # [V] one of each value's outputs
        self._output[self.place[known]] = known
        self._further = known[self._output[self.place[known]] != known]  # and the other outputs
        self._columns, first = np.unique(self.column[known], return_index=True)
        self._sources = self.owner[known[first]]  # the model's question for each of `_columns`
        self._first_output = np.searchsorted(self.owner, np.arange(1 + len(schema.concepts)))
        self.schema = self._as_seen(schema, decision)
        # The columns whose value is read off the form's probabilities, and not the model's: merged
        # values may lead together, and the form may have its values in another order.
        is_ordered = [self.schema.class_is_ordered, *(c.ordered for c in self.schema.concepts)]
        self._in_order = {column for column, question in enumerate(form) if question.ordered}
        has_order = self._columns[np.array(is_ordered)[self._sources]]
        self._summed_first = {*self.column[self._further], *self._in_order.difference(has_order)}

    def _as_seen(self, schema: Schema, decision: Decision | None) -> Schema:
        def meaning(name: str, value: str) -> tuple[str, str] | None:
            question = self.question.get(name)
            meant = None if question is None else self.value_name(question, value)
            return None if question is None or meant is None else (question, meant)

        has_values = any(len(question.values) > 1 for question in self.form)
        if has_values and (schema_of(self.form).has_kinds or schema.has_kinds):
            schema = with_kinds(
                schema.concepts, schema.classes, like=schema_of(self.form), meaning=meaning
            )
        positive = decision and self.models_values(CLASS, decision.positive[0])
        if decision and positive and len(positive) < len(schema.classes):
            return schema.deciding(decision.model_copy(update={"positive": tuple(positive)}))
        return schema.deciding(None)

    @cached_property
    def digest(self) -> str:
        """A checksum of which value each output stands for, and of how one is chosen."""
        rules = (
            self.schema.model_dump_json() if self.schema.has_kinds or self.schema.threshold else ""
        )
        return f"{zlib.crc32(self.place.tobytes() + rules.encode()):08x}"

    @cached_property
    def _value_ids(self) -> Array:
        return np.array([value.id for question in self.form for value in question.values], np.int32)

    def ids_of(self, values: Array, columns: Array | slice = slice(None)) -> Array:
        """Return the ids of values [B, Q] that are given by their places; 0 for UNKNOWN."""
        return np.where(
            values < 0, 0, self._value_ids[self.starts[columns] + np.maximum(values, 0)]
        )

    def value_name(self, question: str, models_value: str) -> str | None:
        """Return the value of the form's question that one of the model's stands for."""
        return self._values.get(question, {}).get(models_value)

    def models_values(self, question: str, value: str | None) -> list[str]:
        """Return the model's values behind one of the form's: several, if they have been merged."""
        return [own for own, meant in self._values.get(question, {}).items() if meant == value]

    def output(self, columns: Array, values: Array) -> Array:
        """Return an output that stands for each of these values."""
        return self._output[self.starts[columns] + values]

    def _places(self, labels: Array) -> Array:
        return self.starts + np.maximum(labels, 0)

    def allowed(self, labels: Array) -> Array:
        """Return [B, T] the outputs that labels [B, Q] leave possible."""
        usable = np.where(self._counts[self._places(labels)] > 0, labels, UNKNOWN)
        by_question = np.full((len(labels), len(self._first_output)), UNKNOWN)
        by_question[:, self._sources] = usable[:, self._columns]
        wanted = by_question[:, self.owner]
        return (wanted < 0) | (wanted == self.value)

    def told(self, labels: Array) -> Array:
        """Return labels [B, Q] in the model's terms, [B, 1 + G]. One that is not exactly one of its
        values tells it nothing."""
        places = self._places(labels)[:, self._columns]
        is_exact = (labels[:, self._columns] >= 0) & (self._counts[places] == 1)
        own = self._output[places] - self._first_output[self._sources]
        told = np.full((len(labels), len(self._first_output)), UNKNOWN)
        told[:, self._sources] = np.where(is_exact, own, UNKNOWN)
        told[:, 1:] = self.schema.possible(told[:, 1:], told[:, 0])
        return told

    def for_model(self, answers: Mapping[str, str | None]) -> dict[str, str | None]:
        """Return one case's answers in the model's names, with None for those that tell nothing."""
        told = {}
        for question in answers.keys() & self.source.keys():
            values = self.models_values(question, answers[question])
            told[self.source[question]] = values[0] if len(values) == 1 else None
        if self.schema.conditions:
            places = self.schema.encode({name: told[name] for name in told.keys() - {CLASS}})
            known = self.schema.class_index(name) if (name := told.get(CLASS)) else UNKNOWN
            for g in np.flatnonzero(self.schema.possible(places, known) != places):
                told[self.schema.names[g]] = None
        return told

    def lacks_class(self, labels: Array) -> Array:
        """Return [B] whether labels [B, Q] give a class that the model has no output for."""
        if CLASS not in self.form:
            return np.zeros(len(labels), bool)
        return (labels[:, 0] >= 0) & (self._counts[np.maximum(labels[:, 0], 0)] == 0)

    def summed(self, belief: Marginals) -> Array:
        """Return [B, V] the probability of each of the form's values."""
        own = np.hstack([belief.classes, belief.concepts, np.zeros((len(belief.classes), 1))])
        summed = own[:, self._output]  # UNKNOWN is -1, so it picks the zeros
        for output in self._further:
            summed[:, self.place[output]] += own[:, output]
        return summed

    def _shown(self, belief: Marginals, concepts: Array) -> Shown:
        classes = self.schema.best_class(belief.classes)
        outputs = np.column_stack([classes, self.schema.applicable(concepts, classes)])
        value = np.full((len(outputs), len(self.sizes)), UNKNOWN)
        value[:, self._columns] = np.where(
            outputs == UNKNOWN, UNKNOWN, self.value[self._first_output + outputs]
        )[:, self._sources]
        probabilities = self.summed(belief)
        for column in self._summed_first:
            own = probabilities[:, self.starts[column] :][:, : self.sizes[column]]
            if column == 0 and self.schema.threshold:  # which has settled whether it is positive
                positive = self.value[self.schema.is_positive.argmax()]
                own = own * ((np.arange(own.shape[1]) == positive) == (value[:, :1] == positive))
            leading = median(own) if column in self._in_order else own.argmax(1)
            value[:, column] = np.where(value[:, column] == UNKNOWN, UNKNOWN, leading)
        return Shown(value, probabilities, outputs)

    def unaided(self, prediction: Marginals) -> Shown:
        """Return what the model says without any answer."""
        return self._shown(prediction, self.schema.best(prediction.concepts))

    def given(self, joint: Joint, unaided: Shown, evidence: Array, margin: float) -> Shown:
        """Return what the model says given the answers `evidence` [B, Q]. A value gives way only to
        one that leads it by `margin`."""
        told = self.told(evidence)
        if (told == UNKNOWN).all():
            return unaided
        belief = joint.given(told[:, 1:], told[:, 0])
        concepts = shown_values(self.schema, unaided.outputs[:, 1:], belief.concepts, margin)
        return self._shown(belief, concepts)

    def probability_of(self, shown: Shown, values: Array) -> Array:
        """Return [B, Q] the probability of some values; NaN where they or the model's are
        unknown."""
        picked = np.take_along_axis(shown.probabilities, self._places(values), axis=1)
        return np.where((values < 0) | (shown.value < 0), np.nan, picked)

    def without_concepts(self, shown: Shown, rows: Array) -> Shown:
        """Return the same with no concept's value in the `rows` [B] that are True."""
        is_concept = np.ones(len(self.sizes), bool)
        is_concept[self._columns[self._sources == 0]] = False
        return shown._replace(value=np.where(rows[:, None] & is_concept, UNKNOWN, shown.value))

    def moved(self, shown: Shown, unaided: Shown) -> Array:
        """Return [B, Q] whether answers have changed the model's value."""
        has_moved = np.zeros(shown.value.shape, bool)
        has_moved[:, self._columns] = (shown.outputs != unaided.outputs)[:, self._sources]
        return has_moved

    def probabilities(self, posterior: Posterior) -> dict[str, dict[str, float]]:
        """Return, by question, the probability of each value that the model knows."""
        summed = self.summed(posterior.belief)[0].tolist()
        return {
            name: {value: summed[v] for value, v in places} for name, places in self._known.items()
        }

    def class_probabilities(self, posterior: Posterior) -> dict[str, float]:
        """Return `probabilities` for the class alone, which is quicker on a long form."""
        summed = self.summed(posterior.belief)[0].tolist()
        return {value: summed[v] for value, v in self._known[CLASS]}

    @cached_property
    def _known(self) -> dict[str, list[tuple[str, int]]]:
        return {
            question.name: [
                (value, v) for v, value in enumerate(question.value_names, start) if self._counts[v]
            ]
            for question, start in zip(self.form, self.starts.tolist(), strict=True)
            if question.name in self.source
        }

    def labels(self, posterior: Posterior) -> Labels:
        """Return the values that one case's posterior shows, by question."""
        shown = self._shown(posterior.belief, posterior.shown[None])
        if not posterior.is_described:
            shown = self.without_concepts(shown, np.ones(1, bool))
        sources = posterior.sources | {CLASS: posterior.class_source}
        by_column = [sources.get(self.source.get(name, CLASS)) for name in self.form.by_name]
        return self.as_labels(shown, np.array([by_column], object))[0]

    def as_labels(self, shown: Shown, sources: Array) -> list[Labels]:
        """Return each case's values by question, with their `sources` [B, Q]."""
        probabilities = self.probability_of(shown, shown.value).round(4).tolist()
        return [
            {
                question.name: Label(question.value_names[value], source, probability)
                for question, value, source, probability in zip(self.form, *row, strict=True)
                if value != UNKNOWN
            }
            for row in zip(shown.value.tolist(), sources.tolist(), probabilities, strict=True)
        ]


@lru_cache(maxsize=16)
def output_map(
    schema: Schema, form: Form, edition: int | None = None, decision: Decision | None = None
) -> OutputMap:
    return OutputMap(schema, form, edition, decision)
