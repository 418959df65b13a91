"""The quickest way to run a model folder's energies. Only the way that needs torch imports it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ecbm_core.model.folder import ENERGIES, damaged, read_arrays
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.stored_solver import StoredSolver, shapes_of

if TYPE_CHECKING:
    from ecbm_core.networks.energies import Energies


def _in_torch(folder: Path, manifest: Manifest) -> "Energies":
    from ecbm_core.model.loading import load_energies

    return load_energies(folder, manifest)


def solver_of(folder: Path, manifest: Manifest) -> Solver:
    if manifest.energies.kind == "neural":
        return Solver(_in_torch(folder, manifest))
    arrays = read_arrays(folder, ENERGIES)
    shapes = {name: array.shape for name, array in arrays.items()}
    if shapes != shapes_of(manifest.vocabulary, manifest.energies):
        raise damaged(folder, f"{ENERGIES} does not fit the manifest")
    return StoredSolver(manifest.vocabulary, arrays, partial(_in_torch, folder, manifest))
