"""Imported labels, which no random check or second look measures."""

import numpy as np

from ecbm_core.labelling.calibration import DRAWS
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import has_reason, select

_UNCOMPARED = 0.3  # the share that may be wrong, until a model has a view


def unchecked_imports(snapshot: Snapshot) -> Array:
    """Return which of `matrix.trusted` are imported labels that nobody has judged here."""
    trusted = snapshot.matrix.trusted
    return has_reason(trusted, "imported") & ~trusted["is_seconded"]


def wrong_imports(snapshot: Snapshot) -> Array:
    """Return [DRAWS, Q] how many imported labels are wrong: from none up to all that a model which
    did not see them disagrees with, and the mistakes that it shares. Of those that people have
    found, it would have shared as many as it gets wrong of other labels."""
    matrix, guessed = snapshot.matrix, snapshot.guesses["value"]
    trusted, answers, size = matrix.trusted, matrix.answers, len(matrix.questions)
    is_imported, is_guessed = unchecked_imports(snapshot), guessed != UNKNOWN
    differs = is_guessed & (guessed != trusted["value"])
    kinds = is_imported, is_imported & is_guessed, is_imported & differs, is_guessed, differs
    imported, compared, differing, all_compared, all_differing = (
        np.bincount(trusted["column"][each], minlength=size) for each in kinds
    )
    judged = select(answers, has_reason(answers, "imported") & answers["is_seconded"])
    was_wrong = matrix.stated[matrix.rows(judged["case"]), judged["column"]] != judged["value"]
    shared = np.bincount(judged["column"], was_wrong, size) * all_differing / (all_compared + 1)
    shares = np.random.default_rng(5).uniform(-0.1, 1, DRAWS).clip(0)  # so that none is plausible
    return shares[:, None] * imported * (differing + shared + _UNCOMPARED) / (compared + 1)
