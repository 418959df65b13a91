"""DINOv2 as a backbone: timm's vision transformer, with the weights that its authors publish."""

import re
from collections.abc import Mapping
from typing import Any

import timm
import torch
from torch import Tensor, nn

from ecbm_core.errors import ModelError

_PATCH = 14  # pixels per side
_SPREAD = 0.2  # the standard deviation of the patches' weights, as a share of the side
_NAME = re.compile(r"facebook/dinov2-(with-registers-)?(small|base|large|giant)\b")
# The parts of a weight's name, as published or as formats 1 and 2 store it, and timm's for them.
_RENAMED = {
    r"^(net\.dino|dinov2\w*)\.": "",
    r"^embeddings\.": "",
    r"^layernorm\.": "norm.",
    r"^register_tokens": "reg_token",
    r"^position_embeddings": "pos_embed",
    r"^patch_embeddings\.projection": "patch_embed.proj",
    r"^encoder\.layer": "blocks",
    r"attention\.(attention\.)?([qkv])\w+": r"attn.\2",
    r"attention\.(output\.dense|o_proj)": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"weights_in": "fc1",
    r"weights_out": "fc2",
}


class DinoFeatures(nn.Module):
    """From each of four layers: the class token, and a mean of the patches that favours the
    middle, where the subject usually is."""

    weights: Tensor

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        if not (parts := _NAME.match(name)):
            raise ModelError(f"'{name}' is not a DINOv2 backbone. Try facebook/dinov2-small.")
        self._has_registers, self._side = bool(parts[1]), size // _PATCH
        self.vit: Any = timm.create_model(
            f"vit_{parts[2]}_patch14{'_reg4' * self._has_registers}_dinov2",
            img_size=size,
            no_embed_class=True,
        )
        self.register_buffer("weights", _patch_weights(self._side), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        depth = len(self.vit.blocks)
        layers = self.vit.forward_intermediates(
            x,
            list(range(depth // 4 - 1, depth, depth // 4)),
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        pooled = []
        for patches, prefix in layers:
            pooled += [prefix[:, 0].float(), (patches.float() * self.weights).sum(1)]
        return torch.cat(pooled, 1)

    def load_published(self, published: Mapping[str, Tensor]) -> None:
        """Take weights under the names that they are published with."""
        weights = {_timms_name(name): value.float() for name, value in published.items()}
        for name in [each for each in weights if ".q." in each]:
            parts = [name.replace(".q.", f".{part}.") for part in "qkv"]
            weights[name.replace(".q.", ".qkv.")] = torch.cat([weights[each] for each in parts])
        positions = weights["pos_embed"]
        weights["cls_token"] = weights["cls_token"] + positions[:, :1]
        weights["pos_embed"] = self._resized(positions[:, 1:])
        self.vit.load_state_dict({name: weights[name] for name in self.vit.state_dict()})

    def _resized(self, positions: Tensor) -> Tensor:
        """Return the patches' position embeddings for this size, resampled as the authors do."""
        grid = [self._side] * 2
        return timm.layers.resample_abs_pos_embed(
            positions, grid, num_prefix_tokens=0, antialias=self._has_registers
        )


def _timms_name(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name


def _patch_weights(side: int) -> Tensor:
    """[side * side, 1] a Gaussian round the middle that sums to 1."""
    offsets = (torch.arange(side) + 0.5) / side - 0.5
    along = (-0.5 * (offsets / _SPREAD) ** 2).softmax(0)
    return torch.outer(along, along).reshape(-1, 1)
