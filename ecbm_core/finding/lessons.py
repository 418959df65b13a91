"""Learning to find from the boxes that people have drawn, kept and rejected.

The network stays as it is, and a logistic regression on its maps is fitted to the boxes.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from ecbm_core.finding.targets import CORE, EDGE, nearest_boxes
from ecbm_core.finding.tiles import resized
from ecbm_core.finding.trained import RULER, STRIDE, TrainedFinder
from ecbm_core.images.boxes import Box
from ecbm_core.schema import Array

_REMEMBERED = 30  # what a finder was trained on counts for as many objects that people box
_HELD = 0.1  # the penalty on changes that its training says nothing about
_PLAINLY_NOTHING = -3  # log odds
_MOST_OUTSIDE, _MOST_BOXES = 2000, 20  # of one picture; the places are those that score highest
_FEW_BOXES = 2  # as many as this change a trained head's sizes by half of what they show


class Lesson(NamedTuple):
    """What people have said of one picture."""

    boxes: Sequence[Box]
    pointed: Sequence[Box] = ()  # round objects too, but their sizes are a guess
    rejected: Sequence[Box] = ()
    is_complete: bool = True  # no object lacks a box
    scale: float | None = None

    @property
    def objects(self) -> list[Box]:
        return [*self.boxes, *self.pointed]


def distances(
    boxes: Sequence[Box], factor: float, shape: tuple[int, ...], stride: int, core: float = CORE
) -> tuple[Array, Array]:
    """Apply `nearest_boxes` to a picture's boxes, on the maps of an enlarged copy."""
    corners = factor * np.reshape(boxes, (-1, 2, 2))
    centred = np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])
    return nearest_boxes(centred, shape, stride, core)


def logistic(
    inputs: Array, truth: Array, weight: Array, start: Array, penalty: float | Array
) -> Array:
    """Return the weights [D] of a logistic regression. `penalty`, a number or a matrix, holds them
    near `start`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(weights: Array) -> tuple[float, Array]:
        logits, away = inputs @ weights.astype(inputs.dtype), weights - start
        pull = np.dot(penalty, away)
        value = weight @ (np.logaddexp(0, logits) - truth * logits) + pull @ away / 2
        slope = (weight * (expit(logits) - truth)).astype(inputs.dtype)
        return value, slope @ inputs + pull

    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


Pictures = Iterable[tuple[Image.Image, Lesson]]


def adapted(finder: TrainedFinder, pictures: Pictures) -> TrainedFinder:
    """Return the finder with a head that has learned from some pictures too."""
    taught = [_taught(finder, image, lesson) for image, lesson in pictures]
    if not taught:
        return finder
    inputs, is_core, size_errors = map(np.concatenate, zip(*taught, strict=True))
    head = finder.head.copy()
    penalty = _REMEMBERED * finder.curvature + _HELD * np.eye(len(head))
    head[:, 0] = logistic(inputs, is_core, np.ones(len(inputs)), head[:, 0], penalty)
    if boxes := len(size_errors):
        head[-1, 4:] += np.median(size_errors) * boxes / (boxes + _FEW_BOXES)
    return finder.with_head(head)


def _taught(finder: TrainedFinder, image: Image.Image, lesson: Lesson) -> tuple[Array, ...]:
    """Return the features [N, D] of the places to learn from, and [N] whether each is in a
    core. Then, for each box, by how much the finder's log size falls short."""
    factor = RULER / (lesson.scale or finder.measure(image).width)
    features = finder.features(resized(image, factor))
    said = features @ finder.head
    to = partial(distances, factor=factor, shape=said.shape, stride=STRIDE)
    distance, score = to(lesson.objects)[0], said[..., 0]
    # Elsewhere in a picture that nobody has checked, what looks like an object may be one.
    is_known = lesson.is_complete | (to(lesson.rejected)[0] < 1) | (score < _PLAINLY_NOTHING)
    is_outside = is_known & (distance > EDGE)
    if is_outside.sum() > _MOST_OUTSIDE:
        is_outside &= score > np.sort(score[is_outside])[-_MOST_OUTSIDE - 1]
    is_taught = is_outside | (distance < CORE)
    errors = [
        np.mean(np.log(nearest[to_box < CORE, 2:] / RULER) - said[to_box < CORE, 4:])
        for to_box, nearest in (to([box]) for box in lesson.boxes[:_MOST_BOXES])
        if (to_box < CORE).any()
    ]
    return features[is_taught], distance[is_taught] < CORE, np.array(errors)
