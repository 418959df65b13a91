from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

from ecbm_core.evaluation.diagnostic import from_confusion
from ecbm_core.evaluation.metrics import measure
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import UNKNOWN
from tests.support.brute_force import WIDTH
from tests.support.random_models import make_schema, random_data, random_energies


def test_the_concepts_figures_match_scikit_learn(data, cases, report):
    predicted = np.array([case.posterior().shown for case in cases])
    right = predicted == data.concepts
    assert report.concept_accuracy.value == pytest.approx(right.mean())
    assert report.overall_concept_accuracy.value == right.all(1).mean()
    f1 = []
    for g, name in enumerate(data.schema.names):
        f1.append(f1_score(data.concepts[:, g], predicted[:, g], average="macro"))
        assert report.concepts[name].macro_f1.value == pytest.approx(f1[g])
    assert report.macro_f1.low < np.mean(f1) < report.macro_f1.high


def test_the_class_figures_match_scikit_learn(data, cases, report):
    p = np.array([list(case.posterior().classes.values()) for case in cases])
    predicted = p.argmax(1)
    confidence = p.max(1)
    right = predicted == data.classes
    wilson = binomtest(int(right.sum()), len(data)).proportion_ci(method="wilson")
    assert report.class_accuracy.low == pytest.approx(wilson.low, abs=1e-4)
    assert report.class_accuracy.high == pytest.approx(wilson.high, abs=1e-4)
    matrix = confusion_matrix(data.classes, predicted)
    for true_class, predicted_class, count in report.confusion:
        assert matrix[true_class, predicted_class] == count
    gaps = np.bincount((confidence * 10).astype(int), confidence - right)
    assert report.class_calibration.error.value == pytest.approx(np.abs(gaps).sum() / len(data))


def test_a_perfect_score_on_few_images_has_a_wide_interval(data, cases, report_on):
    perfect = replace(data, concepts=np.array([case.posterior().shown for case in cases]))
    report = report_on(perfect.take(np.arange(10)))
    low = binomtest(10, 10).proportion_ci(method="wilson").low
    for figure in (report.concept_accuracy, report.macro_f1, report.concepts["concept_0"].macro_f1):
        assert (figure.value, figure.low) == pytest.approx((1, low), abs=1e-4)


def test_macro_f1_is_unsure_of_a_value_that_one_patient_has(data, cases, report_on):
    predicted = np.array([case.posterior().shown for case in cases])[:, 0]
    (common, *_), (rare, *_) = (np.flatnonzero(predicted == v) for v in np.unique(predicted)[:2])
    rows = np.repeat([common, rare], [480, 20])
    some = replace(data.take(rows), patients=np.arange(25).repeat(20))
    some.concepts[:, 0] = predicted[rows]
    some.concepts[-1, 0] = predicted[common]
    figure = report_on(some).concepts["concept_0"].macro_f1
    assert figure.low < 0.7 < 0.98 < figure.value


def test_a_guess_is_scored_on_the_same_values_as_the_model(data, cases, report_on):
    predicted = np.array([case.posterior().shown for case in cases])
    data.concepts[:] = predicted[0]
    values = np.array([len(set(column)) for column in predicted.T])
    assert values.max() > 1
    assert report_on(data).guessing["macro_f1"].value == pytest.approx(np.mean(1 / values))


def test_missing_labels_give_no_figure(data, report_on):
    data.classes[:] = UNKNOWN
    data.concepts[:, 0] = UNKNOWN
    report = report_on(data)
    assert report.class_accuracy is None
    assert report.concepts["concept_0"].macro_f1 is None
    assert 0 < report.macro_f1.value < 1


def test_each_value_is_measured_beside_guessing(data, cases, report):
    p = np.array([list(case.posterior().classes.values()) for case in cases])
    for y, figures in enumerate(report.class_details.values):
        assert figures.auc.value == pytest.approx(roc_auc_score(data.classes == y, p[:, y]))
        assert figures.sensitivity.value == (p.argmax(1) == y)[data.classes == y].mean()
    guesses = np.array([np.bincount(labels).argmax() for labels in data.concepts.T])
    guessing = report.guessing["concept_accuracy"]
    assert guessing.value == pytest.approx((data.concepts == guesses).mean())
    assert guessing.gain.value == pytest.approx(report.concept_accuracy.value - guessing.value)
    assert guessing.verdict == "no better"  # the model is random
    f1 = [f1_score(data.concepts[:, g], [v] * 80, average="macro") for g, v in enumerate(guesses)]
    assert report.guessing["macro_f1"].value == pytest.approx(np.mean(f1))


def test_a_patients_images_count_once_in_the_intervals(data, report, report_on):
    patients = np.arange(80).repeat(4)
    copied = report_on(replace(data.take(patients), patients=patients))
    for name, figure in report.headline().items():
        assert copied.headline()[name].low == pytest.approx(figure.low)


@pytest.mark.parametrize("images", [1, 2, 5])
def test_a_few_cases_give_no_verdict_about_guessing(images):
    schema = make_schema([2] * 40, 2)
    solver = Solver(random_energies(schema, EnergySpec(features=WIDTH)))
    report = measure(schema, solver.chunks(random_data(schema, images, WIDTH)))
    by_concept = [figures.details.guessing for figures in report.concepts.values()]
    for guessing in [*report.guessing.values(), *by_concept]:
        assert guessing.verdict == "too few cases to tell"
        assert "no better" not in guessing.compared_with("guessing")


def test_a_model_that_is_clearly_worse_than_guessing_is_no_better_however_few_the_cases():
    figures = from_confusion(((0, 0, 6), (0, 1, 18), (1, 0, 3), (1, 1, 3)), 2)
    assert figures.guessing.verdict == "no better"
