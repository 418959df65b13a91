"""Imported labels, which no random check or second look measures."""

import numpy as np

from ecbm_core.labelling.calibration import DRAWS
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import has_reason

_UNCOMPARED = 0.3  # the share that may be wrong, until a model has a view


def unchecked_imports(snapshot: Snapshot) -> Array:
    """Return which of `matrix.trusted` are imported labels that nobody else has given or
    settled."""
    trusted = snapshot.matrix.trusted
    return has_reason(trusted, "imported") & trusted["is_single"]


def wrong_imports(snapshot: Snapshot) -> Array:
    """Return [DRAWS, Q] how many imported labels are wrong: any share from none up to that at which
    a model that did not see them disagrees with them."""
    trusted, guessed = snapshot.matrix.trusted, snapshot.guesses["value"]
    is_imported = unchecked_imports(snapshot)
    size, is_guessed = len(snapshot.matrix.questions), is_imported & (guessed != UNKNOWN)
    imported, compared, differing = (
        np.bincount(trusted["column"][each], minlength=size)
        for each in (is_imported, is_guessed, is_guessed & (guessed != trusted["value"]))
    )
    shares = np.random.default_rng(5).uniform(-0.1, 1, DRAWS).clip(0)  # so that none is plausible
    return shares[:, None] * imported * (differing + _UNCOMPARED) / (compared + 1)
