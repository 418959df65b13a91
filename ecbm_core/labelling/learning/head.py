"""Fitting closed-form energies to partial answers, in NumPy.

For reduced features x, and the outputs o of the model that is being adapted (else 0):

    -E = (1 + gain) * o + bias + x W
    loss = sum over cases of -log p(answers | x) + penalty * |change from the start|^2

p is the joint of inference/mixture.py, with every open question summed out. So -log p is
log Z(every output) - log Z(the outputs that the answers allow). The global energy changes by the
terms of inference/shrinkage.py.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from ecbm_core.inference.mixture import THETA_FLOOR, MixturePrior
from ecbm_core.inference.shrinkage import CURVATURE, SharedTerms, Terms
from ecbm_core.predictions.output_map import owners_of
from ecbm_core.predictions.table import chunks_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Array, Schema
from ecbm_core.training.ridge import minimise

_STEPS = 25
_RULED_OUT = -1e4
_NEGLIGIBLE = -40  # a log weight. Below it, products in float32 would be subnormal, and slow.


class Head(NamedTuple):
    """The parameters, or a gradient for each of them."""

    weights: Array  # [R, T]
    bias: Array  # [T]
    gain: Array  # [1 + G]
    pi: Array  # [Y, H] logits
    theta: Array  # [Y, H, K] logits

    def logits(self, schema: Schema, inputs: Array, offsets: Array) -> Array:
        """[B, T] -E"""
        return (1 + self.gain[owners_of(schema)]) * offsets + self.bias + inputs @ self.weights

    def prior(self, schema: Schema) -> MixturePrior:
        theta = _floored(schema, _padded_theta(schema, self.theta))  # [G, Z, V]
        return MixturePrior(log_softmax(self.pi, 1), theta.transpose(0, 2, 1)[schema.valid])


class Penalties(NamedTuple):
    """What the square of each parameter's change costs."""

    weights: Array
    bias: Array
    gain: Array
    terms: Terms

    def arrays(self) -> list[Array]:
        return [self.weights, self.bias, self.gain, *self.terms]


@dataclass(frozen=True)
class Examples:
    inputs: Array  # [B, R]
    offsets: Array  # [B, T]
    allowed: Array  # [B, T]

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(self.inputs[rows], self.offsets[rows], self.allowed[rows])

    def is_answered(self, schema: Schema) -> Array:
        """[B, 1 + G] whether the answers rule out any value of the class, and of each concept."""
        first_outputs = np.append(0, len(schema.classes) + schema.starts)
        return np.logical_or.reduceat(~self.allowed, first_outputs, axis=1)


def _padded_theta(schema: Schema, logits: Array) -> Array:
    """[G, Z, V] probabilities, before the floor."""
    classes, components, values = logits.shape
    padded = logits.reshape(classes * components, values)[:, schema.slots].transpose(1, 0, 2)
    return softmax(np.where(schema.valid[:, None], padded, -np.inf), 2)


def _floored(schema: Schema, theta: Array) -> Array:
    raised = theta + THETA_FLOOR * schema.valid[:, None]
    return raised / raised.sum(2, keepdims=True)


class _Sum(NamedTuple):
    """log Z, summed over cases, and its derivatives."""

    log_z: float
    by_logits: Array  # [T, B]
    by_log_pi: Array  # [Y, H]
    by_theta: Array  # [G, Z, V]


def _log_sum(schema: Schema, logits: Array, log_pi: Array, theta: Array) -> _Sum:
    """`logits` are [T, B]. With the cases last, every pass runs along memory."""
    classes, components = log_pi.shape
    padded = logits[classes + schema.slots]  # [G, V, B]; theta is 0 in the padding
    top = padded.max(1, keepdims=True)
    u = np.exp(np.maximum(padded - top, _NEGLIGIBLE))
    s = theta @ u  # [G, Z, B]
    log_w = logits[:classes].repeat(components, 0) + log_pi.reshape(-1, 1) + np.log(s).sum(0)
    highest = log_w.max(0)
    w = np.exp(np.maximum(log_w - highest, _NEGLIGIBLE))
    total = w.sum(0)
    w /= total
    by_s = np.divide(w, s, out=s)
    by_class = w.reshape(classes, components, -1).sum(1)
    by_value = (u * (theta.transpose(0, 2, 1) @ by_s))[schema.valid]
    return _Sum(
        log_z=float((np.log(total) + highest + top.sum((0, 1))).sum(dtype=np.float64)),
        by_logits=np.concatenate([by_class, by_value]),
        by_log_pi=w.sum(1).reshape(classes, components),
        by_theta=by_s @ u.transpose(0, 2, 1),
    )


def _parts(examples: Examples, prior: MixturePrior) -> Iterator[Examples]:
    return map(examples.take, chunks_of(len(examples), prior))


def loss(schema: Schema, head: Head, examples: Examples) -> tuple[float, Head]:
    """-log p(answers | x), summed over the examples, and its gradient."""
    kind = examples.inputs.dtype
    head = Head(*(part.astype(kind) for part in head))
    unfloored = _padded_theta(schema, head.theta)
    theta = _floored(schema, unfloored).astype(kind)
    log_pi = log_softmax(head.pi, 1)
    total, by_theta, by_log_pi = 0.0, np.zeros_like(theta), np.zeros_like(log_pi)
    by_weights = np.zeros_like(head.weights)
    by_bias, by_gain = np.zeros_like(head.bias), np.zeros_like(head.bias)
    for part in _parts(examples, MixturePrior(log_pi, head.theta)):
        logits = np.ascontiguousarray(head.logits(schema, part.inputs, part.offsets).T)
        free = _log_sum(schema, logits, log_pi, theta)
        held = _log_sum(schema, np.where(part.allowed.T, logits, _RULED_OUT), log_pi, theta)
        total += free.log_z - held.log_z
        by_logits = (free.by_logits - held.by_logits).T
        by_weights += part.inputs.T @ by_logits
        by_bias += by_logits.sum(0)
        by_gain += (by_logits * part.offsets).sum(0)
        by_log_pi += free.by_log_pi - held.by_log_pi
        by_theta += free.by_theta - held.by_theta
    by_theta *= unfloored / (1 + THETA_FLOOR * schema.sizes[:, None, None])
    by_theta -= unfloored * by_theta.sum(2, keepdims=True)
    return total, Head(
        weights=by_weights,
        bias=by_bias,
        gain=np.bincount(owners_of(schema), by_gain),
        pi=by_log_pi - np.exp(log_pi) * by_log_pi.sum(1, keepdims=True),
        theta=by_theta.transpose(1, 0, 2)[:, schema.valid].reshape(head.theta.shape),
    )


def _curvatures(schema: Schema, shared: SharedTerms, examples: Examples) -> list[Array]:
    """Roughly the diagonal of the loss's Hessian, in the order of `Penalties.arrays`."""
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
    """Fit by L-BFGS from `start`, which the penalties also draw the head back to."""
    if not len(examples):
        return start
    shared = SharedTerms(schema, start.pi, start.theta)

    def head_of(changes: list[Array]) -> Head:
        weights, bias, gain, *terms = changes
        logits = shared.logits(Terms(*terms))
        return Head(start.weights + weights, start.bias + bias, start.gain + gain, *logits)

    def objective(changes: list[Array]) -> tuple[float, list[Array]]:
        progress(Step("Learning"))
        head = head_of(changes)
        value, by = loss(schema, head, examples)
        return value, [by.weights, by.bias, by.gain, *shared.gradient(head.theta, by.pi, by.theta)]

    curvatures = _curvatures(schema, shared, examples)
    return head_of(minimise(objective, penalties.arrays(), curvatures, steps=_STEPS))
