"""The time that labelling has taken, and what is left of it at each person's own pace."""

from dataclasses import dataclass

from ecbm_core.store.project import ProjectStore

_LONGEST = 120  # seconds; an answer that took longer had a break in it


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
        for name, labels, seconds, alone in project.reviews.times(longest=_LONGEST)
    ]


def minutes_for_everything(everybody: list[Pace], labels: int) -> float | None:
    """Return how long it would take to answer so many labels one by one; None if nobody has."""
    known = [each.seconds_alone for each in everybody if each.seconds_alone]
    return labels * sum(known) / len(known) / 60 if known else None
