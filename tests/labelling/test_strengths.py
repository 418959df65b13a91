"""How cross-validation holds answers out when it chooses a refit's penalties."""

import numpy as np

from ecbm_core.labelling.learning.strengths import FOLDS, folds_of


def test_a_whole_case_stays_in_one_fold_and_a_partial_one_is_spread():
    whole, partial = [1, 1, 1, 1, 0], [1, 0, 1, 1, 0]  # nobody answers the last question
    is_answered = np.array([whole] * FOLDS + [partial] * FOLDS, bool)
    folds = folds_of(is_answered)
    assert ((folds == -1) == ~is_answered).all()
    assert [len(set(row[row >= 0])) for row in folds] == [1] * FOLDS + [3] * FOLDS
    assert np.bincount(folds[:, 0]).tolist() == [2] * FOLDS
