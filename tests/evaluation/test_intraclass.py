"""The intraclass correlation, against a published example and simulated readers."""

import numpy as np
import pytest

from ecbm_core.evaluation.intraclass import number_agreement

# Table 2 of Shrout and Fleiss (1979): six targets and four judges. Their ICC(2,1) is 0.29.
JUDGES = np.array(
    [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]], float
)


def test_it_gives_the_published_figure():
    found = number_agreement(JUDGES, np.arange(6))
    assert found.icc.value == pytest.approx(0.2898, abs=1e-4)
    assert (found.cases, found.readers) == (6, 4)


def test_a_reader_who_always_measures_more_does_not_agree():
    sizes = np.arange(10.0)
    found = number_agreement(np.stack([sizes, sizes + 10]), np.arange(10))
    assert found.icc.value < 0.2
    assert found.difference == 10


@pytest.mark.parametrize(("patients", "each", "missing"), [(30, 1, 0), (25, 4, 0.3)])
def test_the_interval_covers_the_truth(patients, each, missing):
    rng, covered = np.random.default_rng(0), []
    whose = np.arange(patients).repeat(each)
    for _ in range(200):
        sizes = rng.normal(0, 1.5, patients)[whose] + rng.normal(0, np.sqrt(1.75), len(whose))
        numbers = 20 + sizes + rng.normal(0, 1, (3, len(whose)))
        numbers[rng.random(numbers.shape) < missing] = np.nan
        icc = number_agreement(numbers, whose).icc
        covered.append(icc.low <= 0.8 <= icc.high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_there_is_no_figure_without_a_shared_case_or_without_variation():
    assert number_agreement(np.array([[1, np.nan], [np.nan, 2]]), np.arange(2)) is None
    assert number_agreement(np.ones((2, 8)), np.arange(8)).icc is None
