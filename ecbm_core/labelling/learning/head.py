"""Fits the head of a project's model, the part after the frozen backbone, to partial answers.

A head has T outputs: the Y classes, and then the K values of the G concepts. For a case's reduced
features x [R], and the outputs o [T] of the model that is being adapted (else 0):

    -E = (1 + gain) * o + bias + x W
    loss = sum over cases of -log p(answers | x) + penalty * |change from the start|^2

p is the joint of inference/mixture.py, with every open question summed out (likelihood.py). Its
global energy, pi and theta, has H components for each class, and changes by the shared terms of
inference/shrinkage.py. All of this is NumPy, with the gradients written out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from ecbm_core.inference.mixture import THETA_FLOOR, MixturePrior
from ecbm_core.inference.order import along_outputs
from ecbm_core.inference.shrinkage import CURVATURE, SharedTerms, Terms, log_normalised
from ecbm_core.labelling.learning.likelihood import chunks, log_loss
from ecbm_core.predictions.output_map import owners_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Array, Schema
from ecbm_core.training.ridge import minimise

# Steps of L-BFGS. The later ones change little, so a fit takes fewer where they would be slow.
_MOST_STEPS, _FEWEST_STEPS = 25, 12
_MOST_WORK = 600_000_000  # steps x cases x entries of theta


class Head(NamedTuple):
    """A head's parameters, or a loss's gradient by each of them."""

    weights: Array  # [R, T]
    bias: Array  # [T]
    gain: Array  # [1 + G] for each question, the class first
    pi: Array  # [Y, H] logits
    theta: Array  # [Y, H, K] logits

    def logits(self, schema: Schema, inputs: Array, offsets: Array) -> Array:
        """Return -E [B, T] for reduced features [B, R] and the adapted model's outputs [B, T]."""
        return (1 + self.gain[owners_of(schema)]) * offsets + self.bias + inputs @ self.weights

    def prior(self, schema: Schema) -> MixturePrior:
        """Return the global energy, for inference."""
        theta = np.exp(log_normalised(schema, self.theta.astype(float)))
        return MixturePrior(log_softmax(self.pi.astype(float), 1), _floored(schema, theta))


class Penalties(NamedTuple):
    """Ridge penalties: what the square of each parameter's change from the start costs."""

    weights: Array
    bias: Array
    gain: Array
    terms: Terms

    def arrays(self) -> list[Array]:
        return [self.weights, self.bias, self.gain, *self.terms]


@dataclass(frozen=True)
class Examples:
    """B answered cases, as the fit sees them."""

    inputs: Array  # [B, R] reduced features, whose dtype is that of the whole fit
    offsets: Array  # [B, T] the outputs of the model that is being adapted, or 0
    allowed: Array  # [B, T] False for the outputs that the answers rule out

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(self.inputs[rows], self.offsets[rows], self.allowed[rows])

    def is_answered(self, schema: Schema) -> Array:
        """Return [B, 1 + G] whether the class, and each concept, has an answer."""
        first_outputs = np.append(0, len(schema.classes) + schema.starts)
        return np.logical_or.reduceat(~self.allowed, first_outputs, axis=1)


def _floored(schema: Schema, theta: Array) -> Array:
    """Raise the probabilities [Y, H, K] by THETA_FLOOR, and return them as [K, Z]."""
    totals = (1 + THETA_FLOOR * schema.sizes[schema.owner]).astype(theta.dtype)
    raised = (theta + THETA_FLOOR) / totals
    return np.ascontiguousarray(raised.reshape(len(theta) * theta.shape[1], -1).T)


def loss(schema: Schema, head: Head, examples: Examples) -> tuple[float, Head]:
    """Return -log p(answers | x), summed over the examples, and its gradient."""
    head = Head(*(part.astype(examples.inputs.dtype, copy=False) for part in head))
    theta, log_pi = np.exp(log_normalised(schema, head.theta)), log_softmax(head.pi, 1)
    log_theta = np.log(_floored(schema, theta))
    total, by_log_theta, by_log_pi = 0.0, np.zeros_like(log_theta), np.zeros_like(log_pi)
    by_weights = np.zeros_like(head.weights)
    by_bias, by_gain = np.zeros_like(head.bias), np.zeros_like(head.bias)
    for part in map(examples.take, chunks(len(examples), log_pi.size)):
        logits = np.ascontiguousarray(head.logits(schema, part.inputs, part.offsets).T)
        allowed = schema.conditions.narrowed(part.allowed) if schema.conditions else part.allowed
        allowed = np.ascontiguousarray(allowed.T)
        value, by = log_loss(schema, logits, allowed, log_pi, log_theta)
        total += value
        by_weights += part.inputs.T @ by.logits.T
        by_bias += by.logits.sum(1)
        by_gain += np.einsum("tb,bt->t", by.logits, part.offsets)
        by_log_pi += by.log_pi.reshape(log_pi.shape)
        by_log_theta += by.log_theta
    by_theta = theta / (theta + THETA_FLOOR) * by_log_theta.T.reshape(theta.shape)
    return total, Head(
        weights=by_weights,
        bias=by_bias,
        gain=np.bincount(owners_of(schema), by_gain),
        pi=by_log_pi - np.exp(log_pi) * by_log_pi.sum(1, keepdims=True),
        theta=by_theta - theta * schema.per_concept(by_theta)[..., schema.owner],
    )


def _curvatures(schema: Schema, shared: SharedTerms, examples: Examples) -> list[Array]:
    """Estimate the diagonal of the loss's Hessian, in the order of `Penalties.arrays`."""
    owner = owners_of(schema)
    is_answered = examples.is_answered(schema)[:, owner]  # [B, T]
    answered = CURVATURE * is_answered.astype(np.float32)
    return [
        (examples.inputs**2).T @ answered,
        answered.sum(0),
        np.bincount(owner, (answered * np.minimum(examples.offsets**2, 4)).sum(0)),
        *shared.curvature(len(examples), is_answered.sum(0)[len(schema.classes) :]),
    ]


def fit(
    schema: Schema,
    start: Head,
    penalties: Penalties,
    examples: Examples,
    progress: Progress = silent,
) -> Head:
    """Return the head that minimises the penalised loss. The search begins at `start`, which the
    penalties also draw it back to."""
    if not len(examples):
        return start
    kind = examples.inputs.dtype
    start = Head(*(part.astype(kind) for part in start))
    shared = SharedTerms(schema, start.pi, start.theta)

    def head_of(changes: list[Array]) -> Head:
        weights, bias, gain, *terms = changes
        logits = shared.logits(Terms(*terms))
        weights = along_outputs(schema, weights)
        return Head(start.weights + weights, start.bias + bias, start.gain + gain, *logits)

    def objective(changes: list[Array]) -> tuple[float, list[Array]]:
        progress(Step("Learning"))
        head = head_of(changes)
        value, by = loss(schema, head, examples)
        by_weights = along_outputs(schema, by.weights)
        return value, [by_weights, by.bias, by.gain, *shared.gradient(head.theta, by.pi, by.theta)]

    curvatures = _curvatures(schema, shared, examples)
    affordable = _MOST_WORK // max(1, len(examples) * start.theta.size)
    steps = min(_MOST_STEPS, max(_FEWEST_STEPS, affordable))
    return head_of(minimise(objective, penalties.arrays(), curvatures, steps=steps, dtype=kind))
