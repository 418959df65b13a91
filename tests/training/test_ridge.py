"""The minimiser of penalised losses, against ridge regression's closed form."""

import numpy as np
import pytest

from ecbm_core.training.ridge import minimise


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("misjudged", [1, 1e-3, 30])
def test_it_solves_a_ridge_regression_even_from_poor_curvatures(dtype, misjudged):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(60, 12)) + rng.normal(size=(60, 1))) * rng.uniform(0.1, 5, 12)
    y, penalty = x @ rng.normal(size=12) + rng.normal(size=60), rng.uniform(0.1, 2, 12)

    def loss(arrays):
        errors = x @ arrays[0] - y
        return errors @ errors, [2 * errors @ x]

    (found,) = minimise(loss, [penalty], [misjudged * 2 * (x**2).sum(0)], steps=500, dtype=dtype)
    assert found.dtype == dtype
    best = np.linalg.solve(x.T @ x + np.diag(penalty), y @ x)
    np.testing.assert_allclose(found, best, atol=0.02)


def test_it_stays_at_a_minimum():
    (found,) = minimise(lambda x: (0.0, [2 * x[0]]), [np.ones(3)], [np.ones(3)], steps=5)
    assert found.tolist() == [0, 0, 0]
