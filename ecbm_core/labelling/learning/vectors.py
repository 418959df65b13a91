"""The features of a matrix's cases: reading them, and computing those that are missing."""

from collections.abc import Iterator

import numpy as np

from ecbm_core.labelling.learning.sheet import AnswerMatrix
from ecbm_core.model.model import Model
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Array
from ecbm_core.store.project import ProjectStore

_READ = 128  # cases to a query; a click may wait for one
_COMPUTED = 8


def batches(
    project: ProjectStore,
    matrix: AnswerMatrix,
    model: Model,
    rows: Array,
    progress: Progress = silent,
) -> Iterator[tuple[Array, Array]]:
    """Rows [B] and their features [B, D], in order, less the cases that have none."""
    for start in range(0, len(rows), _READ):
        progress(Step("Recalling the images", start, len(rows)))
        wanted = rows[start : start + _READ]
        numbers = matrix.numbers[wanted].tolist()
        found: dict[int, Array | None] = {**project.learning.features(numbers, model.features_key)}
        for number in matrix.crops.keys() & numbers:
            found[number] = project.cases.features(number, matrix.crops[number], model.features_key)
        vectors = [found.get(number) for number in numbers]
        present = [vector for vector in vectors if vector is not None]
        if present:
            yield wanted[[vector is not None for vector in vectors]], np.stack(present)


def read(
    project: ProjectStore,
    matrix: AnswerMatrix,
    model: Model,
    rows: Array,
    progress: Progress = silent,
) -> tuple[Array, Array]:
    """All of `batches` at once."""
    parts = list(batches(project, matrix, model, rows, progress))
    if not parts:
        return rows[:0], np.zeros((0, 0), np.float32)
    found, vectors = zip(*parts, strict=True)
    return np.concatenate(found), np.concatenate(vectors)


def seen(project: ProjectStore, matrix: AnswerMatrix, model: Model) -> Array:
    """[N] whether each case has features."""
    has_features = np.isin(matrix.numbers, project.learning.with_features(model.features_key))
    for number, box in matrix.crops.items():
        found = project.cases.features(number, box, model.features_key)
        has_features[matrix.numbers == number] = found is not None
    return has_features


def compute(
    project: ProjectStore, model: Model, numbers: Array, progress: Progress = silent
) -> None:
    """Run the backbone on these cases. One whose image is gone is left without features."""
    predictions = Predictions(project, model)
    for start in range(0, len(numbers), _COMPUTED):
        progress(Step("Looking at the images", start, len(numbers)))
        cases = map(project.cases.find, numbers[start : start + _COMPUTED].tolist())
        predictions.store_features(list(filter(None, cases)))
