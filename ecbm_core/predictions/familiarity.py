"""Whether a project's images, taken together, are unlike those that its model was trained on, and
the short round of questions that adapts the model to them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ecbm_core.errors import ImageError
from ecbm_core.model.model import Model
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import learned
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import Array, Spec
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

ROUND = 50  # answers
_SECTION = "familiarity"
_FEWEST_UNUSUAL = 5
_UNUSUAL_SHARE = 0.3  # where 2% to 4% of the model's own held-out images are
_SAMPLED = 7
_FROM_HOME = Recent[bool](1024)  # by image


Stage = Literal["offered", "begun", "over"]  # of the round


class _Setting(Spec):
    stage: Stage = "offered"


@dataclass(frozen=True)
class AdaptingRound:
    """How far a project has got with the answers that adapt its model to unfamiliar images."""

    stage: Stage
    answers: int
    wanted: int


def is_unfamiliar(predictions: Predictions, numbers: Array | None = None) -> bool:
    """Return whether many of the project's cases are unusual, or the model has to recolour most of
    them. `numbers` asks the same of some cases, such as one patient's."""
    project, model = predictions.project, predictions.model
    if numbers is None:
        numbers, unusual = predictions.matrix.numbers, predictions.table["is_unusual"]
    else:
        numbers, unusual = np.sort(numbers), predictions.predicted(numbers, "is_unusual")
    if np.count_nonzero(unusual) >= max(_FEWEST_UNUSUAL, _UNUSUAL_SHARE * len(numbers)):
        return True
    if not (model and model.finder):
        return False
    sample = project.cases.among(numbers[:: max(1, len(numbers) // _SAMPLED)])
    from_home = [_is_from_home(project, model.finder, case) for case in sample]
    return from_home.count(False) > len(from_home) / 2


def _is_from_home(project: ProjectStore, finder: Finder, case: CaseRecord) -> bool:
    known = _FROM_HOME.get(case.image)
    if known is not None:
        return known
    try:
        with project.pictures.opened(case.image, case.name) as image:
            return _FROM_HOME.put(case.image, finder.is_from_home(image))
    except ImageError:
        return True


def _answers_so_far(predictions: Predictions, model: Model) -> int:
    about = predictions.questions.by_name.get(CLASS) if model.finder else None
    return predictions.project.reviews.count_answers(about, up_to=ROUND)


def is_in_first_round(predictions: Predictions) -> bool:
    """Return whether a model that finds cells has yet to get its answers about another
    laboratory's."""
    model = predictions.model
    if model is None or model.finder is None:
        return False
    return _answers_so_far(predictions, model) < ROUND and is_unfamiliar(predictions)


def notice(predictions: Predictions) -> AdaptingRound | None:
    """Return what every page says about the round just now. A project is offered it only once."""
    project, model = predictions.project, predictions.model
    stage = project.settings.get(_SECTION, _Setting).stage
    if model is None or stage == "over" or project.study.design().is_frozen:
        return None
    if stage == "offered" and (_has_learned(model) or not is_unfamiliar(predictions)):
        return None
    wanted = min(ROUND, project.cases.count())
    return AdaptingRound(stage, min(_answers_so_far(predictions, model), wanted), wanted)


def _has_learned(model: Model) -> bool:
    """Return whether a model has learned from any project's answers."""
    return not model.manifest.training.keys().isdisjoint({learned.KEY, "answers"})


def go_on_to(project: ProjectStore, stage: Stage) -> None:
    with project.transaction():
        project.settings.put(_SECTION, _Setting(stage=stage))
