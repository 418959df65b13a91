"""The cases that look most like a given one.

The distance is 1 less the cosine of two cases' features. Every case has a short random projection
of its features in memory, which picks some candidates, and only those are measured exactly.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import DataError
from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.features import FeatureStore
from ecbm_core.store.project import ProjectStore

_WIDTH = 64  # of a projection
_CANDIDATES = 500  # besides as many as are wanted


class Neighbour(NamedTuple):
    case: int
    distance: float


@dataclass(frozen=True)
class _Projections:
    arrays: CaseArrays  # a row's stamp comes from its view's key, once it has features


_CACHE = ArrayCache[_Projections](None, keep=1)


def _of_length_one(features: Array) -> Array:
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)


@lru_cache(maxsize=2)
def _directions(width: int) -> Array:
    return np.random.default_rng(0).standard_normal((width, _WIDTH), np.float32)


def _projections(project: ProjectStore, matrix: AnswerMatrix, key: str) -> CaseArrays:
    """Return the projections, with those added that are missing or of another view."""
    last = _CACHE.last(project, key)
    blank = {"point": np.zeros((1, _WIDTH), np.float32), "square": np.zeros(1, np.float32)}
    arrays = (last.arrays if last else CaseArrays(blank)).over(matrix.numbers)
    stamps = (matrix.views | np.uint64(1)).view(np.int64)
    stale = np.flatnonzero(arrays["stamps"] != stamps)
    parts = [
        (stale[found], _of_length_one(features) @ _directions(features.shape[1]))
        for found, features in project.features(key).batches(matrix.views[stale])
    ]
    if parts:
        rows, points = map(np.concatenate, zip(*parts, strict=True))
        made = {"stamps": stamps[rows], "point": points, "square": (points**2).sum(1)}
        arrays = arrays.patched(rows, made)
    return _CACHE.put(project, key, _Projections(arrays)).arrays


def _exact(stored: FeatureStore, own: Array, views: Array) -> tuple[Array, Array]:
    found, features = stored.read(views)
    return found, np.maximum(0, 1 - _of_length_one(features) @ own) if len(found) else found


def nearest(
    project: ProjectStore, matrix: AnswerMatrix, case: int, count: int, among: Array | None = None
) -> list[Neighbour]:
    """Return up to `count` other cases, the nearest first. `among` [N] marks those to choose from.
    A case that the backbone has not looked at is none of them."""
    key = backbone_for(project).features_key
    (row,), stored = matrix.find(np.array([project.cases.get(case).number])), project.features(key)
    found, features = stored.read(matrix.views[[row] if row != UNKNOWN else []])
    if not len(found):
        raise DataError("The model has not looked at this case yet, so it can't be compared.")
    arrays = _projections(project, matrix, key)
    is_candidate = (arrays["stamps"] != 0) & (True if among is None else among)
    is_candidate[row] = False
    rough = arrays["square"] - 2 * (arrays["point"] @ arrays["point"][row])
    rows = np.flatnonzero(is_candidate)
    if len(rows) > count + _CANDIDATES:
        rows = np.sort(
            rows[np.argpartition(rough[rows], count + _CANDIDATES)[: count + _CANDIDATES]]
        )
    found, distances = _exact(stored, _of_length_one(features)[0], matrix.views[rows])
    order = np.argsort(distances, kind="stable")[:count]
    return list(
        map(Neighbour, matrix.numbers[rows[found[order]]].tolist(), distances[order].tolist())
    )
