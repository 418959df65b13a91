"""The closed-form energies of a saved model, in NumPy, so that a prediction needs no torch.

It follows `ClosedFormEnergies`, and tests/networks/test_solver.py holds the two together.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ecbm_core.inference.joint import logsumexp
from ecbm_core.inference.mixture import THETA_FLOOR, MixturePrior
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Array, Schema

if TYPE_CHECKING:
    from ecbm_core.networks.energies import Energies


def shapes_of(schema: Schema, spec: EnergySpec) -> dict[str, tuple[int, ...]]:
    """Of each array that such a model stores."""
    classes = len(schema.classes)
    outputs = classes + schema.n_values
    shapes: dict[str, tuple[int, ...]] = {
        "feature_mean": (spec.features,),
        "feature_scale": (spec.features,),
        "class_weight": (),
        "concept_weight": (len(schema.concepts),),
        "pi_logits": (classes, spec.components),
        "theta_logits": (classes, spec.components, schema.n_values),
    }
    layers = {"head": (outputs, spec.features)}
    if spec.hidden:
        layers["deep_head.0"] = spec.hidden, spec.features
        layers["deep_head.3"] = outputs, spec.hidden
    for name, shape in layers.items():
        shapes[f"{name}.weight"] = shape
        shapes[f"{name}.bias"] = shape[:1]
    return shapes


def _gelu(x: Array) -> Array:
    from scipy.special import ndtr  # slow to import

    return x * ndtr(x)


class StoredSolver(Solver):
    def __init__(
        self, schema: Schema, arrays: Mapping[str, Array], load: Callable[[], "Energies"]
    ) -> None:
        """`load` gives the same energies in torch, for Algorithm 1 and for training."""
        self.schema = schema
        self._arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
        self._load = load

    @cached_property
    def energies(self) -> "Energies":  # type: ignore[override]
        return self._load().eval()

    @cached_property
    def prior(self) -> MixturePrior:
        schema = self.schema
        pi_logits = self._arrays["pi_logits"].astype(float)
        logits = self._arrays["theta_logits"].astype(float).reshape(pi_logits.size, schema.n_values)
        padded = np.where(schema.valid, logits[:, schema.slots], -np.inf)  # [Z, G, V]
        theta = np.exp(padded - logsumexp(padded)[..., None]) + THETA_FLOOR * schema.valid
        theta /= theta.sum(-1, keepdims=True)
        log_pi = pi_logits - logsumexp(pi_logits)[:, None]
        return MixturePrior(log_pi, np.ascontiguousarray(theta[:, schema.valid].T))

    def _layer(self, name: str, x: Array) -> Array:
        return x @ self._arrays[f"{name}.weight"].T + self._arrays[f"{name}.bias"]

    @np.errstate(all="ignore")  # the caller refuses what is not finite
    def _weighted_energies(self, features: Array) -> list[Array]:
        arrays = self._arrays
        z = np.subtract(features, arrays["feature_mean"], dtype=np.float32)
        z /= arrays["feature_scale"]
        logits = self._layer("head", z)
        if "deep_head.0.weight" in arrays:
            logits += self._layer("deep_head.3", _gelu(self._layer("deep_head.0", z)))
        of_classes, of_values = np.hsplit(logits, [len(self.schema.classes)])
        concept_weight = arrays["concept_weight"][self.schema.owner]
        return [-of_classes * arrays["class_weight"], -of_values * concept_weight]
