"""A general backbone's features of each part of a picture."""

from typing import NamedTuple

from ecbm_core.finding.tiles import Network, maps_of
from ecbm_core.schema import Array


class Maps(NamedTuple):
    network: Network
    side: int  # of the square that it takes, in pixels
    stride: int  # pixels to a place

    def of(self, pixels: Array) -> Array:
        """Return [H, W, C] for a picture of any size."""
        margin = 2 * self.stride
        return maps_of(self.network, pixels, side=self.side, stride=self.stride, margin=margin)
