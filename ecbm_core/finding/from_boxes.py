"""A finder for any kind of object, learned from a few boxes alone.

Two logistic regressions on a general backbone's maps say which places are inside an object, and
which are in its middle. Each patch of the inside is an object, or one for each of its middles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ecbm_core.finding.lessons import Lesson, Pictures, distances, logistic
from ecbm_core.finding.maps import Maps
from ecbm_core.finding.tiles import resized
from ecbm_core.images.boxes import Box, area, overlap
from ecbm_core.schema import Array

_ACROSS = 3.5  # places across the usual object, at the least
_MOST_TILES = 6  # along a picture's longer side
_MOST_PLACES = 30_000  # that are learned from
_FINER = 4  # the chances are interpolated, so that a box's edge can lie within a place
_INSIDE, _OUTSIDE, _MIDDLE = 0.85, 1.15, 0.55  # distances, where a box's ellipse lies at 1
_PENALTY = 100.0
_FOLDS = 4
_PERHAPS_RIGHT = 0.7  # the share of further boxes, in a picture that nobody has checked


class _Rule(NamedTuple):
    """How chances become boxes. The boxes of held-out pictures choose it."""

    inside: float  # the log odds at an object's edge
    likely: float  # that it must reach somewhere
    parts: bool  # whether a patch with several middles is several objects
    least: float  # the width of a box, in places


class _Seen(NamedTuple):
    features: Array  # [H, W, C]
    factor: float  # by which the picture was enlarged
    lesson: Lesson


@dataclass(frozen=True)
class LearnedFinder:
    maps: Maps
    side: float  # pixels along a picture's longer side, as the backbone sees it
    weights: Array  # [C, 2] for the inside and the middle
    rule: _Rule

    def search(self, image: Image.Image) -> list[Box]:
        factor = self.side / max(image.size)
        said = _features(self.maps, image, factor) @ self.weights
        corners = _boxes(_finer(said), self.rule) * self.maps.stride / factor
        boxes = corners.round().clip(0, image.size * 2).astype(int).tolist()
        return [(a, b, c, d) for a, b, c, d in boxes if a < c and b < d]


def learn(maps: Maps, pictures: Callable[[], Pictures]) -> LearnedFinder:
    """Learn from some pictures, of which at least one has a box."""
    shares = [area(box) ** 0.5 / max(image.size) for image, e in pictures() for box in e.objects]
    wanted = _ACROSS * maps.stride / np.median(shares)
    side = float(np.clip(wanted, maps.side, _MOST_TILES * maps.side))
    seen: list[_Seen] = []
    for image, lesson in pictures():
        places = sum(each.features[..., 0].size for each in seen)
        if places < _MOST_PLACES or not any(each.lesson.objects for each in seen):
            factor = side / max(image.size)
            seen.append(_Seen(_features(maps, image, factor), factor, lesson))
    least = 0.5 * np.quantile(shares, 0.1) * side / maps.stride
    return LearnedFinder(maps, side, *fit(seen, maps.stride, least))


def _features(maps: Maps, image: Image.Image, factor: float) -> Array:
    """Return [H, W, C]. What the whole picture shares is taken away. The last is a constant."""
    features = maps.of(resized(image, factor))
    features -= np.median(features, axis=(0, 1))
    features /= features.std() + 1e-6
    return np.dstack([features, np.full(features.shape[:2], 30, np.float32)])


def fit(seen: list[_Seen], stride: int, least: float) -> tuple[Array, _Rule]:
    """Return the weights, and the rule under which they best find the held-out boxes."""
    weights = _weights(seen, stride)
    said = [each.features @ weights for each in seen]
    if sum(bool(each.lesson.objects) for each in seen) >= 2 * _FOLDS:
        for fold in range(_FOLDS):
            held = _weights([e for i, e in enumerate(seen) if i % _FOLDS != fold], stride)
            said[fold::_FOLDS] = [each.features @ held for each in seen[fold::_FOLDS]]
    finer = list(map(_finer, said))
    rules = [
        _Rule(inside, inside + above, parts, least)
        for inside in (0, -1, 1, -2, 2)
        for above in (2, 1, 3.5)
        for parts in (True, False)
    ]

    def merit(rule: _Rule) -> float:
        """So few boxes must speak clearly for unusual thresholds."""
        unusual = abs(rule.inside) + abs(rule.likely - 2)
        return _agreement(seen, finer, rule, stride) - 0.025 * unusual

    return weights, max(rules, key=merit)


def _weights(seen: list[_Seen], stride: int) -> Array:
    """Where nobody has checked a picture, a place without a box may be on an object. So those that
    look like one are left out, and the rest are fitted again."""

    def every_place(boxes: Callable[[Lesson], list[Box]]) -> Array:
        each = (distances(boxes(e.lesson), e.factor, e.features.shape, stride, 0.75) for e in seen)
        return np.concatenate([distance.ravel() for distance, _ in each])

    inputs = np.vstack([each.features.reshape(-1, each.features.shape[2]) for each in seen])
    distance = every_place(lambda lesson: lesson.objects)
    is_known = np.concatenate(
        [np.full(e.features[..., 0].size, e.lesson.is_complete) for e in seen]
    )
    is_known |= (every_place(lambda lesson: [*lesson.rejected]) < 1) | (distance < _INSIDE)
    is_taught, zeros = np.ones(len(inputs), bool), np.zeros(inputs.shape[1])

    def fitted(is_yes: Array, is_no: Array) -> Array:
        balance = max(1, (is_no & is_taught).sum() / max(1, is_yes.sum())) ** 0.5
        return logistic(inputs, is_yes, is_taught * (is_no + balance * is_yes), zeros, _PENALTY)

    is_inside, is_outside = distance < _INSIDE, distance > _OUTSIDE
    if not is_known.all():
        from scipy import ndimage

        # The difference of the means can't learn the boxed objects by heart, as a regression can.
        likeness = inputs @ (inputs[is_inside].mean(0) - inputs.mean(0))
        usual, suspects, first = np.quantile(likeness[is_inside], 0.7), [], 0
        for each in seen:
            own = likeness[first : (first := first + each.features[..., 0].size)]
            own = own.reshape(each.features.shape[:2])
            suspects.append(ndimage.binary_dilation(own > usual, iterations=2).ravel())
        is_taught = is_known | ~np.concatenate(suspects) | (distance < 1.5)
    inside = fitted(is_inside, is_outside)
    return np.column_stack([inside, fitted(distance < _MIDDLE, distance > _INSIDE)])


def _finer(said: Array) -> Array:
    from scipy import ndimage

    return ndimage.zoom(said, (_FINER, _FINER, 1), order=1, mode="nearest", grid_mode=True)


def _boxes(said: Array, rule: _Rule) -> Array:
    """Return [N, 4] corners, in places."""
    from scipy import ndimage

    inside, middle = np.moveaxis(said, -1, 0)
    is_inside = inside > rule.inside
    patches, count = ndimage.label(is_inside)
    if rule.parts:
        reach = round(2 * rule.least * _FINER) | 1
        middle = ndimage.gaussian_filter(middle, reach / 8)
        is_peak = (middle == ndimage.maximum_filter(middle, reach)) & (middle > rule.inside)
        peaks, _ = ndimage.label(is_peak & is_inside)
        if peaks.any():
            indices = ndimage.distance_transform_edt(peaks == 0, None, False, True)
            is_own = is_inside & (patches[tuple(indices)] == patches)
            patches = np.where(is_own, count + peaks[tuple(indices)], patches)
    boxes = [
        (window[1].start, window[0].start, window[1].stop, window[0].stop)
        for number, window in enumerate(ndimage.find_objects(patches), 1)
        if window and inside[window][patches[window] == number].max() > rule.likely
    ]
    return np.reshape([b for b in boxes if area(b) > (rule.least * _FINER) ** 2], (-1, 4)) / _FINER


def _agreement(seen: list[_Seen], said: list[Array], rule: _Rule, stride: int) -> float:
    """Return an F1 in which a box counts for more the better it fits."""
    matched = total = 0.0
    for (_, factor, lesson), each in zip(seen, said, strict=True):
        found = (_boxes(each, rule) * stride / factor).tolist()
        marked = [*lesson.objects, *lesson.rejected]
        overlaps = np.reshape(
            [[overlap(a, b) for b in marked] for a in found], (len(found), len(marked))
        )
        best = overlaps[:, : len(lesson.objects)].max(0, initial=0)
        matched += np.clip((best - 0.2) / 0.6, 0, 1).sum()
        apart = len(found) - overlaps.any(1).sum()
        total += len(best) + len(found) - (0 if lesson.is_complete else _PERHAPS_RIGHT * apart)
    return 2 * matched / max(1, total)
