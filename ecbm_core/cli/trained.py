"""The last step of `ecbm train`: the new model's project."""

from pathlib import Path

from ecbm_core.cli import common
from ecbm_core.cli.project import opened_store
from ecbm_core.data.dataset import Dataset, View
from ecbm_core.errors import ImageError
from ecbm_core.intake import importing
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress
from ecbm_core.storage.paths import home
from ecbm_core.store.home import DATABASE
from ecbm_core.store.project import ProjectStore
from ecbm_core.training.features import cached_features


def give_project(model: Model, table: Path | None, data: Dataset, progress: Progress) -> None:
    """With a table, its images go into the model's project. Without one, a project that already
    has the model's name is brought up to date."""
    if table is None and not (home() / DATABASE).exists():
        return
    with opened_store() as store:
        if table is None and models.named_after(store, model) is None:
            return
        project, news = models.after_training(store, model)
        if news:
            common.note(news)
        if table is None:
            return
        images = importing.add_training_table(project, table, data, progress)
        _reuse_features(project, model, dict(zip(data.views, images, strict=True)), progress)
        Predictions(project).refresh(progress)
        held_out = project.search.counts("split").get("held out", 0)
        common.note(
            f"The images are in the project '{project.name}', {held_out:,} marked held out."
        )


def _reuse_features(
    project: ProjectStore, model: Model, images: dict[View, str | None], progress: Progress
) -> None:
    """Training has run the backbone already."""
    found = cached_features(list(images), model.features_key, lambda: model.extractor, progress)
    with project.writing():
        for (view, image), features in zip(images.items(), found, strict=True):
            case = project.cases.at(image, view.crop) if image else None
            if case and not isinstance(features, ImageError):
                project.cases.save_features(case.number, view.crop, model.features_key, features)
