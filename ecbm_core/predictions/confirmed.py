"""The labels that are no evidence of how good a model is, since they are its own values."""

import numpy as np

from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix, first_values, has_reason, select


def only_confirmed(matrix: AnswerMatrix) -> Array:
    """Return [N, Q] the labels that a grid showed and people left, and that nobody also gave by
    themselves. They may be learned from, but no figure may rest on them."""
    answers = matrix.answers
    is_unchanged = first_values(answers) == answers["value"]
    is_confirmed = answers["was_left"] & is_unchanged & has_reason(answers, "grid")
    found = np.zeros(matrix.state.shape, bool)
    for is_among, value in ((is_confirmed, True), (~is_confirmed, False)):
        some = select(answers, is_among & (answers["value"] != UNKNOWN))
        found[matrix.rows(some["case"]), some["column"]] = value
    return found
