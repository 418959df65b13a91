"""How many of the cases that nobody has answered may have nothing to describe.

A model fills in every case, so on such a one all its labels are wrong, however sure it is.
"""

from typing import NamedTuple

import numpy as np

from ecbm_core.schema import Array
from ecbm_core.store.answer_matrix import AnswerMatrix


class UnseenEmpty(NamedTuple):
    is_unseen: Array  # [N] nobody has answered anything of the case
    # Of the cases that were first met in a random check, with half a case more of each kind.
    empty: float
    others: float

    @property
    def share(self) -> float:
        return self.empty / (self.empty + self.others)

    def draws(self, count: int) -> Array:
        """Return so many draws of the share of the unseen cases that are empty."""
        rng, unseen = np.random.default_rng(4), int(self.is_unseen.sum())
        return rng.binomial(unseen, rng.beta(self.empty, self.others, count)) / max(1, unseen)


def unseen_empty(matrix: AnswerMatrix) -> UnseenEmpty | None:
    """Return None until somebody has found a case with nothing to describe."""
    is_empty, answers = matrix.arrays["is_empty"], matrix.answers
    if not is_empty.any():
        return None
    in_order = answers[np.lexsort((answers["time"], answers["case"]))]
    first = in_order[np.diff(in_order["case"], prepend=0) != 0]
    is_unseen = ~is_empty & ~np.isin(matrix.numbers, first["case"])
    empty = int(matrix.arrays["is_empty_check"].sum())
    return UnseenEmpty(is_unseen, empty + 0.5, int(first["is_check"].sum()) + 0.5)
