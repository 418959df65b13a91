"""The finder's network, in torch. `ecbm_core/finding/trained.py` says what its outputs mean."""

import io
import json
import warnings

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURES = 32


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class FinderNetwork(nn.Module):
    """[B, H, W, 3] bytes -> [B, H/4, W/4, FEATURES + 2]: each place's features, and the two outputs
    about the scale. `head` is linear in the features, and is applied by the caller."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(6, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.middle = nn.Sequential(_layer(32, 64, 2), _layer(64, 64))
        self.coarse = nn.Sequential(_layer(64, 96, 2), _layer(96, 96))
        self.from_coarse = nn.Conv2d(96, 64, 1)
        self.from_middle = _layer(64, 32)
        self.features = _layer(32, FEATURES)
        self.scale = nn.Sequential(nn.Conv2d(96, 48, 1), nn.ReLU(), nn.Conv2d(48, 2, 1))
        self.head = nn.Linear(FEATURES, 6)

    def forward(self, pixels: Tensor) -> Tensor:
        light = torch.log((pixels.permute(0, 3, 1, 2).float() + 30) / 180)
        centred = light - light.mean((2, 3), keepdim=True)
        contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        fine = self.fine(torch.cat([light, centred / (contrast + 0.08)], 1))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.from_middle(middle + _enlarged(self.from_coarse(coarse), 2))
        features = self.features(fine + _enlarged(middle, 2))
        return torch.cat([features, _enlarged(self.scale(coarse), 4)], 1).permute(0, 2, 3, 1)


def _enlarged(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=factor)


def as_onnx(network: FinderNetwork, curvature: Tensor) -> bytes:
    """Return the file that `TrainedFinder` loads."""
    file, example = io.BytesIO(), torch.zeros(1, 96, 96, 3, dtype=torch.uint8)
    free = {"pixels": {0: "batch", 1: "height", 2: "width"}}
    with warnings.catch_warnings(action="ignore"):  # that this exporter is the older one
        torch.onnx.export(
            network.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["pixels"],
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    head = torch.vstack([network.head.weight.T, network.head.bias])
    onnx.helper.set_model_props(
        model, {"head": json.dumps(head.tolist()), "curvature": json.dumps(curvature.tolist())}
    )
    return model.SerializeToString()
