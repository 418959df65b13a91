"""manifest.json: everything about a model but its arrays."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ecbm_core.model.report import OperatingPoint, Report
from ecbm_core.networks.specs import BackboneSpec, EnergySpec, Preprocessing
from ecbm_core.schema import Schema, Spec

FORMAT = 3
EXPECTS_A_REGION = "A region of an image, marked by a box or a mask, and not the whole image."
FileName = Literal["backbone.safetensors", "energies.safetensors", "tables.safetensors"]


class Rules(Spec):
    """Thresholds chosen on validation data."""

    margin: float = Field(default=0.6, ge=0, lt=1)  # the lead that changes a shown value
    stop: float = Field(default=0.9, ge=0, le=1)  # the confidence at which nothing more is asked


class Counting(Spec):
    """How a differential count is made up. Any other class is part of the total."""

    total: str = "cases"  # what that is called
    per_hundred: tuple[str, ...] = ()  # classes that are given per 100 of the total
    left_out: tuple[str, ...] = ()
    note: str = ""  # under the table
    caution: str = ""  # while any class in the count is the model's alone


class AtHome(Spec):
    """Milder warnings, for an image that a model's finder takes for its own laboratory's."""

    doubt: float = Field(ge=0, le=1)
    further: float = Field(ge=1)  # how many times the usual threshold makes such an image unusual


class Advice(Spec):
    """What a model's makers say about its questions. Training keeps it."""

    definitions: dict[str, str] = {}  # by concept
    concepts_note: str = ""  # one line on what the concepts mean, shown under them
    undescribed: tuple[str, ...] = ()  # classes that were trained without their concepts
    doubt: float = Field(default=0, ge=0, le=1)  # a class less probable than this gets a warning
    at_home: AtHome | None = None
    counting: Counting = Counting()
    for_unusual: str = ""  # the bundled model to offer for an image that this one finds unusual

    def limits(self, *, is_at_home: bool) -> AtHome:
        """Return the limits of the warnings for one image."""
        return (is_at_home and self.at_home) or AtHome(doubt=self.doubt, further=1)


class DataCard(Spec):
    name: str
    credit: str = ""
    expects: str = ""  # the kind of image, in words
    on_regions: bool = False  # it learned from regions, so a whole image gets a warning
    counts: dict[str, int] = {}  # images in each split
    columns: dict[str, str] = {}  # a table's, each with its role
    split_digest: str = ""  # of which image was in which split
    choices: dict[str, Any] = {}  # how the table was read, as a file of choices holds it
    knows_its_images: bool = False  # it has a fingerprint of every image that it learned from


class Combination(Spec):
    """A whole concept vector, and p(c | y) of Prop. 3.3."""

    values: tuple[int, ...]
    model: float | None
    labels: float | None


class Reference(Spec):
    """A set of images that heatmap tables were averaged over."""

    images: int = Field(ge=0)
    typical: tuple[tuple[Combination, ...], ...]  # for each class


class General(Spec):
    """A general backbone, whose features follow those of a model's own."""

    backbone: BackboneSpec
    size: int = Field(ge=16, le=2048)  # of the middle of the framed picture, which is all it sees
    after: int = Field(ge=1)  # so many features of the model's own backbone


class Manifest(Spec):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    vocabulary: Schema = Field(validation_alias="schema", serialization_alias="schema")
    preprocessing: Preprocessing | None  # None, with the backbone, if trained on features
    backbone: BackboneSpec | None
    general: General | None = None
    energies: EnergySpec
    rules: Rules = Rules()
    advice: Advice = Advice()
    replaces: tuple[str, ...] = ()  # the versions that a bundled model had in earlier releases
    training: dict[str, Any] = {}
    data: DataCard
    cautions: tuple[str, ...] = ()
    operating_point: OperatingPoint | None = None  # behind the schema's threshold
    reports: dict[str, Report] = {}
    references: dict[str, Reference] = {}
    files: dict[FileName, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = {}  # SHA-256

    def kind_of(self, split: str) -> str:
        """What the images behind a report or a reference really are."""
        if split != "val":
            return f"{split} images"
        if self.training.get("cross_validated"):
            return "cross-validated training images"
        return "validation images"
