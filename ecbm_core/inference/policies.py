"""What to show and what to ask next: small functions of a belief."""

from collections.abc import Callable

import numpy as np

from ecbm_core.inference.joint import Marginals, entropy
from ecbm_core.schema import Array, Schema

QuestionPolicy = Callable[[Schema, Marginals], Array]  # [B, G]; the highest is asked first


def doubt(schema: Schema, belief: Marginals) -> Array:
    """The chance that each concept's most probable value is wrong."""
    return 1 - np.maximum.reduceat(belief.concepts, schema.starts, axis=1)


def information(schema: Schema, belief: Marginals) -> Array:
    """The nats that an answer is expected to give: H(c_g) about the concept itself, plus
    I(c_g; y, h) about the class and its appearance, through which other concepts move."""
    return 2 * entropy(schema, belief.concepts) - belief.leftover


def shown_values(schema: Schema, predicted: Array, concepts: Array, margin: float) -> Array:
    """[B, G] the predicted values, except where answers put another ahead by more than `margin`.

    An answer leads by 1, so it is always shown. The order of the answers plays no part.
    """
    best = schema.best(concepts)
    lead = schema.pick(concepts, best) - schema.pick(concepts, predicted)
    return np.where(lead > margin, best, predicted)
