"""The exact likelihood of partial answers under the joint of inference/mixture.py, and its slopes.

With z a component, u = exp(logits), and the sums over all values or over the allowed ones:

    S[g,z] = sum_v theta[g,v,z] * u[g,v]
    w[z]   ∝ u[class of z] * pi[z] * prod_g S[g,z]
    p(answers | x) = sum_z w[z] * (z's class is allowed) * prod_g S_allowed[g,z] / S[g,z]

Two things make this quick with hundreds of concepts and classes. The ratio is 1 for an open
question, so it is computed only where there is an answer. And a few small concepts are taken as
one block, whose values are their combinations: one matrix product then gives their product of S.
"""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ecbm_core.schema import Array, Schema

# A block has at most 3 concepts, so S is at least THETA_FLOOR^3. With these floors on logarithms,
# what is lost can't be seen beside that, and no product is subnormal in float32, which is slow.
_MOST_COMBINATIONS = 8
_LEAST_LOG_U = -50
_LEAST_LOG_W = -25
_BLOCKS_PER_LOG = 20  # whose product still fits in float64; a logarithm costs ten products
_NUMBERS_PER_CHUNK = 250_000  # cases x components, so that the work stays in the processor's cache


class Slopes(NamedTuple):
    """The derivatives of -log p(answers | x)."""

    logits: Array  # [T, B]
    log_pi: Array  # [Z]
    log_theta: Array  # [K, Z]


class _Blocks(NamedTuple):
    members: csr_array  # [C, K] 1 for the values that make up each combination
    spans: list[slice]  # each block's place among the C combinations


@lru_cache(maxsize=4)
def _blocks_of(schema: Schema) -> _Blocks:
    blocks: list[list[range]] = []
    for start, size in zip(schema.starts.tolist(), schema.sizes.tolist(), strict=True):
        if not blocks or math.prod(map(len, blocks[-1])) * size > _MOST_COMBINATIONS:
            blocks.append([])
        blocks[-1].append(range(start, start + size))
    combinations = [each for block in blocks for each in itertools.product(*block)]
    members = np.zeros((len(combinations), schema.n_values), np.float32)
    for row, values in zip(members, combinations, strict=True):
        row[list(values)] = 1
    ends = itertools.accumulate((math.prod(map(len, block)) for block in blocks), initial=0)
    return _Blocks(csr_array(members), [slice(*pair) for pair in itertools.pairwise(ends)])


def chunks(cases: int, components: int) -> list[slice]:
    """Split the cases into runs of the size that `log_loss` is quickest for."""
    size = max(1, min(2000, _NUMBERS_PER_CHUNK // components))
    return [slice(start, start + size) for start in range(0, cases, size)]


def _scaled(log_u: Array) -> tuple[Array, Array]:
    """Return u [C, B] scaled to at most 1 for each case, and the log [B] of the scale."""
    top = log_u.max(0)
    return np.exp(np.maximum(log_u - top, _LEAST_LOG_U)), top


def _normalised(log_w: Array) -> tuple[Array, Array]:
    """Return the weights [B, Z] that sum to 1 for each case, and the log [B] of their old sum."""
    top = log_w.max(1, keepdims=True)
    w = np.exp(np.maximum(log_w - top, _LEAST_LOG_W))
    total = w.sum(1, keepdims=True)
    return w / total, (np.log(total) + top)[:, 0]


def log_loss(
    schema: Schema, logits: Array, allowed: Array, log_pi: Array, log_theta: Array
) -> tuple[float, Slopes]:
    """Return -log p(answers | x), summed over B cases, and its derivatives.

    `logits` [T, B] are -E for the Y classes and then the K values, and `allowed` [T, B] marks those
    that the answers leave possible. `log_pi` [Y, H] and `log_theta` [K, Z] are the global energy.
    """
    (classes, components), kind = log_pi.shape, logits.dtype
    members, spans = _blocks_of(schema)
    theta, log_u = np.exp(members @ log_theta), members @ logits[classes:]  # [C, Z] and [C, B]
    is_ruled_out = members @ ~allowed[classes:] > 0

    log_w = np.tile(log_pi.ravel(), (logits.shape[1], 1)).astype(float)  # [B, Z]
    log_ratio, product = np.zeros(log_w.shape, kind), np.ones_like(log_w)
    loss, factors = 0.0, []
    for span in spans:
        cases = np.flatnonzero(is_ruled_out[span].any(0))  # those with an answer in this block
        u, top = _scaled(log_u[span])
        held_u, held_top = _scaled(np.where(is_ruled_out[span, cases], -np.inf, log_u[span, cases]))
        factors.append((span, cases, u, held_u))
        s = u.T @ theta[span]
        log_ratio[cases] += np.log(held_u.T @ theta[span] / s[cases])
        loss += (top[cases] - held_top).sum(dtype=float)
        product *= s
        if len(factors) % _BLOCKS_PER_LOG == 0 or span == spans[-1]:
            log_w += np.log(product)
            product.fill(1)
    log_w = (log_w - log_w.max(1, keepdims=True)).astype(kind)
    log_w += logits[:classes].T.repeat(components, 1)
    w, log_total = _normalised(log_w)
    has_class = allowed[:classes].T.repeat(components, 1)
    held_w, held_log_total = _normalised(np.where(has_class, log_w + log_ratio, -np.inf))
    loss += (log_total - held_log_total).sum(dtype=float)

    # Each slope is a count that the model expects, less what it expects given the answers.
    surplus = w - held_w
    by_log_u, by_theta = np.empty_like(log_u), np.empty_like(theta)
    for span, cases, u, held_u in factors:
        s = u.T @ theta[span]
        where_answered = w[cases] / s[cases]
        by_s = np.divide(surplus, s, out=s)
        by_s[cases] = where_answered
        by_held_s = held_w[cases] / (held_u.T @ theta[span])
        by_log_u[span] = u * (by_s @ theta[span].T).T
        by_log_u[span, cases] -= held_u * (by_held_s @ theta[span].T).T
        by_theta[span] = u @ by_s - held_u @ by_held_s
    by_class = surplus.reshape(-1, classes, components).sum(2).T
    by_logits = np.vstack([by_class, members.T @ by_log_u])
    return float(loss), Slopes(by_logits, surplus.sum(0), members.T @ (theta * by_theta))
