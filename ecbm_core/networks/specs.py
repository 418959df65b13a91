"""What a manifest says about the networks: enough to build them again without the training code."""

import hashlib
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
from PIL import Image
from pydantic import Field

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box, widened
from ecbm_core.images.levels import Scales
from ecbm_core.schema import Array, Spec

if TYPE_CHECKING:
    from ecbm_core.finding.scales import Scale
    from ecbm_core.finding.trained import TrainedFinder

EnergyKind = Literal["closed-form", "neural"]
Precision = Literal["float32", "bfloat16"]
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# Raise it when framing or pooling changes, so that stored features are not used.
FEATURES_RECIPE = 1
# `Preprocessing.surroundings` of new models. A lesion is also judged by the tissue round it.
SURROUNDINGS = 0.35

# A name stands for a finder's weights too, so new weights need a new name.
FinderName = Literal["blood-smear", "blood-smear-2"]
Pooling = Literal["mean", "max"]


def pooled(features: Array, pooling: Pooling) -> Array:
    """Return a case's features [..., D] from those of its views [..., V, D].

    Either way gives a single view's own features. A mean suits a model that has learned from single
    images, but under a linear head each view then adds to the result apart from the others, and one
    frame in 200 counts for nothing. So a model that learns from views takes each feature's maximum.
    """
    if pooling == "max":
        return features.max(-2)
    return features.mean(-2, dtype=np.float32).astype(features.dtype)


class Finder(Protocol):
    """What finds a model's subjects in a picture, and shows each to the backbone.

    A `scale` is the width of its `ruler` in pixels. Without one, a picture is measured by itself.
    """

    @property
    def ruler(self) -> str:
        """What it measures, such as "red cell". It is blank if its frames take no scale."""

    @property
    def trained(self) -> "TrainedFinder": ...
    def with_head(self, head: Array) -> "Finder": ...
    def measure(self, image: Image.Image) -> "Scale": ...
    def cells_of(self, image: Image.Image, scale: float | None = None) -> list[Box]: ...
    def is_of_one_cell(self, image: Image.Image, scale: float | None = None) -> bool: ...
    def is_from_home(self, image: Image.Image) -> bool: ...
    def frame(self, image: Image.Image, crop: Box | None, scale: float | None = None) -> Box: ...
    def pixels(
        self, image: Image.Image, crop: Box | None, size: int, scale: float | None = None
    ) -> Array: ...


class Preprocessing(Spec):
    """How an image becomes the square that the backbone sees."""

    size: int = Field(ge=16, le=2048)
    centre: float | None = Field(default=None, gt=0, le=1)  # of the shorter side; None: all of it
    turns: bool = False  # images have no up or down: average over four quarter turns
    finder: FinderName | None = None  # it frames the image, in place of `centre`
    # The margin that is added on each side of a region, as a share of the region's longer side.
    surroundings: float = Field(default=0.0, ge=0, le=4)
    pooling: Pooling = "mean"  # of a case's views
    # Through which deep images become pictures. A project has its own, so `features_key` has none.
    scales: Scales = ()

    @property
    def finding(self) -> Finder | None:
        if self.finder is None:
            return None
        from ecbm_core.smears import framing

        return framing.named(self.finder)

    def seen_box(self, image: Image.Image, crop: Box | None = None) -> Box:
        """The part of the image that `pixels` shows to the backbone, for a region or for none.

        It lies inside the image, except that a finder's frame may reach beyond the edge.
        """
        if self.finding:
            return self.finding.frame(image, crop)
        return self.box_in(*image.size, crop)

    def box_in(self, width: int, height: int, crop: Box | None = None) -> Box:
        """`seen_box` from the image's size alone, which is enough for a model with no finder."""
        if crop:
            return widened(crop, self.surroundings, (width, height))
        if self.centre is None:
            return 0, 0, width, height
        side = max(1, round(min(width, height) * self.centre))
        left = (width - side) // 2
        top = (height - side) // 2
        return left, top, left + side, top + side

    def pixels(
        self, image: Image.Image, crop: Box | None = None, scale: float | None = None
    ) -> Array:
        """[size, size, 3] bytes. `scale` is for a finder."""
        left, top, right, bottom = crop or (0, 0, *image.size)
        if not (0 <= left < right <= image.width and 0 <= top < bottom <= image.height):
            raise ImageError(
                f"The crop {crop} is not inside the {image.width} × {image.height} image. "
                "Give left, top, right and bottom in pixels."
            )
        if self.finding:
            return self.finding.pixels(image, crop, self.size, scale)
        box = self.seen_box(image, crop)
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BICUBIC, box))


def is_dino(backbone: str) -> bool:
    """Whether a backbone's name is one of DINOv2's. Any other is one of timm's."""
    return "/" in backbone


# The commits on the Hugging Face hub that a backbone's name means where no revision is given.
# Stored models rely on them, so they never change.
_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-large": "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


class BackboneSpec(Spec):
    name: str = Field(pattern=r"^(facebook/dinov2-)?[A-Za-z0-9_][A-Za-z0-9_.-]*$")
    stages: int | None = Field(default=None, ge=1, le=8)  # keep only a timm network's first stages
    stored: bool = False  # its weights are in the model folder, not the published ones
    revision: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")  # of the published ones
    precision: Precision = "float32"  # of the features that a model was fitted to

    @property
    def pinned_revision(self) -> str | None:
        return self.revision or _REVISIONS.get(self.name)


class EnergySpec(Spec):
    kind: EnergyKind = "closed-form"
    features: int = Field(ge=1, le=100_000)
    hidden: int = Field(default=0, ge=0, le=8192)
    components: int = Field(default=1, ge=1, le=256)  # H of the closed form


def features_key(
    backbone: BackboneSpec | None, preprocessing: Preprocessing | None, weights: str | None
) -> str:
    """A name for one way of computing features, under which they can be stored.

    `weights` tells backbones of one kind apart: the digest of stored weights, or None for the
    published ones. The text that is hashed is part of the stored formats.
    """
    network = "None"
    if backbone:
        network = (
            f"BackboneSpec(name='{backbone.name}', stages={backbone.stages}, "
            f"stored={backbone.stored})"
        )
        if backbone.pinned_revision != _REVISIONS.get(backbone.name):
            network += f" revision={backbone.revision}"
        if backbone.precision != "float32":
            network += f" precision={backbone.precision}"
    framing = "None"
    if preprocessing:
        framing = (
            f"Preprocessing(size={preprocessing.size}, centre={preprocessing.centre}, "
            f"turns={preprocessing.turns})"
        )
        framing += preprocessing.finder or ""
        if preprocessing.surroundings and not preprocessing.finder:
            framing += f" surroundings={preprocessing.surroundings}"
        if preprocessing.pooling != "mean":
            framing += f" pooling={preprocessing.pooling}"
    text = f"({FEATURES_RECIPE}, {network}, {framing}, {weights!r})"
    return hashlib.sha256(text.encode()).hexdigest()[:16]
