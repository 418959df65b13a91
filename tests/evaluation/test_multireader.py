"""Obuchowski and Rockette's analysis, against a published example and against brute force."""

import numpy as np
import pytest
from scipy.stats import t

from ecbm_core.evaluation import multireader
from ecbm_core.evaluation.intervals import SHARE, SIGNED

# Van Dyke et al. 1993: five readers' AUCs with two kinds of MRI. These, the covariances and the
# results are as the manuals of the R packages MRMCaov and RJafroc print them. Var and the number of
# patients, which only the widening uses, are round figures.
CINE = np.array([0.9196457, 0.8587762, 0.9038647, 0.9731079, 0.8297907])
SPIN_ECHO = np.array([0.9478261, 0.9053140, 0.9217391, 0.9993559, 0.9299517])


def test_the_aortic_dissections_of_van_dyke():
    alone = multireader.over_readers(CINE, 0.0010, 0.0004839618, 45, SHARE).hillis
    assert (alone.standard_error, alone.freedom) == pytest.approx((0.0331736, 12.74465), rel=1e-5)
    covariance = 2 * (0.0003440748 - 0.0002390284)
    widened = multireader.over_readers(CINE - SPIN_ECHO, 0.0009, covariance, 45, SIGNED)
    change = widened.hillis
    assert widened.figure.low < change.figure.low < change.figure.high < widened.figure.high
    assert (change.freedom, change.p) == pytest.approx((15.25967, 0.05166569), rel=1e-4)
    assert (change.figure.low, change.figure.high) == pytest.approx((-0.08796, 0.00036), abs=2e-4)


def test_the_covariances_are_those_of_leaving_out_each_patient():
    rng = np.random.default_rng(0)
    patients = np.arange(30).repeat(3)
    truth, hardness = rng.integers(3, size=90), rng.random(30)[patients]
    before, said = np.where(rng.random((2, 4, 90)) < hardness, (truth + 1) % 3, truth)
    said[0, :20] = -1

    def changes(kept):
        counts = kept & (truth == 2) & (said >= 0)
        return np.array(
            [(said[j] == 2)[c].mean() - (before[j] == 2)[c].mean() for j, c in enumerate(counts)]
        )

    whole, without = changes(True), np.array([changes(patients != each) for each in range(30)])
    centred = without - without.mean(0)
    pairs = [29 / 30 * centred[:, i] @ centred[:, j] for i in range(4) for j in range(i)]
    error = np.sqrt(whole.var(ddof=1) / 4 + max(0, np.mean(pairs)))
    found = multireader.analyse(truth, said, patients, positive=2, before=before).sensitivity
    own = 29 / 30 * (centred**2).sum(0).mean()
    assert found.standard_error**2 == pytest.approx(max(error**2, (own + 3 * np.mean(pairs)) / 4))
    found = found.hillis
    assert (found.figure.value, found.standard_error) == pytest.approx((whole.mean(), error))
    assert found.p == pytest.approx(2 * t.sf(abs(whole.mean()) / error, found.freedom))


def test_readers_who_agree_by_chance_give_no_false_certainty():
    """Each of three readers gets another 10 of 100 cases wrong."""
    truth = np.arange(100) % 2
    said = np.where(np.arange(100) // 10 == np.arange(3)[:, None], 1 - truth, truth)
    found = multireader.analyse(truth, said, np.arange(100), positive=1).accuracy
    assert found.hillis is None
    assert (found.standard_error, found.freedom) == pytest.approx(((0.09 / 99 / 3) ** 0.5, 2))


def test_the_degrees_of_freedom_count_the_patients_too():
    found = multireader.over_readers(np.array([0.8, 0.8, 0.8]), 0.01, 0.01, 11, SHARE)
    assert (found.freedom, found.hillis.freedom) == pytest.approx((5, 1e6))


def test_one_reader_or_no_variation_gives_no_figure():
    truth = np.arange(10) % 2
    assert not any(multireader.analyse(truth, np.array([truth]), np.arange(10), positive=1))
    assert not any(multireader.analyse(truth, np.array([truth] * 3), np.arange(10), positive=1))
