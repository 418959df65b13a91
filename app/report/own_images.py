"""The images behind a cell of a bundled model's report, which no project holds."""

from pathlib import Path

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.model.model import Model
from ecbm_core.progress import Progress
from ecbm_core.records.questions import CLASS


def in_cell(
    model: Model, data: Dataset, question: str, label: int, said: int, progress: Progress
) -> list[Path]:
    """The model looks again at the images with this label, which takes a while the first time."""
    from ecbm_core.training.features import as_seen_by  # loads torch

    g = 0 if question == CLASS else 1 + model.schema.concept_index(question)
    data = data.in_terms_of(model.schema)
    has_label = np.column_stack([data.classes, data.concepts])[:, g] == label
    if not has_label.any():
        return []
    data = as_seen_by(model, data.take(has_label), progress)
    outcomes = Outcomes.predicted(model.solver.chunks(data))
    return data.take(np.column_stack([outcomes.classes, outcomes.concepts])[:, g] == said).paths
