"""p(c, y | x) for a batch of images: the interface that every solver gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecbm_core.schema import UNKNOWN, Array, Schema

_FEW = 256  # numbers, for which one slow call to numpy is quicker than six fast ones


def logsumexp(x: Array) -> Array:
    """Over the last axis. SciPy's takes longer than a whole correction."""
    if x.size <= _FEW:
        return np.logaddexp.reduce(x, axis=-1)
    top = x.max(-1, keepdims=True)
    return np.log(np.exp(x - top).sum(-1)) + top[..., 0]


def entropy(schema: Schema, p: Array) -> Array:
    """[..., K] probabilities -> [..., G] nats."""
    return -schema.per_concept(p * np.log(np.maximum(p, 1e-30)))


def keep_class(logits: Array, classes: Array | None) -> Array:
    """[B, Y] with -inf for the classes that a known class [B] rules out."""
    if classes is None:
        return logits
    known = classes[:, None]
    return np.where((known == UNKNOWN) | (known == np.arange(logits.shape[1])), logits, -np.inf)


@dataclass(frozen=True)
class Marginals:
    """What is believed about B images after some answers."""

    classes: Array  # [B, Y]
    concepts: Array  # [B, K] given that the concept applies; one-hot where answered
    log_evidence: Array  # [B] log probability of the answers themselves
    compute_leftover: Callable[[], Array]
    chance_of_applying: Array | None = None  # None where there are no conditions

    @property
    def applies(self) -> Array | float:
        """[B, G] the probability that each concept applies; just 1 without any conditions."""
        return 1.0 if self.chance_of_applying is None else self.chance_of_applying

    @property
    def leftover(self) -> Array:
        """[B, G] the entropy that would remain if the class (and its appearance) were known. It
        costs more than all the rest, and only the choice of the next question reads it."""
        return self.compute_leftover()


class Joint(ABC):
    """`values` are [B, G] and `classes` are [B], with UNKNOWN where nothing is known. A value
    for a conditional concept also says that it applies, and the values must be
    `Schema.possible`."""

    schema: Schema

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def given(self, values: Array, classes: Array | None = None) -> Marginals:
        """Prop. 3.1, summed down to each concept (A.1) and to the class (A.2). An exact joint of
        one image takes any number of rows."""

    @abstractmethod
    def log_prob(self, values: Array) -> Array:
        """[B, Y] log p(values, y | x). A joint of one image takes any number of rows."""

    @abstractmethod
    def pair_sums(self, items: Array) -> Array:
        """[Y, I, I] p(c_k, c_k', y | x) for the values `items` [I], summed over the images."""

    @abstractmethod
    def vector_sums(self, vectors: Array, y: int) -> Array:
        """[C] p(c, y | x) for whole concept vectors [C, G], summed over the images."""

    def pooled_pair_sums(self, items: Array) -> Array:
        """[I, I] `pair_sums` over all classes together."""
        return self.pair_sums(items).sum(0)

    def gate_sums(self, items: Array, parts: int) -> Array:
        """For a schema with conditions: `Gates.pair_sums`, by class or with 1 part for all."""
        raise NotImplementedError

    def no_answers(self) -> Array:
        return np.full((len(self), len(self.schema.concepts)), UNKNOWN)

    def prediction(self) -> Marginals:
        return self.given(self.no_answers())

    def chance_of(self, belief: Marginals, values: Array, classes: Array) -> Array:
        """[B] Prop. 3.1 itself: how probable these values and this class are together, given the
        answers behind `belief`, which they must include."""
        log_p = self.log_prob(values)[np.arange(len(values)), classes]
        return np.exp(np.minimum(log_p - belief.log_evidence, 0))


@dataclass(frozen=True)
class Labelled:
    """A chunk of images: what the model believes, and the truth."""

    joint: Joint
    concepts: Array
    classes: Array
