"""Learning to find from the boxes that people have drawn, kept and rejected.

The network stays as it is, and a logistic regression on its maps is fitted to the boxes.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ecbm_core.finding.targets import CORE, EDGE, nearest_boxes
from ecbm_core.finding.tiles import resized
from ecbm_core.finding.trained import RULER, STRIDE, TrainedFinder
from ecbm_core.images.boxes import Box
from ecbm_core.schema import Array

_HELD = 3.0  # the penalty that holds a trained head's weights where they are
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


def logistic(inputs: Array, truth: Array, weight: Array, start: Array, penalty: float) -> Array:
    """Return the weights [D] of a logistic regression, which `penalty` holds near `start`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(weights: Array) -> tuple[float, Array]:
        logits, away = inputs @ weights.astype(inputs.dtype), weights - start
        value = weight @ (np.logaddexp(0, logits) - truth * logits) + penalty / 2 * away @ away
        slope = (weight * (expit(logits) - truth)).astype(inputs.dtype)
        return value, slope @ inputs + penalty * away

    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def hardest(is_wanted: Array, score: Array, most: int) -> Array:
    """Return the mask `is_wanted`, with only its `most` highest scores left."""
    if is_wanted.sum() <= most:
        return is_wanted
    return is_wanted & (score > np.sort(score[is_wanted])[-most - 1])


Pictures = Iterable[tuple[Image.Image, Lesson]]


def adapted(finder: TrainedFinder, pictures: Pictures) -> TrainedFinder:
    """Return the finder with a head that has learned from some pictures too."""
    inputs, truth, size_errors = [], [], []
    for image, lesson in pictures:
        factor = RULER / (lesson.scale or finder.measure(image).width)
        features = finder.features(resized(image, factor))
        said = features @ finder.head
        measure: Callable[[Sequence[Box]], tuple[Array, Array]]
        measure = lambda boxes: distances(boxes, factor, said.shape, STRIDE)  # noqa: B023, E731
        distance = measure(lesson.objects)[0]
        # Elsewhere in a picture that nobody has checked, what looks like an object may be one.
        is_known = lesson.is_complete | (measure(lesson.rejected)[0] < 1) | (said[..., 0] < -3)
        is_taught = (distance < CORE) | hardest(is_known & (distance > EDGE), said[..., 0], 2000)
        inputs.append(features[is_taught])
        truth.append(distance[is_taught] < CORE)
        for box in lesson.boxes:
            to_box, nearest = measure([box])
            if (is_core := to_box < CORE).any():
                size_errors.append(
                    (np.log(nearest[is_core, 2:] / RULER) - said[is_core, 4:]).mean()
                )
    head = finder.head.copy()
    if inputs:
        is_core = np.concatenate(truth)
        weight = np.where(is_core, 2.0, 1.0)  # a missed object is harder to notice than a false one
        head[:, 0] = logistic(np.vstack(inputs), is_core, weight, head[:, 0], _HELD)
    if size_errors:
        head[-1, 4:] += np.median(size_errors) * len(size_errors) / (len(size_errors) + _FEW_BOXES)
    return finder.with_head(head)
