"""The figures of a simulated reader study."""

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.intervals.designs import Design
from ecbm_core.evaluation import diagnostic, intervals, metrics, multireader
from ecbm_core.evaluation.agreement import agreement
from ecbm_core.evaluation.intraclass import number_agreement
from ecbm_core.model.report import Figure

_READERS = 4
_FOR_THE_TRUTH = 20_000  # patients


def figures(design: Design, rng: np.random.Generator, is_huge: bool) -> dict[str, Figure]:
    """Simulate a model's scores and readers' calls, and return the figures that a report gives."""
    count = _FOR_THE_TRUTH if is_huge else design.patients
    patients = np.arange(count).repeat(design.cases)
    is_positive, scores = design.scored(count, 0.4, rng)
    truth = 1 * is_positive
    own = 0.6 * rng.normal(size=(2, len(patients))) + 0.3 * rng.normal(size=(2, count))[:, patients]
    first, other = 1 * (scores + own > 0)
    second = 1 * (scores + own[0] / 3 > 0)

    model = diagnostic.diagnostic(is_positive, scores > 0, patients, scores)
    change = diagnostic.difference(truth, first, second, patients, positive=1)
    agreed = agreement(np.stack([first, other]), patients)
    graded = agreement(np.digitize(scores + own, [-1, 0, 1]), patients, "linear")
    measured = number_agreement(scores + own, patients)
    assert agreed and graded and measured
    found = {
        "Accuracy": intervals.share(first == truth, patients),
        "Sensitivity": model.sensitivity,
        "Specificity": model.specificity,
        "PPV": model.ppv,
        "NPV": model.npv,
        "A model's AUC": model.auc,
        "A reader's AUC": diagnostic.auc(is_positive, first == 1, patients),
        "Kappa": agreed.kappa,
        "Weighted kappa": graded.kappa,
        "Alpha": agreed.alpha,
        "ICC": measured.icc,
        "Change in accuracy": change.accuracy,
        "Change in sensitivity": change.sensitivity,
        "Change in specificity": change.specificity,
        "Change in PPV": change.ppv,
        "Change in NPV": change.npv,
        "Change in AUC": change.auc,
    }
    risk = expit(design.apart * scores + np.log(0.4 / 0.6))
    draws = metrics.resamples(patients[:2000])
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
