"""What the project's model is doing, in a reviewer's words."""

from dataclasses import dataclass

from ecbm_core.labelling.learning.backbone import has_stand_in
from ecbm_core.labelling.learning.fitting import FOLDS
from ecbm_core.labelling.learning.refit import FEWEST_TO_ADAPT, last_attempt
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.project import ProjectStore

_STAND_IN = (
    "The general image model could not be downloaded, so a small stand-in looks at the images. "
    "Labelling works, but the model will need more answers. Connect the server to the internet "
    "once, and try the download again on the Progress page."
)
_LOST = "Their stored images are missing or damaged. Add the files again to restore them."
_ONLY_CORRECTIONS = (
    "Learning from corrections alone would make it worse, since they show only its mistakes. "
    "Answer some of its own questions on the Label page."
)


@dataclass(frozen=True)
class Status:
    sentence: str
    advice: str  # what would make it learn better
    can_retry: bool  # the download of the general backbone
    can_resize: bool  # choose another general backbone
    can_save: bool


def status(project: ProjectStore) -> Status:
    predictions = Predictions(project)
    model = predictions.model
    origin = model and learned.origin_of(model)
    is_frozen = project.study.design().is_frozen
    attempt = last_attempt(project)
    advice = models.lost_model(project)
    if has_stand_in(project):
        advice = _STAND_IN
    elif attempt and attempt.outcome == "only corrections":
        advice = _ONLY_CORRECTIONS
    sentence = _about(model)
    if is_frozen:
        sentence += " It is frozen for the study."
    elif not project.learning.settings().learns:
        sentence += " Learning is switched off."
    else:
        sentence += _outlook(project, model)
    if model and (unseen := predictions.waiting()) > 1:
        sentence += f" It has {unseen:,} cases still to look at."
    return Status(
        sentence,
        advice,
        can_retry=advice == _STAND_IN and not is_frozen,
        can_resize=not (is_frozen or models.chosen_behind(project, model)),
        can_save=origin is not None,
    )


def about_unseen(predictions: Predictions) -> str:
    """Say how many cases the model can't look at, and why; nothing if there are none."""
    if not predictions.model:
        return ""
    stuck, why = predictions.stuck()
    lost = int((~predictions.table.is_seen).sum()) - len(predictions.waiting_rows())
    reasons = {why: stuck, _LOST: lost}
    return " ".join(
        f"The model can't look at {count:,} of the cases, so they have no labels until somebody "
        f"answers them. {reason}"
        for reason, count in reasons.items()
        if count
    )


def _about(model: Model | None) -> str:
    if model is None:
        return "There is no model yet."
    origin = learned.origin_of(model)
    if origin is None:
        return f"The model is {model.name}."
    if origin.is_adapted:
        return f"The model is {model.name} with {origin.answers:,} labels."
    return f"The model has learned from {origin.answers:,} labels."


def _outlook(project: ProjectStore, model: Model | None) -> str:
    if model is None:
        return f" One is learned as soon as {FOLDS} images have answers."
    attempt = last_attempt(project)
    if attempt and attempt.outcome == "not better":
        return " It stays for now, since the random checks don't favour a newer one."
    if learned.origin_of(model) or (attempt and attempt.outcome == "only corrections"):
        return ""
    return f" It starts to learn from your answers once there are {FEWEST_TO_ADAPT}."
