"""How well a project's readers agree, question by question."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecbm_core.evaluation.agreement import Agreement, Weights, agreement
from ecbm_core.evaluation.intraclass import NumberAgreement, number_agreement
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import DISPUTED, Filter, Search
from ecbm_core.records import labels
from ecbm_core.records.final_labels import peoples_labels
from ecbm_core.records.questions import ANYTHING, NOTHING, Question
from ecbm_core.reports.ratings import CANT_TELL, FIRST, ReaderRatings, values_in_use
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


class AgreementOptions(NamedTuple):
    """Values that were merely accepted come from one model, and so flatter the agreement."""

    accepted_too: bool = False
    weights: Weights = "linear"  # for ordered values


@dataclass(frozen=True)
class QuestionAgreement:
    question: Question
    readers: list[str]
    ratings: Array  # [readers, N]
    weights: Weights | None
    figures: Agreement

    @property
    def cant_tell(self) -> int:
        """Answers that are left out."""
        return int((self.ratings == CANT_TELL).sum())


class Dispute(NamedTuple):
    case: int
    image: str  # its name
    question: str
    positions: str  # who said what


def compare(said: ReaderRatings, weights: Weights, reading: int = FIRST) -> list[QuestionAgreement]:
    """Measure agreement on each question to which two readers gave a value on one case."""
    found = []
    for question in (*said.cases.questions, ANYTHING):
        by_reader = said.in_reading(question.name, reading)
        if len(by_reader) < 2:
            continue
        ratings = np.stack([each.values for each in by_reader.values()])
        steps = values_in_use(question, ratings).cumsum() - 1
        on_the_scale = np.where(ratings >= 0, steps[ratings], UNKNOWN)
        weighting = weights if question.ordered else None
        if figures := agreement(on_the_scale, said.cases.patients, weighting):
            found.append(QuestionAgreement(question, list(by_reader), ratings, weighting, figures))
    return found


def compare_numbers(said: ReaderRatings, reading: int = FIRST) -> dict[Question, NumberAgreement]:
    """Measure agreement on each number that two readers gave for one case."""
    found = {}
    for name, question in said.cases.questions.numbers.items():
        given = [row for each, row in said.numbers.get(name, {}).items() if each.reading == reading]
        if given and (figures := number_agreement(np.stack(given), said.cases.patients)):
            found[question] = figures
    return found


def disputes(project: ProjectStore, *, cases: int) -> list[Dispute]:
    """Return the disputes of the first so many cases that have an unsettled one."""
    predictions = Predictions(project)
    only = Filter(warning=DISPUTED, least_certain_first=False)
    disputed = project.cases.among(Search(predictions).numbers(only, limit=cases))
    final = peoples_labels(predictions.statements([case.number for case in disputed]))
    found = []
    for case, is_unsettled in zip(disputed, final.is_unsettled, strict=True):
        reviews = list(project.reviews.of_case(case.number).values())
        for question in final.questions_where(is_unsettled):
            positions = [
                f"{each.reviewer} {'answered' if question in each.answers else 'accepted'} {value}"
                for each in reviews
                if (value := labels.opinion(each).get(question))
            ]
            positions += [
                f"{each.reviewer} could not tell"
                for each in reviews
                if question in each.answers and each.answers[question].value is None
            ]
            positions += [f"{each.reviewer} found {NOTHING}" for each in reviews if each.is_empty]
            found.append(Dispute(case.number, case.name, question, "; ".join(positions)))
    return found
