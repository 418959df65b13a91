"""A project as its present model sees it: one case on a screen, or every case as arrays."""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

import numpy as np

from ecbm_core.errors import ModelError, StorageError
from ecbm_core.images.boxes import Box
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.case import Case, of_another_class
from ecbm_core.networks.batch import features_of
from ecbm_core.networks.specs import pooled
from ecbm_core.predictions import models, scales, thresholds
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.table import PredictionTable, blank_table, infer, table_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord, ViewRecord
from ecbm_core.records.final_labels import FinalLabels, filled_in, peoples_labels
from ecbm_core.records.labels import seen_boxes
from ecbm_core.records.questions import ARTEFACT, CLASS
from ecbm_core.records.reviews import Labels, Review
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent, cached_property
from ecbm_core.store.answer_matrix import AnswerMatrix, matrix_of
from ecbm_core.store.features import as_stored, view_key
from ecbm_core.store.project import ProjectStore

_PLANNED, _STORED = 512, 32  # cases that are looked up at a time, and views that are stored
_DECODED_FOR_EACH = 8  # pictures that take about as long to decode as one takes in a backbone
_WHILE_WAITING = 4  # views that the backbone may run on before a case is shown
_FINAL_ARRAYS = "label", "source", "is_backed"
_RETRY_SECONDS = 30  # before a model that could not be loaded is tried again
_MOST_INFERRED, _MOST_NUMBERS = 2500, 10_000_000  # cases, and their joints' size, in one request


class StillLookingError(ModelError):
    """The backbone has yet to run on a case's many views."""


class Observed:
    """A case as one model sees it, with the posteriors that were last asked of it."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._posteriors = Recent[Posterior](4)

    def given(self, answers: Mapping[str, str | None], solver: str | None = None) -> Posterior:
        """Return the posterior for answers in the model's own names."""
        key = frozenset(answers.items()), solver
        posterior = self._posteriors.get(key)
        if posterior is None:
            concepts = {name: value for name, value in answers.items() if name != CLASS}
            posterior = self.case.posterior(concepts, known_class=answers.get(CLASS), solver=solver)
        return self._posteriors.put(key, posterior)

    def after(
        self, answers: Mapping[str, str | None], outputs: OutputMap, solver: str | None = None
    ) -> Posterior:
        """Return the posterior for answers in the form's names, which need not be the model's."""
        told, answered_class = outputs.for_model(answers), answers.get(CLASS)
        is_class = answered_class in outputs.form.classes
        is_unknown = is_class and not outputs.models_values(CLASS, answered_class)
        if is_unknown and self.case.model.manifest.advice.undescribed:
            told.pop(CLASS, None)
            return of_another_class(self.case, told, solver)
        return self.given(told, solver)


@lru_cache(maxsize=16)
def labels_of(posterior: Posterior, outputs: OutputMap) -> Labels:
    """Return a posterior's values in the form's names. One click asks for these several times, so
    callers share the result, and must not change it."""
    return outputs.labels(posterior)


_ON_SCREEN = Recent[Observed](32)  # the cases that people have open
_BACKBONE = threading.Lock()  # so that two requests for one case share one pass
_FAILURES: dict[str, tuple[float, ModelError]] = {}  # by the key of a backbone's features
# By project: the cases whose picture is gone, each with its revision when that was found.
_UNREADABLE: dict[int, dict[int, int]] = {}
_AWAITED: dict[int, set[int]] = {}  # by project: open cases of many views, which go first


def _load_backbone(backbone: Backbone) -> None:
    failed_at, error = _FAILURES.get(backbone.features_key, (0.0, None))
    if error and time.monotonic() - failed_at < _RETRY_SECONDS:
        raise ModelError(str(error))
    try:
        _ = backbone.extractor
    except ModelError as failure:
        _FAILURES[backbone.features_key] = time.monotonic(), failure
        raise
    _FAILURES.pop(backbone.features_key, None)


def _pixels(
    project: ProjectStore, backbone: Backbone, view: ViewRecord, name: str = "a view"
) -> Array:
    with project.pictures.opened(view.image, name) as image:
        return backbone.preprocessing.pixels(image, view.box, scales.scale_of(project, view.image))


def features_of_views(
    project: ProjectStore, backbone: Backbone, case: CaseRecord, box: Box | None
) -> Array | None:
    """Return [V, D] the stored features of each view, with `box` on the first; or None."""
    views = [(case.image, box), *case.further_views]
    keys = np.array([view_key(*view) for view in views], np.uint64)
    _, features = project.features(backbone.features_key).read(keys)
    return features if len(features) == len(views) else None


def _lacking(
    project: ProjectStore, backbone: Backbone, case: CaseRecord, box: Box | None
) -> list[ViewRecord]:
    """Return the views whose features are not stored, with `box` on the first."""
    views = [ViewRecord(case.image, box), *case.further_views]
    keys = np.array([view_key(*view) for view in views], np.uint64)
    is_stored = project.features(backbone.features_key).has(keys)
    return [view for view, has_it in zip(views, is_stored, strict=True) if not has_it]


def _store_pooled(
    project: ProjectStore, backbone: Backbone, case: CaseRecord, box: Box | None
) -> None:
    """Store a case's one vector, if it has several views and the features of each."""
    if case.further_views and (each := features_of_views(project, backbone, case, box)) is not None:
        features = pooled(each, backbone.preprocessing.pooling)[None]
        project.features(backbone.features_key).add(
            [(case.image, box, case.further_views)], features
        )


def stamp_of(project: ProjectStore, image: str) -> Hashable:
    """Return a value that changes with what a model is shown of an image."""
    return project.pictures.stamp(image), scales.scale_of(project, image)


@contextmanager
def _erasing_outdated(project: ProjectStore, images: Iterable[str]) -> Iterator[None]:
    """After a block that stores features, erase those of any picture that was deleted, redrawn
    or rescaled while the backbone ran."""
    stamps = {image: stamp_of(project, image) for image in images}
    try:
        yield
    finally:
        project.erase_features([each for each in stamps if stamp_of(project, each) != stamps[each]])


def _store_features(
    project: ProjectStore,
    backbone: Backbone,
    views: list[ViewRecord],
    report: Callable[[float], None],
) -> set[ViewRecord]:
    """Compute and store the features of views, and `report` the share that is done. Return the
    views that could not be read."""
    if views:
        _load_backbone(backbone)
    results = features_of(lambda: backbone.extractor, views, partial(_pixels, project, backbone))
    stored, broken = project.features(backbone.features_key), set()
    for first in range(0, len(views), _STORED):
        if first:
            report(first / len(views))  # at which background work gives way to people
        some = dict(itertools.islice(results, _STORED))
        computed = {view: found for view, found in some.items() if isinstance(found, np.ndarray)}
        broken |= some.keys() - computed.keys()
        if computed:
            stored.add(list(computed), np.stack(list(computed.values())))
    return broken


def ensure_features(
    project: ProjectStore, backbone: Backbone, numbers: Array, progress: Progress = silent
) -> list[int]:
    """Compute and store the missing features of some cases and of every crop that somebody has made
    of them. Return the cases whose picture could not be read."""
    stored, unreadable = project.features(backbone.features_key), []
    if len(numbers) and backbone.framing and backbone.framing.finding:
        scales.settle(project, backbone.framing.finding, progress)
    for start in range(0, len(numbers), _PLANNED):
        some = numbers[start : start + _PLANNED]

        def report(share: float, start: int = start, count: int = len(some)) -> None:
            progress(Step("Looking at the images", start + int(share * count), len(numbers)))

        missing = [
            (case, box)
            for case in project.cases.among(some)
            for box in {case.box, *seen_boxes(case, project.reviews.stored(case.number))}
            if stored.get(case.image, box, case.further_views) is None
        ]
        report(0)
        views = dict.fromkeys(v for each in missing for v in _lacking(project, backbone, *each))
        with _erasing_outdated(project, (v.image for case, _ in missing for v in case.views)):
            broken = _store_features(project, backbone, list(views), report)
            for case, box in missing:
                _store_pooled(project, backbone, case, box)
        unreadable += [
            case.number
            for case, box in missing
            if broken & {ViewRecord(case.image, box), *case.further_views}
        ]
    return unreadable


class Predictions:
    """A project with the model that helps it now. Make one for each request or batch."""

    def __init__(self, project: ProjectStore) -> None:
        self.project = project
        self.model = models.current(project)
        self.questions = project.record().questions.asked_with(self.model)
        self.version = self.model.version if self.model else ""

    @cached_property
    def outputs(self) -> OutputMap:
        """How the model's outputs answer the questions. There must be a model."""
        assert self.model is not None
        return models.outputs_in(self.project, self.model, self.questions)

    def is_current(self, version: str) -> bool:
        return version == self.version or bool(self.model and version == self.model.weights_version)

    def warm_up(self) -> bool:
        """Load the energies now, if cases have features, and not within a transaction. Return False
        if they can't be loaded."""
        try:
            if self.model and self.project.features(self.model.features_key).version:
                _ = self.model.solver.prior
        except ModelError:
            return False
        return True

    def _key(self, case: CaseRecord, box: Box | None) -> Hashable:
        stamp = stamp_of(self.project, case.image)
        seen = case.image, stamp, box, case.further_views
        return self.project.id, self.version, self.outputs.digest, seen

    def stored(self, case: CaseRecord, box: Box | None) -> Observed | None:
        """Return a view of a case, if its features are known. The backbone does not run."""
        if self.model is None:
            return None
        if observed := _ON_SCREEN.get(self._key(case, box)):
            return observed
        features = self.project.features(self.model.features_key).get(
            case.image, box, case.further_views
        )
        if features is None:
            return None
        return self._observed(case, box, features)

    def _observed(self, case: CaseRecord, box: Box | None, features: Array) -> Observed:
        assert self.model is not None
        at_home, schema = scales.is_at_home(self.project, case.image), self.outputs.schema
        return Observed(
            Case(self.model, features, is_whole=not box, is_at_home=at_home, schema=schema)
        )

    def observe(self, case: CaseRecord, box: Box | None) -> Observed | None:
        """Return a view of a case that somebody has open. The backbone runs if it must.

        If it would have to run on many views, raise a StillLookingError. `refresh` then takes that
        case first.
        """
        if self.model is None:
            return None
        model, key = self.model, self._key(case, box)
        if observed := self.stored(case, box):
            return _ON_SCREEN.put(key, observed)
        _load_backbone(model.backbone)
        if case.further_views:
            return _ON_SCREEN.put(key, self._observe_views(model.backbone, case, box))
        with _BACKBONE, _erasing_outdated(self.project, [case.image]):
            if observed := _ON_SCREEN.get(key):
                return observed
            view = ViewRecord(case.image, box)
            features = model.extractor(_pixels(self.project, model.backbone, view, case.name)[None])
            with suppress(StorageError):  # they can be computed again
                self.project.features(model.features_key).add([view], features)
            return _ON_SCREEN.put(key, self._observed(case, box, as_stored(features)[0]))

    def _observe_views(self, backbone: Backbone, case: CaseRecord, box: Box | None) -> Observed:
        project = self.project
        lacking = _lacking(project, backbone, case, box)
        if 0 < len(lacking) <= _WHILE_WAITING:
            with _BACKBONE, _erasing_outdated(project, (view.image for view in lacking)):
                pixels = np.stack([_pixels(project, backbone, view) for view in lacking])
                project.features(backbone.features_key).add(lacking, backbone.extractor(pixels))
        _store_pooled(project, backbone, case, box)
        if observed := self.stored(case, box):
            return observed
        _AWAITED.setdefault(project.id, set()).add(case.number)
        raise StillLookingError(
            f"The model is still looking at the {len(case.views):,} views. You can go on."
        )

    @cached_property
    def matrix(self) -> AnswerMatrix:
        """Everybody's answers, as of the first time that this is read."""
        return matrix_of(self.project, self.questions)

    @cached_property
    def table(self) -> PredictionTable:
        """The predictions that there are, and those that are quick to make. It is blank where there
        is no model, or where that can't run."""
        return self._table_with(None)

    def _table_with(self, rows: Array | None) -> PredictionTable:
        if self.model and self.project.features(self.model.features_key).version:
            with suppress(ModelError):
                prior = self.model.solver.prior
                most = min(_MOST_INFERRED, _MOST_NUMBERS // prior.cost + 1) if prior else _STORED
                arguments = self.project, self.matrix, self.model, self.outputs
                return table_of(*arguments, most=most, also=rows)
        return PredictionTable(blank_table(self.questions).over(self.matrix.numbers))

    def predicted(self, numbers: Array, name: str) -> Array:
        """Return some cases' rows of one array of the table. A case that has been added since the
        matrix was read gets a blank row."""
        rows = self.matrix.find(numbers)
        if (self.table["stamps"][rows[rows != UNKNOWN]] == 0).any() and self.model:
            self.table = self._table_with(rows)
        return self.table.arrays.at(name, rows)

    def values(self, numbers: Array, *, unaided: bool = False) -> tuple[Array, Array]:
        """Return the model's values of some cases, as ids [B, Q] over the whole form, and their
        probabilities. They are given the answers, unless they are `unaided`."""
        prefix, columns = "first_" if unaided else "", self.questions.in_whole
        value = np.full((len(numbers), len(self.questions.whole)), NO_VALUE, np.int32)
        probability = np.full(value.shape, np.nan)
        if self.model:
            value[:, columns] = self.outputs.ids_of(self.predicted(numbers, f"{prefix}value"))
            probability[:, columns] = self.predicted(numbers, f"{prefix}probability")
            if self.model.finder:
                is_withheld = self._withheld(numbers, value)
                value[is_withheld], probability[is_withheld] = NO_VALUE, np.nan
        return value, probability.round(4)

    def _withheld(self, numbers: Array, value: Array) -> Array:
        """Return [B] where the model's values [B, Q] are no labels: on a field in which it found no
        cell and nobody has described one, and on a drawn cell that it calls an artefact."""
        form, origins = self.questions.whole, self.project.cases.origins(numbers)
        is_withheld = (origins == "empty") & np.isnan(self.predicted(numbers, "of_stated")).all(1)
        if CLASS in form and (artefact := form.today(CLASS, ARTEFACT)):
            is_artefact = form.value_names[value[:, form.column_of[CLASS]]] == artefact[1]
            is_withheld |= (origins == "drawn") & is_artefact
        return is_withheld

    def statements(self, numbers: Sequence[int] | Array) -> Statements:
        return self.project.bulk.statements(numbers, self.questions.whole)

    def final_labels(self, said: Statements) -> FinalLabels:
        """Return the final labels of some cases, with the model's where people have none."""
        return peoples_labels(said).with_model(*self.values(said.numbers))

    def final_in_rows(self, rows: Array | slice) -> tuple[Array, Array]:
        """Return the same values and sources for some rows of the matrix, without reading the
        record."""
        value, source, is_backed = (self.matrix.arrays[name][rows] for name in _FINAL_ARRAYS)
        predicted = np.full_like(value, NO_VALUE)
        if self.model:
            predicted[:, self.questions.in_whole] = self.outputs.ids_of(self.table["value"][rows])
        return filled_in(self.questions.whole, value, source, is_backed, predicted)

    @cached_property
    def all_final_labels(self) -> tuple[Array, Array]:
        return self.final_in_rows(slice(None))

    def for_reviews(self, reviews: Sequence[tuple[CaseRecord, Review]]) -> list[Labels]:
        """Return what the model says given each review's own answers and crop, as on that person's
        screen; nothing where it lacks the features, or can't run."""
        asked, found = self.questions, [Labels() for _ in reviews]
        if self.model is None:
            return found
        views = [view_key(c.image, review.crop or c.box, c.further_views) for c, review in reviews]
        evidence = np.full((len(reviews), len(asked)), UNKNOWN)
        for row, (_, review) in enumerate(reviews):
            for name, value in review.values.items():
                if (question := asked.by_name.get(name)) and value in question.value_names:
                    evidence[row, asked.column_of[name]] = question.value_names.index(value)
        outputs, keys = self.outputs, np.array(views, np.uint64)
        with suppress(ModelError):
            for each in infer(self.project, self.model, outputs, keys, evidence):
                has_moved = outputs.moved(each.shown, each.unaided)
                made = outputs.as_labels(each.shown, np.where(has_moved, "propagated", "predicted"))
                for place, labels in zip(each.places, made, strict=True):
                    found[place] = labels
        return found

    def waiting_rows(self) -> Array:
        """Return the rows that the model has yet to predict, less those whose picture is gone."""
        rows = np.flatnonzero(~self.table.is_seen) if self.model else np.zeros(0, int)
        if len(rows) and (gone := _UNREADABLE.get(self.project.id)):
            numbers, revisions = np.array(list(gone.items())).T
            found = self.matrix.find(numbers)
            is_same = (found != UNKNOWN) & (self.matrix.arrays["stamps"].take(found) == revisions)
            rows = rows[~np.isin(rows, found[is_same])]
        return rows

    def waiting(self) -> int:
        """Count the cases that the model has yet to predict, and can."""
        return len(self.waiting_rows()) - self.stuck()[0]

    def stuck(self) -> tuple[int, str]:
        """Count the cases that need a backbone which could not be loaded, and say why it wasn't."""
        model = self.model
        if not (model and (failure := _FAILURES.get(model.features_key))):
            return 0, ""
        stored = self.project.features(model.features_key)
        return int((~self.matrix.have_features(self.waiting_rows(), stored)).sum()), str(failure[1])

    def refresh(self, progress: Progress = silent, *, most: int | None = None) -> int:
        """Predict the cases that are waiting, and run the backbone on at `most` so many of them.
        Return how many are no longer waiting. Raise a ModelError if the model can't run."""
        done, model = self._predict_waiting(progress, most), self.model
        if model and models.wish_of(self.project).sensitivity:
            # While features are coming in, it would be chosen again after every batch.
            is_due = not (self.waiting() and models.threshold_of(self.project, model))
            if is_due and thresholds.keep_up(self.project, self.matrix, model):
                vars(self).pop("outputs", None)
                done = max(done, self._predict_waiting(progress, most))
        return done

    def _predict_waiting(self, progress: Progress, most: int | None) -> int:
        project, model = self.project, self.model
        # Cases may have come, or a model been deleted.
        models.mark_by_pixels(project, most and _DECODED_FOR_EACH * most)
        if model is None:
            return 0
        models.keep_if_frozen(project)
        if models.take_up_successor(project, model):
            self.questions = project.record().questions.asked_with(model)
            vars(self).pop("outputs", None)
        if model.finder:
            scales.settle(project, model.finder, progress)
        if awaited := _AWAITED.pop(project.id, None):
            ensure_features(project, model.backbone, np.array(sorted(awaited)), progress)
        matrix = self.matrix = matrix_of(project, self.questions, progress)
        vars(self).pop("table", None)
        waiting = self.waiting_rows()
        if not len(waiting):
            return 0
        _ = model.solver.prior
        has_features = matrix.have_features(waiting, project.features(model.features_key))
        try:
            gone = ensure_features(
                project, model.backbone, matrix.numbers[waiting[~has_features][:most]], progress
            )
        finally:
            self.table = table_of(project, matrix, model, self.outputs, progress)
        revisions = matrix.arrays["stamps"][matrix.rows(np.array(gone, int))].tolist()
        _UNREADABLE.setdefault(project.id, {}).update(zip(gone, revisions, strict=True))
        return len(waiting) - len(self.waiting_rows())
