"""A case, and the image that it is a part of."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ecbm_core.images.boxes import Box
from ecbm_core.images.scale import PixelSize
from ecbm_core.records.reviews import Labels

# Where a case's extent comes from. `found` is a model's, and `empty` a whole image in which a model
# found nothing.
Origin = Literal["image", "drawn", "mask", "box", "found", "empty"]


@dataclass(frozen=True)
class ImageRecord:
    id: str  # by content
    pixel_size: PixelSize | None = None


class Mark(NamedTuple):
    """Something that cases are counted and filtered by."""

    kind: Literal["all", "status", "class", "group", "split", "warning", "model"]
    name: str


@dataclass(frozen=True)
class CaseRecord:
    number: int  # within its project; never used again
    image: str
    name: str
    added: str
    box: Box | None = None  # None is the whole image
    origin: Origin = "image"
    group: str | None = None
    split: str | None = None  # train, val or test
    # Readers don't see these two.
    reference: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    # The rest follows from the reviews and the model.
    labels: Labels = field(default_factory=dict)  # the final ones
    model_version: str = ""
    confidence: float = 1.0  # that the model's first prediction is wholly right
    unusual: bool = False
