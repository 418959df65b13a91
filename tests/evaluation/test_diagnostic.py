"""Against published worked examples, and against simulation where cases come in patients."""

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from ecbm_core.data.patients import t_95
from ecbm_core.evaluation import diagnostic, intervals


def cases_of(table):
    """The row and the column of each case that a table counts."""
    counts = np.ravel(table)
    rows, columns = np.indices(np.shape(table))
    return rows.ravel().repeat(counts), columns.ravel().repeat(counts)


def ends(figure):
    return figure.value, figure.low, figure.high


def test_the_liver_scans_of_altman_and_bland():
    """BMJ 1994;308:1552, and the predictive values in Altman's textbook."""
    scan, pathology = cases_of([[231, 32], [27, 54]])  # abnormal comes first
    found = diagnostic.diagnostic(pathology == 0, scan == 0, np.arange(344), None)
    shares = [found.sensitivity, found.specificity, found.ppv, found.npv]
    assert [round(each.value, 2) for each in shares] == [0.90, 0.63, 0.88, 0.67]
    assert (found.found, found.missed, found.false_alarms, found.cleared) == (231, 27, 32, 54)
    wilson = binomtest(231, 258).proportion_ci(method="wilson")
    assert ends(found.sensitivity)[1:] == pytest.approx(tuple(wilson))


def test_the_ct_ratings_of_hanley_and_mcneil():
    """Radiology 1982;143:29, with DeLong's standard error as Stata's manual gives it."""
    disease, rating = cases_of([[33, 6, 6, 11, 2], [3, 2, 2, 11, 33]])
    area = diagnostic.auc(disease == 1, rating, np.arange(109))
    assert area.value == pytest.approx(0.8932, abs=5e-5)
    on_logit_scale = (logit(area.high) - logit(area.low)) / 2 / t_95(51)
    assert on_logit_scale * area.value * (1 - area.value) == pytest.approx(0.0307, abs=5e-4)
    false_alarms, found = np.transpose(diagnostic.roc(disease == 1, rating))
    assert np.trapezoid(found, false_alarms) == pytest.approx(0.8932, abs=1e-3)


def test_the_paired_responses_of_cavo():
    """Cavo et al. 2012, with Newcombe's interval as the R package contingencytables gives it."""
    before, after = cases_of([[59, 6], [16, 80]])
    change = intervals.paired_difference(before == 0, after == 0, np.arange(161))
    assert ends(change) == pytest.approx((-0.0621, -0.1186, -0.0046), abs=5e-5)


def test_copies_of_a_patients_case_narrow_no_interval():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=60)
    first, second = (np.where(rng.random(60) < slip, 1 - truth, truth) for slip in (0.3, 0.1))

    def figures(copies):
        cases = np.arange(60).repeat(copies)
        change = diagnostic.difference(truth[cases], first[cases], second[cases], cases, positive=1)
        alone = diagnostic.diagnostic(truth[cases] == 1, first[cases] == 1, cases, first[cases])
        return np.array([ends(each) for each in (*change[3:], alone.sensitivity, alone.auc)])

    assert figures(5) == pytest.approx(figures(1))


def test_differences_are_those_of_the_two_readings_and_match_a_bootstrap():
    rng = np.random.default_rng(1)
    truth = rng.integers(3, size=600)
    first = np.where(rng.random(600) < 0.4, rng.integers(3, size=600), truth)
    second = np.where(rng.random(600) < 0.3, truth, first)

    def by_hand(cases):
        rows = []
        for said in (first, second):
            is_positive, called = truth[cases] == 2, said[cases] == 2
            found, cleared = called[is_positive].mean(), (~called)[~is_positive].mean()
            ppv, npv = is_positive[called].mean(), (~is_positive)[~called].mean()
            rows.append([(said == truth)[cases].mean(), found, cleared, ppv, npv])
            rows[-1].append((found + cleared) / 2)
        return np.diff(rows, axis=0)[0]

    change = diagnostic.difference(truth, first, second, np.arange(600), positive=2)
    values, lows, highs = np.transpose([ends(each) for each in change[3:]])
    assert values == pytest.approx(by_hand(np.arange(600)))
    resampled = [by_hand(rng.integers(600, size=600)) for _ in range(1000)]
    assert np.array([lows, highs]) == pytest.approx(
        np.quantile(resampled, [0.025, 0.975], axis=0), abs=0.01
    )
    assert (change.helped, change.harmed) == (((first != truth) & (second == truth)).sum(), 0)


def test_one_changed_call_does_not_pin_down_a_predictive_values_change():
    truth = np.repeat([0, 1], [60, 40])
    first = truth.copy()
    first[60:64] = 0  # four positives are missed both times
    second = first.copy()
    first[0] = 1
    change = diagnostic.difference(truth, first, second, np.arange(100), positive=1).npv
    assert change.low < -0.01 and change.high > 0.01


def test_a_shares_interval_holds_the_truth_where_patients_differ():
    rng = np.random.default_rng(2)
    patients = np.arange(40).repeat(8)
    held = 0
    for _ in range(400):
        hits = rng.random(320) < rng.beta(1.6, 0.4, 40)[patients]
        figure = intervals.share(hits, patients)
        held += figure.low <= 0.8 <= figure.high
    assert 0.92 < held / 400 < 0.98


def test_many_positives_of_one_patient_are_one_piece_of_evidence():
    patients = np.append(np.zeros(60, int), np.arange(1, 41))
    found = diagnostic.question_figures(
        1 * (patients == 0), 1 * (patients == 0), patients, values=2
    )
    assert found.values[1].sensitivity.low < 0.25
    assert found.values[1].specificity.low > 0.9


def test_a_high_aucs_interval_holds_the_truth():
    rng, held = np.random.default_rng(4), 0
    is_positive = np.arange(100) < 30
    for _ in range(400):
        area = diagnostic.auc(is_positive, rng.normal(2.326 * is_positive), np.arange(100))
        held += area.low <= 0.95 <= area.high
    assert 0.93 <= held / 400 < 0.99


def test_a_perfect_ranking_of_few_cases_has_a_wide_interval():
    area = diagnostic.auc(np.arange(10) >= 5, np.arange(10), np.arange(10))
    assert area.value == 1
    assert area.low < 0.6


def test_a_readers_auc_holds_the_truth_with_few_positive_cases():
    """Most often all eight are found, which is no proof that every one would be."""
    rng = np.random.default_rng(3)
    is_positive, patients = np.arange(100) < 8, np.arange(100)
    held = 0
    for _ in range(400):
        is_called = is_positive == (rng.random(100) < 0.9)
        area = diagnostic.auc(is_positive, is_called, patients)
        held += area.low <= 0.9 <= area.high
    assert 0.92 < held / 400 < 0.99
    assert area.value == pytest.approx(roc_auc_score(is_positive, is_called))
