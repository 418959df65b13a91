"""The exact solver for the closed-form global energy.

Given an image, the joint is a mixture over z = (class, appearance) in which the concepts are
independent. With u = exp(-E_concept):

    S[g,z] = sum_v theta[g,v,z] * u[g,v]
    w[z]   ∝ exp(-E_class) * pi[z] * prod_g S[g,z]
    q[k,z] = theta[k,z] * u[k] / S[g,z]

An answer only multiplies w by its row of q. A joint of one image is asked again after every click,
so it keeps q and its log. A batch is seldom asked twice, and does without them. gates.py
adds the sums for concepts that don't always apply.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecbm_core.inference.gates import Gates
from ecbm_core.inference.joint import Joint, Marginals, keep_class, logsumexp
from ecbm_core.schema import UNKNOWN, Array, Schema

THETA_FLOOR = 1e-5  # so that no set of answers is impossible
_FACTORS_PER_LOG = 50  # so many S, each above the floor, have a product that float64 holds


@dataclass(frozen=True)
class MixturePrior:
    """The global energy."""

    log_pi: Array  # [Y, H]
    theta: Array  # [K, Z], with Z = Y * H

    @cached_property
    def log_theta(self) -> Array:
        return np.log(self.theta)

    @property
    def cost(self) -> int:
        """About how many numbers one image's joint holds."""
        return max(self.theta.size, self.log_pi.size)

    def only(self, classes: list[int]) -> "MixturePrior":
        log_pi = self.log_pi[classes]
        theta = self.theta.reshape(len(self.theta), *self.log_pi.shape)[:, classes]
        return MixturePrior(log_pi, theta.reshape(len(theta), log_pi.size))

    def joint(self, schema: Schema, e_class: Array, e_concept: Array) -> "Mixture":
        return Mixture(schema, self, e_class, e_concept)


class Mixture(Joint):
    def __init__(
        self, schema: Schema, prior: MixturePrior, e_class: Array, e_concept: Array
    ) -> None:
        self.schema = schema
        self.prior = prior
        lowest = np.minimum.reduceat(e_concept, schema.starts, axis=1)
        self.log_u = lowest[:, schema.owner] - e_concept  # [B, K]; at most 0, so S >= theta's floor
        self.u = np.exp(self.log_u)
        padded_u = (self.u[:, schema.slots] * schema.valid).transpose(1, 0, 2)  # [G, B, V]
        self.s = padded_u @ prior.theta[schema.slots]  # [G, B, Z]
        log_w = (prior.log_pi - e_class[:, :, None]).reshape(len(e_class), -1)
        log_w = log_w + self._log_product(np.ones((len(e_class), len(self.s)), bool))
        self.log_w = log_w - logsumexp(log_w)[:, None]  # [B, Z]

    def __len__(self) -> int:
        return len(self.log_w)

    def _log_product(self, wanted: Array) -> Array:
        """[B, Z] the log of the product of S over the concepts `wanted` [B, G]."""
        total = np.zeros(self.s.shape[1:])
        for first in range(0, len(self.s), _FACTORS_PER_LOG):
            run = slice(first, first + _FACTORS_PER_LOG)
            where = wanted.T[run, :, None]
            if where.any():
                total += np.log(self.s[run].prod(0, float, where=bool(where.all()) or where))
        return total

    @cached_property
    def log_s(self) -> Array:
        """[B, G, Z]"""
        return np.log(self.s).transpose(1, 0, 2)

    def _q_of(self, items: Array | slice) -> Array:
        """[I, B, Z] the rows of q for some values."""
        q = self.s[self.schema.owner[items]]
        np.divide(self.prior.theta[items, None], q, out=q)
        q *= self.u.T[items, :, None]
        return q

    @cached_property
    def q(self) -> Array:
        """[B, K, Z]"""
        return self._q_of(slice(None)).transpose(1, 0, 2)

    @cached_property
    def _log_q(self) -> Array:
        """[K, Z] of the first image; finite even where q itself is too small for a float."""
        return self.prior.log_theta + self.log_u[0, :, None] - self.log_s[0, self.schema.owner]

    @cached_property
    def _entropy(self) -> Array:
        """[B, G, Z] of each concept within each component."""
        terms = self.q * (self.prior.log_theta + self.log_u[:, :, None])
        return self.log_s - (terms[:, self.schema.slots] * self.schema.valid[..., None]).sum(2)

    @cached_property
    def _gates(self) -> Gates | None:
        tree = self.schema.conditions
        return Gates(self.schema, tree, self.q, self.prior.log_pi.shape[1]) if tree else None

    def _log_weights(self, values: Array, chosen: Array) -> Array:
        """[B, Y, H] log p(values, y, h | x)."""
        if len(self) == 1:
            (used,) = (chosen.sum(0) if len(chosen) > 1 else chosen[0]).nonzero()
            log_w = self.log_w + chosen.take(used, 1) @ self._log_q.take(used, 0)
        else:
            log_w = self.log_w + chosen @ self.prior.log_theta
            log_w -= self._log_product(values != UNKNOWN)
            log_w += (chosen * self.log_u).sum(1, keepdims=True)
        return log_w.reshape(-1, *self.prior.log_pi.shape)

    def _averaged_q(self, w: Array) -> Array:
        """[B, K] the mean of q under the weights [B, Z]."""
        if len(self) == 1:
            return w @ self.q[0].T
        by_value = self.prior.theta[self.schema.slots] @ (w / self.s).transpose(0, 2, 1)
        return self.u * by_value[self.schema.valid].T

    def log_prob(self, values: Array) -> Array:
        chosen = self.schema.one_hot(values).astype(float)
        log_w = self._log_weights(values, chosen)
        if self._gates:
            self._gates.narrow(log_w, values, chosen)
        return logsumexp(log_w)

    def given(self, values: Array, classes: Array | None = None) -> Marginals:
        chosen = self.schema.one_hot(values).astype(float)
        log_w = self._log_weights(values, chosen)
        if classes is not None:
            log_w += keep_class(np.zeros(log_w.shape[:2]), classes)[:, :, None]
        if gates := self._gates:
            narrowing = gates.narrow(log_w, values, chosen)
        log_evidence = logsumexp(log_w.reshape(len(values), -1))
        by_class = np.exp(log_w - log_evidence[:, None, None])
        w = by_class.reshape(len(values), -1)
        is_open = values == UNKNOWN
        p = self._averaged_q(w)
        applies = gates.condition(p, w, narrowing) if gates else None
        return Marginals(
            classes=by_class.sum(2),
            concepts=np.where(is_open[:, self.schema.owner], p, chosen),
            log_evidence=log_evidence,
            compute_leftover=lambda: (self._entropy @ w[..., None])[..., 0] * is_open,
            chance_of_applying=applies,
        )

    def pair_sums(self, items: Array) -> Array:
        return self._pair_sums(items, len(self.schema.classes))

    def pooled_pair_sums(self, items: Array) -> Array:
        return self._pair_sums(items, 1)[0]

    def gate_sums(self, items: Array, parts: int) -> Array:
        assert self._gates
        return self._gates.pair_sums(np.exp(self.log_w), items, parts)

    def _pair_sums(self, items: Array, parts: int) -> Array:
        """[parts, I, I] a sum for each of so many equal runs of z."""
        if self._gates:
            return self.gate_sums(items, parts)[:, : len(items), : len(items)]
        if len(items) == 0:
            return np.zeros((parts, 0, 0))

        def in_parts(x: Array) -> Array:
            x = x.reshape(len(x), len(self), parts, -1).transpose(2, 0, 1, 3)
            return np.ascontiguousarray(x).reshape(*x.shape[:2], -1)

        q = in_parts(self._q_of(items))
        root = in_parts(np.exp(self.log_w / 2)[None])
        q *= root  # so that w q q' is a matrix times its own transpose, which is half the work
        pairs = q @ q.transpose(0, 2, 1)
        owner = self.schema.owner[items]
        pairs *= owner[:, None] != owner  # one concept's values exclude each other
        np.einsum("yii->yi", pairs)[:] = (q @ root.transpose(0, 2, 1))[..., 0]
        return pairs

    def vector_sums(self, vectors: Array, y: int) -> Array:
        components = self.prior.log_pi.shape[1]
        z = slice(y * components, (y + 1) * components)
        chosen = self.schema.one_hot(vectors).astype(float)  # [C, K]
        log_p = self.log_w[:, None, z] - (vectors != UNKNOWN) @ self.log_s[:, :, z]  # [B, C, H]
        log_p = log_p + chosen @ self.prior.log_theta[:, z] + (self.log_u @ chosen.T)[:, :, None]
        return np.exp(log_p).sum((0, 2))
