"""The network of a `JoinedBackbone`, in torch."""

import torch
from torch import Tensor

from ecbm_core.networks.backbones import BackboneNetwork


class SideBySide(BackboneNetwork):
    """One backbone's features, and then another's of the picture's middle."""

    def __init__(self, first: BackboneNetwork, second: BackboneNetwork, middle: slice) -> None:
        super().__init__(first, (0, 0, 0), (1, 1, 1))
        self.second, self._middle = second, middle

    def forward(self, pixels: Tensor) -> Tensor:
        middle = pixels[:, self._middle, self._middle]
        return torch.cat([self.net(pixels), self.second(middle)], 1)
