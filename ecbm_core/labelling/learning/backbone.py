"""The model whose backbone looks at a project's images.

It is the one that helps. Before there is one, it is a model that has a backbone and knows nothing.
"""

import numpy as np

from ecbm_core.errors import ModelError, StorageError
from ecbm_core.model import finding, library
from ecbm_core.model.folder import ENERGIES, TABLES, write_model
from ecbm_core.model.manifest import DataCard, Manifest
from ecbm_core.model.model import Model
from ecbm_core.networks.specs import SURROUNDINGS, BackboneSpec, EnergySpec, Preprocessing
from ecbm_core.predictions import learned, models
from ecbm_core.schema import Schema
from ecbm_core.storage.paths import home
from ecbm_core.store.project import ProjectStore
from ecbm_core.training.settings import Settings, size_for

_LENDER = "blood-cells"  # the bundled model with the most general backbone
_STAND_IN_SIZE = 224


def _blank(backbone: BackboneSpec, size: int, lender: Model | None = None) -> Model:
    name = f"{lender.version if lender else 'general'}-{size}-{SURROUNDINGS}"
    folder = home() / "cache" / "backbones" / name
    if not finding.versions_of(folder):
        manifest = Manifest(
            vocabulary=Schema(classes=("one", "another")),
            preprocessing=Preprocessing(size=size, surroundings=SURROUNDINGS),
            backbone=backbone,
            energies=EnergySpec(features=1),
            data=DataCard(name="nothing", credit=lender.manifest.data.credit if lender else ""),
            files=lender.manifest.files if lender else {},
        )
        nothing = {"nothing": np.zeros(1)}
        files = {ENERGIES: nothing, TABLES: nothing}
        try:
            write_model(folder, manifest, files, backbone_of=lender.folder if lender else None)
        except StorageError:
            if not finding.versions_of(folder):  # else another process was first
                raise
    return finding.shared(folder)


def _general(project: ProjectStore) -> Model:
    return _blank(Settings().backbone_spec, size_for(project.cases.count()))


def _stand_in() -> Model:
    lender = finding.shared(library.bundled()[_LENDER])
    assert lender.manifest.backbone is not None
    return _blank(lender.manifest.backbone, _STAND_IN_SIZE, lender)


def backbone_for(project: ProjectStore) -> Model:
    """Return the backbone that the project will use, without loading it."""
    if model := models.current(project):
        return model
    return _stand_in() if project.learning.settings().is_offline else _general(project)


def load_backbone(project: ProjectStore) -> Model:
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
    model = models.current(project)
    if model is None:
        return project.learning.settings().is_offline
    origin = learned.origin_of(model)
    return bool(origin and origin.is_stand_in)


def try_general_backbone(project: ProjectStore) -> None:
    """Raises a ModelError if it still can't be had. Else learning starts again, with it."""
    try:
        _ = _general(project).extractor
    except ModelError as error:
        raise ModelError("The download failed again. Is the server on the internet?") from error
    with project.transaction():
        if models.current(project) and has_stand_in(project):
            project.history.forget_learned(keep=0)
        project.learning.change(is_offline=False)
    project.history.sweep()
