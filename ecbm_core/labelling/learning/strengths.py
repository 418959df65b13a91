"""Chooses a refit's ridge penalties by cross-validation.

The class gets penalties of its own. An image may show the concepts well and the class badly, or
the reverse, and one choice for all questions would be outvoted by the concepts.

A partly answered case is held out one answer at a time, because that is how its open questions will
be predicted: by weights that have learned from its other answers, and given those answers again.
Weak penalties count such an answer twice, which holding out whole cases would never show.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np

from ecbm_core.inference.shrinkage import BY_CLASS_PENALTIES, penalty_score
from ecbm_core.labelling.learning.head import Examples, Head, loss
from ecbm_core.labelling.learning.start import Start, Strengths
from ecbm_core.predictions.learned import Origin
from ecbm_core.predictions.output_map import owners_of
from ecbm_core.schema import Array

FOLDS = 4
# The penalties that are tried. The first wins a tie.
_FROM_NOTHING = (0.1, 0.025, 0.4)
_FURTHER_FOR_CLASS = {0.025: 0.00625, 0.4: 1.6}  # a step beyond either end
_ADAPTING = (30.0, 3.0, 0.3, 0.03)
_FIRM_BY_COMPONENT = 2.0
_FEWEST_CLASSES = 20  # answers about the class, to choose its own penalties by
_MOST_WORK = 80_000_000  # folds x cases x entries of theta, beyond which fewer folds are scored

_Questions = Literal["all", "class", "concepts", "none"]


def strengths_of(origin: Origin) -> Strengths:
    """Return the penalties that a learned model was fitted with."""
    of_class = origin.class_penalty or origin.penalty
    return Strengths(origin.penalty, of_class, origin.by_class_penalty, origin.by_component_penalty)


def folds_of(is_answered: Array) -> Array:
    """Return the fold of each answer [B, Q], and -1 for an open question. A case's answers take
    turns, unless it has no open question left: then it stands for new cases, and stays together."""
    is_partial = ~is_answered[:, is_answered.any(0)].all(1, keepdims=True)
    turn = np.arange(len(is_answered))[:, None] + is_partial * is_answered.cumsum(1)
    return np.where(is_answered, turn % FOLDS, -1)


def choose_strengths(
    start: Start, fit: Callable[[Examples, Strengths], Head], learned: Examples, scored: Examples
) -> Strengths:
    """Return the penalties under which `fit` best predicts held-out answers. `learned` and `scored`
    are the same cases, with the answers to fit and with those to judge by."""
    schema, owner = start.schema, owners_of(start.schema)
    fold = folds_of(learned.is_answered(schema))[:, owner]  # [B, T]
    folds = np.clip(_MOST_WORK // max(1, len(learned) * start.theta.size), 1, FOLDS)
    held_out = [fold == each for each in range(folds)]
    hidden = {"all": False, "class": owner > 0, "concepts": owner == 0, "none": True}

    def without(examples: Examples, outputs: Array) -> Examples:
        return replace(examples, allowed=examples.allowed | outputs)

    @cache
    def heads(strengths: Strengths) -> list[Head]:
        parts = (without(learned, is_out) for is_out in held_out)
        return [fit(part.take(~part.allowed.all(1)), strengths) for part in parts]

    @cache
    def loss_with(strengths: Strengths, questions: _Questions) -> float:
        """Return -log p(a case's learned answers, and its held-out ones to these questions | x)."""
        parts = (without(scored, out & hidden[questions]).take(out.any(1)) for out in held_out)
        return sum(loss(schema, *pair)[0] for pair in zip(heads(strengths), parts, strict=True))

    def loss_of(questions: _Questions, strengths: Strengths) -> float:
        """Return -log p(the held-out answers to these questions | x, the case's learned
        answers)."""
        return loss_with(strengths, questions) - loss_with(strengths, "none")

    def class_loss(strengths: Strengths) -> float:
        """Return the class's loss without the held-out concepts as evidence, plus that with
        them."""
        given_concepts = loss_with(strengths, "all") - loss_with(strengths, "concepts")
        return loss_of("class", strengths) + given_concepts

    def score(strengths: Strengths) -> float:
        return penalty_score(schema, class_loss(strengths), loss_of("concepts", strengths))

    alike = [Strengths(each, each) for each in (_ADAPTING if start.base else _FROM_NOTHING)]
    has_few_classes = scored.is_answered(schema)[:, 0].sum() < _FEWEST_CLASSES
    if start.base or has_few_classes or not schema.concepts:
        return min(alike, key=lambda each: loss_of("all", each))
    best = Strengths(
        of_concepts=min(alike, key=lambda each: loss_of("concepts", each)).of_concepts,
        of_class=min(alike, key=class_loss).of_class,
    )
    further = best._replace(of_class=_FURTHER_FOR_CLASS.get(best.of_class, best.of_class))
    best = min(best, further, key=score)
    if start.pi.shape[1] > 1:  # one component links nothing
        best = min(best, best._replace(by_component=_FIRM_BY_COMPONENT), key=score)
    return min((best._replace(by_class=each) for each in BY_CLASS_PENALTIES), key=score)
