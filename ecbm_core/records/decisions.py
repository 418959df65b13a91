"""Which class a project wants to find, how surely, and the thresholds that were chosen for that."""

from ecbm_core.model.report import OperatingPoint
from ecbm_core.records.form import Form
from ecbm_core.schema import Spec

WISH, THRESHOLDS = "decision", "thresholds"  # their sections of a project's settings
LIKELIEST = "The model gives the likeliest class, since no sensitivity is asked for."
NO_MODEL_YET = "The threshold will be chosen once a model has learned, or has been chosen."


class Wish(Spec):
    positive: int = 0  # the id of a class, so that it follows a rename or a merge
    sensitivity: float | None = None

    def positive_in(self, form: Form) -> str | None:
        """Return the present name of the positive class; None if none is, or it is retired."""
        value = form.value_by_id.get(self.positive)
        return value.name if value and not value.retired and value.name in form.classes else None


class ChosenThreshold(Spec):
    """It is kept in the record, like the history of the models, since it decides which class people
    were shown, and must last through a frozen study and a pack."""

    version: str  # of the model
    wish: Wish
    basis: str = ""  # a checksum of the cases that it was chosen on
    point: OperatingPoint


class ChosenThresholds(Spec):
    latest: tuple[ChosenThreshold, ...] = ()  # one for each of the last few models
