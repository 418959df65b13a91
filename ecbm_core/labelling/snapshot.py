"""A project at one moment, as asking and measuring need it."""

from dataclasses import dataclass
from functools import cached_property

from ecbm_core.errors import ModelError
from ecbm_core.labelling.learning.beliefs import Beliefs, beliefs_of
from ecbm_core.labelling.learning.guesses import fair_checks, guesses_of
from ecbm_core.labelling.learning.sheet import AnswerMatrix, matrix_of
from ecbm_core.model.model import Model
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


@dataclass(frozen=True)
class Snapshot:
    project: ProjectStore
    model: Model | None
    matrix: AnswerMatrix
    beliefs: Beliefs

    @cached_property
    def guesses(self) -> Array:
        """One for each of `matrix.trusted`."""
        return guesses_of(self.project, self.matrix, self.model)

    @cached_property
    def checks(self) -> Array:
        """Which of `matrix.trusted` say how good the model is."""
        is_fair = fair_checks(self.project, self.matrix, self.model)
        return is_fair & (self.guesses["value"] != UNKNOWN)


def snapshot_of(project: ProjectStore) -> Snapshot:
    """A model that can't run counts as none, so that labelling goes on."""
    predictions = Predictions(project)
    matrix = matrix_of(project, predictions.questions)
    try:
        model = predictions.model
        return Snapshot(project, model, matrix, beliefs_of(project, matrix, model))
    except ModelError:
        return Snapshot(project, None, matrix, beliefs_of(project, matrix, None))
