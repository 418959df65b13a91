"""Minimises a loss with a ridge penalty, for the fitters that work in NumPy.

This is L-BFGS (Nocedal and Wright, Numerical Optimization, Algorithms 7.4 and 7.5). SciPy's allows
for bounds and needs float64, so with half a million parameters its steps cost more than the loss.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ecbm_core.schema import Array

Loss = Callable[[list[Array]], tuple[float, Sequence[Array]]]  # with its gradient

_MEMORY = 6  # steps
_TOLERANCE = 2.5e-3  # it stops when all its steps together, at this pace, would gain a lesser share
_SUFFICIENT = 1e-4  # of the decrease that the slope promises, for a step to be accepted


def minimise(
    loss: Loss,
    penalties: Sequence[Array],
    curvatures: Sequence[Array],
    *,
    steps: int,
    dtype: DTypeLike = float,
) -> list[Array]:
    """Return the arrays x that minimise loss(x) + sum(penalties * x^2), starting from zero.

    The `penalties` have the shapes of x. So do the `curvatures`, which are roughly the diagonal of
    the loss's Hessian: scaling by them saves most of the steps.
    """

    def flat(parts: Sequence[Array]) -> Array:
        return np.concatenate([part.ravel() for part in parts], dtype=dtype)

    def arrays(x: Array) -> list[Array]:
        parts = zip(np.split(x, ends), penalties, strict=True)
        return [part.reshape(like.shape) for part, like in parts]

    def objective(scaled: Array) -> tuple[float, Array]:
        x = scale * scaled
        value, gradient = loss(arrays(x))
        pull = stiffness * x
        return float(value) + float(pull @ x) / 2, scale * (flat(gradient) + pull)

    ends = np.cumsum([penalty.size for penalty in penalties])[:-1]
    stiffness = 2 * flat(penalties)
    scale = (flat(curvatures) + stiffness) ** -0.5
    return arrays(scale * _descend(objective, np.zeros_like(scale), steps))


def _descend(objective: Callable[[Array], tuple[float, Array]], x: Array, steps: int) -> Array:
    value, gradient = objective(x)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        if not gradient.any():
            break
        # No loss is negative, so a first step need not promise more than the whole of it.
        first = min(1, value / float(gradient @ gradient))
        step = _direction(gradient, history) if history else -first * gradient
        for _ in range(10):
            new_value, new_gradient = objective(x + step)
            if new_value <= value + _SUFFICIENT * (gradient @ step):
                break
            step *= 0.3
        else:
            break
        is_slow = bool(history) and value - new_value <= _TOLERANCE / steps * max(1, abs(value))
        change = new_gradient - gradient
        x, value, gradient = x + step, new_value, new_gradient
        if is_slow:
            break
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
    return x


def _direction(gradient: Array, history: Sequence[tuple[Array, Array, float]]) -> Array:
    """Return -H^-1 gradient, where H is estimated from earlier steps, the changes of the gradient
    over them, and the products of the two."""
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(step @ direction / curvature)
        direction -= shares[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / (change @ change)
    for step, change, curvature in history:
        direction += (shares.pop() - change @ direction / curvature) * step
    return direction
