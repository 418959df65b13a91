"""The loss that a refit minimises, against a sum over all states."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from ecbm_core.inference.mixture import THETA_FLOOR
from ecbm_core.inference.shrinkage import SharedTerms
from ecbm_core.labelling.learning import likelihood
from ecbm_core.labelling.learning.head import Examples, Head, Penalties, fit, loss
from ecbm_core.schema import UNKNOWN
from tests.support.brute_force import all_states, slopes
from tests.support.random_models import make_schema

CASES, INPUTS = 5, 3


@st.composite
def problems(draw):
    schema = make_schema(draw(st.lists(st.integers(2, 3), min_size=1, max_size=4)), 2)
    components = draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    sizes = [2, *schema.sizes]
    outputs = sum(sizes)
    head = Head(
        weights=rng.normal(size=(INPUTS, outputs)),
        bias=rng.normal(size=outputs),
        gain=0.3 * rng.normal(size=len(sizes)),
        pi=rng.normal(size=(2, components)),
        theta=rng.normal(size=(2, components, schema.n_values)),
    )

    def allowed(size):
        is_open = rng.random((CASES, 1)) < 0.5
        is_merged = rng.random((CASES, size)) < 0.2  # with the value that was answered
        return is_open | is_merged | np.eye(size, dtype=bool)[rng.integers(size, size=CASES)]

    examples = Examples(
        inputs=rng.normal(size=(CASES, INPUTS)),
        offsets=rng.normal(size=(CASES, outputs)),
        allowed=np.hstack([allowed(size) for size in sizes]),
    )
    return schema, head, examples


def brute_force_loss(schema, head, examples):
    gains = np.repeat(head.gain, [2, *schema.sizes])
    logits = (1 + gains) * examples.offsets + head.bias + examples.inputs @ head.weights
    thetas = [softmax(part, 2) + THETA_FLOOR for part in np.split(head.theta, schema.starts[1:], 2)]
    theta = np.concatenate([part / part.sum(2, keepdims=True) for part in thetas], 2)
    everything, fitting = np.zeros(CASES), np.zeros(CASES)
    for y in range(2):
        for state in all_states(schema):
            values = schema.starts + state
            outputs = [y, *(2 + values)]
            prior = softmax(head.pi[y]) @ theta[y][:, values].prod(1)
            weight = prior * np.exp(logits[:, outputs].sum(1))
            everything += weight
            fitting += weight * examples.allowed[:, outputs].all(1)
    return -np.log(fitting / everything).sum()


@settings(max_examples=25)
@given(problems())
def test_the_loss_is_that_of_the_joint_with_open_questions_summed_out(problem):
    assert loss(*problem)[0] == pytest.approx(brute_force_loss(*problem), abs=1e-6)


@settings(max_examples=6)
@given(problems())
def test_the_gradient_is_the_slope_of_that_sum(problem):
    schema, head, examples = problem
    expected = slopes(lambda arrays: brute_force_loss(schema, Head(*arrays), examples), head)
    for found, slope in zip(loss(*problem)[1], expected, strict=True):
        np.testing.assert_allclose(found, slope, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 20])
def test_hundreds_of_concepts_in_float32_and_in_chunks_lose_nothing(scale, monkeypatch):
    """At the larger scale theta is at its floor, and the image is sure of wrong values."""
    schema, rng = make_schema([2] * 200 + [3, 11, 2, 4], 6), np.random.default_rng(0)
    outputs = 6 + schema.n_values
    shapes = (INPUTS, outputs), outputs, 205, (6, 2), (6, 2, schema.n_values)
    head = Head(*(scale * rng.normal(size=shape) for shape in shapes))
    is_open = rng.random((CASES, 204)) < np.linspace(0, 0.99, CASES)[:, None]
    values = np.where(is_open, UNKNOWN, rng.integers(schema.sizes, size=is_open.shape))
    allowed = np.hstack(
        [np.ones((CASES, 6), bool), is_open[:, schema.owner] | schema.one_hot(values)]
    )
    exact = Examples(rng.normal(size=(CASES, INPUTS)), np.zeros((CASES, outputs)), allowed)
    energies = np.hsplit(-head.logits(schema, exact.inputs, exact.offsets), [6])
    expected = -logsumexp(head.prior(schema).joint(schema, *energies).log_prob(values), 1).sum()
    value, gradient = loss(schema, head, exact)
    assert value == pytest.approx(expected, rel=1e-7)

    monkeypatch.setattr(likelihood, "_NUMBERS_PER_CHUNK", 24)
    single = Examples(exact.inputs.astype("f4"), exact.offsets.astype("f4"), allowed)
    value, rounded = loss(schema, head, single)
    assert value == pytest.approx(expected, rel=1e-5)
    for found, slope in zip(rounded, gradient, strict=True):
        np.testing.assert_allclose(found, slope, atol=5e-3)


def even_penalties(schema, head, penalty):
    terms = SharedTerms(schema, head.pi, head.theta).filled(*[penalty] * 4)
    return Penalties(*(np.full(part.shape, penalty) for part in head[:3]), terms)


@settings(max_examples=10)
@given(problems())
def test_a_strong_penalty_keeps_the_start_and_a_weak_one_fits_the_answers(problem):
    schema, head, examples = problem
    held = fit(schema, head, even_penalties(schema, head, 1e7), examples)
    for found, first in zip(held[:3], head[:3], strict=True):
        np.testing.assert_allclose(found, first, atol=1e-4)
    np.testing.assert_allclose(held.prior(schema).theta, head.prior(schema).theta, atol=1e-4)
    np.testing.assert_allclose(held.prior(schema).log_pi, head.prior(schema).log_pi, atol=1e-4)
    free = fit(schema, head, even_penalties(schema, head, 1e-3), examples)
    assert loss(schema, free, examples)[0] <= 0.3 * loss(*problem)[0] + 1e-9
