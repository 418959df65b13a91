"""Against published worked examples, and against a plain bootstrap."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from ecbm_core.data.patients import t_95
from ecbm_core.evaluation.agreement import agreement
from ecbm_core.evaluation.intervals import effective_count
from tests.evaluation.test_diagnostic import cases_of

GAP = -1


def of_readers(*ratings, patients=None, weights=None):
    each_their_own = np.arange(len(ratings[0]))
    return agreement(np.array(ratings), each_their_own if patients is None else patients, weights)


def noisy_readers(count, cases, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=cases)
    return np.where(rng.random((count, cases)) < 0.3, rng.integers(4, size=(count, cases)), truth)


@pytest.mark.parametrize(("weights", "kappa"), [(None, 0.4842), ("linear", 0.4701)])
def test_the_sas_example_that_statsmodels_reproduces(weights, kappa):
    found = of_readers(*cases_of([[0, 4, 1], [0, 8, 0], [0, 1, 5]]), weights=weights)
    assert found.kappa.value == pytest.approx(kappa, abs=5e-5)
    assert (found.cases, found.same) == (19, pytest.approx(13 / 19))


@pytest.mark.parametrize(("weights", "alpha"), [(None, 0.743), ("linear", 0.815)])
def test_krippendorffs_four_observers_with_gaps(weights, alpha):
    """From "Computing Krippendorff's Alpha-Reliability", 2011."""
    found = of_readers(
        [1, 2, 3, 3, 2, 1, 4, 1, 2, GAP, GAP, GAP],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, GAP, 3],
        [GAP, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, GAP],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, GAP],
        weights=weights,
    )
    assert found.alpha.value == pytest.approx(alpha, abs=5e-4)
    assert (found.cases, found.readers, len(found.pairs)) == (11, 4, 6)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_the_interval_is_that_of_resampling_patients_one_by_one(weights):
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(rng.integers(1, 6, 60))
    one, other = noisy_readers(2, 60)[:, patients]
    kappa = of_readers(one, other, patients=patients, weights=weights).kappa
    samples = [
        cohen_kappa_score(one, other, weights=weights, sample_weight=times[patients])
        for times in rng.multinomial(60, np.full(60, 1 / 60), 400)
    ]
    spread = (np.arctanh(kappa.high) - np.arctanh(kappa.low)) / 2 * (1 - kappa.value**2)
    assert spread / t_95(effective_count(patients)) == pytest.approx(np.std(samples), rel=0.1)
    by_case = of_readers(one, other, weights=weights).kappa
    assert kappa.high - kappa.low > 1.4 * (by_case.high - by_case.low)


def test_batches_of_patients_give_the_interval_of_single_ones(monkeypatch):
    ratings = noisy_readers(2, 3000)
    batched = of_readers(*ratings).kappa
    monkeypatch.setattr("ecbm_core.evaluation.intervals.MOST_UNITS", 3000)
    single = of_readers(*ratings).kappa
    assert batched.high - batched.low == pytest.approx(single.high - single.low, rel=0.1)


def test_several_readers_get_the_mean_of_their_pairs():
    ratings = noisy_readers(3, 80)
    kappas = [cohen_kappa_score(*pair) for pair in itertools.combinations(ratings, 2)]
    assert of_readers(*ratings).kappa.value == pytest.approx(np.mean(kappas))


def test_few_cases_never_look_certain():
    perfect = of_readers([0, 1, 0, 1, 1], [0, 1, 0, 1, 1])
    assert perfect.kappa.value == perfect.alpha.value == 1
    assert perfect.kappa.low < 0.2
    for weights in (None, "linear"):
        one_value = of_readers([1, 1, 1], [1, 1, 1], weights=weights)
        assert (one_value.kappa, one_value.alpha, one_value.same) == (None, None, 1)
    assert of_readers([0, GAP], [GAP, 1]) is None


@pytest.mark.parametrize("ratings", [[[0], [1]], [[0, 0, 0, 0], [0, 1, 0, 0]]])
def test_a_kappa_that_no_resample_moves_is_not_given_as_certain(ratings):
    kappa = agreement(np.array(ratings), np.arange(len(ratings[0]))).kappa
    assert kappa.value == 0
    assert kappa.low < -0.5 or kappa.high > 0.5
    assert kappa.high > 0
