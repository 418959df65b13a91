"""Between torch modules and the arrays of a model folder."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from ecbm_core.model.backbones import build_backbone, pick_device
from ecbm_core.model.closed_form import ClosedFormEnergies
from ecbm_core.model.energies import Energies
from ecbm_core.model.extractor import Extractor
from ecbm_core.model.folder import BACKBONE, ENERGIES, damaged, read_arrays
from ecbm_core.model.manifest import FileName, Manifest
from ecbm_core.model.neural import NeuralEnergies
from ecbm_core.schema import Array


def to_arrays(module: nn.Module, *, half: bool = False) -> dict[str, Array]:
    """A module's weights. `half` rounds its matrices and kernels to float16, halving the file."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}
    return {
        name: array.astype(np.float16) if half and array.ndim > 1 else array
        for name, array in arrays.items()
    }


def from_arrays(module: nn.Module, arrays: dict[str, Array]) -> None:
    """Strict: a missing, extra or misshapen array is an error."""
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def _restore(module: nn.Module, folder: Path, name: FileName) -> None:
    try:
        from_arrays(module, read_arrays(folder, name))
    except RuntimeError as error:
        raise damaged(folder, f"{name} does not fit the manifest") from error


def load_energies(folder: Path, manifest: Manifest) -> Energies:
    kind = NeuralEnergies if manifest.energies.kind == "neural" else ClosedFormEnergies
    energies = kind(manifest.vocabulary, manifest.energies)
    _restore(energies, folder, ENERGIES)
    return energies.to(pick_device())


def load_extractor(folder: Path, manifest: Manifest) -> Extractor:
    spec, preprocessing = manifest.backbone, manifest.preprocessing
    assert spec is not None and preprocessing is not None
    backbone = build_backbone(spec, preprocessing.size, pretrained=not spec.stored)
    if spec.stored:
        _restore(backbone, folder, BACKBONE)
    return Extractor(backbone, preprocessing, pick_device())
