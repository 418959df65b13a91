"""The width of a picture's red cells, which is about 7.5 µm under any microscope.

Each edge votes for a centre at each radius, on its darker side. The pale middle of a red cell has
its darker side outwards, and so gathers no votes.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from ecbm_core.schema import Array
from ecbm_core.smears.stain import absorbance, nuclear_stain

# Each octave of sizes is searched in a copy of the picture in which it has these radii. The first
# and the last belong to the next octaves.
_STEPS = 5
_RADII = 6 * 2 ** (np.arange(-1, _STEPS + 1) / _STEPS)
_WINDOW = 192  # pixels a side of each copy that are searched
_SMALLEST = 8  # pixels across a red cell
_MOST_ACROSS = 100  # red cells along a picture's longer side
_FAINTEST_EDGE = 0.008  # absorbance per pixel
_ROUND_ENOUGH = 0.3  # a perfect circle scores about 1
_CLEAR = 0.7
_PLENTY = 3  # clear red cells, after which smaller circles are not looked for
_ALIKE = 0.15  # circles whose log widths are this close are of one kind


@dataclass(frozen=True)
class Ruler:
    width: float  # of a red cell, in pixels
    support: float  # about how many clear red cells that rests on


def measure(
    image: Image.Image, background: Array, *, at_least: float, expected: float
) -> Ruler | None:
    """None if the picture has nothing round in it that is `at_least` so many pixels wide. Circles
    far smaller than `expected`, such as granules, count for less."""
    smallest = max(_SMALLEST, max(image.size) / _MOST_ACROSS, at_least)
    circles = np.zeros((3, 0))
    ruler = None
    # From the largest size down, so that an enlarged picture is searched in the same steps.
    largest = min(image.size) / 1.75
    while largest > 1.2 * smallest:
        octave = _circles(image, background, shrink=largest / (4 * _RADII[1]))
        circles = np.hstack([circles, octave[:, octave[0] > np.log(smallest)]])
        largest /= 2
        if circles.size:
            ruler = _commonest(circles, expected)
            if ruler.support >= _PLENTY and ruler.width > 1.1 * largest:
                break
    return ruler


def _commonest(circles: Array, expected: float) -> Ruler:
    """The size that has the most clear circles, with the larger counting for more."""
    log_widths, scores, shares = circles
    clarity = np.minimum((scores - _ROUND_ENOUGH) / (_CLEAR - _ROUND_ENOUGH), 1) ** 2
    clarity *= np.minimum(np.exp(log_widths) / (0.7 * expected), 1) ** 3
    alike = np.exp(-0.5 * ((log_widths[:, None] - log_widths) / _ALIKE) ** 2)
    commonest = alike[(alike @ (clarity * np.sqrt(shares))).argmax()]
    log_width = np.average(log_widths, weights=commonest * clarity + 1e-12)
    return Ruler(float(np.exp(log_width)), float(commonest @ clarity))


def _circles(image: Image.Image, background: Array, shrink: float) -> Array:
    """[3, N] each circle's log width in the picture's pixels, its score, and its share of the area
    that was searched."""
    size = np.minimum(np.array(image.size) / shrink, _WINDOW).astype(int)
    corner = np.maximum((np.array(image.size) - size * shrink) / 2, 0)
    far_corner = np.minimum(corner + size * shrink, image.size)
    window = (*corner.tolist(), *far_corner.tolist())
    copy = image.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, window, reducing_gap=3)
    absorbed = absorbance(copy, background)
    stain = nuclear_stain(absorbed)
    near_nucleus = ndimage.maximum_filter(stain, 3) > max(0.2, 0.4 * stain.max())
    votes = _votes(absorbed, near_nucleus)
    is_peak = (votes > _ROUND_ENOUGH) & (votes == ndimage.maximum_filter(votes, (3, 5, 5)))
    step, y, x = np.nonzero(is_peak[1:-1] & ~ndimage.maximum_filter(near_nucleus, 7))
    below, score, above = (votes[step + offset, y, x] for offset in range(3))
    between = (above - below) / (2 * (2 * score - above - below) + 1e-9)  # a parabola's top
    radius = _RADII[1] * 2 ** ((step + between) / _STEPS)
    return np.stack([np.log(2 * radius * shrink), score, radius**2 / size.prod()])


def _votes(absorbed: Array, ignored: Array) -> Array:
    """[R, H, W] how much of a circle there is round each pixel, at each radius."""
    density = absorbed[..., 1] + absorbed[..., 2]
    down = ndimage.gaussian_filter(density, 0.7, order=(1, 0))
    across = ndimage.gaussian_filter(density, 0.7, order=(0, 1))
    strength = np.hypot(down, across)
    y, x = np.nonzero((strength > _FAINTEST_EDGE) & ~ignored)
    votes = np.zeros((len(_RADII), *density.shape), dtype=np.float32)
    if not len(y):
        return votes
    edge = strength[y, x]
    weight = np.minimum(edge / np.quantile(edge, 0.85), 1) ** 2
    height, width = density.shape
    for plane, radius in zip(votes, _RADII, strict=True):
        row = np.rint(y + radius * down[y, x] / edge).astype(int)
        column = np.rint(x + radius * across[y, x] / edge).astype(int)
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        counts = np.bincount((row * width + column)[inside], weight[inside], plane.size)
        spread = 0.17 * radius  # red cells are not quite round
        smooth = ndimage.gaussian_filter(counts.reshape(plane.shape), spread, truncate=2.5)
        plane[:] = smooth * spread**2 / radius / 1.5
    return votes
