"""What a model's two rules do for a simulated reviewer: the margin that changes a shown value, and
the confidence at which nothing more is asked. Training chooses both by these figures."""

from collections.abc import Iterable, Sequence

import numpy as np

from ecbm_core.inference.joint import Labelled
from ecbm_core.inference.policies import next_concepts, shown_values
from ecbm_core.model.report import Effort, Propagation
from ecbm_core.schema import UNKNOWN, Array


def propagation(chunks: Iterable[Labelled], margins: Sequence[float]) -> list[Propagation]:
    """For each margin: correct one wrong concept, picked at random, in each image that has one."""
    rng = np.random.default_rng(0)
    corrections = 0
    others_wrong = 0
    repaired = [0] * len(margins)
    broken = [0] * len(margins)
    for chunk in chunks:
        schema = chunk.joint.schema
        truth = chunk.concepts
        predicted = schema.best(chunk.joint.prediction().concepts)
        wrong = (truth != UNKNOWN) & (predicted != truth)
        corrected = _one_per_row(wrong, rng)
        others = wrong & ~corrected
        corrections += int(corrected.sum())
        others_wrong += int(others.sum())
        belief = chunk.joint.given(np.where(corrected, truth, UNKNOWN))
        for i, margin in enumerate(margins):
            right = shown_values(schema, predicted, belief.concepts, margin) == truth
            repaired[i] += int((others & right).sum())
            broken[i] += int(((predicted == truth) & ~right).sum())
    return [
        Propagation(
            corrections=corrections,
            others_wrong=others_wrong,
            repaired=repaired[i],
            broken=broken[i],
        )
        for i in range(len(margins))
    ]


def _one_per_row(mask: Array, rng: np.random.Generator) -> Array:
    """The mask with one True left, at random, in each row that has any."""
    picked = (rng.random(mask.shape) * mask).argmax(1)
    return mask & (np.arange(mask.shape[1]) == picked[:, None])


def effort(chunks: Iterable[Labelled], margin: float, stops: Sequence[float]) -> list[Effort]:
    """For each threshold: answer the suggested question until the confidence passes it. This is
    the rule of `Posterior.next_question`, on a batch."""
    images = 0
    labels = 0
    answers = np.zeros(len(stops))
    labels_right = np.zeros(len(stops))
    for chunk in chunks:
        joint = chunk.joint
        truth = chunk.concepts
        images += (truth != UNKNOWN).any(1).sum()  # the others have nothing to ask about
        labels += (truth != UNKNOWN).sum()
        belief = joint.prediction()
        schema = joint.schema
        predicted = schema.applicable(
            schema.best(belief.concepts), schema.best_class(belief.classes)
        )
        asked = truth == UNKNOWN  # as if the reviewer had answered "can't tell"
        asking = np.ones((len(stops), len(truth)), dtype=bool)  # by threshold and image
        while True:
            classes = schema.best_class(belief.classes)
            shown = schema.applicable(
                shown_values(schema, predicted, belief.concepts, margin), classes
            )
            is_open = ~asked & (shown != UNKNOWN)
            claimed = np.where(truth == UNKNOWN, UNKNOWN, shown)
            confidence = joint.chance_of(belief, claimed, classes)
            stopping = asking & ((confidence >= np.array(stops)[:, None]) | ~is_open.any(1))
            labels_right += stopping @ ((shown == truth) & (truth != UNKNOWN)).sum(1)
            asking &= ~stopping
            if not asking.any():
                break
            answers += asking.sum(1)
            asked[np.arange(len(truth)), next_concepts(schema, belief, is_open)] = True
            belief = joint.given(np.where(asked, truth, UNKNOWN))
    return [
        Effort(answers=answers[i] / max(images, 1), labels_right=labels_right[i] / max(labels, 1))
        for i in range(len(stops))
    ]
