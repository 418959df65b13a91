"""Learn a project's next model from its answers, and let it take over if the checks allow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.errors import ModelError
from ecbm_core.images.levels import Scales
from ecbm_core.labelling.learning import folding, guesses, risks, start
from ecbm_core.labelling.learning.backbone import (
    backbone_for,
    backbone_to_adapt_with,
    has_stand_in,
    is_download_paused,
    load_backbone,
    pause_download,
)
from ecbm_core.labelling.learning.basis import basis_of
from ecbm_core.labelling.learning.describing import doubt_tables, manifest_of
from ecbm_core.labelling.learning.fitting import Fitted, Fitting
from ecbm_core.labelling.learning.strengths import FOLDS, strengths_of
from ecbm_core.labelling.learning.takeover import may_take_over
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.folder import ENERGIES, TABLES, write_model
from ecbm_core.model.joined import starts_with
from ecbm_core.model.model import Model
from ecbm_core.predictions import display, learned, models, thresholds
from ecbm_core.predictions.learned import Origin
from ecbm_core.predictions.output_map import output_map
from ecbm_core.predictions.predictor import Predictions, ensure_features
from ecbm_core.predictions.table import table_of
from ecbm_core.progress import Progress, silent
from ecbm_core.records.decisions import ChosenThreshold
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage import scratch
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import AnswerMatrix, matrix_of
from ecbm_core.store.project import ProjectStore

FEWEST_TO_ADAPT = 20  # answers
_PENALTY_LASTS = 2  # until the answers have grown by this factor

RefitOutcome = Literal[
    "too few", "nothing new", "only corrections", "not better", "overtaken", "took over"
]


@dataclass(frozen=True)
class Attempt:
    """The last refit of a project, in this process."""

    outcome: RefitOutcome
    digest: str  # of the matrix
    version: str  # of the model that helped afterwards
    origin: Origin | None = None  # of the model that it made
    features_key: str = ""  # of the backbone that it tried to change to


_ATTEMPTS = Recent[Attempt](64)


def last_attempt(project: ProjectStore) -> Attempt | None:
    """Return the project's last refit in this process; None if the model has been changed since."""
    attempt = _ATTEMPTS.get(project.folder)
    return attempt if attempt and attempt.version == Predictions(project).version else None


def compute_missing_features(
    project: ProjectStore, progress: Progress = silent, most: int | None = None
) -> int:
    """Compute the features of at `most` so many cases that lack them. Return how many gained
    them."""
    matrix = matrix_of(project, Predictions(project).questions, progress)
    stored = project.features(backbone_for(project).features_key)
    lacking = np.random.default_rng().permutation(np.flatnonzero(~stored.has(matrix.views)))
    wanted = np.zeros(len(matrix.numbers), bool)
    wanted[lacking[:most]] = True
    return int((_with_features(project, matrix, wanted, progress)[1] & wanted).sum())


def compute_features_to_adapt(
    project: ProjectStore, progress: Progress = silent, most: int | None = None
) -> int:
    """Do the same for the backbone that the next refit should change to, once there are answers to
    adapt by. If that can't be downloaded, the project goes on without it for a while."""
    predictions = Predictions(project)
    is_due = predictions.matrix.lessons >= FEWEST_TO_ADAPT
    backbone = backbone_to_adapt_with(predictions) if is_due else None
    if backbone is None or not len(lacking := _lacking(predictions, backbone)[:most]):
        return 0
    try:
        _ = backbone.extractor
    except ModelError:
        if is_download_paused(project):
            raise
        pause_download(project)
        return compute_features_to_adapt(project, progress, most)
    numbers = predictions.matrix.numbers[lacking]
    return len(numbers) - len(ensure_features(project, backbone, numbers, progress))


def _lacking(predictions: Predictions, backbone: Backbone) -> Array:
    """Return the rows that would lose their predictions by a change to this backbone."""
    project, views = predictions.project, predictions.matrix.views
    has_now = project.features(backbone_for(project).features_key).has(views)
    return np.flatnonzero(has_now & ~project.features(backbone.features_key).has(views))


def _with_features(
    project: ProjectStore, matrix: AnswerMatrix, wanted: Array, progress: Progress
) -> tuple[Backbone, Array]:
    """Compute the missing features of `wanted` [N]. Return the backbone, and a mask of the cases
    that have features."""
    backbone = backbone_for(project)
    has_features = project.features(backbone.features_key).has(matrix.views)
    if (wanted & ~has_features).any():
        backbone = load_backbone(project)
        stored = project.features(backbone.features_key)
        missing = matrix.numbers[wanted & ~stored.has(matrix.views)]
        ensure_features(project, backbone, missing, progress)
        has_features = stored.has(matrix.views)
    return backbone, has_features


def refit(project: ProjectStore, progress: Progress = silent) -> RefitOutcome:
    """Fit a model to the answers. If it takes over, its predictions are ready for every case that
    has features. No case's row in the record is touched."""
    predictions = Predictions(project)
    present, learns = predictions.model, project.learning.settings().learns
    matrix = matrix_of(project, predictions.questions, progress)
    if present and not models.threshold_of(project, present):
        choose_threshold(project, progress)
    last = last_attempt(project)
    earlier = last.origin if last else None
    earlier = earlier or (learned.origin_of(present) if present else None)
    other = backbone_to_adapt_with(predictions) if matrix.lessons else None
    other = other if other and not len(_lacking(predictions, other)) else None
    key = other.features_key if other else ""
    if other and not (last and last.features_key == key):
        last = earlier = None  # other features need other penalties, even for the same answers
    is_tried = last and last.digest == matrix.digest and last.outcome != "too few"
    is_known = is_tried or (earlier and earlier.digest == matrix.digest)
    if is_known and not display.has_moved_since(project, present):
        return "nothing new"
    scales = project.settings.display().scales
    outcome, origin = _Refit(project, matrix, present, learns, scales, progress).run(earlier, other)
    if outcome != "overtaken":
        attempt = Attempt(outcome, matrix.digest, Predictions(project).version, origin, key)
        _ATTEMPTS.put(project.folder, attempt)
    return outcome


def choose_threshold(project: ProjectStore, progress: Progress = silent) -> None:
    """Choose the present model's threshold now, if the project wants a sensitivity."""
    predictions = Predictions(project)
    model = predictions.model
    if not (model and models.wish_of(project).sensitivity):
        return
    origin = learned.origin_of(model)
    if not (origin and models.was_learned_here(project, model)):
        thresholds.keep_up(project, predictions.matrix, model)
        return
    prepared = prepare(project, predictions.matrix, model, progress)
    if chosen := prepared and risks.cross_validated(
        project, prepared[1], strengths_of(origin), model
    ):
        models.keep_threshold(project, chosen)


def prepare(
    project: ProjectStore,
    matrix: AnswerMatrix,
    present: Model | None,
    progress: Progress,
    other: Backbone | None = None,
) -> tuple[Backbone, Fitting] | None:
    """Return the backbone, and the answers ready to be learned from. None if they are too few.
    `other` is a backbone to use in place of the project's, whose features are there."""
    is_answered = (matrix.truth != UNKNOWN).any(1)
    chosen = models.chosen_behind(project, present)
    if is_answered.sum() < FOLDS or (chosen and matrix.lessons < FEWEST_TO_ADAPT):
        return None
    backbone, seen = _with_features(project, matrix, is_answered, progress)
    if other:
        ensure_features(project, other, matrix.numbers[is_answered], progress)
        backbone, seen = other, project.features(other.features_key).has(matrix.views)
    first: start.Start | None
    if chosen and start.can_be_adapted(chosen) and starts_with(backbone, chosen.backbone):
        first = start.from_model(chosen, models.outputs_in(project, chosen, matrix.asked), matrix)
    else:
        first = start.from_nothing(matrix)
    if first is None or (seen & is_answered).sum() < FOLDS:
        return None
    with threadpool_limits(1, "blas"):
        basis = basis_of(project, matrix, backbone, seen, progress)
        return backbone, Fitting(project, matrix, backbone, first, basis, progress)


def prepare_again(
    project: ProjectStore, model: Model, progress: Progress = silent
) -> Fitting | None:
    """Return what a model learned from in this project. None if too little of that is left."""
    matrix = matrix_of(project, Predictions(project).questions, progress)
    was_learned = guesses.carried_by(project, model, matrix)["value"] != UNKNOWN
    prepared = prepare(project, matrix.trusting_only(was_learned), model, progress)
    return prepared and prepared[1]


def _judges_alike(one: Model, other: Model) -> bool:
    """Return whether two models find the same images unusual."""
    kinds = [(each.features_key, each.manifest.data.on_regions) for each in (one, other)]
    return kinds[0] == kinds[1] and all(
        map(np.array_equal, vars(one.novelty).values(), vars(other.novelty).values())
    )


@dataclass(frozen=True)
class _Refit:
    """One attempt to fit a model, and to put it in the place of the `present` one."""

    project: ProjectStore
    matrix: AnswerMatrix
    present: Model | None  # when it began
    learns: bool  # the project's switch, then
    scales: Scales  # and its display scales
    progress: Progress

    def run(
        self, earlier: Origin | None, other: Backbone | None
    ) -> tuple[RefitOutcome, Origin | None]:
        prepared = prepare(self.project, self.matrix, self.present, self.progress, other)
        if prepared is None:
            return "too few", None
        backbone, fitting = prepared
        if fitting.is_only_corrections and (fitting.start.source != UNKNOWN).all():
            return "only corrections", None
        with threadpool_limits(1, "blas"):  # the other cores are for people's clicks
            origin = self._origin(fitting, earlier)
            fitted = fitting.run(strengths_of(origin))
            if not may_take_over(
                self.project, self.matrix, self.present, origin, fitted.guesses, self.progress
            ):
                return "not better", origin
            with scratch.for_packing(self.project.folder.parents[1]) as folder:
                model = self._write(folder / "model", backbone, fitting, fitted, origin)
                chosen = risks.cross_validated(self.project, fitting, strengths_of(origin), model)
                self._predict_with(model, fitting, chosen)
                name = learned.name_after(fitting.start.base)
                has_taken_over = self._activate(model, name, backbone, chosen)
        return "took over" if has_taken_over else "overtaken", origin

    def _predict_with(self, model: Model, fitting: Fitting, chosen: ChosenThreshold | None) -> None:
        """Predict every case, so that the model's labels are in use as soon as it takes over."""
        before, judged = Predictions(self.project), None
        if before.model and _judges_alike(before.model, model):
            judged = before.table
        asked = self.matrix.asked
        outputs = output_map(model.schema, asked, None, models.decision_of(chosen, asked))
        table_of(self.project, self.matrix, model, outputs, self.progress, judged=judged)

    def _origin(self, fitting: Fitting, earlier: Origin | None) -> Origin:
        answers = self.matrix.lessons
        is_adapted = fitting.start.base is not None
        is_recent = earlier and answers < _PENALTY_LASTS * earlier.penalty_answers
        kind = is_adapted, fitting.is_only_corrections
        if earlier and is_recent and kind == (earlier.is_adapted, earlier.is_only_corrections):
            strengths, penalty_answers = strengths_of(earlier), earlier.penalty_answers
        else:
            strengths, penalty_answers = fitting.best_strengths(), answers
        before = self.present and learned.origin_of(self.present)
        return Origin(
            answers=int((self.matrix.truth[fitting.rows] != UNKNOWN).sum()),
            digest=self.matrix.digest,
            chosen=before.chosen if before else self.present.version if self.present else "",
            is_adapted=is_adapted,
            is_stand_in=has_stand_in(self.project),
            is_only_corrections=fitting.is_only_corrections,
            penalty=strengths.of_concepts,
            class_penalty=strengths.of_class,
            by_class_penalty=strengths.by_class,
            by_component_penalty=strengths.by_component,
            penalty_answers=penalty_answers,
        )

    def _write(
        self, folder: Path, backbone: Backbone, fitting: Fitting, fitted: Fitted, origin: Origin
    ) -> Model:
        carried = guesses.to_carry(self.matrix, fitted.guesses, fitting.outputs)
        tables = doubt_tables(fitting) | carried
        manifest = manifest_of(self.project, backbone, self.present, fitting, fitted)
        manifest = manifest.model_copy(update={"training": {learned.KEY: origin.model_dump()}})
        energies = folding.energies_of(fitted.head, fitting.start, fitting.basis)
        write_model(
            folder, manifest, {ENERGIES: energies, TABLES: tables}, backbone_of=backbone.folder
        )
        return Model(folder)

    def _activate(
        self, model: Model, name: str, backbone: Backbone, chosen: ChosenThreshold | None
    ) -> bool:
        """Make this the project's model. Return False if the model, the form or the study changed
        during the fit."""
        project = self.project
        with project.transaction():
            now = Predictions(project)
            has_same_model = now.version == (self.present.version if self.present else "")
            has_same_questions = list(now.questions) == self.matrix.questions
            is_switched_off = self.learns and not project.learning.settings().learns
            is_stopped = is_switched_off or project.study.design().is_frozen
            is_stopped |= project.settings.display().scales != self.scales
            if is_stopped or not (has_same_model and has_same_questions):
                return False
            models.use_learned(project, model, name)
            if chosen:
                models.keep_threshold(project, chosen)
        if installed := models.current(project):
            installed.backbone.share_network(backbone)
        project.history.sweep()
        return True
