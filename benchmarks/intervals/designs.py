"""Simulated patients, whose cases are alike in their class and in how hard they are."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ecbm_core.schema import Array


class Design(NamedTuple):
    patients: int
    cases: int  # of each
    auc: float
    has_one_class: bool = False  # each patient
    alike: float = 0.3  # the share of a score's variance that is the patient's

    @property
    def name(self) -> str:
        classes = ", one class each" * self.has_one_class
        return f"{self.patients} × {self.cases}{classes}, AUC {self.auc}"

    @property
    def apart(self) -> float:
        """The gap between the mean scores of positive and negative cases. Both have variance 1."""
        return float(np.sqrt(2) * ndtri(self.auc))

    def scored(self, count: int, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return which cases of so many patients are positive, a `share` of them on average, and a
        model's scores, which lie evenly about 0. A patient's cases follow each other."""
        patients = np.arange(count).repeat(self.cases)
        chance: Array
        if self.has_one_class:
            chance = rng.random(count) < share
        else:
            chance = rng.beta(3 * share, 3 - 3 * share, count)
        is_positive = rng.random(len(patients)) < chance[patients]
        noise = np.sqrt(self.alike) * rng.normal(size=(count, 2))[patients, 1 * is_positive]
        noise += np.sqrt(1 - self.alike) * rng.normal(size=len(patients))
        return is_positive, self.apart * (is_positive - 0.5) + noise


DESIGNS = (
    Design(25, 20, 0.8),
    Design(25, 20, 0.95),
    Design(25, 20, 0.8, has_one_class=True),
    Design(25, 20, 0.95, has_one_class=True),
    Design(100, 1, 0.95),
)
