"""The shared terms of the global energy, against sums over all states."""

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from ecbm_core.inference.shrinkage import SharedTerms, Terms, unlike_components
from tests.support.brute_force import all_states, slopes
from tests.support.random_models import make_schema

SCHEMA = make_schema([2, 3, 2], 3)
SHAPE = 3, 4, SCHEMA.n_values


def random_terms(shared, rng):
    return Terms(*(rng.normal(size=zeros.shape) for zeros in shared.filled(0, 0, 0, 0)))


def log_concepts_given_class(pi, log_theta):
    """[states, Y]"""
    of_states = np.einsum("sk,yhk->syh", SCHEMA.one_hot(all_states(SCHEMA)), log_theta)
    return logsumexp(log_softmax(pi, 1) + of_states, 2)


def test_without_a_change_the_energy_is_the_start():
    rng = np.random.default_rng(0)
    pi, theta = rng.normal(size=SHAPE[:2]), rng.normal(size=SHAPE)
    shared = SharedTerms(SCHEMA, pi, theta)
    found_pi, log_theta = shared.logits(shared.filled(0, 0, 0, 0))
    np.testing.assert_allclose(found_pi, pi)
    np.testing.assert_allclose(log_theta[..., 2:5], log_softmax(theta[..., 2:5], 2))


def test_without_terms_for_both_the_class_is_a_logistic_regression_on_the_concepts():
    rng = np.random.default_rng(0)
    theta = np.broadcast_to(rng.normal(size=SHAPE[2]) + unlike_components(SCHEMA, 4), SHAPE)
    shared = SharedTerms(SCHEMA, np.zeros(SHAPE[:2]), theta)
    terms = random_terms(shared, rng)
    terms = terms._replace(pi=terms.pi[:1].repeat(3, 0), by_both=np.zeros(SHAPE))
    log_p = log_concepts_given_class(*shared.logits(terms))
    np.testing.assert_allclose(logsumexp(log_p, 0), 0, atol=1e-9)
    left_over = log_p - SCHEMA.one_hot(all_states(SCHEMA)) @ terms.by_class[:, 0].T
    intercepts = left_over - left_over[:, :1]
    np.testing.assert_allclose(np.ptp(intercepts, axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_the_slope(seed):
    rng = np.random.default_rng(seed)
    shared = SharedTerms(SCHEMA, rng.normal(size=SHAPE[:2]), rng.normal(size=SHAPE))
    terms = random_terms(shared, rng)
    counts = rng.random((len(all_states(SCHEMA)), 3))

    def loss(logits):
        pi, theta = logits
        normalised = [log_softmax(part, 2) for part in np.split(theta, SCHEMA.starts[1:], 2)]
        return (counts * log_concepts_given_class(pi, np.concatenate(normalised, 2))).sum()

    logits = shared.logits(terms)
    found = shared.gradient(logits[1], *slopes(loss, logits))
    expected = slopes(lambda arrays: loss(shared.logits(Terms(*arrays))), terms)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
