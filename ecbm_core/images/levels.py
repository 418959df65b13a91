"""Which numbers of a deep image are black and white, and whether a picture has come out flat.

Every range here leaves out the most extreme pixels, so that a few hot or dead ones decide nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

FLAT = (
    "is almost all one shade, so there is little to see in it. If that is wrong, export it again "
    "with another window or more contrast."
)

_EXTREME_SHARE = 0.002  # of the pixels, at each end
_MOST_SAMPLES = 1_000_000
_USUAL_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_RARE_WHITES = (2**9 - 1, 2**11 - 1, 2**13 - 1, 2**15 - 1)  # believed only if they are reached
_OVERSHOOT = 0.02  # of the scale, that whole numbers may lie beyond it
_FLOAT_OVERSHOOT = 0.1  # resampling and sharpening leave more
_NARROW_GREY = 1 / 3  # of the scale; a narrower range is stretched
_NARROW_COLOUR = 1 / 10  # less, since stretching changes hues
_FLAT_LEVELS = 12  # of 255
_JUDGED_AT = 128  # pixels a side


class Range(NamedTuple):
    low: float
    high: float


def range_of(values: NDArray[Any]) -> Range:
    """Of the finite values, less the extreme few."""
    if values.ndim > 1:  # thinned along each side, so that no channel or column is favoured
        step = max(1, int((values.size / _MOST_SAMPLES) ** 0.5))
        values = values[::step, ::step]
    finite = values[np.isfinite(values)]
    if not finite.size:
        return Range(0, 0)
    extreme = round(finite.size * _EXTREME_SHARE + 0.45)  # at least one, from 26 pixels on
    ordered = np.partition(finite, [extreme, -1 - extreme])
    return Range(float(ordered[extreme]), float(ordered[-1 - extreme]))


def to_bytes_range(values: NDArray[Any], low: float, high: float) -> Image.Image:
    """An 8-bit image in which `low` is black and `high` is white."""
    gain = 255 / (high - low) if high > low else 0
    with np.errstate(all="ignore"):
        scaled = (values.astype(np.float32) - low) * gain
    return Image.fromarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8))


def _scale_of(values: NDArray[Any]) -> Range:
    """Black and white, for a file that doesn't say. Cameras put 10, 12 or 14 bits into 16, so white
    is the top of the least depth that holds the pixels. If they fit none, or use only a narrow
    band of it, their own range is taken."""
    used = range_of(values)
    is_float = values.dtype.kind == "f"
    overshoot = _FLOAT_OVERSHOOT if is_float else _OVERSHOOT
    reached = [white for white in _RARE_WHITES if abs(used.high / white - 1) < _OVERSHOOT]
    whites = [*_USUAL_WHITES, *reached, *([1] if is_float else [])]
    holding = [white for white in whites if used.high <= white * (1 + overshoot)]
    if not holding or used.low < -overshoot * min(holding):
        return used
    white = min(holding)
    is_8_bit = white == 255 and not is_float
    narrow = _NARROW_COLOUR if values.ndim == 3 else _NARROW_GREY
    is_narrow = 0 < used.high - used.low < narrow * white
    return used if is_narrow and not is_8_bit else Range(0, white)


def to_8_bits(values: NDArray[Any]) -> Image.Image:
    """Grey [H, W] or colour [H, W, 3] of any depth. The channels share one scale."""
    if values.dtype == np.uint8:
        return Image.fromarray(values)
    return to_bytes_range(values, *_scale_of(values))


def is_flat(image: Image.Image) -> bool:
    """Whether an 8-bit picture is all but one shade."""
    size = min(image.width, _JUDGED_AT), min(image.height, _JUDGED_AT)
    for channel in image.resize(size, Image.Resampling.NEAREST).split():
        low, high = range_of(np.asarray(channel))
        if high - low >= _FLAT_LEVELS:
            return False
    return True
