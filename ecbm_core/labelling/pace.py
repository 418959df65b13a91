"""The time that labelling has taken, and what is left of it at each person's own pace."""

from dataclasses import dataclass

from ecbm_core.schema import UNKNOWN
from ecbm_core.store.answer_matrix import LONGEST_SECONDS, AnswerMatrix, has_reason, select
from ecbm_core.store.project import ProjectStore

SCREEN_SECONDS = 1.3  # to take in a new screen, and to confirm it
# For a question alone and for a tile, with its share of the corrections. A person's own times take
# over once they have so many answers.
_USUAL_SECONDS, _USUAL_ANSWERS = (2.3, 0.9), 20


@dataclass(frozen=True)
class Pace:
    """One person's timed answers. Each tick of a question counts as a label."""

    reviewer: str
    labels: int
    seconds: float
    seconds_alone: float | None  # for a label outside a grid; None if they gave none

    def minutes_for(self, labels: int) -> float:
        """Return how long so many more labels would take them, in the same mix of rounds."""
        return labels * self.seconds / self.labels / 60


def paces(project: ProjectStore) -> list[Pace]:
    """Return the pace of everybody who has a timed answer, in alphabetical order."""
    return [
        Pace(name, labels, seconds, alone)
        for name, labels, seconds, alone in project.reviews.times(longest=LONGEST_SECONDS)
    ]


def minutes_for_everything(everybody: list[Pace], labels: int) -> float | None:
    """Return how long it would take to answer so many labels one by one; None if nobody has."""
    known = [each.seconds_alone for each in everybody if each.seconds_alone]
    return labels * sum(known) / len(known) / 60 if known else None


def seconds_for_answers(matrix: AnswerMatrix, person: int) -> tuple[float, float]:
    """Return the seconds that a person takes for a question alone, and for a tile of a grid."""
    answers = matrix.answers
    own = select(answers, (answers["reviewer"] == person) & (answers["earlier"] == UNKNOWN))
    own = select(own, own["seconds"] > 0)
    kinds = has_reason(own, "model", "check"), has_reason(own, "grid")
    alone, as_tile = (
        (own["seconds"][each].sum(dtype=float) + _USUAL_ANSWERS * usual)
        / (each.sum() + _USUAL_ANSWERS)
        for each, usual in zip(kinds, _USUAL_SECONDS, strict=True)
    )
    return float(alone), float(as_tile)
