import numpy as np
import pytest

from ecbm_core.schema import UNKNOWN
from ecbm_core.training.global_fit import fit_global
from tests.support.random_models import make_schema


def test_fitting_the_global_energy_finds_concepts_that_go_together():
    schema = make_schema([2, 2], 2)
    concepts = np.array([[0, 0], [1, 1], [1, UNKNOWN]] * 200)
    fitted = fit_global(schema, concepts, np.zeros(600, dtype=int), 4, seed=0)
    pi = np.exp(fitted.pi[0])
    first_no, first_yes, _, second_yes = np.exp(fitted.theta[0]).T
    assert pi @ (first_yes * second_yes) == pytest.approx(2 / 3, abs=0.02)
    assert pi @ (first_no * second_yes) < 0.01


def test_copies_of_a_concept_do_not_count_as_more_evidence():
    classes = np.repeat([0, 1], 100)
    sign = np.concatenate([np.arange(100) < 20, np.arange(100) < 80]).astype(int)
    schema = make_schema([2] * 6, 2)
    fitted = fit_global(schema, np.tile(sign[:, None], 6), classes, 4, seed=0)
    all_yes = np.exp(fitted.pi + fitted.theta[..., 1::2].sum(2)).sum(1)
    assert all_yes[1] / all_yes.sum() == pytest.approx(0.8, abs=0.03)


def test_concepts_that_are_given_per_class_are_nearly_certain():
    schema = make_schema([2, 2], 3)
    classes = np.repeat([0, 1, 2], [10, 30, 30])
    concepts = np.array([[0, 0], [0, 1], [1, 1]])[classes]
    fitted = fit_global(schema, concepts, classes, None, seed=0)
    assert fitted.pi.shape == (3, 1)
    np.testing.assert_allclose(
        np.exp(fitted.theta[:, 0, 1::2]), [[0, 0], [0, 1], [1, 1]], atol=0.005
    )
    np.testing.assert_allclose(np.exp(fitted.classes), np.array([11, 31, 31]) / 73)
