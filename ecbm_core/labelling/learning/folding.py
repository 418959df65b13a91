"""Turns a fitted head into the arrays of an ordinary model, which takes the backbone's features.

A head is linear in reduced features, which are linear in the backbone's. So it folds into the
linear layer of `ClosedFormEnergies`: a new one, or that of the model that was adapted (the base).
"""

import numpy as np

from ecbm_core.labelling.learning.basis import Basis
from ecbm_core.labelling.learning.head import Head
from ecbm_core.labelling.learning.start import Start
from ecbm_core.model.folder import ENERGIES, read_arrays
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.predictions.output_map import owners_of
from ecbm_core.schema import UNKNOWN, Array


def spec_of(start: Start, basis: Basis) -> EnergySpec:
    """Return the sizes of the model whose arrays `energies_of` gives."""
    hidden = start.base.manifest.energies.hidden if start.base else 0
    return EnergySpec(features=len(basis.mean), hidden=hidden, components=start.pi.shape[1])


def energies_of(head: Head, start: Start, basis: Basis) -> dict[str, Array]:
    """Return the arrays of a model that predicts as `head`, named as in `ClosedFormEnergies`."""
    per_feature = (basis.axes @ head.weights).T / basis.scale  # [T, D]
    arrays = _from_base(head, start, len(basis.mean)) if start.base else _blank(head, basis)
    # The correction, for the features as the base standardises them.
    arrays["head.weight"] += per_feature * arrays["feature_scale"]
    arrays["head.bias"] += head.bias + per_feature @ (arrays["feature_mean"] - basis.mean)
    arrays |= {
        "class_weight": np.ones(()),
        "concept_weight": np.ones(len(start.schema.concepts)),
        "pi_logits": head.pi,
        "theta_logits": head.theta,
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _blank(head: Head, basis: Basis) -> dict[str, Array]:
    """Return a linear layer of zeros, for a model that adapts no other."""
    return {
        "feature_mean": basis.mean,
        "feature_scale": basis.scale,
        "head.weight": np.zeros((len(head.bias), len(basis.mean))),
        "head.bias": np.zeros(len(head.bias)),
    }


def _from_base(head: Head, start: Start, features: int) -> dict[str, Array]:
    """Return the base's layers, with the outputs in the head's order, each scaled by its question's
    weight and gain. An output that the base lacks is 0, and so is the weight of a feature that it
    lacks."""
    assert start.base is not None
    arrays = {name: a.astype(float) for name, a in read_arrays(start.base.folder, ENERGIES).items()}
    weights = np.append(arrays["class_weight"], arrays["concept_weight"])
    weight = weights[owners_of(start.base.schema)][start.source]
    factor = np.where(start.source == UNKNOWN, 0, weight * (1 + head.gain[owners_of(start.schema)]))
    for layer in ("head", "deep_head.3") if start.base.manifest.energies.hidden else ("head",):
        arrays[f"{layer}.weight"] = factor[:, None] * arrays[f"{layer}.weight"][start.source]
        arrays[f"{layer}.bias"] = factor * arrays[f"{layer}.bias"][start.source]
    more = 0, features - len(arrays["feature_mean"])
    for name in arrays.keys() & {"head.weight", "deep_head.0.weight"}:
        arrays[name] = np.pad(arrays[name], [(0, 0), more])
    arrays["feature_mean"] = np.pad(arrays["feature_mean"], more)
    arrays["feature_scale"] = np.pad(arrays["feature_scale"], more, constant_values=1)
    return arrays
