"""The figures of a simulated model: its report, its threshold, and its heatmaps."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from benchmarks.intervals.designs import Design
from ecbm_core.evaluation.metrics import measure
from ecbm_core.evaluation.threshold import operating_point
from ecbm_core.explain import heatmaps
from ecbm_core.explain.cell_cases import CaseLabels
from ecbm_core.explain.cell_intervals import difference, wilson
from ecbm_core.inference.joint import Labelled
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.model.report import Figure
from ecbm_core.model.tables import build_tables
from ecbm_core.schema import Array, Concept, Schema

_FOR_THE_TRUTH = 100_000  # cases
_SHARES = np.array([0.4, 0.5, 0.3, 0.1])  # of the cases that have the class, and each concept
_SCHEMA = Schema(classes=("no", "yes"), concepts=tuple(Concept(name=name) for name in "abc"))
_UNLINKED = MixturePrior(np.log(np.full((2, 1), 0.5)), np.full((6, 2), 0.5))
_WANTED = 0.9  # sensitivity; 95% takes more positive patients than most designs have


def figures(design: Design, rng: np.random.Generator, is_huge: bool) -> dict[str, Figure]:
    """Simulate a calibrated model of a class and three concepts, of which the last is rare."""
    count = _FOR_THE_TRUTH // design.cases if is_huge else design.patients
    patients = np.arange(count).repeat(design.cases)
    truth, scores = np.stack([design.scored(count, share, rng) for share in _SHARES], -1)
    log_odds, truth = design.apart * scores + logit(_SHARES), truth.astype(int)
    energies = np.stack([log_odds, 0 * log_odds], -1).reshape(len(patients), -1)
    joint = _UNLINKED.joint(_SCHEMA, *np.hsplit(energies, [2]))
    chunk = Labelled(joint, truth[:, 1:], truth[:, 0])
    found = _report(chunk, patients) | _heatmap(chunk, 1 * (log_odds > 0), patients)
    return {name: figure for name, figure in found.items() if figure}


def _report(chunk: Labelled, patients: Array) -> dict[str, Figure | None]:
    report = measure(_SCHEMA, [chunk], patients)
    assert report.concept_calibration
    bins = {int(10 * each.confidence): each.accuracy for each in report.concept_calibration.bins}
    return {
        "Concept accuracy": report.concept_accuracy,
        "All concepts right": report.overall_concept_accuracy,
        "Macro-F1": report.macro_f1,
        "Macro-F1 of a rare concept": report.concepts["c"].macro_f1,
        "Lead over guessing: class": report.guessing["class_accuracy"].gain,
        "Lead over guessing: concepts": report.guessing["concept_accuracy"].gain,
        "Lead over guessing: macro-F1": report.guessing["macro_f1"].gain,
        "Accuracy at 70% to 80% sure": bins.get(7),
        "Accuracy at over 90% sure": bins.get(9),
    }


def _heatmap(chunk: Labelled, said: Array, patients: Array) -> dict[str, Figure | None]:
    """Return the positive class's cells for the last two concepts, with the design effects that
    `ImageSet` gives them."""
    tables = build_tables(_SCHEMA, [chunk])
    sources = {
        "labels": CaseLabels(_SCHEMA, chunk.concepts, chunk.classes),
        "energies": CaseLabels(_SCHEMA, said[:, 1:], said[:, 0]),
    }
    cells = {}
    for source, cases in sources.items():
        drawn = heatmaps.class_concept(tables[source])
        effects = cases.design_effects("class-concept", None, patients)
        cells[source] = wilson(drawn.values, drawn.support, effects)
    gaps = difference(cells["energies"], cells["labels"])
    common, rare = _SCHEMA.starts[1:] + 1  # the columns of `yes`
    ends = {
        "labels": np.array(cells["labels"])[:, 1, common],
        "a rare concept's labels": np.array(cells["labels"])[:, 1, rare],
        "the model": np.array(cells["energies"])[:, 1, common],
        "model minus labels": np.array(gaps)[:, 1, common],
    }
    return {
        f"A heatmap's cell: {name}": Figure(value=value, low=low, high=high)
        for name, (value, low, high) in ends.items()
        if np.isfinite(value)
    }


def threshold_held(design: Design, rng: np.random.Generator) -> dict[str, bool]:
    """Return which intervals of a chosen threshold hold the truth; none if it has too few positive
    patients. The true rates are those at that threshold."""
    is_positive, scores = design.scored(design.patients, _SHARES[0], rng)
    patients, half = np.arange(design.patients).repeat(design.cases), design.apart / 2
    point = operating_point(expit([scores, scores]), is_positive, patients, "yes", _WANTED, "")
    if not (point.threshold and point.unaided):
        return {}
    chosen = logit(point.threshold.value)
    pairs = {
        "The threshold": (point.threshold, expit(half - ndtri(_WANTED))),
        "Sensitivity at the threshold": (point.unaided.sensitivity, ndtr(half - chosen)),
        "Specificity at the threshold": (point.unaided.specificity, ndtr(half + chosen)),
    }
    return {name: each.low <= true <= each.high for name, (each, true) in pairs.items() if each}
