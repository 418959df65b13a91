"""What a project's model says of each case before anybody's answer."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from ecbm_core.inference.joint import Joint
from ecbm_core.labelling.learning.fitting import Fitting
from ecbm_core.labelling.learning.refit import prepare_again
from ecbm_core.labelling.learning.risks import Folds
from ecbm_core.labelling.learning.strengths import strengths_of
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.predictions.learned import origin_of
from ecbm_core.predictions.output_map import Shown, output_map
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.table import chunks_of
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array, median
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.project import ProjectStore


class ModelAnswers:
    """A model's predictions from the stored features. A case without features has none."""

    def __init__(self, project: ProjectStore, cases: ReportCases, model: Model) -> None:
        self.model = model
        self.is_independent = not models.learned_from_answers(project, model)
        self._project = project
        self._cases = cases
        self.outputs = models.outputs_in(project, model, cases.questions)

    @cached_property
    def _views(self) -> Array:
        matrix = Predictions(self._project).matrix
        rows = matrix.find(self._cases.numbers)
        return np.append(matrix.arrays["own_view"], np.uint64(1))[rows]  # a deleted case has none

    def joints(self, among: Array | None = None) -> Iterator[tuple[Array, Joint]]:
        """Yield some cases' places, and what the model believes of them. `among` is a mask."""
        stored = self._project.features(self.model.features_key)
        wanted = np.arange(len(self._cases)) if among is None else np.flatnonzero(among)
        for found, features in stored.batches(self._views[wanted]) if stored.version else ():
            for chunk in chunks_of(len(found), self.model.solver.prior):
                yield (
                    wanted[found[chunk]],
                    self.model.solver.joint(features[chunk], schema=self.outputs.schema),
                )

    @cached_property
    def _unaided(self) -> tuple[Array, Array]:
        """The values [N, Q] and the probabilities [N, V] of `Shown`."""
        values = np.full((len(self._cases), len(self.outputs.sizes)), UNKNOWN)
        summed = np.zeros((len(self._cases), self.outputs.sizes.sum()))
        for places, joint in self.joints():
            values[places], summed[places], _ = self.outputs.unaided(joint.prediction())
        for places, shown in self._cross_validated():
            values[places], summed[places], _ = shown
        return values, summed

    @cached_property
    def _fitting(self) -> Fitting | None:
        """What the model learned from in this project, if it can be fitted to that again."""
        was_learned_here = models.was_learned_here(self._project, self.model)
        return prepare_again(self._project, self.model) if was_learned_here else None

    @property
    def is_cross_validated(self) -> bool:
        """Whether the cases that the model learned from are predicted by fits that left them
        out."""
        return self._fitting is not None

    def _cross_validated(self) -> Iterator[tuple[Array, Shown]]:
        project, fitting, origin = self._project, self._fitting, origin_of(self.model)
        if not (fitting and origin):
            return
        matrix, questions = fitting.matrix, self._cases.questions
        rows = fitting.rows[np.isin(matrix.numbers[fitting.rows], self._cases.numbers)]
        places = np.searchsorted(self._cases.numbers, matrix.numbers[rows])
        folds = Folds.of_learned(project, fitting, strengths_of(origin))
        decision = models.decision_of(models.threshold_of(project, self.model), questions)
        outputs = output_map(fitting.start.schema, questions, None, decision)
        with threadpool_limits(1, "blas"):
            for found, features in project.features(self.model.features_key).batches(
                self._views[places]
            ):
                for some, joint in folds.joints(rows[found], features, outputs.schema):
                    yield places[found[some]], outputs.unaided(joint.prediction())

    @cached_property
    def probabilities(self) -> dict[str, Array]:
        """By question, [N, V]; all 0 for a case without a prediction."""
        outputs, summed = self.outputs, self._unaided[1]
        by_question = zip(outputs.form.by_name, np.hsplit(summed, outputs.starts[1:]), strict=True)
        return {name: each for name, each in by_question if name in outputs.source}

    def if_it_applies(self, question: str) -> Array:
        """As `values`, with one also where the model wrongly takes the question not to apply."""
        values, probabilities = self.values(question), self.probabilities[question]
        asked = self.outputs.form.by_name[question]
        best = median(probabilities) if asked.ordered else probabilities.argmax(1)
        is_off = (values == UNKNOWN) & probabilities.any(1) & bool(asked.only_if)
        return np.where(is_off, best, values)

    def values(self, question: str) -> Array:
        """Return [N] the value that the model shows for each case; UNKNOWN where it has none."""
        if question not in self.probabilities:
            return np.full(len(self._cases), UNKNOWN)
        return self._unaided[0][:, self.outputs.form.column_of[question]]
