"""The backbone that computes a project's features: its model's, or else a general one."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ecbm_core.errors import ModelError
from ecbm_core.finding.maps import Maps
from ecbm_core.model import finding, library
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.joined import JoinedBackbone
from ecbm_core.model.manifest import General
from ecbm_core.networks.devices import best_precision, chosen_device
from ecbm_core.networks.specs import SURROUNDINGS, Pooling, Precision, Preprocessing
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.familiarity import is_unfamiliar
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import GENERAL_BACKBONES, GeneralBackbone
from ecbm_core.training.settings import Settings, size_for

_LENDER = "blood-cells"  # the bundled model with the most general backbone
_PAUSE_SECONDS = 3600
_PAUSED: dict[Path, float] = {}  # by a project's folder, until when
_STAND_IN_SIZE = 224
_MIDDLE, _PATCH = 0.9, 14  # the general backbone sees this share of a framed cell, in whole patches


@lru_cache(maxsize=8)
def published(
    size: int,
    pooling: Pooling = "mean",
    name: GeneralBackbone = GENERAL_BACKBONES[0],
    precision: Precision = "float32",
) -> Backbone:
    """Return a general backbone, for images of so many pixels a side."""
    framing = Preprocessing(size=size, surroundings=SURROUNDINGS, pooling=pooling)
    return Backbone(Settings(backbone=name, precision=precision).backbone_spec, framing)


def _pooling(project: ProjectStore) -> Pooling:
    return "max" if project.cases.have_views() else "mean"


def _general(project: ProjectStore, name: GeneralBackbone | None = None) -> Backbone:
    """Return it in the quickest precision, unless the project has its features in float32."""
    name = name or project.learning.settings().backbone
    kind = size_for(project.cases.count()), _pooling(project), name
    if project.features(published(*kind).features_key).version:
        return published(*kind)
    precision = best_precision(chosen_device())
    return published(*kind) if precision == "float32" else published(*kind, precision)


@lru_cache(maxsize=2)
def _stand_in(pooling: Pooling) -> Backbone:
    framing = Preprocessing(size=_STAND_IN_SIZE, surroundings=SURROUNDINGS, pooling=pooling)
    return replace(finding.shared(library.bundled()[_LENDER]).backbone, framing=framing)


def backbone_for(project: ProjectStore) -> Backbone:
    """Return the backbone that the project will use, without loading it."""
    if model := models.current(project):
        return model.backbone
    is_offline = project.learning.settings().is_offline
    return _stand_in(_pooling(project)) if is_offline else _general(project)


def load_backbone(project: ProjectStore) -> Backbone:
    """Return the project's backbone, loaded. That may take a download; where that fails, a bundled
    model's backbone stands in."""
    backbone = backbone_for(project)
    try:
        _ = backbone.extractor
    except ModelError:
        if models.current(project) or project.learning.settings().is_offline:
            raise
        project.learning.change(is_offline=True)
        return load_backbone(project)
    return backbone


def pause_download(project: ProjectStore) -> None:
    """Let a project adapt without the general backbone for an hour, or until a restart."""
    _PAUSED[project.folder] = time.monotonic() + _PAUSE_SECONDS


def is_download_paused(project: ProjectStore) -> bool:
    is_paused = time.monotonic() < _PAUSED.get(project.folder, -math.inf)
    return is_paused or project.learning.settings().is_offline


def backbone_to_adapt_with(predictions: Predictions) -> Backbone | None:
    """Return the backbone that the next refit should change to, if any.

    For another laboratory's cells, that is the chosen model's own with the general one beside it.
    And where an update has changed the chosen model's framing, the adapted one follows.
    """
    project, present = predictions.project, predictions.model
    chosen = models.chosen_behind(project, present)
    if not (present and chosen and chosen.finder and chosen.manifest.energies.kind != "neural"):
        return None
    wanted, general = chosen.backbone, present.manifest.general
    if not (general or is_download_paused(project)) and is_unfamiliar(predictions):
        spec, own = _general(project).spec, chosen.manifest.energies.features
        size = int(_MIDDLE * chosen.preprocessing.size / _PATCH) * _PATCH
        general = General(backbone=spec, size=size, after=own) if spec else None
    if general and not chosen.manifest.general:
        wanted = _joined(wanted, general)
    return None if wanted.features_key == present.features_key else wanted


_joined = lru_cache(maxsize=2)(JoinedBackbone.of)


def maps_for(project: ProjectStore) -> Maps:
    """Return the general backbone's feature maps, or the stand-in's if that can't be downloaded."""
    with suppress(ModelError):
        if not project.learning.settings().is_offline:
            return _maps(_general(project))
    return _maps(_stand_in("mean"))


@lru_cache(maxsize=1)
def _maps(backbone: Backbone) -> Maps:
    assert backbone.spec_here is not None
    return Maps.on(
        backbone.spec_here,
        backbone.digest,
        lambda size: replace(backbone, framing=Preprocessing(size=size)).network(),
    )


def has_stand_in(project: ProjectStore) -> bool:
    """Return whether a bundled model's backbone is used, for want of the general one."""
    model = models.current(project)
    if model is None:
        return project.learning.settings().is_offline
    origin = learned.origin_of(model)
    return bool(origin and origin.is_stand_in)


def use_general_backbone(project: ProjectStore, name: GeneralBackbone) -> None:
    """Load a general backbone, which may take a download, and learn again with it from the same
    answers. Raise a ModelError if that fails, and change nothing."""
    if project.study.design().is_frozen:
        raise ModelError("The model is frozen for the study.")
    _ = _general(project, name).extractor
    with project.transaction():
        if has_stand_in(project) or name != project.learning.settings().backbone:
            project.history.forget_learned(keep=0)
        project.learning.change(is_offline=False, backbone=name)
    project.history.sweep()
