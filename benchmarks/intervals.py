"""How often each 95% interval holds the truth, in simulated studies.

A patient's cases are alike in their class and in how hard they are. The truth is each figure in a
study of 20,000 patients.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.results import Measurement, Result, Table, at_least
from ecbm_core.evaluation import diagnostic, intervals, metrics, multireader
from ecbm_core.evaluation.agreement import agreement
from ecbm_core.evaluation.intraclass import number_agreement
from ecbm_core.model.report import Figure

_STUDIES = 1000
_READERS = 4
_FOR_THE_TRUTH = 20_000  # patients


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


DESIGNS = (
    Design(25, 20, 0.8),
    Design(25, 20, 0.95),
    Design(25, 20, 0.8, has_one_class=True),
    Design(25, 20, 0.95, has_one_class=True),
    Design(100, 1, 0.95),
)


def study(design: Design, rng: np.random.Generator, is_huge: bool = False) -> dict[str, Figure]:
    """Simulate a model's scores and readers' calls, and return the figures that a report gives."""
    count = _FOR_THE_TRUTH if is_huge else design.patients
    patients = np.arange(count).repeat(design.cases)
    chance = rng.random(count) < 0.4 if design.has_one_class else rng.beta(1.2, 1.8, count)
    is_positive = rng.random(len(patients)) < chance[patients]
    apart = np.sqrt(2) * ndtri(design.auc)
    noise = np.sqrt(design.alike) * rng.normal(size=(count, 2))[patients, 1 * is_positive]
    noise += np.sqrt(1 - design.alike) * rng.normal(size=len(patients))
    scores, truth = apart * (is_positive - 0.5) + noise, 1 * is_positive
    own = 0.6 * rng.normal(size=(2, len(patients))) + 0.3 * rng.normal(size=(2, count))[:, patients]
    first, other = 1 * (scores + own > 0)
    second = 1 * (scores + own[0] / 3 > 0)

    model = diagnostic.diagnostic(is_positive, scores > 0, patients, scores)
    change = diagnostic.difference(truth, first, second, patients, positive=1)
    agreed = agreement(np.stack([first, other]), patients)
    measured = number_agreement(scores + own, patients)
    assert agreed and measured
    found = {
        "Accuracy": intervals.share(first == truth, patients),
        "Sensitivity": model.sensitivity,
        "Specificity": model.specificity,
        "PPV": model.ppv,
        "NPV": model.npv,
        "A model's AUC": model.auc,
        "A reader's AUC": diagnostic.auc(is_positive, first == 1, patients),
        "Kappa": agreed.kappa,
        "Alpha": agreed.alpha,
        "ICC": measured.icc,
        "Change in accuracy": change.accuracy,
        "Change in sensitivity": change.sensitivity,
        "Change in PPV": change.ppv,
        "Change in AUC": change.auc,
    }
    risk, draws = expit(apart * scores + np.log(0.4 / 0.6)), metrics.resamples(patients[:2000])
    if is_huge:
        draws = np.ones((2, len(patients)), np.float32)
    losses = -np.log(np.where(is_positive, risk, 1 - risk))
    found["Log loss"] = intervals.bootstrapped(
        draws @ losses / draws.sum(1), patients, intervals.POSITIVE
    )
    sure, is_right = np.maximum(risk, 1 - risk)[:, None], ((risk > 0.5) == is_positive)[:, None]
    calibration = metrics.calibration(draws, patients, sure, is_right, np.ones_like(is_right))
    found["Calibration error"] = calibration.error

    readers = 200 if is_huge else _READERS  # of whom each sees a share of a huge study
    leaning = ndtri((np.arange(readers) + 0.5) / readers) if is_huge else rng.normal(size=readers)
    errors = 0.6 * rng.standard_normal((readers, len(patients[:50_000])), np.float32)
    errors += 0.3 * leaning[:, None]
    cases = slice(errors.shape[1])
    alone, helped = (1 * (scores[cases] + errors / by > 0) for by in (1, 3))
    for name, said, before in (("", alone, None), ("change in ", helped, alone)):
        over = multireader.analyse(truth[cases], said, patients[cases], positive=1, before=before)
        for what, each in over._asdict().items():
            found[f"Over readers: {name}{what.replace('auc', 'AUC')}"] = each and each.figure
        if not is_huge:
            before = None if before is None else before[:2]
            over = multireader.analyse(truth, said[:2], patients, positive=1, before=before)
        found[f"Over two: {name}sensitivity"] = over.sensitivity and over.sensitivity.figure
    return {name: figure for name, figure in found.items() if figure}


def coverage(design: Design, studies: int, seed: int = 0) -> dict[str, float]:
    """Return for each figure the share of its intervals that hold the truth."""
    rng = np.random.default_rng(seed)
    truth, held = study(design, rng, is_huge=True), defaultdict(list)
    for _ in range(studies):
        for name, figure in study(design, rng).items():
            held[name].append(figure.low <= truth[name].value <= figure.high)
    return {name: float(np.mean(held[name])) for name in truth}


def run(scratch: Path) -> Result:
    found = [coverage(design, _STUDIES) for design in DESIGNS]
    rows = [[name, *(f"{each[name]:.1%}" for each in found)] for name in found[0]]
    least = min(share for each in found for share in each.values())
    return Result(
        [Measurement("The least coverage", least, form=".1%", target=at_least(0.93))],
        [Table(["Patients × cases", *(design.name for design in DESIGNS)], rows)],
    )
