"""What the class's image energy is taught: four kinds of example, each with its weight."""

from typing import NamedTuple

import numpy as np

from benchmarks.blood_model.data import IMMATURE, NEW_CLASSES, SCHEMA
from ecbm_core.data.dataset import Dataset
from ecbm_core.schema import UNKNOWN, Array

# Of nucleated cells in films that are sent for a manual count. Rare kinds are given more than
# their due, since missing one costs more than checking one.
FREQUENCIES = {
    "Basophil": 0.02,
    "Eosinophil": 0.08,
    "Lymphocyte": 0.29,
    "Monocyte": 0.08,
    "Neutrophil": 0.45,
    "Immature granulocyte": 0.06,
    "Erythroblast": 0.01,
    "Platelet": 0.01,
}
_STRANGER = {IMMATURE: 0.6, "Lymphocyte": 0.2, "Monocyte": 0.2}  # too unsure to pass unwarned
_STRANGER_WEIGHT = 4
_AT_HOME_WEIGHT = 3
_NEW_KINDS_EXCESS = 0.5  # in log odds
_GRANULOCYTES = ("Basophil", "Eosinophil", "Neutrophil")
_GRANULES = ("granule_type", "granule_colour")
_ANSWERED = 0.06  # the weight of such an example


class Lesson(NamedTuple):
    features: Array  # [N, D]
    answers: Array  # [N, G] what the model is told besides the image
    targets: Array  # [N, Y] probabilities
    weights: Array  # [N]
    offsets: Array  # [N, Y] added to the log odds, in training only


def _lesson(features: Array, targets: Array, weight: float = 1) -> Lesson:
    count = len(features)
    return Lesson(
        features=features,
        answers=np.full((count, len(SCHEMA.concepts)), UNKNOWN),
        targets=np.broadcast_to(targets, (count, len(SCHEMA.classes))),
        weights=np.full(count, weight, float),
        offsets=np.zeros((count, len(SCHEMA.classes))),
    )


def _certain(classes: Array) -> Array:
    return np.eye(len(SCHEMA.classes))[classes]


def _at_home(train: Dataset, features: Array) -> Lesson:
    """The new kinds are commoner in training than in a film. The offsets stand for some of that,
    so the energy itself learns to expect fewer."""
    lesson = _lesson(features, _certain(train.classes), _AT_HOME_WEIGHT)
    is_new = np.isin(SCHEMA.classes, NEW_CLASSES)
    return lesson._replace(offsets=lesson.offsets + _NEW_KINDS_EXCESS * is_new)


def _from_elsewhere(train: Dataset, features: Array) -> Lesson:
    """The offsets stand for the training set's class frequencies, so by Bayes' rule the energy
    learns realistic ones for cells that look like these."""
    lesson = _lesson(features, _certain(train.classes))
    trained = np.bincount(train.classes) / len(train)
    wanted = np.array([FREQUENCIES[name] for name in SCHEMA.classes])
    return lesson._replace(offsets=lesson.offsets + np.log(trained / wanted))


def _with_other_granules(train: Dataset, features: Array) -> Lesson:
    """A mature cell that is said to have a granulocyte's granules is of that type. Without this,
    the new classes, which may have any type's granules, would take many such cells."""
    mature = np.flatnonzero((train.concepts != UNKNOWN).all(1))
    granulocytes = np.isin(train.classes, [SCHEMA.class_index(name) for name in _GRANULOCYTES])
    donors = np.random.default_rng(0).choice(np.flatnonzero(granulocytes), len(mature))
    answers = np.where(np.isin(SCHEMA.names, _GRANULES), train.concepts[donors], UNKNOWN)
    lesson = _lesson(features[mature], _certain(train.classes[donors]), _ANSWERED)
    return lesson._replace(answers=answers)


def lessons(train: Dataset, at_home: Array, restained: Array, strangers: Array) -> Lesson:
    """All in one, from the features [N, D] of each kind of picture."""
    unsure = np.array([_STRANGER.get(name, 0) for name in SCHEMA.classes])
    parts = [
        _at_home(train, at_home),
        _from_elsewhere(train, restained),
        _with_other_granules(train, at_home),
        _lesson(strangers, unsure, _STRANGER_WEIGHT),
    ]
    return Lesson(*map(np.concatenate, zip(*parts, strict=True)))
