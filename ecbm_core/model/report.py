"""Measured figures as plain data. A manifest stores them and the Model report page shows them."""

import math
from typing import Literal

from pydantic import ValidationInfo, field_validator

from ecbm_core.schema import Spec

# The main figures' names, by their fields in a `Report`.
HEADLINE = {
    "class_accuracy": "Class accuracy",
    "concept_accuracy": "Concept accuracy",
    "overall_concept_accuracy": "All concepts right",
    "macro_f1": "Concept macro-F1",
}
SURE = 0.99  # the probability beyond which a call counts as sure
_FEWEST_CASES = 20  # for a verdict about guessing


class Figure(Spec):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Guessing(Spec):
    """What always guessing the commonest value would score, and the model's lead over that."""

    value: float
    gain: Figure
    cases: int | None = None  # by default, those of the figures that hold this

    def counted(self, cases: int) -> "Guessing":
        return self if self.cases is not None else self.model_copy(update={"cases": cases})

    @property
    def is_beaten(self) -> bool:
        return self.gain.low > 0 and not self.has_too_few_cases

    @property
    def has_too_few_cases(self) -> bool:
        """Whether the cases are too few for any verdict."""
        return self.cases is not None and self.cases < _FEWEST_CASES

    @property
    def verdict(self) -> str:
        """How the model compares with guessing, in a few words."""
        if self.is_beaten:
            return "better"
        if self.has_too_few_cases:
            return "too few cases to tell"
        return "not clearly better" if self.gain.value > 0 else "no better"

    def compared_with(self, guessing: str) -> str:
        """The verdict as a phrase, such as `no better than always guessing`."""
        if self.has_too_few_cases:
            return f"measured on too few cases to compare with {guessing}"
        return f"{self.verdict} than {guessing}"


class Diagnostic(Spec):
    """One value taken as positive, and all the others as negative."""

    found: int  # true positives
    missed: int
    false_alarms: int
    cleared: int  # true negatives
    sensitivity: Figure | None
    specificity: Figure | None
    ppv: Figure | None
    npv: Figure | None
    auc: Figure | None
    roc: tuple[tuple[float, float], ...] = ()  # 1 - specificity, sensitivity


class Rates(Spec):
    sensitivity: Figure | None
    specificity: Figure | None

    def __str__(self) -> str:
        specificity = f", and the specificity {self.specificity}" if self.specificity else ""
        alarms = round(100 * (1 - self.specificity.value)) if self.specificity else None
        in_words = "" if alarms is None else f", or {alarms} false alarms in 100 of the others"
        return f"the sensitivity is {self.sensitivity}{specificity}{in_words}"


def as_risk(probability: float) -> str:
    """Return a percentage with up to three digits, however small it is."""
    return f"{float(f'{100 * probability:.3g}'):g}%" if probability >= 1e-6 else "under 0.0001%"


class OperatingPoint(Spec):
    """The threshold for a wanted sensitivity, and the held-out cases that it was chosen on."""

    positive: str
    wanted: float
    origin: str  # which cases those are, in words that follow "cases"
    cases: int
    positives: int
    positive_patients: int
    threshold: Figure | None = None  # None if the positives are too few
    unaided: Rates | None = None
    answered: Rates | None = None  # given the cases' answers about concepts, if they have any

    @property
    def fewest_positives(self) -> int:
        """The patients that it takes to promise the wanted sensitivity."""
        return math.ceil(self.wanted / (1 - self.wanted) - 1e-9)

    def in_words(self) -> str:
        wanted = f"a sensitivity of {as_risk(self.wanted)}"
        if self.threshold is None:
            return (
                f"There is no threshold yet: {wanted} takes at least {self.fewest_positives:,} "
                f"held-out patients with the class {self.positive}, and there are "
                f"{self.positive_patients:,}. Until then, the model gives the likeliest class."
            )
        low, high = (
            as_risk(self.threshold.low) if self.threshold.low else "0%",
            as_risk(self.threshold.high),
        )
        return (
            f"For {wanted}, the model says {self.positive} from a risk of "
            f"{as_risk(self.threshold.value)}. That threshold was chosen on {self.cases:,} cases "
            f"{self.origin}; {self.positives:,} of them are {self.positive}. Other such cases "
            f"could have given one from {low} to {high} (95% interval), and it moves as the model "
            f"learns. On new cases, expect about the sensitivity that was asked for. "
            f"On the cases that chose it, {self.unaided}."
            + f" With their concepts answered, {self.answered}."
            * bool(self.answered)
        )


class QuestionFigures(Spec):
    """The class or one concept, over the cases that have a label for it."""

    cases: int
    accuracy: Figure
    commonest: int  # among the labels, as a place among the values
    guessing: Guessing
    confusion: tuple[tuple[int, int, int], ...]  # true value, predicted value, count
    values: tuple[Diagnostic, ...]

    @field_validator("guessing")
    @classmethod
    def _count(cls, guessing: Guessing, info: ValidationInfo) -> Guessing:
        return guessing.counted(info.data.get("cases", 0))


class ConceptFigures(Spec):
    accuracy: Figure | None
    macro_f1: Figure | None
    details: QuestionFigures | None = None


class Bin(Spec):
    """Predictions of about the same confidence."""

    confidence: float
    accuracy: Figure
    count: int


class Calibration(Spec):
    error: Figure | None  # expected calibration error
    bins: tuple[Bin, ...]


class AfterAnswers(Spec):
    """The class, once a simulated reviewer has given some of each image's true concepts."""

    answered: Literal["none", "half", "all"]  # of those that have a label, drawn at random
    images: int  # that have a class
    accuracy: Figure
    log_loss: Figure  # -ln p(the true class)
    calibration: Calibration
    sure: int  # calls over SURE
    sure_and_wrong: int
    from_image: float  # the share of the evidence for the class that bypasses the concepts

    @property
    def title(self) -> str:
        return {"none": "No answers", "half": "Half answered", "all": "All answered"}[self.answered]


class Curve(Spec):
    """Fig. 2: accuracy as answers come in. Each tuple has an entry for each of `asked`, but those
    about the class are empty where there is no class question."""

    unit: Literal["concept", "group"]
    order: str
    propagation: bool
    wrong_answers: float
    images: int
    asked: tuple[int, ...]
    concept_accuracy: tuple[float, ...]
    overall_concept_accuracy: tuple[float, ...]
    class_accuracy: tuple[float, ...]
    helped: tuple[int, ...]  # cases whose class was wrong and is now right
    harmed: tuple[int, ...]  # and the reverse

    @property
    def is_typical(self) -> bool:
        """Whether the most uncertain concepts are answered rightly, and the answers propagate."""
        return (
            self.unit == "concept"
            and self.order == "most uncertain"
            and self.propagation
            and self.wrong_answers == 0
        )

    def finding(self) -> str:
        """The state after three answers, or after all if there are fewer."""
        n = min(3, self.asked[-1])
        of_concepts = (
            f"After the {n} most uncertain concepts are answered, all concepts are right on "
            f"{self.overall_concept_accuracy[n]:.1%} of the images that have concept labels"
        )
        if not self.class_accuracy:
            return f"{of_concepts}."
        return (
            f"{of_concepts}. The class is right on {self.class_accuracy[n]:.1%}. Of "
            f"{self.images:,} images, the answers put it right in {self.helped[n]:,} and wrong in "
            f"{self.harmed[n]:,}."
        )


class Propagation(Spec):
    """What happens to an image's other concepts when one wrong concept is corrected."""

    corrections: int
    others_wrong: int
    repaired: int
    broken: int

    def finding(self) -> str:
        return (
            f"Correcting one wrong concept in each of {self.corrections:,} images repairs "
            f"{self.repaired:,} of their {self.others_wrong:,} other wrong concepts, and breaks "
            f"{self.broken:,}."
        )


class Effort(Spec):
    """A reviewer who answers the suggested question until there is nothing more to ask."""

    answers: float  # per image
    labels_right: float

    def finding(self) -> str:
        return (
            f"Answering until there is nothing more to ask takes {self.answers:.2f} answers per "
            f"image, and leaves {self.labels_right:.2%} of concept labels right."
        )


class Report(Spec):
    """A figure is None where the labels that it needs are missing."""

    images: int
    concept_accuracy: Figure | None  # Eq. 16
    overall_concept_accuracy: Figure | None  # Eq. 17
    class_accuracy: Figure | None  # Eq. 18
    macro_f1: Figure | None
    concepts: dict[str, ConceptFigures]
    confusion: tuple[tuple[int, int, int], ...]  # true class, predicted class, count
    class_calibration: Calibration
    concept_calibration: Calibration
    propagation: Propagation | None = None
    effort: Effort | None = None
    curves: tuple[Curve, ...] = ()
    after_answers: tuple[AfterAnswers, ...] = ()  # empty in formats 1 and 2, and for Algorithm 1
    # Models that the first release saved lack these two, and their concepts' `details`.
    class_details: QuestionFigures | None = None
    guessing: dict[str, Guessing] = {}  # noqa: RUF012  # by the keys of HEADLINE

    @field_validator("guessing")
    @classmethod
    def _count(cls, guessing: dict[str, Guessing], info: ValidationInfo) -> dict[str, Guessing]:
        return {name: each.counted(info.data.get("images", 0)) for name, each in guessing.items()}

    def headline(self) -> dict[str, Figure]:
        """The main figures that could be measured, by their names."""
        figures = {name: getattr(self, field) for field, name in HEADLINE.items()}
        return {name: figure for name, figure in figures.items() if figure is not None}

    def findings(self) -> list[str]:
        """What the simulations found, in sentences."""
        lines = [curve.finding() for curve in self.curves if curve.is_typical and curve.asked[-1]]
        if self.propagation and self.propagation.corrections:
            lines.append(self.propagation.finding())
        if self.effort:
            lines.append(self.effort.finding())
        return lines
