"""The last step of `ecbm train`: the new model's project."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ecbm_core.cli import common
from ecbm_core.cli.project import opened_store
from ecbm_core.data.dataset import Dataset, View
from ecbm_core.errors import ImageError, MissingError
from ecbm_core.intake import importing
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import Filter, Search
from ecbm_core.progress import Progress
from ecbm_core.storage.paths import home
from ecbm_core.store.project import ProjectStore
from ecbm_core.training.features import cached_features, every_view


def give_project(model: Model, table: Path | None, data: Dataset, progress: Progress) -> None:
    """After training on anything but a project: put the table's images into a project of the
    model's name. Without a table, only let an existing project of that name use the model."""
    if table is None and not home().exists():
        return
    with opened_store() as store:
        if table is None and models.named_after(store, model.folder) is None:
            return
        project, news = models.after_training(store, model)
        if news:
            common.note(news)
        if table is None:
            return
        images = importing.add_training_table(project, table, data, progress)
        _reuse_features(project, model, images, progress)
        predictions = Predictions(project)
        predictions.refresh(progress)
        held_out = Search(predictions).count(Filter(split="held out"))
        common.note(
            f"The images are in the project '{project.name}', {held_out:,} marked held out."
        )


def keep_features(name: str, model: Model, data: Dataset, progress: Progress) -> None:
    """After training on a project: store the features there, so that the model predicts at once if
    it is chosen. The project's record does not change."""
    with opened_store() as store, suppress(MissingError):  # it may have been deleted meanwhile
        project = store.get(name)
        _reuse_features(
            project, model, {view: view.path.name for view in every_view(data)}, progress
        )


def _reuse_features(
    project: ProjectStore, model: Model, images: dict[View, str | None], progress: Progress
) -> None:
    """Training has run the backbone already."""
    if project.settings.display().scales != model.scales:
        return
    found = cached_features(
        list(images), model.features_key, lambda: model.extractor, progress, model.scales
    )
    stored = project.features(model.features_key)
    new = {
        (image, view.crop): features
        for (view, image), features in zip(images.items(), found, strict=True)
        if image and not isinstance(features, ImageError)
        if project.images.find(image) and stored.get(image, view.crop) is None
    }
    if new:
        stored.add(list(new), np.stack(list(new.values())))
