"""Minimises a loss with a ridge penalty, for the fitters that work in NumPy."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from ecbm_core.schema import Array

Loss = Callable[[list[Array]], tuple[float, Sequence[Array]]]  # with its gradient


def minimise(
    loss: Loss, penalties: Sequence[Array], curvatures: Sequence[Array], *, steps: int
) -> list[Array]:
    """Return the arrays x that minimise loss(x) + sum(penalties * x^2), by L-BFGS from zero.

    The `penalties` have the shapes of x. So do the `curvatures`, which are roughly the diagonal of
    the loss's Hessian: scaling by them saves most of the steps.
    """
    ends = np.cumsum([penalty.size for penalty in penalties])[:-1]
    stiffness = _flat(penalties)
    scale = (_flat(curvatures) + 2 * stiffness) ** -0.5

    def arrays(flat: Array) -> list[Array]:
        parts = zip(np.split(flat, ends), penalties, strict=True)
        return [part.reshape(like.shape) for part, like in parts]

    def objective(scaled: Array) -> tuple[float, Array]:
        x = scale * scaled
        value, gradient = loss(arrays(x))
        return value + stiffness @ x**2, scale * (_flat(gradient) + 2 * stiffness * x)

    options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 6, "ftol": 2.5e-3 / steps}
    best = minimize(objective, np.zeros_like(scale), jac=True, method="L-BFGS-B", options=options)
    return arrays(scale * best.x)


def _flat(arrays: Sequence[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])
