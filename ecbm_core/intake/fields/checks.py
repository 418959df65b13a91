"""Who has said of an image that none of its objects lacks a box."""

from collections import defaultdict
from collections.abc import Sequence

from ecbm_core.records.cases import CHECKING_A_FIELD, CaseRecord
from ecbm_core.store.project import ProjectStore


def checkers_of(project: ProjectStore, cases: Sequence[CaseRecord]) -> dict[str, set[str]]:
    """Return, by image, the people who have found nothing missing in these cases' fields."""
    image_of = {case.number: case.image for case in cases}
    entries = project.reviews.logged(list(image_of), CHECKING_A_FIELD)
    latest = {(image_of[number], entry.reviewer): entry.action for number, entry in entries}
    found = defaultdict(set)
    for (image, reviewer), action in latest.items():
        if action == CHECKING_A_FIELD[0]:
            found[image].add(reviewer)
    return dict(found)
