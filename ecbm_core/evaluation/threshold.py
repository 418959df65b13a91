"""The risk from which a case is called positive, chosen on held-out cases for a wanted sensitivity.

Of n positive cases, the k-th lowest risk is reached by a new positive case with a chance of
1 - k / (n + 1), whatever the model. So the threshold is that risk for the largest k that keeps the
chance at the wanted sensitivity. Answers about concepts change the risk, so the cases are scored
both with and without theirs, and the lower of the two thresholds holds for both.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import DataError
from ecbm_core.evaluation.intervals import share
from ecbm_core.inference.joint import Labelled
from ecbm_core.model.report import Figure, OperatingPoint, Rates
from ecbm_core.schema import UNKNOWN, Array

PREFIX = "risks/"  # of the arrays of `HeldOutRisks` in a model's tables
_LOWEST = 1e-12


class HeldOutRisks(NamedTuple):
    """What a model said of N cases whose class it had not seen."""

    probabilities: Array  # [2, N, Y] without any answer, and with the answers about concepts
    classes: Array  # [N] the true ones; UNKNOWN for one that the model lacks
    patients: Array  # [N]

    @classmethod
    def of(cls, chunks: Iterable[Labelled], patients: Array | None) -> "HeldOutRisks":
        """Score the cases that have a class. `patients` are in the chunks' order."""
        scores, truth = [], []
        for chunk in chunks:
            answers = np.where(chunk.joint.schema.is_outcome, UNKNOWN, chunk.concepts)
            scores.append([chunk.joint.prediction().classes, chunk.joint.given(answers).classes])
            truth.append(chunk.classes)
        classes = np.concatenate(truth)
        (known,) = (classes != UNKNOWN).nonzero()
        patients = known if patients is None else np.unique(patients, return_inverse=True)[1][known]
        probabilities = np.concatenate(scores, 1)[:, known].astype(np.float32)
        return cls(probabilities, classes[known], patients)

    def as_tables(self) -> Mapping[str, Array]:
        return {PREFIX + name: array for name, array in self._asdict().items()}

    def point(
        self, is_positive: Array, positive: str, wanted: float, origin: str
    ) -> OperatingPoint:
        """Choose the threshold for the classes `is_positive` [Y]. See `operating_point`."""
        risks, truth = self.probabilities @ is_positive, is_positive[self.classes]
        return operating_point(risks, truth, self.patients, positive, wanted, origin)


def as_share(sensitivity: float) -> float:
    """Return a wanted sensitivity, given as 0.95 or as 95, or raise a DataError."""
    if not (0 < sensitivity < 1 or 1 < sensitivity < 100):
        raise DataError(
            f"{sensitivity:g} is no sensitivity to ask for. Give a share under 1, such as 0.95. "
            "No number of cases can promise to find every one."
        )
    return sensitivity if sensitivity < 1 else round(sensitivity / 100, 6)


def _rounded_down(risk: float) -> float:
    """To three digits, and from a little below, since the risk may be worked out in float32."""
    risk = max(risk * (1 - 1e-5), _LOWEST)
    digits = 2 - math.floor(math.log10(risk))
    return round(math.floor(risk * 10**digits) / 10**digits, digits)


def _threshold(ranked: Array, wanted: float, patients: int) -> Figure:
    """`ranked` [2, n] are the positive cases' risks, rising. The interval is that of the quantile,
    from the binomial distribution, with each patient counted once."""
    from scipy.stats import binom  # slow to import

    count = ranked.shape[1]
    lowest = np.concatenate([[0], ranked.min(0), [1]])  # by rank, from 1
    rank = math.floor((patients + 1) * (1 - wanted) * count / patients + 1e-9)
    below, above = binom.interval(0.95, patients, 1 - wanted)
    low, high = math.floor(below * count / patients), math.ceil((above + 1) * count / patients)
    value = _rounded_down(float(lowest[min(rank, count)]))
    return Figure(
        value=value, low=min(value, lowest[low]), high=max(value, lowest[min(high, count + 1)])
    )


def operating_point(
    risks: Array, is_positive: Array, patients: Array, positive: str, wanted: float, origin: str
) -> OperatingPoint:
    """Choose the threshold from the held-out `risks` [2, N], without and with answers. `origin`
    says in words which cases those are. With too few positives, the result has no threshold."""
    point = OperatingPoint(
        positive=positive,
        wanted=wanted,
        origin=origin,
        cases=len(is_positive),
        positives=int(is_positive.sum()),
        positive_patients=len(np.unique(patients[is_positive])),
    )
    if point.positive_patients < point.fewest_positives:
        return point
    threshold = _threshold(np.sort(risks[:, is_positive]), wanted, point.positive_patients)
    unaided, answered = (
        Rates(
            sensitivity=share(is_called[is_positive], patients[is_positive]),
            specificity=share(~is_called[~is_positive], patients[~is_positive]),
        )
        for is_called in risks >= threshold.value
    )
    has_answers = not np.allclose(*risks)
    found = {
        "threshold": threshold,
        "unaided": unaided,
        "answered": answered if has_answers else None,
    }
    return point.model_copy(update=found)
