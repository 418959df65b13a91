"""A model folder's networks in torch."""

from pathlib import Path

from torch import nn

from ecbm_core.model.folder import BACKBONE, ENERGIES, damaged, read_arrays
from ecbm_core.model.manifest import FileName, Manifest
from ecbm_core.networks.backbones import BackboneNetwork, build_backbone, pick_device
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.devices import in_turn
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.neural import NeuralEnergies
from ecbm_core.networks.specs import BackboneSpec, Preprocessing
from ecbm_core.networks.torch_extractor import TorchExtractor
from ecbm_core.networks.weights import from_arrays


def _restore(module: nn.Module, folder: Path, name: FileName) -> None:
    try:
        from_arrays(module, read_arrays(folder, name))
    except RuntimeError as error:
        raise damaged(folder, f"{name} does not fit the manifest") from error


def load_energies(folder: Path, manifest: Manifest) -> Energies:
    kind = NeuralEnergies if manifest.energies.kind == "neural" else ClosedFormEnergies
    energies = kind(manifest.vocabulary, manifest.energies)
    _restore(energies, folder, ENERGIES)
    with in_turn(pick_device()):
        return energies.to(pick_device())


def load_network(
    folder: Path, spec: BackboneSpec | None, framing: Preprocessing
) -> BackboneNetwork:
    assert spec is not None
    backbone = build_backbone(spec, framing.size, pretrained=not spec.stored)
    if spec.stored:
        _restore(backbone, folder, BACKBONE)
    return backbone


def load_extractor(
    folder: Path, spec: BackboneSpec | None, framing: Preprocessing
) -> TorchExtractor:
    return TorchExtractor(load_network(folder, spec, framing), framing, pick_device())
