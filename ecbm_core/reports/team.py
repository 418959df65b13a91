"""What each person of a project has done, for its lead."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.ratings import FIRST, ReportCases, read_ratings
from ecbm_core.schema import UNKNOWN
from ecbm_core.store.answer_matrix import LONGEST_SECONDS, person_number, select
from ecbm_core.store.project import ProjectStore


class Contribution(NamedTuple):
    name: str
    answers: int
    minutes: float
    pairs: int  # of their own answer and another person's, to one question on one case
    agreeing: int  # of those
    second_looks: int
    changed: int  # of those


def contributions(project: ProjectStore) -> list[Contribution]:
    """Return one for each reviewer. A value that was only confirmed in a grid is among the answers,
    but not among the pairs."""
    said = read_ratings(project, ReportCases(project), accepted_too=False)
    pairs, agreeing = Counter[str](), Counter[str]()
    for question in said.cases.questions:
        by_reader = said.in_reading(question.name, FIRST)
        values = np.array([each.values for each in by_reader.values()])
        for name, own in zip(by_reader, values, strict=True):
            is_pair = (own >= 0) & (values >= 0)
            pairs[name] += int(is_pair.sum() - (own >= 0).sum())
            agreeing[name] += int((is_pair & (values == own)).sum() - (own >= 0).sum())
    seconds = {name: spent for name, _, spent, _ in project.reviews.times(longest=LONGEST_SECONDS)}
    answers, found = Predictions(project).matrix.answers, []
    for name in project.reviews.reviewers():
        own = select(answers, answers["reviewer"] == person_number(name))
        again = select(own, own["earlier"] != UNKNOWN)
        looks = len(again), int((again["earlier"] != again["value"]).sum())
        minutes = seconds.get(name, 0) / 60
        found.append(Contribution(name, len(own), minutes, pairs[name], agreeing[name], *looks))
    return found
