"""A 3 × 3 convolution with a third of the multiplications, or fewer (Lavin and Gray, CVPR 2016).

The map is cut into tiles. A tile and a kernel are each evaluated as polynomials, at two more points
along each axis than the tile has outputs. At each pair of points the convolution is one product of
matrices, and the outputs are interpolated from those. The result is the same up to rounding.
"""

import math

import numpy as np

from ecbm_core.networks.resnet.onnx_graph import Graph
from ecbm_core.schema import Array

# Outputs a side. A large tile saves more, but its kernels take more memory, and it overhangs more.
_SMALL_TILE = 3
_LARGE_TILE = 6
_FINITE_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # the last point is always infinity
_CHANNELS_PER_PIXEL = 6  # along a side; with fewer, the tiling costs more than it saves


def is_quicker(side: int, channels: int) -> bool:
    """Than the direct convolution, on a square map."""
    return side >= _SMALL_TILE and channels >= _CHANNELS_PER_PIXEL * side


def _evaluation(points: int, terms: int) -> Array:
    """[points, terms] from a polynomial's coefficients to its values."""
    at_finite = np.vander(_FINITE_POINTS[: points - 1], terms, increasing=True)
    at_infinity = np.eye(terms)[-1]
    return np.vstack([at_finite, at_infinity])


def _tilings(side: int, tile: int) -> tuple[Array, Array]:
    """Along one axis: [points * tiles, side] from pixels, and [side, points * tiles] back."""
    points = tile + 2
    tiles = math.ceil(side / tile)
    inward = np.zeros((points, tiles, tiles * tile + 2))
    outward = np.zeros((tiles * tile, points, tiles))
    for number in range(tiles):
        start = number * tile
        inward[:, number, start : start + points] = np.linalg.inv(_evaluation(points, points)).T
        outward[start : start + tile, :, number] = _evaluation(points, tile).T
    without_padding = inward[:, :, 1 : side + 1]
    return without_padding.reshape(-1, side), outward[:side].reshape(side, -1)


def _at_points(graph: Graph, kernel: Array, points: int) -> list[str]:
    """[out, in, 3, 3] -> an [out, in] matrix for each pair of points. The runtime works them out
    as it loads the graph, so that the graph itself stays small."""
    both_axes = np.kron(_evaluation(points, 3), _evaluation(points, 3))
    taps = graph.constant(kernel.reshape(-1, 9))
    values = graph.step("Gemm", graph.constant(both_axes), taps, transB=1)
    return graph.split(graph.reshape(values, -1, kernel.shape[1]), points**2)


def convolve(graph: Graph, x: str, kernel: Array, bias: Array, side: int) -> str:
    """[side, side, B, in] -> [side, side, B, out], with a padding of one."""
    channels_out, channels_in = kernel.shape[:2]
    tile = _LARGE_TILE if side > 2.5 * _LARGE_TILE else _SMALL_TILE
    points = tile + 2
    tiles = math.ceil(side / tile)
    rows = points * tiles
    inward, outward = map(graph.constant, _tilings(side, tile))

    x = graph.step("MatMul", inward, graph.reshape(x, side, -1))
    x = graph.step("MatMul", inward, graph.reshape(x, rows, side, -1))
    x = graph.step("Transpose", graph.reshape(x, points, tiles, points, -1), perm=[0, 2, 1, 3])

    # One step for each pair of points, since only a single constant matrix is packed in advance.
    parts = graph.split(graph.reshape(x, -1, channels_in), points**2)
    matrices = _at_points(graph, kernel, points)
    products = [graph.step("Gemm", *pair, transB=1) for pair in zip(parts, matrices, strict=True)]
    x = graph.step("Concat", *products, axis=0)

    x = graph.step("Transpose", graph.reshape(x, points, points, tiles, -1), perm=[0, 2, 1, 3])
    x = graph.step("MatMul", outward, graph.reshape(x, rows, rows, -1))
    x = graph.step("MatMul", outward, graph.reshape(x, rows, -1))
    x = graph.reshape(x, side, side, -1, channels_out)
    return graph.step("Add", x, graph.constant(bias))
