"""Any backbone on any device, through torch."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ecbm_core.networks.backbones import BackboneNetwork, mixed_precision
from ecbm_core.networks.devices import in_turn
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import Preprocessing
from ecbm_core.schema import Array

# The names of a convolution and of its batch norm, in a ResNet's blocks and in their shortcuts.
_CONV_AND_NORM = (("conv1", "bn1"), ("conv2", "bn2"), ("conv3", "bn3"), ("0", "1"))


def fuse_batch_norms(net: nn.Module) -> None:
    """Fold each batch norm of a ResNet into the convolution before it."""
    for parent in net.modules():
        for conv_name, norm_name in _CONV_AND_NORM:
            conv = getattr(parent, conv_name, None)
            norm = getattr(parent, norm_name, None)
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


def precision(device: torch.device) -> AbstractContextManager[Any]:
    return mixed_precision(device) if device.type == "cuda" else nullcontext()


class TorchExtractor(Extractor):
    """It takes the backbone over and changes it."""

    def __init__(
        self, backbone: BackboneNetwork, preprocessing: Preprocessing, device: torch.device
    ) -> None:
        super().__init__(preprocessing, str(device))
        backbone.eval().requires_grad_(False)
        if backbone.is_resnet:
            fuse_batch_norms(backbone)
        with in_turn(device):
            self.backbone = backbone.to(device, memory_format=torch.channels_last)  # type: ignore

    def _mean_of_views(self, pixels: Array, views: int) -> Array:
        device = torch.device(self.device)
        with in_turn(device), torch.inference_mode(), precision(device):
            batch = torch.tensor(pixels).to(device)
            turned = torch.cat([batch.rot90(k, (1, 2)) for k in range(views)]).contiguous()
            return self.backbone(turned).unflatten(0, (views, -1)).mean(0).cpu().numpy()
