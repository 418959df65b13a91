"""What a model would have said to each question before it was answered.

A guess is made from the image and the case's earlier answers, by weights that never saw the answer
itself. For an answer that a learned model was fitted to, that takes cross-validation, so the model
carries those guesses in its tables.
"""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from ecbm_core.inference.enumeration import StateTable
from ecbm_core.inference.joint import Joint
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.labelling.learning import vectors
from ecbm_core.labelling.learning.beliefs import chunks_of
from ecbm_core.labelling.learning.sheet import AnswerMatrix
from ecbm_core.labelling.learning.translation import Translation, translation_of
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

PREFIX = "guesses"  # of their arrays in a model's tables
# One for each of `AnswerMatrix.trusted`. Where there is none, it holds UNKNOWN and NaN.
GUESS = np.dtype(
    [
        ("value", np.int16),
        ("probability", np.float32),
        ("of_answer", np.float32),  # the probability that it gave to the answer
        ("knew_case", bool),  # the weights had learned from other answers on the case
    ]
)
_AS_THEY_ARE = ("probability", "of_answer", "knew_case")
_LATEST_ANSWERS = 500  # that are guessed besides the checks, to find slips among


def no_guesses(matrix: AnswerMatrix) -> Array:
    return np.full(len(matrix.trusted), np.array((UNKNOWN, np.nan, np.nan, False), GUESS))


def guess(
    matrix: AnswerMatrix,
    wanted: Array,
    joint_of: Callable[[Array], Joint],
    *,
    translation: Translation,
    prior: MixturePrior | StateTable | None,
    margin: float,
    progress: Progress = silent,
) -> Array:
    """Guesses for the places `wanted` in `matrix.trusted`. `joint_of` takes rows of the matrix."""
    trusted = matrix.trusted
    cases, place = np.unique(trusted["case"][wanted], return_inverse=True)
    of_cases = trusted[np.isin(trusted["case"], cases)]
    times = np.full((len(cases), len(matrix.questions)), np.inf)
    times[np.searchsorted(cases, of_cases["case"]), of_cases["column"]] = of_cases["time"]
    guesses = np.zeros(len(wanted), GUESS)
    batches = _batches(place, prior)
    for done, (chunk, images) in enumerate(batches):
        progress(Step("Checking the model", done, len(batches)))
        answers = trusted[wanted[chunk]]
        rows = matrix.rows(answers["case"])
        came_earlier = times[place[chunk]] < answers["time"][:, None]
        evidence = np.where(came_earlier, matrix.truth[rows], UNKNOWN)
        said = translation.say(joint_of(rows[images]), evidence, matrix.truth[rows], margin)
        own = np.arange(len(rows)), answers["column"]
        for name, array in zip(("value", "probability", "of_answer"), said, strict=True):
            guesses[name][chunk] = array[own]
    return guesses


def _batches(cases: Array, prior: MixturePrior | StateTable | None) -> list[tuple[Array, slice]]:
    """Split answers into batches, given each one's case [N]. With each batch comes the part of it
    to build a joint for: all of it, or the first answer where one case fills a batch by itself."""
    chunks = chunks_of(len(cases), prior)
    counts = np.bincount(cases)
    is_alone = counts >= (chunks[0].stop if chunks and prior else np.inf)
    others = np.flatnonzero(~is_alone[cases])
    return [
        *((np.flatnonzero(cases == case), slice(1)) for case in np.flatnonzero(is_alone)),
        *((others[chunk], slice(None)) for chunk in chunks_of(len(others), prior)),
    ]


def to_carry(matrix: AnswerMatrix, guesses: Array, translation: Translation) -> dict[str, Array]:
    """For a new model's tables: in its own terms, which outlast a renamed or merged question."""
    made = guesses["value"] != UNKNOWN
    answers, guesses = matrix.trusted[made], guesses[made]
    arrays = {name: guesses[name] for name in _AS_THEY_ARE}
    arrays["case"] = answers["case"]
    arrays["output"] = translation.output(answers["column"], guesses["value"])
    return {f"{PREFIX}/{name}": array for name, array in arrays.items()}


_STORED = Recent[dict[str, Array]](4)  # by model version


def carried_by(model: Model, matrix: AnswerMatrix) -> Array:
    """There is one for each answer that a learned model was fitted to."""
    guesses = no_guesses(matrix)
    if not learned.origin_of(model) or not len(guesses):
        return guesses
    stored = _STORED.get(model.version) or read_arrays(model.folder, TABLES, f"{PREFIX}/")
    _STORED.put(model.version, stored)
    translation = translation_of(model.schema, matrix.asked)
    columns = translation.column[stored["output"]]
    keys = np.where(columns != UNKNOWN, matrix.keys(stored["case"], columns), -1)
    ours = matrix.keys(matrix.trusted["case"], matrix.trusted["column"])
    _, here, there = np.intersect1d(ours, keys, return_indices=True)
    guesses["value"][here] = translation.value[stored["output"][there]]
    for name in _AS_THEY_ARE:
        guesses[name][here] = stored[name][there]
    return guesses


def known_cases(model: Model | None, matrix: AnswerMatrix) -> Array:
    """[N] whether a model has learned from any answer on each case."""
    if model is None:
        return np.zeros(len(matrix.numbers), bool)
    was_learned = carried_by(model, matrix)["value"] != UNKNOWN
    return np.isin(matrix.numbers, matrix.trusted["case"][was_learned])


def fair_checks(project: ProjectStore, matrix: AnswerMatrix, model: Model | None) -> Array:
    """Which of `matrix.trusted` are checks of this model. One that somebody chose may have been
    trained on the project, so checks from before it came don't count, nor for what adapts it."""
    origin = model and learned.origin_of(model)
    version = origin.chosen if origin else model and model.version
    came = [use.at for use in project.models() if version and use.version == version]
    since = datetime.fromisoformat(min(came)).timestamp() if came else 0
    return matrix.trusted["is_check"] & (matrix.trusted["time"] >= since)


def guesses_of(
    project: ProjectStore, matrix: AnswerMatrix, model: Model | None, progress: Progress = silent
) -> Array:
    """For every check and the latest other answers, and for whatever the model carries."""
    if model is None:
        return no_guesses(matrix)
    guesses, trusted = carried_by(model, matrix), matrix.trusted
    is_wanted = trusted["is_check"].copy()
    is_wanted[np.argsort(trusted["time"])[-_LATEST_ANSWERS:]] = True
    wanted = np.flatnonzero(is_wanted & (guesses["value"] == UNKNOWN))
    rows = matrix.rows(trusted["case"][wanted])
    for found, features in vectors.batches(project, matrix, model, np.unique(rows), progress):
        some = wanted[np.isin(rows, found)]
        guesses[some] = _by_model(model, matrix, some, found, features)
    guesses["knew_case"][wanted] = known_cases(model, matrix)[rows]
    return guesses


def _by_model(
    model: Model, matrix: AnswerMatrix, wanted: Array, rows: Array, features: Array
) -> Array:
    return guess(
        matrix,
        wanted,
        lambda some: model.solver.joint(features[np.searchsorted(rows, some)]),
        translation=translation_of(model.schema, matrix.asked),
        prior=model.solver.prior,
        margin=model.manifest.rules.margin,
    )
