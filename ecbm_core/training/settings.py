"""Training settings and the named presets."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from ecbm_core.errors import EcbmError, choices
from ecbm_core.images.levels import Scales
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.devices import best_precision, chosen_device
from ecbm_core.networks.specs import (
    SURROUNDINGS,
    BackboneSpec,
    EnergyKind,
    FinderName,
    Pooling,
    Precision,
    Preprocessing,
    is_dino,
)
from ecbm_core.schema import Spec

_FEW_IMAGES = 3000


def size_for(images: int) -> int:
    """Pixels a side for the frozen DINOv2. It sees more at the larger size, but takes over twice as
    long, so that is kept for small sets."""
    return 252 if images <= _FEW_IMAGES else 168


class Settings(Spec):
    """Everything that decides what a run produces. The defaults train on a frozen backbone."""

    kind: EnergyKind = "closed-form"
    backbone: str = "facebook/dinov2-small"
    stages: int | None = Field(default=None, ge=1, le=8)
    pretrained: bool = True
    # Of a frozen backbone's published weights. A run fills them in.
    revision: str | None = None
    precision: Precision = "float32"
    finetune: bool = False
    size: int = Field(default=168, ge=16, le=2048)
    centre: float | None = Field(default=None, gt=0, le=1)
    surroundings: float = Field(default=SURROUNDINGS, ge=0, le=4)
    pooling: Pooling = "mean"  # a new model of cases with several views takes "max"
    turns: bool = False
    finder: FinderName | None = None  # only from a model to start from
    scales: Scales = ()  # of deep images; training finds those that are not given
    hidden: int = Field(default=256, ge=0, le=8192)
    components: int | None = Field(default=None, ge=1, le=256)  # None: chosen from the labels
    dropout: float = Field(default=0.35, ge=0, lt=1)
    epochs: int | None = Field(default=None, ge=1)  # None: chosen from the number of images
    batch_size: int = Field(default=64, ge=2)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    lr: float = Field(default=6e-4, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**31)
    # The neural energies only:
    concept_loss: float = Field(default=0.3, ge=0)  # lambda_c of Eq. 2
    global_loss: float = Field(default=0.3, ge=0)  # lambda_g of Eq. 2
    negatives: int = Field(default=64, ge=2)
    perturb: float = Field(default=0.2, ge=0, le=1)
    weights: Literal["validation", "paper"] = "validation"

    def sized_for(self, images: int) -> "Settings":
        """With the size that suits so many images, for a frozen DINOv2 that was not given one."""
        if "size" in self.model_fields_set or self.finetune or not is_dino(self.backbone):
            return self
        return self.model_copy(update={"size": size_for(images)})

    def for_this_computer(self) -> "Settings":
        """With the revision of a frozen backbone's weights, and the quickest precision in which its
        labels are known to be no worse."""
        spec = self.backbone_spec
        if spec.stored:
            return self
        revision = spec.pinned_revision
        if revision is None:
            from ecbm_core.networks.backbones import revision_of  # loads torch

            revision = revision_of(spec)
        precision = best_precision(chosen_device()) if is_dino(spec.name) else "float32"
        return self.model_copy(update={"revision": revision, "precision": precision})

    def with_frozen_backbone(self) -> "Settings":
        """The same model, trained as it is by default."""
        return Settings(**self.model_dump(exclude={"finetune", "epochs", "batch_size", "lr"}))

    def epochs_for(self, images: int) -> int:
        """Unless it was given: enough for about 600 steps, but from 12 to 80."""
        return self.epochs or min(80, max(12, round(600 * self.batch_size / images)))

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(**self.model_dump(include=set(Preprocessing.model_fields)))

    @property
    def backbone_spec(self) -> BackboneSpec:
        if self.finetune or not self.pretrained:
            return BackboneSpec(name=self.backbone, stages=self.stages, stored=True)
        return BackboneSpec(
            name=self.backbone, stages=self.stages, revision=self.revision, precision=self.precision
        )


_FINETUNE: dict[str, Any] = {
    "finetune": True,
    "backbone": "resnet18.a1_in1k",
    "size": 160,
    "hidden": 0,
    "dropout": 0.1,
    "epochs": 10,
    "batch_size": 32,
    "lr": 1.5e-3,
    "weight_decay": 0.05,
}
# DINOv2 loses what it knows at a ResNet's rate.
_FINETUNE_DINO: dict[str, Any] = _FINETUNE | {"size": 168, "epochs": 5, "lr": 1e-5}
# For a model that has learned already, from data that may not be at hand.
_GENTLE: dict[str, Any] = {"lr": 1e-4, "weight_decay": 0.0}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "blood-cells": _FINETUNE | {"size": 144, "centre": 0.64, "turns": True, "epochs": 12},
    "drawn-birds": _FINETUNE | {"size": 112, "stages": 3, "epochs": 6, "lr": 2e-3},
    "paper": {
        "kind": "neural",
        "finetune": True,
        "backbone": "resnet101.tv_in1k",
        "size": 299,
        "hidden": 512,
        "dropout": 0.2,
        "epochs": 300,
        "batch_size": 64,
        "optimizer": "sgd",
        "lr": 0.01,
        "weight_decay": 0.0,
        "weights": "paper",
    },
}


def _design(start: Manifest) -> dict[str, Any]:
    """The settings that a model's weights belong to."""
    design = start.energies.model_dump(exclude={"features"})
    if start.backbone and start.preprocessing:
        design |= start.preprocessing.model_dump() | {
            "backbone": start.backbone.name,
            "stages": start.backbone.stages,
            "pretrained": not start.backbone.stored,
            "revision": start.backbone.revision,
            "precision": start.backbone.precision,
        }
    return design


def _check_design(chosen: dict[str, Any], design: dict[str, Any]) -> None:
    for name in sorted(chosen.keys() & design.keys()):
        if chosen[name] != design[name]:
            raise EcbmError(
                f"The model to start from has {name} = {design[name]}, not {chosen[name]}. Leave "
                "that setting or preset out, or start afresh with --start-from none."
            )


def _defaults(chosen: dict[str, Any], *, from_model: bool) -> dict[str, Any]:
    """Those that differ from `Settings`' own for this kind of run."""
    gentle = _GENTLE if from_model else {}
    if not chosen.get("finetune"):
        return gentle
    return _FINETUNE_DINO if is_dino(chosen.get("backbone", "")) else _FINETUNE | gentle


def make_settings(
    preset: str = "default", *, start: Manifest | None = None, **overrides: Any
) -> Settings:
    """A preset with any of its settings overridden; None overrides nothing. A model to `start`
    from decides the backbone, the framing and the shape of the energies."""
    if preset not in PRESETS:
        raise EcbmError(f"'{preset}' is not a preset. {choices(preset, PRESETS)}")
    given = {name: value for name, value in overrides.items() if value is not None}
    chosen = PRESETS[preset] | given
    if start:
        _check_design(chosen, _design(start))
        chosen |= _design(start)
    try:
        settings = Settings(**_defaults(chosen, from_model=bool(start)) | chosen)
        _ = settings.backbone_spec  # checks the backbone's name
    except ValidationError as error:
        first = error.errors()[0]
        raise EcbmError(f"Setting {first['loc'][0]} = {first['input']}: {first['msg']}.") from None
    return settings
