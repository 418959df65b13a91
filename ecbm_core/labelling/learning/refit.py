"""Learn a project's next model from its answers, and let it take over if the checks allow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.labelling.learning import folding, guesses, start, vectors
from ecbm_core.labelling.learning.backbone import has_stand_in, planned_eyes, working_eyes
from ecbm_core.labelling.learning.basis import basis_of
from ecbm_core.labelling.learning.beliefs import beliefs_of
from ecbm_core.labelling.learning.describing import doubt_tables, manifest_of
from ecbm_core.labelling.learning.fitting import Fitted, Fitting
from ecbm_core.labelling.learning.sheet import AnswerMatrix, matrix_of
from ecbm_core.labelling.learning.strengths import FOLDS, strengths_of
from ecbm_core.labelling.learning.takeover import may_take_over
from ecbm_core.model import finding
from ecbm_core.model.folder import ENERGIES, TABLES, write_model
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.learned import Origin
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, silent
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage import scratch
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

FEWEST_TO_ADAPT = 20  # answers
_PENALTY_LASTS = 1.3  # until the answers have grown by this factor

Outcome = Literal[
    "too few", "nothing new", "only corrections", "not better", "overtaken", "took over"
]


@dataclass(frozen=True)
class Attempt:
    """The last refit of a project, in this process."""

    outcome: Outcome
    digest: str  # of the matrix
    version: str  # of the model that helped afterwards
    origin: Origin | None = None  # of the model that it made


_ATTEMPTS = Recent[Attempt](64)


def last_attempt(project: ProjectStore) -> Attempt | None:
    """None if the model has been changed since."""
    attempt = _ATTEMPTS.get((project.home, project.id))
    return attempt if attempt and attempt.version == Predictions(project).version else None


def look_at_unseen(
    project: ProjectStore, progress: Progress = silent, most: int | None = None
) -> int:
    """Compute the features of the cases that lack them. Returns how many have gained them."""
    matrix = matrix_of(project, Predictions(project).questions, progress)
    before = vectors.seen(project, matrix, planned_eyes(project))
    unseen = np.flatnonzero(~before)
    wanted = np.zeros_like(before)
    wanted[np.random.default_rng().permutation(unseen)[:most]] = True
    return (
        int((_look_at(project, matrix, wanted, progress)[1] & wanted).sum()) if len(unseen) else 0
    )


def _look_at(
    project: ProjectStore, matrix: AnswerMatrix, wanted: Array, progress: Progress
) -> tuple[Model, Array]:
    """The eyes, and [N] which cases have their features once the `wanted` have."""
    eyes = planned_eyes(project)
    seen = vectors.seen(project, matrix, eyes)
    if (wanted & ~seen).any():
        eyes = working_eyes(project)
        missing = wanted & ~vectors.seen(project, matrix, eyes)
        vectors.compute(project, eyes, matrix.numbers[missing], progress)
        seen = vectors.seen(project, matrix, eyes)
    return eyes, seen


def refit(project: ProjectStore, progress: Progress = silent) -> Outcome:
    """The stored labels are left for `Predictions.refresh`."""
    predictions = Predictions(project)
    helper, learns = predictions.model, project.learning.settings().learns
    matrix = matrix_of(project, predictions.questions, progress)
    last = last_attempt(project)
    earlier = last.origin if last else None
    earlier = earlier or (learned.origin_of(helper) if helper else None)
    is_tried = last and last.digest == matrix.digest and last.outcome != "too few"
    if is_tried or (earlier and earlier.digest == matrix.digest):
        return "nothing new"
    outcome, origin = _Refit(project, matrix, helper, learns, progress).run(earlier)
    if outcome != "overtaken":
        attempt = Attempt(outcome, matrix.digest, Predictions(project).version, origin)
        _ATTEMPTS.put((project.home, project.id), attempt)
    return outcome


def prepare(
    project: ProjectStore, matrix: AnswerMatrix, helper: Model | None, progress: Progress
) -> tuple[Model, Fitting] | None:
    """The eyes, and the answers ready to be learned from. None if they are too few."""
    is_answered = (matrix.truth != UNKNOWN).any(1)
    chosen = models.chosen_behind(project, helper)
    if is_answered.sum() < FOLDS or (chosen and len(matrix.trusted) < FEWEST_TO_ADAPT):
        return None
    eyes, seen = _look_at(project, matrix, is_answered, progress)
    first: start.Start | None
    if chosen and start.can_be_adapted(chosen) and chosen.features_key == eyes.features_key:
        first = start.from_model(chosen, matrix)
    else:
        first = start.from_nothing(matrix)
    if first is None or (seen & is_answered).sum() < FOLDS:
        return None
    with threadpool_limits(1, "blas"):
        basis = basis_of(project, matrix, eyes, seen, progress)
        return eyes, Fitting(project, matrix, eyes, first, basis, progress)


@dataclass(frozen=True)
class _Refit:
    project: ProjectStore
    matrix: AnswerMatrix
    helper: Model | None  # when it began
    learns: bool  # the project's switch, then
    progress: Progress

    def run(self, earlier: Origin | None) -> tuple[Outcome, Origin | None]:
        prepared = prepare(self.project, self.matrix, self.helper, self.progress)
        if prepared is None:
            return "too few", None
        eyes, fitting = prepared
        if fitting.is_only_corrections and (fitting.start.source != UNKNOWN).all():
            return "only corrections", None
        with threadpool_limits(1, "blas"):  # the other cores are for people's clicks
            origin = self._origin(fitting, earlier)
            fitted = fitting.run(strengths_of(origin))
            if not may_take_over(
                self.project, self.matrix, self.helper, origin, fitted.guesses, self.progress
            ):
                return "not better", origin
            with scratch.for_packing(self.project.home) as folder:
                model = self._write(folder / "model", eyes, fitting, fitted, origin)
                beliefs_of(self.project, self.matrix, model, self.progress)  # for the next round
                name = learned.name_after(fitting.start.base)
                has_taken_over = self._hand_over(model, name, eyes)
        return "took over" if has_taken_over else "overtaken", origin

    def _origin(self, fitting: Fitting, earlier: Origin | None) -> Origin:
        answers = len(self.matrix.trusted)
        is_adapted = fitting.start.base is not None
        is_recent = earlier and answers < _PENALTY_LASTS * earlier.penalty_answers
        kind = is_adapted, fitting.is_only_corrections
        if earlier and is_recent and kind == (earlier.is_adapted, earlier.is_only_corrections):
            strengths, penalty_answers = strengths_of(earlier), earlier.penalty_answers
        else:
            strengths, penalty_answers = fitting.best_strengths(), answers
        before = self.helper and learned.origin_of(self.helper)
        return Origin(
            answers=answers,
            digest=self.matrix.digest,
            chosen=before.chosen if before else self.helper.version if self.helper else "",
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
        self, folder: Path, eyes: Model, fitting: Fitting, fitted: Fitted, origin: Origin
    ) -> Model:
        carried = guesses.to_carry(self.matrix, fitted.guesses, fitting.translation)
        tables = doubt_tables(fitting) | carried
        manifest = manifest_of(self.project, eyes, fitting, fitted)
        manifest = manifest.model_copy(update={"training": {learned.KEY: origin.model_dump()}})
        energies = folding.energies_of(fitted.head, fitting.start, fitting.basis)
        write_model(folder, manifest, {ENERGIES: energies, TABLES: tables}, backbone_of=eyes.folder)
        return Model(folder)

    def _hand_over(self, model: Model, name: str, eyes: Model) -> bool:
        """Unless somebody has changed the model, the questions or the design meanwhile."""
        project = self.project
        with project.writing():
            now = Predictions(project)
            is_same_helper = now.version == (self.helper.version if self.helper else "")
            has_same_questions = now.questions.to_json() == self.matrix.asked.to_json()
            is_switched_off = self.learns and not project.learning.settings().learns
            is_stopped = is_switched_off or project.study.design().is_frozen
            if is_stopped or not (is_same_helper and has_same_questions):
                return False
            models.use_learned(project, model, name)
        if installed := models.current(project):
            finding.share_backbone(installed, eyes=eyes)
        project.sweep_learned_models()
        return True
