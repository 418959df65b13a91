"""Runs a network that takes one size of square over a picture of any size."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from ecbm_core.schema import Array

Network = Callable[[Array], Array]  # [B, S, S, 3] bytes -> [B, S / stride, S / stride, C]
Window = tuple[float, float, float, float]  # left, top, right, bottom
_BATCH = 8


def resized(image: Image.Image, factor: float, window: Window | None = None) -> Array:
    """Return [H, W, 3] bytes of a picture, or of a window on it, enlarged by a factor."""
    left, top, right, bottom = window = window or (0, 0, *image.size)
    size = max(1, round((right - left) * factor)), max(1, round((bottom - top) * factor))
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, window, reducing_gap=2))


def padded(pixels: Array, side: int) -> Array:
    """Fill up to a square with the mean colour, on the right and below."""
    tile = np.empty((side, side, 3), np.uint8)
    tile[:] = pixels[::2, ::2].mean((0, 1))
    tile[: len(pixels), : pixels.shape[1]] = pixels
    return tile


def maps_of(network: Network, pixels: Array, *, side: int, stride: int, margin: int) -> Array:
    """Return the network's maps of a whole picture. Each place comes from a tile in which it lies
    at least `margin` pixels inside, unless the picture ends there."""
    shape = -(-len(pixels) // stride), -(-pixels.shape[1] // stride)
    rows, columns = (_spans(length, side // stride, margin // stride) for length in shape)
    tiles = [(row, column) for row in rows for column in columns]
    maps = None
    for first in range(0, len(tiles), _BATCH):
        some = tiles[first : first + _BATCH]
        parts = [pixels[y * stride :, x * stride :][:side, :side] for (y, _), (x, _) in some]
        outputs = network(np.stack([padded(part, side) for part in parts]))
        if maps is None:
            maps = np.zeros((*shape, outputs.shape[-1]), np.float32)
        for ((y, down), (x, across)), output in zip(some, outputs, strict=True):
            own = output[down.start - y : down.stop - y, across.start - x : across.stop - x]
            maps[down, across] = own
    assert maps is not None
    return maps


def _spans(length: int, side: int, margin: int) -> list[tuple[int, slice]]:
    """Return where each tile starts along one axis, and the places that it answers for."""
    count = max(1, -(-(length - 2 * margin) // (side - 2 * margin)))
    starts = np.linspace(0, max(0, length - side), count).round().astype(int)
    seams = [0, *((starts[:-1] + side + starts[1:]) // 2).tolist(), length]
    return [(int(start), slice(seams[i], seams[i + 1])) for i, start in enumerate(starts)]
