"""Which numbers of a deep image are black and white, and whether a picture has come out flat.

Every range here leaves out the most extreme pixels, so that a few hot or dead ones decide nothing.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from ecbm_core.schema import Spec

FLAT = (
    "is almost all one shade, so there is little to see in it. If that is wrong, export it again "
    "with another window or more contrast."
)
CT, WINDOWED = "CT", "windowed"  # kinds of deep image; the second is any other DICOM with a window

_OUTLYING_IMAGES = 0.05  # the share at each end that a shared scale need not cover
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


class Window(Spec):
    """The values that are black and white in one channel."""

    low: float
    high: float
    is_shown: bool = True
    curve: tuple[int, ...] = ()  # shades at even steps between the two, where it is not linear

    def of(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        if not self.is_shown:
            return np.zeros(values.shape, np.uint8)
        if not self.curve:
            return np.asarray(to_bytes_range(values, self.low, self.high))
        steps = np.linspace(self.low, self.high, len(self.curve))
        return np.interp(np.nan_to_num(values), steps, self.curve).round().astype(np.uint8)


class DisplayScale(Spec):
    """How all the deep images of one kind are shown, to people and to the backbone."""

    kind: str = Field(max_length=100)
    channels: tuple[Window, ...] = Field(min_length=1)


Scales = tuple[DisplayScale, ...]  # at most one for each kind


class Span(Spec):
    """The values that one deep image uses, or with `is_window` those that its file asks for."""

    kind: str
    channels: int
    low: float
    high: float
    is_float: bool = False
    is_window: bool = False


def scale_among(scales: Scales, kind: str) -> DisplayScale | None:
    return next((scale for scale in scales if scale.kind == kind), None)


def merged(*preferred_first: Iterable[DisplayScale]) -> Scales:
    """Return the first scale of each kind."""
    by_kind = {scale.kind: scale for scales in preferred_first[::-1] for scale in scales}
    return tuple(by_kind[kind] for kind in sorted(by_kind))


def digest_of(scales: Iterable[DisplayScale]) -> int:
    """Return a number that changes with the scales, and is 0 for none."""
    return zlib.crc32("".join(scale.model_dump_json() for scale in scales).encode())


def shared_scales(spans: Iterable[Span]) -> Scales:
    """Return one scale for each kind of these images.

    CT takes its files' commonest window. Other files that have a window keep their own, since their
    values mean something else in each.
    """
    by_kind = defaultdict(list)
    for span in spans:
        by_kind[span.kind].append(span)
    by_kind.pop(WINDOWED, None)
    return merged(
        DisplayScale(kind=kind, channels=(_shared_window(alike),) * alike[0].channels)
        for kind, alike in by_kind.items()
    )


def _shared_window(spans: list[Span]) -> Window:
    if asked := sorted((span.low, span.high) for span in spans if span.is_window):
        (((low, high), _),) = Counter(asked).most_common(1)
        return Window(low=low, high=high)
    low = np.quantile([span.low for span in spans], _OUTLYING_IMAGES, method="lower")
    high = np.quantile([span.high for span in spans], 1 - _OUTLYING_IMAGES, method="higher")
    return window_for(Range(float(low), float(high)), spans[0], is_shared=True)


def peak_of(values: NDArray[Any]) -> float:
    """Return the highest value that 2 × 2 pixels reach together, as a spot does and a hot pixel
    doesn't."""
    pairs = np.minimum(values[1:], values[:-1])
    squares = np.minimum(pairs[:, 1:], pairs[:, :-1])
    finite = squares[np.isfinite(squares)]
    return float(finite.max()) if finite.size else -np.inf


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


def window_for(used: Range, like: Span, *, is_shared: bool = False) -> Window:
    """Black and white, for files that don't say. Cameras put 10, 12 or 14 bits into 16, so white is
    the top of the least depth that holds the `used` values. If they fit none, or are only a narrow
    band of it, their own range is taken. A shared scale may have any odd depth."""
    overshoot = _FLOAT_OVERSHOOT if like.is_float else _OVERSHOOT
    reached = [
        white for white in _RARE_WHITES if is_shared or abs(used.high / white - 1) < _OVERSHOOT
    ]
    whites = [*_USUAL_WHITES, *reached, *([1] if like.is_float else [])]
    holding = [white for white in whites if used.high <= white * (1 + overshoot)]
    if holding and used.low >= -overshoot * min(holding):
        white = min(holding)
        is_8_bit = white == 255 and not like.is_float
        narrow = _NARROW_COLOUR if "colour" in like.kind else _NARROW_GREY
        if is_8_bit or not 0 < used.high - used.low < narrow * white:
            used = Range(0, white)
    return Window(low=used.low, high=used.high)


def is_flat(image: Image.Image) -> bool:
    """Whether an 8-bit picture is all but one shade."""
    size = min(image.width, _JUDGED_AT), min(image.height, _JUDGED_AT)
    for channel in image.resize(size, Image.Resampling.NEAREST).split():
        low, high = range_of(np.asarray(channel))
        if high - low >= _FLAT_LEVELS:
            return False
    return True
