"""What projects add to a command's DATA: their answers, and their held-out marks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ecbm_core.cli.project import opened_store
from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, View
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.labelling.learning.dataset import (
    Selection,
    check_enough_left,
    project_dataset,
    stored_features,
)
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.schema import Array
from ecbm_core.storage.paths import data_home, home
from ecbm_core.training.features import remember_features


@dataclass(frozen=True)
class ProjectData:
    name: str
    data: Dataset
    model: Model | None  # that helps it now
    features: list[tuple[View, Array]]  # which that model has computed in the project
    positive: str | None
    sensitivity: float | None

    def cache_features(self) -> None:
        """Spare training and evaluation the work of computing these features again."""
        if self.model:
            remember_features(self.model.features_key, self.features, self.data.scales)


def open_project(
    source: str, options: Options, *, required: bool = False, selection: Selection | None = None
) -> ProjectData | None:
    """Return the labelled cases of the project of this name; by default, its answered ones. Unless
    one is `required`, a file or a folder of that name comes first."""
    is_path = Path(source).expanduser().exists() or (data_home() / source).exists()
    if not required and (is_path or not home().exists()):
        return None
    with opened_store() as store:
        if not required and source not in store.projects():
            return None
        project = store.get(source)
        if options != Options():
            raise DataError(f"'{source}' is a project, so leave out the options for tables.")
        model = models.current(project)
        data = project_dataset(project, selection)
        features = list(stored_features(project, model.features_key)) if model else []
        wanted = positive_class(project), models.wish_of(project).sensitivity
        return ProjectData(project.name, data, model, features, *wanted)


def with_marks_of(model_folder: Path, data: Dataset) -> Dataset:
    """An export without a split column is split as the model's project has marked its cases. So
    training neither learns from a held-out case nor has a mark to replace."""
    lacks_splits = data.columns and "split" not in data.columns.values()
    if not (lacks_splits and data.images is not None and home().exists()):
        return data
    with opened_store() as store:
        project = models.named_after(store, model_folder)
        if project is None:
            return data
        name = project.name
        # An export is read from the project's own pictures, which are named by their ids.
        mark_of = {case.image: case.split_in_use for case in project.cases if case.split_in_use}
    marks = np.array([mark_of.get(path.name, "") for path in data.paths])
    followed = splits.following_marks(data.splits, marks, data.patients)
    split_of = np.where(marks == "", followed, marks)
    check_enough_left(split_of, marks, name)
    return replace(data, splits=split_of)
