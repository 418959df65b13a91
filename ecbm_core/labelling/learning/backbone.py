"""The backbone that computes a project's features: its model's, or else a general one."""

from dataclasses import replace
from functools import lru_cache

from ecbm_core.errors import ModelError
from ecbm_core.model import finding, library
from ecbm_core.model.backbone import Backbone
from ecbm_core.networks.devices import best_precision, chosen_device
from ecbm_core.networks.specs import SURROUNDINGS, Pooling, Precision, Preprocessing
from ecbm_core.predictions import learned, models
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import GENERAL_BACKBONES, GeneralBackbone
from ecbm_core.training.settings import Settings, size_for

_LENDER = "blood-cells"  # the bundled model with the most general backbone
_STAND_IN_SIZE = 224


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
