"""What is known of a project as a whole."""

from dataclasses import dataclass
from typing import NamedTuple

from ecbm_core.records.form import Form


@dataclass(frozen=True)
class ProjectRecord:
    questions: Form
    revision: int  # rises with every change
    has_study: bool = False  # running or ended


@dataclass(frozen=True)
class ModelUse:
    """An entry in a project's history of models. Without a version it says "no model"."""

    at: str
    name: str = ""
    version: str = ""
    folder: str = ""  # where it was then
    is_learned: bool = False  # from the project's own answers; else somebody chose it
    edition: int = 0  # of the form whose names were the model's


class Estimate(NamedTuple):
    """The share of labels that was right after so many answers, with its 95% interval."""

    answers: int
    estimate: float
    low: float
    high: float
