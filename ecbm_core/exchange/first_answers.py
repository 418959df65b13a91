"""What the model said of a case before anybody answered, for the exports."""

import numpy as np

from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import labels
from ecbm_core.records.reviews import Label, Labels, Review
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import Array


def unaided(predictions: Predictions, numbers: Array) -> tuple[Array, Array]:
    """Return the present model's values of some cases given no answer, as ids [B, Q] over the whole
    form, and their probabilities."""
    asked = predictions.questions
    value = np.full((len(numbers), len(asked.whole)), NO_VALUE, np.int32)
    probability = np.full(value.shape, np.nan)
    if predictions.model:
        places = predictions.predicted(numbers, "first_value")
        value[:, asked.in_whole] = predictions.outputs.ids_of(places)
        probability[:, asked.in_whole] = predictions.predicted(numbers, "first_probability")
    return value, probability.round(4)


def of_cases(predictions: Predictions, said: Statements) -> tuple[Array, Array]:
    """Return the same, but with the prediction that was recorded with a question's earliest answer.
    A model that has learned from an answer does not stand in for that."""
    value, probability = unaided(predictions, said.numbers)
    if predictions.model and models.learned_from_answers(predictions.project, predictions.model):
        cells = said.cells(said.answers)
        value[cells], probability[cells] = NO_VALUE, np.nan
    recorded = said.answers[said.answers["predicted"] != NO_VALUE]
    recorded = recorded[np.argsort(-recorded["time"], kind="stable")]
    cells = said.cells(recorded)
    value[cells], probability[cells] = recorded["predicted"], recorded["predicted_probability"]
    return value, probability


def of_review(review: Review) -> Labels:
    """Return what was recorded with a person's answers, and the predictions that they accepted."""
    seen = {
        name: each for name, each in labels.accepted(review).items() if each.source == "predicted"
    }
    return seen | {
        name: Label(answer.predicted, "model", answer.predicted_probability)
        for name, answer in review.answers.items()
        if answer.predicted is not None
    }
