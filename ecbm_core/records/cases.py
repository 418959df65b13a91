"""A case, and the images that show it."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ecbm_core.images.boxes import Box
from ecbm_core.images.scale import PixelSize

# Where a case's extent comes from. `found` is a model's, and `empty` a whole image in which a model
# found nothing.
RegionOrigin = Literal["image", "drawn", "mask", "box", "found", "empty"]
# The log's actions about boxes, which `review/fields.py` describes.
ADDING_A_BOX = "draw_box", "point_box"
MOVING_A_BOX = "move_box"
CHECKING_A_FIELD = "check_field", "uncheck_field"
NO_LABEL = -1  # in place of an edition: the cell is only kept for the export
PSEUDONYM = re.compile(r"DICOM patient [0-9a-f]{10}")  # a group that DICOM's patient id gave
PSEUDONYM_COLUMN = "dicom_patient_id"  # keeps the pseudonym of a case that has another group now
MASK_COLUMN = "region_mask"  # names the masks that a case's region is from, or is to come from


@dataclass(frozen=True)
class ImageRecord:
    id: str  # by content
    pixel_size: PixelSize | None = None


class ViewRecord(NamedTuple):
    """A picture of a case: an image, a file's frame, or a region of either."""

    image: str
    box: Box | None = None


@dataclass(frozen=True)
class CaseRecord:
    number: int  # within its project; never used again
    image: str  # this and `box` are its first view
    name: str
    added: str
    box: Box | None = None  # None is the whole image
    origin: RegionOrigin = "image"
    group: str | None = None
    split: str | None = None  # train, val or test, as a table gave it
    # Readers don't see these two.
    reference: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    # By column: the edition of the form whose names its cell uses, if not the first; or NO_LABEL.
    editions: dict[str, int] = field(default_factory=dict)
    model_split: str | None = None  # in the training of the model that is in use
    further_views: tuple[ViewRecord, ...] = ()

    @property
    def views(self) -> tuple[ViewRecord, ...]:
        return ViewRecord(self.image, self.box), *self.further_views

    @property
    def pseudonym(self) -> str:
        """What stands for the patient id of its DICOM file; blank if it had none."""
        is_group = self.group and PSEUDONYM.fullmatch(self.group)
        return (is_group and self.group) or self.columns.get(PSEUDONYM_COLUMN, "")

    @property
    def split_in_use(self) -> str | None:
        """The split that pages and reports go by: the model's own, or else the table's."""
        return self.model_split or self.split

    @property
    def labels(self) -> dict[str, str]:
        """The cells that a table gave as concepts."""
        return {n: cell for n, cell in self.columns.items() if self.editions.get(n) != NO_LABEL}
