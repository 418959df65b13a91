"""The network behind `Maps`, in torch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecbm_core.networks.backbones import BackboneNetwork
from ecbm_core.networks.dino import DinoFeatures


class FeatureMaps(nn.Module):
    """[B, S, S, 3] bytes -> [B, H, W, C]: DINOv2's patches in its last three quarters, or a
    ResNet's first three stages at the size of the third."""

    def __init__(self, backbone: BackboneNetwork) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pixels: Tensor) -> Tensor:
        net: Any = self.backbone.net
        x = ((pixels - self.backbone.mean) / self.backbone.std).permute(0, 3, 1, 2)
        if isinstance(net, DinoFeatures):
            depth = len(net.vit.blocks)
            layers = list(range(depth // 2 - 1, depth, depth // 4))
            maps = net.vit.forward_intermediates(x, layers, norm=True, intermediates_only=True)
        else:
            stages = net.forward_intermediates(x, [1, 2, 3], intermediates_only=True)
            pooled = map(functional.avg_pool2d, stages, (4, 2, 1))
            maps = [each / (each.std((1, 2, 3), keepdim=True) + 1e-6) for each in pooled]
        return torch.cat(maps, 1).permute(0, 2, 3, 1)
