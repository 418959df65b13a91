"""What one model says of every case of a project, as arrays in `derived/predictions/`."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.inference.enumeration import StateTable
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.model.model import Model
from ecbm_core.predictions import scales
from ecbm_core.predictions.output_map import OutputMap, Shown
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.form import Form
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.project import ProjectStore

_NUMBERS_PER_CHUNK = 500_000
_BATCH = 1024  # cases that one thread infers at a time
_THREADS = min(4, os.cpu_count() or 1)


def chunks_of(count: int, prior: MixturePrior | StateTable | None) -> list[slice]:
    """Split so many cases into runs whose joints fit in the processor's cache, more or less."""
    size = max(1, _NUMBERS_PER_CHUNK // prior.cost) if prior else 64
    return [slice(start, start + size) for start in range(0, count, size)]


class Inferred(NamedTuple):
    """What a model makes of B views of images."""

    places: Array  # [B] among those that were asked for
    unaided: Shown
    shown: Shown  # given the answers
    confidence: Array  # [B] that every unaided value is right
    features: Array  # [B, D]


def infer(
    project: ProjectStore, model: Model, outputs: OutputMap, views: Array, evidence: Array
) -> Iterator[Inferred]:
    """Apply a model to the stored features of some views, each with its answers [N, Q]. A view
    without features is left out. A class whose concepts the model never learned gets none."""
    undescribed = np.isin(model.schema.classes, model.manifest.advice.undescribed)
    for found, features in project.features(model.features_key).batches(views):
        for chunk in chunks_of(len(found), model.solver.prior):
            places, joint = found[chunk], model.solver.joint(features[chunk], schema=outputs.schema)
            prediction = joint.prediction()
            unaided = outputs.unaided(prediction)
            shown = outputs.given(joint, unaided, evidence[places], model.manifest.rules.margin)
            classes, concepts = unaided.outputs[:, 0], unaided.outputs[:, 1:]
            if undescribed.any():
                is_blank = undescribed[shown.outputs[:, 0]] | outputs.lacks_class(evidence[places])
                shown = outputs.without_concepts(shown, is_blank)
                unaided = outputs.without_concepts(unaided, undescribed[classes])
                concepts = np.where(undescribed[classes, None], UNKNOWN, concepts)
            confidence = joint.chance_of(prediction, concepts, classes)
            yield Inferred(places, unaided, shown, confidence, features[chunk])


@dataclass(frozen=True, eq=False)
class PredictionTable:
    """Arrays over the N cases of an answer matrix and its Q questions. See `blank_table`.

    A row's stamp is the case's revision, and its negative if the case had no features then.
    """

    arrays: CaseArrays
    features: tuple[int, ...] = ()  # the version of the stored features, when it last looked

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    @property
    def is_seen(self) -> Array:
        """[N] whether each case has been predicted."""
        return self.arrays["stamps"] > 0


def blank_table(asked: Form) -> CaseArrays:
    unknown = np.full((1, len(asked)), UNKNOWN, np.int16)
    nothing = np.full((1, len(asked)), np.nan, np.float32)
    return CaseArrays(
        {
            "value": unknown,  # given the case's answers
            "probability": nothing,  # of that value
            "of_stated": nothing,  # the probability of a value that people gave or accepted
            "first_value": unknown,  # without any answer or crop
            "first_probability": nothing,
            "first_classes": np.full((1, len(asked.classes)), np.nan, np.float32),
            "confidence": np.ones(1, np.float32),  # that the prediction is wholly right
            "is_unusual": np.zeros(1, bool),
        }
    )


_CACHE = ArrayCache[PredictionTable]("predictions", keep=2)


def table_of(
    project: ProjectStore,
    matrix: AnswerMatrix,
    model: Model,
    outputs: OutputMap,
    progress: Progress = silent,
    *,
    most: int | None = None,
    also: Array | None = None,
    judged: PredictionTable | None = None,
) -> PredictionTable:
    """Return a model's predictions for the cases whose features are known.

    Only the cases that have changed are inferred again: at `most` so many, those that had a
    prediction first, and `also` some rows. The others are left without one for the next call.
    `judged` is the table of a model that finds the same images unusual, which spares half the work.
    """
    name = f"{model.version}-{matrix.layout}-{outputs.digest}"
    stored = project.features(model.features_key)
    last, version = _CACHE.last(project, name), stored.version
    arrays = last.arrays if last else _CACHE.load(project, name, blank_table(matrix.asked))
    arrays = arrays.over(matrix.numbers)
    stamps, revisions = arrays["stamps"], matrix.arrays["stamps"]
    rows = np.flatnonzero(stamps != revisions)
    if last and last.features == version:
        rows = rows[stamps[rows] != -revisions[rows]]
    if last and arrays is last.arrays and not len(rows) and last.features == version:
        return last

    has_features = matrix.have_features(rows, stored)
    lacking, rows = rows[~has_features], rows[has_features]
    if len(lacking := lacking[stamps[lacking] != -revisions[lacking]]):
        arrays = arrays.patched(lacking, {"stamps": -revisions[lacking]})
    if most is not None and len(rows) > most:
        rows = rows[np.argsort(stamps[rows] <= 0, kind="stable")]
        is_now = (np.arange(len(rows)) < most) | np.isin(rows, [] if also is None else also)
        later, rows = rows[~is_now], np.sort(rows[is_now])
        arrays = arrays.patched(later[stamps[later] != 0], {})
    batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
    predict = partial(_predicted, project, matrix, model, outputs, judged)
    for batch, made in zip(batches, _in_threads(predict, batches, progress), strict=True):
        arrays = arrays.patched(batch, made)
    return _CACHE.put(project, name, PredictionTable(arrays, version))


def _in_threads(
    predict: Callable[[Array], dict[str, Array]], batches: list[Array], progress: Progress
) -> Iterator[dict[str, Array]]:
    """Yield each batch's result. `progress` is called while no thread runs, so it can hold them."""
    if len(batches) < 2:
        yield from map(predict, batches)
        return
    with ThreadPoolExecutor(_THREADS) as pool, threadpool_limits(1, "blas"):
        for first in range(0, len(batches), _THREADS):
            progress(Step("Predicting", first * _BATCH, sum(map(len, batches))))
            yield from pool.map(predict, batches[first : first + _THREADS])


def _further(project: ProjectStore, model: Model, numbers: Array) -> Array | float:
    """Return by how much each case's threshold for an unusual image is raised."""
    if not (milder := model.manifest.advice.at_home):
        return 1
    cases = project.cases.among(numbers)
    at_home = [case.number for case in cases if scales.is_at_home(project, case.image)]
    return np.where(np.isin(numbers, at_home), milder.further, 1)


def _predicted(
    project: ProjectStore,
    matrix: AnswerMatrix,
    model: Model,
    outputs: OutputMap,
    judged: PredictionTable | None,
    rows: Array,
) -> dict[str, Array]:
    """Return these cases' rows of each array in `blank_table`."""
    made = blank_table(matrix.asked).blank_rows(len(rows))
    views, own_views = matrix.views[rows], matrix.arrays["own_view"][rows]
    evidence, stated = matrix.evidence(rows), matrix.stated[rows]
    revisions, is_judged = matrix.arrays["stamps"][rows], np.zeros(len(rows), bool)
    if judged and np.array_equal(judged.arrays.numbers, matrix.numbers):
        is_judged = judged["stamps"][rows] == revisions
        made["is_unusual"] = judged["is_unusual"][rows] & is_judged

    def write_first(places: Array, unaided: Shown) -> None:
        made["first_value"][places] = unaided.value
        made["first_probability"][places] = outputs.probability_of(unaided, unaided.value)
        made["first_classes"][places] = unaided.probabilities[:, : len(matrix.asked.classes)]

    for places, unaided, shown, confidence, features in infer(
        project, model, outputs, views, evidence
    ):
        made["stamps"][places] = revisions[places]
        made["value"][places] = shown.value
        made["probability"][places] = outputs.probability_of(shown, shown.value)
        made["of_stated"][places] = outputs.probability_of(shown, stated[places])
        made["confidence"][places] = confidence
        if (is_new := ~is_judged[places]).any():
            further = _further(project, model, matrix.numbers[rows[places[is_new]]])
            made["is_unusual"][places[is_new]] = model.novelty.unusual(features[is_new], further)
        is_own = views[places] == own_views[places]
        write_first(places[is_own], Shown(*(each[is_own] for each in unaided)))
    if len(cropped := np.flatnonzero(views != own_views)):
        for each in infer(project, model, outputs, own_views[cropped], evidence[cropped]):
            write_first(cropped[each.places], each.unaided)
    if model.manifest.data.on_regions:  # whether it is unusual can't be judged without the region
        made["is_unusual"] &= ~matrix.arrays["is_whole"][rows]
    return made
