"""What turns an image into features, with or without a model on top."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ecbm_core.errors import ModelError
from ecbm_core.model.folder import BACKBONE, damaged, read_arrays
from ecbm_core.networks.compiled import CompiledExtractor
from ecbm_core.networks.devices import best_precision, chosen_device
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.resnet.onnx_extractor import OnnxExtractor, can_run
from ecbm_core.networks.specs import BackboneSpec, Preprocessing, features_key
from ecbm_core.schema import Array

if TYPE_CHECKING:
    from ecbm_core.networks.backbones import BackboneNetwork

_MISFIT = f"{BACKBONE} does not fit the manifest"


@dataclass(frozen=True)
class Backbone:
    """`spec` and `framing` are None for a model that was trained on ready-made features."""

    spec: BackboneSpec | None
    framing: Preprocessing | None
    folder: Path = Path()  # of the model that holds its weights, unless they are the published ones
    digest: str | None = None  # of those weights
    credit: str = ""  # for the data that they were trained on
    unsaved: Mapping[str, Array] | None = field(default=None, compare=False)  # in place of a folder

    @cached_property
    def spec_here(self) -> BackboneSpec | None:
        """`spec` as this computer runs it. One without bfloat16 works in float32, which is what
        bfloat16 rounds."""
        if self.spec is None or self.spec.precision == "float32":
            return self.spec
        return self.spec.model_copy(update={"precision": best_precision(chosen_device())})

    @cached_property
    def features_key(self) -> str:
        """The same for any two backbones that compute the same features from an image."""
        return features_key(self.spec_here, self.framing, self.digest)

    @property
    def preprocessing(self) -> Preprocessing:
        if self.framing is None:
            raise ModelError(
                f"'{self.folder.name}' was trained on ready-made features, so it can't read "
                "images. Use Model.observe_features, or choose another model."
            )
        return self.framing

    def network(self) -> "BackboneNetwork":
        """Return a new torch module from [B, S, S, 3] bytes to features, without the turns."""
        from ecbm_core.networks.backbones import build_backbone, restore_backbone

        size = self.preprocessing.size
        assert self.spec is not None
        if not self.spec.stored:
            return build_backbone(self.spec, size, pretrained=True)
        try:
            return restore_backbone(self.spec, size, self._weights())
        except (KeyError, RuntimeError) as error:
            raise damaged(self.folder, _MISFIT) from error

    def _weights(self) -> Mapping[str, Array]:
        return self.unsaved or read_arrays(self.folder, BACKBONE)

    @cached_property
    def extractor(self) -> Extractor:
        return self.extractor_on(chosen_device())

    def extractor_on(self, device: str) -> Extractor:
        """Return the quickest way to run it. Only the ways that need torch import it."""
        preprocessing, spec = self.preprocessing, self.spec_here
        assert spec is not None
        if device != "cpu":
            from ecbm_core.networks.torch_extractor import TorchExtractor

            return TorchExtractor(self.network(), preprocessing, device, spec.precision)
        if not can_run(spec):
            name = features_key(spec, None, self.digest)
            return CompiledExtractor(name, self.network, preprocessing, spec.precision)
        try:
            return OnnxExtractor(spec, self._weights(), preprocessing)
        except (KeyError, ValueError) as error:
            raise damaged(self.folder, _MISFIT) from error

    def share_network(self, other: "Backbone") -> None:
        """Use the network that another backbone has loaded already, if it is the same."""
        if other.features_key == self.features_key and "extractor" in vars(other):
            vars(self)["extractor"] = other.extractor
