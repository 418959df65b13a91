"""The terms by which both fitters move the closed-form global energy, and their penalties.

Fitted freely, each component's theta rests on a handful of cases, and concepts that go together
are counted as separate evidence, so answers make the class far too sure. Instead the energy is
log-linear in terms that many cases share:

    exp(-E_global(c, y)) ∝ sum_h exp(pi[y,h]) * prod_g exp(change[y,h,c_g]) * (the start's term)
    change[y,h,k] = by_class[y,k] + by_component[h,k] + by_both[y,h,k]

Without `by_both`, the sum over h is the same for every class, so the class given all concepts is a
logistic regression with the coefficients `by_class`, and the components explain only how concepts
go together. `by_both` has a far larger penalty, and so acts only where cases are many.

Normalising each factor turns this into the pi and theta of mixture.py, so the sums stay exact.
The terms of an ordered question are smoothed along its scale (order.py).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ecbm_core.inference.order import along_classes, along_values
from ecbm_core.schema import Array, Schema

# Each penalty multiplies the sum of a term's squares. The first for `by_class` is the default, and
# is that of a logistic regression with C = 1; cross-validation chooses among them.
BY_CLASS_PENALTIES = (0.5, 0.1, 2.0)
PI_PENALTY = 0.5
BY_COMPONENT_PENALTY = 0.2
BY_BOTH_PENALTY = 10.0
CURVATURE = 0.1  # a typical p (1 - p)

_MOST_SUMS = 2000  # classes x concepts x components, beyond which there are fewer components
_SPREAD = 0.3  # of the components' first logits, so that they can come to differ


class Terms(NamedTuple):
    """Changes from the start; or a gradient, a penalty or a curvature for each of them."""

    pi: Array  # [Y, H]
    by_class: Array  # [Y, 1, K]
    by_component: Array  # [1, H, K]
    by_both: Array  # [Y, H, K]


def log_normalised(schema: Schema, logits: Array) -> Array:
    """Turn logits [..., K] into log probabilities within each concept."""
    return logits - _log_totals(schema, logits).take(schema.owner, axis=-1)


def _log_totals(schema: Schema, logits: Array) -> Array:
    """[..., K] -> [..., G], the log of each concept's sum of exp(logits)."""
    padded = logits.take(schema.slots.T, axis=-1)  # [..., V, G]; NumPy is slow on a short last axis
    top = padded.max(-2, keepdims=True)
    return np.log((np.exp(padded - top) * schema.valid.T).sum(-2)) + top[..., 0, :]


def penalty_score(schema: Schema, of_class: float, of_concepts: float) -> float:
    """Return what cross-validation minimises: the class's loss, plus an average concept's."""
    return of_class + of_concepts / len(schema.concepts)


def few_components(classes: int, concepts: int) -> int:
    """Return H for few cases: 4, or down to 1 where that would make the sums slow."""
    return int(np.clip(_MOST_SUMS // (classes * concepts), 1, 4)) if concepts else 1


def unlike_components(schema: Schema, components: int, seed: int = 0) -> Array:
    """Return small random logits [H, K] that make the components differ, alike in every class."""
    logits = np.random.default_rng(seed).normal(0, _SPREAD, (components, schema.n_values))
    return logits - logits.mean(0)


class SharedTerms:
    """The logits of pi [Y, H] and theta [Y, H, K] as a function of `Terms`, from given ones."""

    def __init__(self, schema: Schema, pi: Array, theta: Array) -> None:
        self._schema = schema
        self._pi = pi
        self._log_theta = log_normalised(schema, theta)

    @cached_property
    def _usual(self) -> Array:
        """[K] each value's usual share. Changes are measured from their mean under these shares, so
        that a small one leaves its component's weight as it was."""
        return np.exp(self._log_theta).mean((0, 1))

    def filled(self, pi: object, by_class: object, by_component: object, by_both: object) -> Terms:
        """Return terms that hold these numbers, or these arrays broadcast to their shapes."""
        classes, components, values = self._log_theta.shape
        return Terms(
            np.full((classes, components), pi, float),
            np.full((classes, 1, values), by_class, float),
            np.full((1, components, values), by_component, float),
            np.full((classes, components, values), by_both, float),
        )

    def _along_order(self, x: Array) -> Array:
        return along_classes(self._schema, along_values(self._schema, x))

    def logits(self, terms: Terms) -> tuple[Array, Array]:
        """Return the logits of pi, and the log of theta."""
        change = self._along_order(terms.by_class + terms.by_component + terms.by_both)
        factors = self._log_theta + change
        log_totals = _log_totals(self._schema, factors)
        pi = self._pi + terms.pi + log_totals.sum(-1) - change @ self._usual
        return pi, factors - log_totals.take(self._schema.owner, axis=-1)

    def gradient(self, log_theta: Array, by_pi: Array, by_theta: Array) -> Terms:
        """Carry a loss's gradient by the two results of `logits` back to the terms."""
        by_change = self._along_order(
            by_theta + by_pi[..., None] * (np.exp(log_theta) - self._usual)
        )
        by_class, by_component = by_change.sum(1, keepdims=True), by_change.sum(0, keepdims=True)
        return Terms(by_pi, by_class, by_component, by_change)

    def curvature(self, cases: int, labelled: Array) -> Terms:
        """Roughly the diagonal of a loss's Hessian, where each value's concept is `labelled` [K] in
        so many of the cases."""
        classes, components = self._pi.shape
        per_value = CURVATURE * labelled
        return self.filled(
            CURVATURE * cases / self._pi.size,
            per_value / classes,
            per_value / components,
            per_value / self._pi.size,
        )
