"""What the model said of a case before anybody answered, for the exports."""

from collections.abc import Sequence
from typing import NamedTuple

from ecbm_core.errors import EcbmError
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions, labels_of
from ecbm_core.predictions.vocabulary import vocabulary_of
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS
from ecbm_core.records.reviews import Label, Labels, Review


class Unaided(NamedTuple):
    """The present model's opinion of a case, given no answer."""

    labels: Labels
    classes: dict[str, float]


class FirstAnswers:
    def __init__(self, predictions: Predictions) -> None:
        self._predictions = predictions
        model, asked = predictions.model, predictions.questions
        self._is_learned = bool(model and models.learned_from_answers(predictions.project, model))
        self._vocabulary = vocabulary_of(model.schema, asked) if model else None
        knows_classes = self._vocabulary and CLASS in self._vocabulary.source
        self.classes = asked.classes if knows_classes else ()

    def unaided(self, case: CaseRecord) -> Unaided:
        try:
            observed = self._predictions.stored(case, case.box)
            posterior = observed and observed.given({})
        except EcbmError:
            posterior = None
        if not (posterior and self._vocabulary):
            return Unaided({}, {})
        classes = self._vocabulary.of(CLASS, posterior) if self.classes else {}
        rounded = {name: round(probability, 4) for name, probability in classes.items()}
        return Unaided(labels_of(posterior, self._predictions.questions), rounded)

    def of_case(self, reviews: Sequence[Review], unaided: Unaided) -> Labels:
        """The prediction that was recorded with the earliest answer, else the present model's.
        One that has learned from an answer does not stand in for it."""
        first = dict(unaided.labels)
        answers = [pair for review in reviews for pair in review.answers.items()]
        for name, _ in answers if self._is_learned else ():
            first.pop(name, None)
        for name, answer in sorted(answers, key=lambda pair: pair[1].at, reverse=True):
            if answer.predicted is not None:
                first[name] = Label(answer.predicted, "model", answer.predicted_probability)
        return first

    def of_review(self, review: Review) -> Labels:
        """What was recorded with this person's answers, and the predictions that they accepted."""
        first = self.of_case([review], Unaided({}, {}))
        seen = {
            n: each for n, each in labels.accepted(review).items() if each.source == "predicted"
        }
        return seen | {name: first[name] for name in review.answers if name in first}
