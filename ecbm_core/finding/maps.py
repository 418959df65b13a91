"""A general backbone's features of each part of a picture."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ecbm_core.finding.tiles import Network, maps_of
from ecbm_core.networks.compiled import compiled
from ecbm_core.networks.specs import BackboneSpec, features_key, is_dino
from ecbm_core.schema import Array

if TYPE_CHECKING:
    from torch import nn

    from ecbm_core.networks.backbones import BackboneNetwork

_PLACES = 20  # along a tile


class Maps(NamedTuple):
    network: Network
    stride: int  # pixels to a place

    @classmethod
    def on(
        cls, spec: BackboneSpec, digest: str | None, build: Callable[[int], "BackboneNetwork"]
    ) -> "Maps":
        """Load DINOv2 or a ResNet. `build` makes it for images of so many pixels a side."""
        stride = 14 if is_dino(spec.name) else 16
        side = _PLACES * stride

        def network() -> "nn.Module":
            from ecbm_core.finding.map_network import FeatureMaps

            return FeatureMaps(build(side))

        name = f"maps-{features_key(spec, None, digest)}"
        return cls(compiled(name, network, (side, side, 3), spec.precision), stride)

    @property
    def side(self) -> int:
        return _PLACES * self.stride

    def of(self, pixels: Array) -> Array:
        """Return [H, W, C] for a picture of any size."""
        margin = 2 * self.stride
        return maps_of(self.network, pixels, side=self.side, stride=self.stride, margin=margin)
