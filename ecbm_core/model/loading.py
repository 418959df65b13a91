"""A model folder's energies in torch."""

from pathlib import Path

from ecbm_core.model.folder import ENERGIES, damaged, read_arrays
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.backbones import pick_device
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.devices import in_turn
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.neural import NeuralEnergies
from ecbm_core.networks.weights import from_arrays


def load_energies(folder: Path, manifest: Manifest) -> Energies:
    kind = NeuralEnergies if manifest.energies.kind == "neural" else ClosedFormEnergies
    energies = kind(manifest.vocabulary, manifest.energies)
    try:
        from_arrays(energies, read_arrays(folder, ENERGIES))
    except RuntimeError as error:
        raise damaged(folder, f"{ENERGIES} does not fit the manifest") from error
    with in_turn(pick_device()):
        return energies.to(pick_device())
