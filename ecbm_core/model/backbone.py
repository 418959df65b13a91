"""What turns an image into features, with or without a model on top."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ecbm_core.errors import ModelError
from ecbm_core.model.folder import BACKBONE, damaged, read_arrays
from ecbm_core.networks.devices import chosen_device
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.onnx_extractor import OnnxExtractor, can_run
from ecbm_core.networks.specs import BackboneSpec, Preprocessing, features_key


@dataclass(frozen=True)
class Backbone:
    """`spec` and `framing` are None for a model that was trained on ready-made features."""

    spec: BackboneSpec | None
    framing: Preprocessing | None
    folder: Path = Path()  # of the model that holds its weights, unless they are the published ones
    digest: str | None = None  # of those weights
    credit: str = ""  # for the data that they were trained on

    @cached_property
    def features_key(self) -> str:
        """The same for any two backbones that compute the same features from an image."""
        return features_key(self.spec, self.framing, self.digest)

    @property
    def preprocessing(self) -> Preprocessing:
        if self.framing is None:
            raise ModelError(
                f"'{self.folder.name}' was trained on ready-made features, so it can't read "
                "images. Use Model.observe_features, or choose another model."
            )
        return self.framing

    @cached_property
    def extractor(self) -> Extractor:
        """The quickest way to run it. Only the ways that need torch import it."""
        preprocessing = self.preprocessing
        assert self.spec is not None
        if chosen_device() != "cpu" or not can_run(self.spec):
            from ecbm_core.model.loading import load_extractor

            return load_extractor(self.folder, self.spec, preprocessing)
        try:
            return OnnxExtractor(self.spec, read_arrays(self.folder, BACKBONE), preprocessing)
        except (KeyError, ValueError) as error:
            raise damaged(self.folder, f"{BACKBONE} does not fit the manifest") from error

    def share_network(self, other: "Backbone") -> None:
        """Use the network that another backbone has loaded already, if it is the same."""
        if other.features_key == self.features_key and "extractor" in vars(other):
            vars(self)["extractor"] = other.extractor
