"""Chooses a refit's penalties by cross-validation.

The class gets penalties of its own. An image may show the concepts well and the class badly, or
the reverse, and one choice for all questions would be outvoted by the concepts.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ecbm_core.inference.shrinkage import BY_CLASS_PENALTIES
from ecbm_core.labelling.learning.head import Examples, Head, loss
from ecbm_core.labelling.learning.start import Start, Strengths
from ecbm_core.predictions.learned import Origin
from ecbm_core.schema import Schema

FOLDS = 4
# The penalties that are tried. The first wins a tie.
_FROM_NOTHING = (0.1, 0.025, 0.4)
_FURTHER_FOR_CLASS = {0.025: 0.00625, 0.4: 1.6}  # a step beyond either end
_ADAPTING = (30.0, 3.0, 0.3, 0.03)
_FEWEST_CLASSES = 20  # answers about the class, to choose its own penalties by


class _Losses(NamedTuple):
    """Of held-out answers."""

    total: float  # -log p(answers | x)
    of_concepts: float  # the same, without the class
    of_class: float  # -log p(class | x) - log p(class | x, the case's other answers)


def strengths_of(origin: Origin) -> Strengths:
    """Return the penalties that a learned model was fitted with."""
    of_class = origin.class_penalty or origin.penalty
    return Strengths(origin.penalty, of_class, origin.by_class_penalty)


def _losses(schema: Schema, head: Head, examples: Examples) -> _Losses:
    is_class = np.arange(examples.allowed.shape[1]) < len(schema.classes)
    total, of_concepts, of_class_alone = (
        loss(schema, head, replace(examples, allowed=examples.allowed | left_open))[0]
        for left_open in (False, is_class, ~is_class)
    )
    return _Losses(total, of_concepts, of_class_alone + total - of_concepts)


def choose_strengths(
    start: Start, fit: Callable[[Examples, Strengths], Head], learned: Examples, scored: Examples
) -> Strengths:
    """Return the penalties under which `fit` best predicts held-out cases. `learned` and `scored`
    are the same cases, with the answers to fit and with those to judge by."""
    schema = start.schema
    fold = np.arange(len(learned)) % FOLDS

    @cache
    def held_out(strengths: Strengths) -> _Losses:
        by_fold = [
            _losses(schema, fit(learned.take(fold != each), strengths), scored.take(fold == each))
            for each in range(FOLDS)
        ]
        return _Losses(*np.sum(by_fold, 0))

    alike = [Strengths(each, each) for each in (_ADAPTING if start.base else _FROM_NOTHING)]
    has_few_classes = scored.is_answered(schema)[:, 0].sum() < _FEWEST_CLASSES
    if start.base or has_few_classes or not schema.concepts:
        return min(alike, key=lambda each: held_out(each).total)

    def score(strengths: Strengths) -> float:
        losses = held_out(strengths)
        return losses.of_class + losses.of_concepts / len(schema.concepts)

    best = Strengths(
        of_concepts=min(alike, key=lambda each: held_out(each).of_concepts).of_concepts,
        of_class=min(alike, key=lambda each: held_out(each).of_class).of_class,
    )
    further = best._replace(of_class=_FURTHER_FOR_CLASS.get(best.of_class, best.of_class))
    best = min(best, further, key=score)
    return min((best._replace(by_class=each) for each in BY_CLASS_PENALTIES), key=score)
