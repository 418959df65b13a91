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
from ecbm_core.model.folder import TABLES, read_arrays
from ecbm_core.model.joined import starts_with
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.output_map import OutputMap, Shown
from ecbm_core.predictions.table import chunks_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import AnswerMatrix, first_values, select
from ecbm_core.store.project import ProjectStore

PREFIX = "guesses"  # of their arrays in a model's tables
# One for each of `AnswerMatrix.trusted`. Where there is none, it holds UNKNOWN and NaN.
GUESS = np.dtype(
    [
        ("value", np.int16),
        ("probability", np.float32),
        ("of_answer", np.float32),  # the probability that it gave to the person's first answer
        ("knew_case", bool),  # the weights had learned from other answers on the case
    ]
)
_AS_THEY_ARE = ("probability", "of_answer", "knew_case")
_LATEST_ANSWERS = 500  # that are guessed besides the checks, to find slips among


def no_guesses(matrix: AnswerMatrix) -> Array:
    return np.array([(UNKNOWN, np.nan, np.nan, False)], GUESS).repeat(len(matrix.trusted))


def guess(
    matrix: AnswerMatrix,
    wanted: Array,
    joint_of: Callable[[Array], Joint],
    *,
    outputs: OutputMap,
    prior: MixturePrior | StateTable | None,
    margin: float,
    progress: Progress = silent,
) -> Array:
    """Guess the answers at the places `wanted` in `matrix.trusted`. `joint_of` takes rows of the
    matrix."""
    trusted = matrix.trusted
    cases, place = np.unique(trusted["case"][wanted], return_inverse=True)
    of_cases = select(trusted, np.isin(trusted["case"], cases))
    times = np.full((len(cases), len(matrix.questions)), np.inf)
    times[np.searchsorted(cases, of_cases["case"]), of_cases["column"]] = of_cases["time"]
    guesses = np.zeros(len(wanted), GUESS)
    batches = _batches(place, prior)
    for done, (chunk, images) in enumerate(batches):
        progress(Step("Checking the model", done, len(batches)))
        answers = trusted[wanted[chunk]]
        rows = matrix.rows(answers["case"])
        came_earlier = times[place[chunk]] < answers["time"][:, None]
        truth = matrix.truth_of(rows)
        evidence = np.where(came_earlier & ~matrix.asked.is_outcome, truth, UNKNOWN)
        joint = joint_of(rows[images])
        unaided = outputs.unaided(joint.prediction())
        unaided = Shown(*(each.repeat(len(rows) // len(joint), 0) for each in unaided))
        shown = outputs.given(joint, unaided, evidence, margin)
        own = np.arange(len(rows)), answers["column"]
        guesses["value"][chunk] = shown.value[own]
        guesses["probability"][chunk] = outputs.probability_of(shown, shown.value)[own]
        truth[own] = first_values(answers)
        guesses["of_answer"][chunk] = outputs.probability_of(shown, truth)[own]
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


def to_carry(matrix: AnswerMatrix, guesses: Array, outputs: OutputMap) -> dict[str, Array]:
    """Return guesses as arrays for a new model's tables, in its own terms, which outlast a renamed
    or merged question."""
    made = guesses["value"] != UNKNOWN
    answers, guesses = matrix.trusted[made], guesses[made]
    arrays = {name: guesses[name] for name in _AS_THEY_ARE}
    arrays["case"] = answers["case"]
    arrays["output"] = outputs.output(answers["column"], guesses["value"])
    return {f"{PREFIX}/{name}": array for name, array in arrays.items()}


_STORED = Recent[dict[str, Array]](4)  # by model version


def carried_by(project: ProjectStore, model: Model, matrix: AnswerMatrix) -> Array:
    """Return the guesses that a learned model has stored: one for each answer that it was fitted
    to."""
    guesses = no_guesses(matrix)
    if not len(guesses) or not models.was_learned_here(project, model):
        return guesses
    stored = _STORED.get(model.version) or read_arrays(model.folder, TABLES, f"{PREFIX}/")
    _STORED.put(model.version, stored)
    outputs = models.outputs_in(project, model, matrix.asked)
    columns = outputs.column[stored["output"]]
    keys = np.where(columns != UNKNOWN, matrix.keys(stored["case"], columns), -1)
    ours = matrix.keys(matrix.trusted["case"], matrix.trusted["column"])
    here = np.searchsorted(ours, keys).clip(max=len(ours) - 1)
    there = np.flatnonzero(ours[here] == keys)
    here = here[there]
    guesses["value"][here] = outputs.value[stored["output"][there]]
    for name in _AS_THEY_ARE:
        guesses[name][here] = stored[name][there]
    return guesses


def known_cases(project: ProjectStore, model: Model | None, matrix: AnswerMatrix) -> Array:
    """Return [N] whether a model has learned from any answer on each case."""
    is_known = np.zeros(len(matrix.numbers), bool)
    if model:
        was_learned = carried_by(project, model, matrix)["value"] != UNKNOWN
        is_known[matrix.rows(matrix.trusted["case"][was_learned])] = True
    return is_known


def fair_checks(project: ProjectStore, matrix: AnswerMatrix, model: Model | None) -> Array:
    """Return which of `matrix.trusted` are checks of this model. One that somebody chose may have
    been trained on the project, so checks from before it came don't count, nor for what adapts
    it."""
    origin = model and learned.origin_of(model)
    version = origin.chosen if origin else model and model.version
    came = [use.at for use in project.history.entries() if version and use.version == version]
    since = datetime.fromisoformat(min(came)).timestamp() if came else 0
    return matrix.checks & (matrix.trusted["time"] >= since)


def guesses_of(
    project: ProjectStore, matrix: AnswerMatrix, model: Model | None, progress: Progress = silent
) -> Array:
    """Return a model's guesses for the checks and the latest other answers, and those that it has
    stored."""
    if model is None:
        return no_guesses(matrix)
    guesses, trusted = carried_by(project, model, matrix), matrix.trusted
    is_wanted = matrix.checks_and_latest(_LATEST_ANSWERS)
    wanted = np.flatnonzero(is_wanted & (guesses["value"] == UNKNOWN))
    rows = matrix.rows(trusted["case"][wanted])
    distinct = np.unique(rows)
    present = models.current(project)
    source = present if present and starts_with(present.backbone, model.backbone) else model
    found, features = project.features(source.features_key).read(matrix.views[distinct])
    features = features[:, : model.manifest.energies.features]
    if len(found):
        some = wanted[np.isin(rows, distinct[found])]
        outputs = models.outputs_in(project, model, matrix.asked)
        guesses[some] = guess(
            matrix,
            some,
            lambda each: model.solver.joint(
                features[np.searchsorted(distinct[found], each)], schema=outputs.schema
            ),
            outputs=outputs,
            prior=model.solver.prior,
            margin=model.manifest.rules.margin,
            progress=progress,
        )
    guesses["knew_case"][wanted] = known_cases(project, model, matrix)[rows]
    return guesses
