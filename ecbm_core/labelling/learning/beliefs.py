"""What a model believes about every label of a matrix, given each case's answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecbm_core.inference.enumeration import StateTable
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.labelling.learning import vectors
from ecbm_core.labelling.learning.sheet import AnswerMatrix, realigned
from ecbm_core.labelling.learning.translation import translation_of
from ecbm_core.model.model import Model
from ecbm_core.progress import Progress, silent
from ecbm_core.records.form import CLASS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

_NUMBERS_PER_CHUNK = 500_000


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Where the model says nothing, these hold UNKNOWN and NaN."""

    matrix: AnswerMatrix
    is_seen: Array  # [N] whether the case has been predicted
    value: Array  # [N, Q]
    probability: Array  # [N, Q] of that value
    of_stated: Array  # [N, Q] the probability of a value that people gave or accepted

    @cached_property
    def doubt(self) -> Array:
        """[N, Q] for an open question: the model's own chance that its final label is wrong."""
        return 1 - np.where(self.matrix.stated == UNKNOWN, self.probability, self.of_stated)


def chunks_of(count: int, prior: MixturePrior | StateTable | None) -> list[slice]:
    """Runs of cases whose joints fit in the processor's cache, more or less."""
    size = max(1, _NUMBERS_PER_CHUNK // prior.cost) if prior else 64
    return [slice(start, start + size) for start in range(0, count, size)]


def _blank(matrix: AnswerMatrix) -> Beliefs:
    shape = matrix.state.shape
    nothing = np.full(shape, np.nan, np.float32)
    unseen = np.zeros(len(matrix.numbers), bool)
    return Beliefs(matrix, unseen, np.full(shape, UNKNOWN, np.int16), nothing, nothing)


_LATEST = Recent[Beliefs](4)  # by project and model


def beliefs_of(
    project: ProjectStore, matrix: AnswerMatrix, model: Model | None, progress: Progress = silent
) -> Beliefs:
    """Of the cases whose features are known. Only what has changed is inferred again."""
    if model is None:
        return _blank(matrix)
    key = project.home, project.id, model.version
    last = _LATEST.get(key)
    if last is None or last.matrix.asked is not matrix.asked:
        last = _blank(matrix)
    if last.matrix is matrix and last.is_seen.all():
        return last
    old, new = last.matrix.numbers, matrix.numbers
    is_unchanged = realigned(last.matrix.read_at, old, new, -1) == matrix.read_at
    is_seen = realigned(last.is_seen, old, new, False) & is_unchanged
    value = realigned(last.value, old, new, UNKNOWN)
    probability = realigned(last.probability, old, new, np.nan)
    of_stated = realigned(last.of_stated, old, new, np.nan)
    value[~is_seen], probability[~is_seen], of_stated[~is_seen] = UNKNOWN, np.nan, np.nan

    translation = translation_of(model.schema, matrix.asked)
    margin = model.manifest.rules.margin
    for found, features in vectors.batches(
        project, matrix, model, np.flatnonzero(~is_seen), progress
    ):
        for chunk in chunks_of(len(found), model.solver.prior):
            rows, joint = found[chunk], model.solver.joint(features[chunk])
            said = translation.say(joint, matrix.evidence[rows], matrix.stated[rows], margin)
            value[rows], probability[rows], of_stated[rows] = said
            is_seen[rows] = True
    is_unknown = undescribed(matrix, model, value)
    value[is_unknown], probability[is_unknown], of_stated[is_unknown] = UNKNOWN, np.nan, np.nan
    return _LATEST.put(key, Beliefs(matrix, is_seen, value, probability, of_stated))


def undescribed(matrix: AnswerMatrix, model: Model | None, value: Array) -> Array:
    """[N, Q] the concepts of the cases whose class the model learned without any, or lacks."""
    is_unknown = np.zeros(value.shape, bool)
    if model and model.manifest.advice.undescribed and CLASS in matrix.column_of:
        column = matrix.column_of[CLASS]
        described = set(model.schema.classes) - set(model.manifest.advice.undescribed)
        today = {matrix.asked.today(CLASS, name) for name in described}
        names = matrix.questions[column].value_names
        places = [place for place, name in enumerate(names) if (CLASS, name) not in today]
        answered = matrix.evidence[:, column]
        classes = np.where(answered == UNKNOWN, value[:, column], answered)
        is_unknown[np.isin(classes, places)] = True
        is_unknown[:, column] = False
    return is_unknown
