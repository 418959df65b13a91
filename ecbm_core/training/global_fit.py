"""Step 1 of training: fit the closed-form global energy to the labels alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from ecbm_core.inference import shrinkage
from ecbm_core.inference.joint import keep_class, logsumexp
from ecbm_core.inference.shrinkage import SharedTerms, Terms, log_normalised
from ecbm_core.schema import UNKNOWN, Array, Schema
from ecbm_core.training.ridge import minimise

_STEPS = 60
_FOLDS = 4
_MOST_IMAGES = 20_000
_IMAGES_FOR_PENALTY = 1000


class GlobalEnergy(NamedTuple):
    """The distribution of the labels, as logarithms."""

    classes: Array  # [Y] p(y)
    pi: Array  # [Y, H]
    theta: Array  # [Y, H, K]


def base_rates(schema: Schema, classes: Array) -> Array:
    """[Y] the log of each class's share among the labels `classes` [N], with one added to each."""
    counts = np.bincount(classes[classes != UNKNOWN], minlength=len(schema.classes))
    return log_softmax(np.log(counts + 1))


def _is_given_per_class(concepts: Array, classes: Array) -> bool:
    """Whether all images of a class have the same concepts, as in CUB."""
    distinct = np.unique(np.column_stack([concepts, classes]), axis=0)
    return len(distinct) <= len(np.unique(classes))


def _choose_components(concepts: Array, classes: Array) -> int:
    """Return a number from 2 to 16, which grows with the images of a class."""
    n_classes = len(np.unique(classes))
    fewest = max(2, shrinkage.few_components(n_classes, concepts.shape[1]))
    return int(np.clip(len(classes) / n_classes / 40, fewest, 16))


def fit_global(
    schema: Schema, concepts: Array, classes: Array, components: int | None, seed: int
) -> GlobalEnergy:
    """Fit to the labels `concepts` [N, G] and `classes` [N], summing over unknown ones.

    Concepts that are given per class are counted, since there is nothing to share. Otherwise the
    terms of inference/shrinkage.py are fitted, with a penalty that cross-validation chooses.
    With `components=None`, their number is chosen from the labels.
    """
    if not schema.has_classes:
        classes = np.zeros_like(classes)
    if _is_given_per_class(concepts, classes):
        return _Labels.of(schema, concepts, classes).counted(components or 1)
    components = components or _choose_components(concepts, classes)
    rows = np.random.default_rng(seed).permutation(len(classes))[:_MOST_IMAGES]
    labels = _Labels.of(schema, concepts[rows], classes[rows])
    some = labels.take(slice(_IMAGES_FOR_PENALTY))
    fold = np.arange(len(some.classes)) % _FOLDS

    def held_out_loss(penalty: float) -> float:
        fits = [some.take(fold != each).fit(components, penalty, seed) for each in range(_FOLDS)]
        return sum(some.take(fold == each).score(fit) for each, fit in enumerate(fits))

    penalties = shrinkage.BY_CLASS_PENALTIES
    penalty = min(penalties, key=held_out_loss) if schema.has_classes else penalties[0]
    return labels.fit(components, penalty, seed)


@dataclass(frozen=True)
class _Labels:
    schema: Schema
    values: Array  # [N, K] one-hot; all 0 for an unknown concept
    classes: Array  # [N]

    @classmethod
    def of(cls, schema: Schema, concepts: Array, classes: Array) -> "_Labels":
        return cls(schema, schema.one_hot(concepts).astype(float), classes)

    def take(self, rows: Array | slice) -> "_Labels":
        return _Labels(self.schema, self.values[rows], self.classes[rows])

    def counted(self, components: int) -> GlobalEnergy:
        """Return each class's own values. No label is an exception to those, so the chance of one
        is taken as half a label in all the labels that there are."""
        is_of_class = self.classes == np.arange(len(self.schema.classes))[:, None]
        has_value = is_of_class @ self.values > 0
        theta = log_normalised(self.schema, np.log(has_value + 0.5 / (self.values.sum() + 1)))
        pi = np.full((len(theta), components), -np.log(components))
        classes = base_rates(self.schema, self.classes)
        return GlobalEnergy(classes, pi, theta[:, None].repeat(components, 1))

    def _log_joint(self, energy: GlobalEnergy) -> Array:
        """[N, Y, H] log p(known concepts, y, h)."""
        of_values = self.values @ energy.theta.reshape(energy.pi.size, -1).T
        return energy.classes[:, None] + energy.pi + of_values.reshape(-1, *energy.pi.shape)

    def score(self, energy: GlobalEnergy) -> float:
        """Return the loss of the class given the concepts, plus that of an average concept."""
        log_p = logsumexp(self._log_joint(energy))
        of_concepts = -logsumexp(log_p).sum()
        of_all = -logsumexp(keep_class(log_p, self.classes)).sum()
        return shrinkage.penalty_score(self.schema, of_all - of_concepts, of_concepts)

    def loss(self, energy: GlobalEnergy) -> tuple[float, Array, Array]:
        """Return -log p(labels), and its gradients by the logits of pi and of theta."""
        schema = self.schema
        ruled_out = keep_class(np.zeros((len(self.classes), len(schema.classes))), self.classes)
        log_joint = self._log_joint(energy) + ruled_out[..., None]
        log_joint = log_joint.reshape(len(log_joint), energy.pi.size)
        log_p = logsumexp(log_joint)
        shares = np.exp(log_joint - log_p[:, None])  # [N, Z] of each image, in each component
        images = shares.sum(0).reshape(energy.pi.shape)
        counts = (shares.T @ self.values).reshape(energy.theta.shape)
        by_pi = np.exp(energy.pi) * images.sum(1, keepdims=True) - images
        by_theta = np.exp(energy.theta) * schema.per_concept(counts)[..., schema.owner] - counts
        return -float(log_p.sum()), by_pi, by_theta

    def fit(self, components: int, by_class_penalty: float, seed: int) -> GlobalEnergy:
        schema, counts = self.schema, self.values.sum(0)
        shape = len(schema.classes), components
        theta = np.log(counts + 1) + shrinkage.unlike_components(schema, components, seed)
        shared = SharedTerms(schema, np.zeros(shape), np.broadcast_to(theta, (*shape, len(counts))))
        classes = base_rates(schema, self.classes)

        def energy_of(terms: list[Array]) -> GlobalEnergy:
            pi, log_theta = shared.logits(Terms(*terms))
            return GlobalEnergy(classes, log_softmax(pi, 1), log_theta)

        def loss(terms: list[Array]) -> tuple[float, Terms]:
            energy = energy_of(terms)
            value, by_pi, by_theta = self.loss(energy)
            return value, shared.gradient(energy.theta, by_pi, by_theta)

        penalties = shared.filled(
            shrinkage.PI_PENALTY,
            by_class_penalty,
            shrinkage.BY_COMPONENT_PENALTY,
            shrinkage.BY_BOTH_PENALTY,
        )
        labelled = schema.per_concept(counts)[schema.owner]
        curvatures = shared.curvature(len(self.classes), labelled)
        return energy_of(minimise(loss, penalties, curvatures, steps=_STEPS))
