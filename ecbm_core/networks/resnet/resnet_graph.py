"""A stored ResNet-18 as an ONNX graph, built from its weights without torch."""

import math
from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper

from ecbm_core.networks.resnet import winograd
from ecbm_core.networks.resnet.onnx_graph import Graph
from ecbm_core.networks.specs import IMAGENET_MEAN, IMAGENET_STD, BackboneSpec
from ecbm_core.schema import Array

_LAYERS = 4  # of two blocks each
_EPSILON = 1e-5  # of the batch norms
_SWAP = [2, 3, 0, 1]  # between [B, C, H, W] and [H, W, B, C]


class _ResNet(Graph):
    def __init__(self, weights: Mapping[str, Array], *, may_tile: bool) -> None:
        super().__init__()
        self._weights = weights
        self._may_tile = may_tile

    def folded(self, convolution: str, norm: str) -> tuple[Array, Array]:
        """A kernel and a bias, with the batch norm in them."""
        weights = self._weights
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
        kernel = weights[f"{convolution}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        return kernel, bias

    def convolve(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        shape = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return self.step("Conv", x, self.constant(kernel), self.constant(bias), **shape)

    def layer(self, x: str, name: str, stride: int, side: int) -> str:
        """Two blocks. `side` is that of the map that it gives."""
        kernel, bias = self.folded(f"{name}.0.conv1", f"{name}.0.bn1")
        y = self.step("Relu", self.convolve(x, kernel, bias, stride))
        if stride > 1:
            shortcut = self.folded(f"{name}.0.downsample.0", f"{name}.0.downsample.1")
            x = self.convolve(x, *shortcut, stride)
        is_tiled = self._may_tile and winograd.is_quicker(side, channels=len(kernel))

        def swapped(x: str) -> str:
            return self.step("Transpose", x, perm=_SWAP) if is_tiled else x

        def convolved(x: str, block: int, number: int) -> str:
            folded = self.folded(f"{name}.{block}.conv{number}", f"{name}.{block}.bn{number}")
            if is_tiled:
                return winograd.convolve(self, x, *folded, side)
            return self.convolve(x, *folded)

        x = self.step("Relu", self.step("Add", convolved(swapped(y), 0, 2), swapped(x)))
        y = self.step("Relu", convolved(x, 1, 1))
        x = self.step("Relu", self.step("Add", convolved(y, 1, 2), x))
        return swapped(x)


def resnet_graph(
    spec: BackboneSpec, weights: Mapping[str, Array], size: int, *, may_tile: bool = True
) -> bytes:
    """From `pixels` [B, S, S, 3] bytes to [B, D] features. A missing weight is a KeyError.

    `may_tile` allows Winograd's convolution in the layers where that is quicker.
    """
    net = "net.stages" if spec.stages else "net"
    graph = _ResNet(weights, may_tile=may_tile)
    x = graph.step("Transpose", "pixels", perm=[0, 3, 1, 2])
    x = graph.step("Cast", x, to=TensorProto.FLOAT)
    x = graph.step("Sub", x, graph.constant(255 * np.reshape(IMAGENET_MEAN, (3, 1, 1))))
    x = graph.step("Div", x, graph.constant(255 * np.reshape(IMAGENET_STD, (3, 1, 1))))
    x = graph.step("Relu", graph.convolve(x, *graph.folded(f"{net}.conv1", f"{net}.bn1"), 2))
    x = graph.step("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    side = math.ceil(size / 4)
    for layer in range(1, (spec.stages or _LAYERS) + 1):
        stride = min(layer, 2)
        side = math.ceil(side / stride)
        x = graph.layer(x, f"{net}.layer{layer}", stride, side)
    x = graph.step("Flatten", graph.step("GlobalAveragePool", x))
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["B", size, size, 3])
    features = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["B", "D"])
    whole = helper.make_graph(graph.nodes, spec.name, [pixels], [features], graph.constants)
    model = helper.make_model(whole, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()
