"""The first stage's energies, with room for the classes that it doesn't know."""

import numpy as np
import torch

from benchmarks.blood_model.data import NEW_CLASSES, SCHEMA
from ecbm_core.model.model import Model
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.weights import from_arrays, to_arrays

_MATURE = len(SCHEMA.classes) - len(NEW_CLASSES)


def with_new_classes(first: Model, dropout: float) -> ClosedFormEnergies:
    """The image is no evidence for a new class yet."""
    arrays = to_arrays(first.solver.energies)
    for name in ("head.weight", "head.bias", "pi_logits", "theta_logits"):
        arrays[name] = np.insert(arrays[name], [_MATURE] * len(NEW_CLASSES), 0, axis=0)
    energies = ClosedFormEnergies(SCHEMA, first.manifest.energies, dropout=dropout)
    from_arrays(energies, arrays)
    _lend_appearances(energies)
    return energies


@torch.no_grad()
def _lend_appearances(energies: ClosedFormEnergies) -> None:
    """A new class may look like any mature type, and like nothing else. If it allowed any values,
    it would take every cell that is given a surprising answer."""
    theta = energies.theta()[:_MATURE][..., energies.valid]
    usual = (energies.log_pi()[:_MATURE].exp()[..., None] * theta).sum(1)
    lenders = torch.arange(theta.shape[1]) % _MATURE
    energies.theta_logits[_MATURE:] = usual[lenders].log()
    energies.pi_logits[_MATURE:] = -lenders.bincount()[lenders].log()
