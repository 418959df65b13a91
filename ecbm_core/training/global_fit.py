"""Step 1 of training: fit pi and theta to the labels alone, by expectation-maximisation."""

import numpy as np
from scipy.special import softmax

from ecbm_core.schema import UNKNOWN, Array, Schema

_ROUNDS = 40
_SMOOTHING = 0.05  # pseudo-counts a component, spread as the class spreads them
_CLASS_SMOOTHING = 0.01  # pseudo-counts a class, on every value


def choose_components(concepts: Array, classes: Array) -> int:
    """1 where concepts are given per class; else up to 16, about one for 40 examples a class."""
    n_classes = len(np.unique(classes))
    if len(np.unique(np.column_stack([concepts, classes]), axis=0)) <= n_classes:
        return 1
    return int(np.clip(len(classes) / n_classes / 40, 2, 16))


def fit_global(
    schema: Schema, concepts: Array, classes: Array, components: int, seed: int
) -> tuple[Array, Array]:
    """pi [Y, H] and theta [Y, H, K]. Unknown concepts are marginalised."""
    rng = np.random.default_rng(seed)

    def normalise(counts: Array) -> Array:
        return counts / schema.per_concept(counts)[..., schema.owner]

    pi = np.full((len(schema.classes), components), 1 / components)
    theta = np.empty((*pi.shape, schema.n_values))
    for y in range(len(schema.classes)):
        x = schema.one_hot(concepts[classes == y]).astype(float)  # [n, K]
        typical = normalise(x.sum(0) + _CLASS_SMOOTHING)
        theta[y] = typical
        if components == 1 or not (concepts[classes == y] != UNKNOWN).any():
            continue
        x, count = np.unique(x, axis=0, return_counts=True)
        seeds = rng.choice(len(x), components, replace=len(x) < components, p=count / count.sum())
        theta[y] = normalise(x[seeds] + typical)
        for _ in range(_ROUNDS):
            share = softmax(np.log(pi[y]) + x @ np.log(theta[y]).T, axis=1) * count[:, None]
            pi[y] = (share.sum(0) + _SMOOTHING) / (count.sum() + components * _SMOOTHING)
            theta[y] = normalise(share.T @ x + _SMOOTHING * typical)
    return pi, theta
