"""What the model said of a case before anybody answered, for the exports."""

import numpy as np

from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import labels
from ecbm_core.records.conditions import switched_off_where
from ecbm_core.records.reviews import Label, Labels, Review
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import Array


def of_cases(predictions: Predictions, said: Statements) -> tuple[Array, Array]:
    """Return [B, Q] the ids and the probabilities of the prediction that was recorded with each
    question's earliest answer, or else of the present model's without any answer. A model that has
    learned from an answer or an outcome does not stand in for the record."""
    value, probability = predictions.values(said.numbers, unaided=True)
    if predictions.model and models.learned_from_answers(predictions.project, predictions.model):
        cells = said.cells(said.answers)
        value[cells], probability[cells] = NO_VALUE, np.nan
        for name in said.outcomes.keys() & said.form.by_name.keys():
            is_learned, column = said.outcomes[name] > NO_VALUE, said.form.column_of[name]
            value[is_learned, column], probability[is_learned, column] = NO_VALUE, np.nan
    recorded = said.answers[said.answers["predicted"] != NO_VALUE]
    recorded = recorded[np.argsort(-recorded["time"], kind="stable")]
    cells = said.cells(recorded)
    value[cells], probability[cells] = recorded["predicted"], recorded["predicted_probability"]
    for name, is_off in switched_off_where(said.form, value).items():
        if name in said.form:
            column = said.form.column_of[name]
            value[is_off, column], probability[is_off, column] = NO_VALUE, np.nan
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
