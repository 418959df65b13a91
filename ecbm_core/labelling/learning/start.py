"""Where a refit starts: from nothing, or from the energies of a model that somebody chose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ecbm_core.inference import shrinkage
from ecbm_core.inference.shrinkage import SharedTerms
from ecbm_core.labelling.learning.head import Examples, Head, Penalties
from ecbm_core.model.folder import ENERGIES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.predictions.output_map import OutputMap, outputs_of, owners_of
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Concept, Schema
from ecbm_core.store.answer_matrix import AnswerMatrix

_NEW_VALUE = -4.0  # how far a value that the base lacks starts behind its own, in log odds
_BASE_PENALTY = 0.5  # the least, on each logit of the base's global energy
_BIAS_PENALTY = 0.3

# A question's values, each with the base's output that it starts from, or UNKNOWN.
_Outputs = dict[str, int]


class Strengths(NamedTuple):
    """The penalties that cross-validation chooses."""

    of_concepts: float  # on the weights from the image to the concepts
    of_class: float  # and to the class
    by_class: float = shrinkage.BY_CLASS_PENALTIES[0]  # on the links between concepts and class
    by_component: float = shrinkage.BY_COMPONENT_PENALTY  # and on those among the concepts


DEFAULT_STRENGTHS = Strengths(0.05, 0.05)


@dataclass(frozen=True)
class Start:
    """The outputs of the model to be fitted, and the model that it adapts, if any: its `base`."""

    schema: Schema
    base: Model | None
    source: Array  # [T] the base's output behind each of the schema's, or UNKNOWN
    pi: Array  # [Y, H] logits
    theta: Array  # [Y, H, K] logits

    def of_base(self, features: Array) -> Array:
        """Return the features that the base takes. A general backbone's may follow them."""
        return features[:, : self.base.manifest.energies.features] if self.base else features

    def offsets(self, features: Array) -> Array:
        """Return [B, T] what the base says: -E, and 0 for what it lacks."""
        if self.base is None:
            return np.zeros((len(features), len(self.source)), np.float32)
        logits = -np.hstack(self.base.solver.image_energies(self.of_base(features))).astype(
            np.float32
        )
        return np.where(self.source == UNKNOWN, 0, logits[:, self.source])

    def head(self, examples: Examples, offsets: Array) -> Head:
        """Return the head that a fit to `examples` starts from. It says what the base says, or else
        how common each value is. `offsets` [B, T] are the base's, for typical cases."""
        owner, is_new = owners_of(self.schema), self.source == UNKNOWN
        classes = len(self.schema.classes)
        bias, theta = np.zeros(len(owner)), self.theta
        for question in np.intersect1d(owner[is_new], owner[~is_new]):
            level = logsumexp(offsets[:, (owner == question) & ~is_new], axis=1).mean()
            bias[(owner == question) & is_new] = level + _NEW_VALUE
        if self.base is None:
            is_given = examples.allowed & examples.is_answered(self.schema)[:, owner]
            log_counts = np.log(is_given.sum(0) + 1)
            bias[:classes], theta = log_counts[:classes], theta + log_counts[classes:]
        weights = np.zeros((examples.inputs.shape[1], len(owner)))
        return Head(weights, bias, np.zeros(1 + len(self.schema.concepts)), self.pi, theta)

    def penalties(self, inputs: int, strengths: Strengths) -> Penalties:
        """Spread the strengths over the parameters. However firmly the base is held, what it lacks
        is learned freely."""
        is_new = self.source == UNKNOWN
        classes, components = self.pi.shape
        on_image = np.where(owners_of(self.schema) == 0, strengths.of_class, strengths.of_concepts)
        if self.base:
            on_image[is_new] = np.minimum(on_image, DEFAULT_STRENGTHS.of_concepts)[is_new]
        held = np.where(is_new, 0, _BASE_PENALTY + strengths.of_concepts)  # [T]
        of_class, of_value = held[:classes, None], held[classes:]
        of_both = np.minimum(of_class[..., None], of_value)  # [Y, 1, K]
        terms = SharedTerms(self.schema, self.pi, self.theta).filled(
            pi=np.maximum(shrinkage.PI_PENALTY, of_class),
            by_class=np.maximum(strengths.by_class, components * of_both),
            by_component=np.maximum(strengths.by_component, self.pi.size * of_value),
            by_both=shrinkage.BY_BOTH_PENALTY + of_both,
        )
        return Penalties(
            weights=np.tile(on_image, (inputs, 1)),
            bias=np.where(is_new, _BIAS_PENALTY, strengths.of_concepts),
            gain=np.full(1 + len(self.schema.concepts), 2 + 4 * strengths.of_concepts),
            terms=terms,
        )


def can_be_adapted(model: Model) -> bool:
    return model.manifest.energies.kind == "closed-form"


def _learnable(matrix: AnswerMatrix) -> list[Question]:
    """Return the questions that have an answer. Of the others, a model could only make something
    up."""
    has_answers = (matrix.truth != UNKNOWN).any(0)
    pairs = zip(matrix.questions, has_answers, strict=True)
    return [question for question, answered in pairs if answered and len(question.values) > 1]


def _schema(outputs: dict[str, _Outputs], groups: dict[str, str | None], asked: Form) -> Schema:
    """Return these outputs, with the kinds of the questions that they stand for."""
    concepts = [
        Concept(name=name, values=tuple(values), group=groups.get(name))
        for name, values in outputs.items()
        if name != CLASS
    ]
    plain = Schema(concepts=tuple(concepts), classes=tuple(outputs[CLASS]))
    return OutputMap(plain, asked, None).schema


def from_nothing(matrix: AnswerMatrix) -> Start | None:
    """Start without a model. Return None if no question has an answer to learn from."""
    questions = _learnable(matrix)
    if not questions:
        return None
    outputs = {CLASS: dict.fromkeys(NO_CLASSES, UNKNOWN)}
    outputs |= {each.name: dict.fromkeys(each.value_names, UNKNOWN) for each in questions}
    schema = _schema(outputs, {each.name: each.group for each in questions}, matrix.asked)
    classes = len(schema.classes)
    components = shrinkage.few_components(classes, len(schema.concepts))
    theta = np.tile(shrinkage.unlike_components(schema, components), (classes, 1, 1))
    source = np.full(classes + schema.n_values, UNKNOWN)
    return Start(schema, None, source, np.zeros((classes, components)), theta)


def from_model(base: Model, mapped: OutputMap, matrix: AnswerMatrix) -> Start:
    """Start from the base's questions in their present names, with the values and questions that
    it lacks. `mapped` ties its outputs to the questions that are asked."""
    parts = [part for question in matrix.asked.whole for part in question.parts]
    names = {part.id: part.name for part in parts}
    names |= {value.id: value.name for part in parts for value in part.value_parts}
    own: dict[str, _Outputs] = {}  # by the base's name for a question
    present = {}  # that question's name now, even if it is retired or merged
    for output, ((name, value), ids) in enumerate(
        zip(outputs_of(base.schema), mapped.ids, strict=True)
    ):
        own.setdefault(name, {})[names[ids[1] or 0] if ids else value] = output
        if ids:
            present[name] = names[ids[0]]

    outputs: dict[str, _Outputs] = {}
    for name, values in own.items():
        question = matrix.asked.by_name[mapped.question[name]] if name in mapped.question else None
        if question is None or len(question.values) < 2:
            outputs[present.get(name, name)] = values  # not asked, but it still links the others
            continue
        outputs[question.name] = {}
        for place, value in enumerate(question.value_names):
            behind = {n: output for n, output in values.items() if mapped.value[output] == place}
            # Merged values stay apart, and are summed when shown.
            is_merged = len(behind) > 1 and behind.keys() <= question.spellings.keys()
            outputs[question.name] |= (
                behind if is_merged else {value: min(behind.values(), default=UNKNOWN)}
            )
    for question in _learnable(matrix):
        if question.name not in mapped.source:
            outputs[question.name] = dict.fromkeys(question.value_names, UNKNOWN)

    groups = {present.get(each.name, each.name): each.group for each in base.schema.concepts}
    schema = _schema(
        outputs, groups | {each.name: each.group for each in matrix.questions}, matrix.asked
    )
    source = np.array([outputs[name][value] for name, value in outputs_of(schema)])
    return Start(schema, base, source, *_global_energy(base, schema, source))


def _global_energy(base: Model, schema: Schema, source: Array) -> tuple[Array, Array]:
    """Return the base's global energy for the new outputs. A new class starts as the average of the
    others, and a new value as an average value."""
    arrays = read_arrays(base.folder, ENERGIES)
    pi, theta = arrays["pi_logits"].astype(float), arrays["theta_logits"].astype(float)
    if base.schema.concepts:
        theta -= (base.schema.per_concept(theta) / base.schema.sizes)[..., base.schema.owner]
    classes, values = np.split(source, [len(schema.classes)])
    # UNKNOWN is -1, so it picks what is appended here.
    pi = np.concatenate([pi, pi.mean(0, keepdims=True)])
    theta = np.concatenate([theta, theta.mean(0, keepdims=True)])
    theta = np.pad(theta, [(0, 0), (0, 0), (0, 1)])
    values = np.where(values == UNKNOWN, UNKNOWN, values - len(base.schema.classes))
    return pi[classes], theta[classes][..., values]
