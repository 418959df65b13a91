"""What the public routes take and give. The OpenAPI document is made from these."""

from typing import Literal

from pydantic import BaseModel, Field, StrictFloat, StrictInt

from ecbm_core.records.names import LONGEST_REVIEWER
from ecbm_core.records.questions import Kind
from ecbm_core.schema import Concept, Spec

SEND_JSON = "Send a JSON object as the body, with 'Content-Type: application/json'."


class Refusal(BaseModel):
    error: str = Field(description="The cause, and what to do about it")


class ModelCard(BaseModel):
    name: str
    version: str
    classes: tuple[str, ...]
    concepts: tuple[Concept, ...]


class Answers(Spec):
    """All that is known of the image. They replace those of any earlier request."""

    answers: dict[str, str | list[str] | None] = Field(
        {}, description="By concept; a list for several values, and null for “can't tell”"
    )
    known_class: str | None = None


class PredictedConcept(BaseModel):
    value: str | None
    probabilities: dict[str, float]
    source: str


class Prediction(BaseModel):
    """As `ecbm predict --json` prints it."""

    image: str
    class_: str | None = Field(alias="class")
    class_source: str | None
    class_probabilities: dict[str, float]
    risk: float | None = Field(description="Of the positive class, if the model names one")
    threshold: float | None = Field(description="The risk from which it gives that class")
    uncertain: bool
    confidence: float
    next_question: str | None
    warnings: list[str]
    concepts: dict[str, PredictedConcept]


class HeatmapData(BaseModel):
    title: str
    formula: str
    source: str
    row_title: str
    column_title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    values: list[list[float | None]] = Field(description="null where too few images support a cell")
    counts: list[list[float | None]] = Field(description="the images that each cell counts")
    support: list[list[float | None]] = Field(description="the images that it is a share of")
    low: list[list[float | None]] = Field(description="the lower end of its 95% interval")
    high: list[list[float | None]] = Field(description="the upper end")


class ProjectCard(BaseModel):
    name: str
    model: str | None
    cases: int


class CaseCard(BaseModel):
    case: int
    image: str = Field(description="The file's name")
    box: tuple[int, int, int, int] | None = Field(description="Left, top, right and bottom")
    group: str | None
    views: int = Field(description="How many it has. The name and the box are those of the first.")


class CasePage(BaseModel):
    total: int
    cases: list[CaseCard]


class QuestionCard(BaseModel):
    question: str = Field(description="`class`, or a concept")
    values: tuple[str, ...]
    ordered: bool
    definition: str
    kind: Kind
    unit: str = Field(description="Of a number")
    only_if: dict[str, tuple[str, ...]] = Field(description="The values that it applies under")
    outcome: bool = Field(description="It comes from a table, and is never asked")
    positive: str | None = Field(description="The class to find")


class ForReviewer(Spec):
    reviewer: str = Field(min_length=1, max_length=LONGEST_REVIEWER)


class Asking(ForReviewer):
    count: int = Field(20, ge=0, le=1000)


class AskedQuestion(BaseModel):
    case: int
    image: str
    question: str
    values: tuple[str, ...]
    kind: Kind
    suggested: str | list[str] | None = Field(description="The model's value, in a grid")


class GivenAnswer(Spec):
    case: int = Field(ge=1, lt=2**53)
    question: str = Field(min_length=1, description="`class`, or a concept")
    value: str | list[str] | StrictInt | StrictFloat | None = Field(
        description="A list for several values, and a number for a number; null is “can't tell”"
    )
    reviewer: str = Field(min_length=1, max_length=LONGEST_REVIEWER)
    saw_model: bool | None = Field(None, description="Whether the model's value was shown")
    key: str | None = Field(None, min_length=1, max_length=70, description="Makes a retry harmless")


class Saved(BaseModel):
    saved: Literal[True] = True


class ShareRight(BaseModel):
    """Of the final labels, with its 95% interval."""

    estimate: float
    low: float
    high: float
    is_measured: bool
    can_stop: bool
    checks: int
