"""What to show and what to ask next: small functions of a belief."""

from collections.abc import Callable

import numpy as np

from ecbm_core.inference.joint import Marginals, entropy
from ecbm_core.schema import UNKNOWN, Array, Schema

QuestionPolicy = Callable[[Schema, Marginals], Array]  # [B, G]; the highest is asked first


def doubt(schema: Schema, belief: Marginals) -> Array:
    """The chance that each concept's most probable value is needed, and is wrong."""
    return belief.applies * (1 - np.maximum.reduceat(belief.concepts, schema.starts, axis=1))


def information(schema: Schema, belief: Marginals) -> Array:
    """The nats that an answer is expected to give: H(c_g) about the concept itself, plus
    I(c_g; y, h) about the class and its appearance, through which other concepts move."""
    own = entropy(schema, belief.concepts)
    if schema.conditions is None:
        return 2 * own - belief.leftover
    return belief.applies * (2 * own - np.minimum(belief.leftover, own))


def next_concepts(schema: Schema, belief: Marginals, is_open: Array) -> Array:
    """[B] the most informative of the concepts that are `is_open` [B, G]. While it is in doubt
    whether that one applies, its highest open ancestor comes first."""
    chosen = np.where(is_open, information(schema, belief), -np.inf).argmax(1)
    if tree := schema.conditions:
        rows, chances = np.arange(len(chosen)), np.broadcast_to(belief.applies, is_open.shape)
        in_doubt = chances[rows, chosen, None] < chances - 1e-12  # beyond that ancestor's own
        earlier = tree.ancestors[chosen, 1:] & is_open & in_doubt
        highest = np.where(earlier, tree.gate_of, len(tree.parents)).argmin(1)
        chosen = np.where(earlier.any(1), highest, chosen)
    return chosen


def shown_values(schema: Schema, predicted: Array, concepts: Array, margin: float) -> Array:
    """[B, G] the predicted values, except where answers put another ahead by more than `margin`.

    An answer leads by 1, so it is always shown. The order of the answers plays no part. An ordered
    concept has no margin, and nor has one whose predicted value is UNKNOWN or has been ruled out.
    """
    best = schema.best(concepts)
    of_predicted = schema.pick(concepts, predicted)
    gives_way = schema.pick(concepts, best) - of_predicted > margin
    if schema.conditions:
        gives_way |= (of_predicted == 0) | (predicted == UNKNOWN)
    if len(schema.ordered):
        gives_way[..., schema.ordered] = True
    return np.where(gives_way, best, predicted)
