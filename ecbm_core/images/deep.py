"""An image whose values an 8-bit RGB picture can't hold: more bits, or channels of its own.

It is stored as a plain TIFF of those values. The description holds its `Coding` and its `Summary`,
and nothing else of the file that it came from. A checksum and `ENDING` follow the last byte.
"""

import io
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pydantic import Field

from ecbm_core.images import levels
from ecbm_core.images.levels import DisplayScale, Range, Span, Window
from ecbm_core.images.limits import check_pixels, check_samples
from ecbm_core.schema import Spec
from ecbm_core.storage.recent import cached_property

ENDING = b"ECBMDEEP"
Colour = tuple[float, float, float]
# ImageJ's colours for the channels of a composite. The first three make an RGB picture.
COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
# By EXIF orientation: whether to swap the axes, and then the step along the rows and the columns.
_UPRIGHT = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


class Coding(Spec):
    """What a file says about drawing its values."""

    slope: float = 1  # this and `intercept` give the values their unit, such as Hounsfield's
    intercept: float = 0
    windows: tuple[Window, ...] = ()
    padding: tuple[float, float] | None = None  # the values that lie outside the field of view
    is_inverted: bool = False  # the lowest value is white
    is_scan: bool = False  # so its depth says nothing about what is white
    is_ct: bool = False  # so a value means the same in every file
    is_rgb: bool = False
    has_alpha: bool = False  # in the last sample
    colours: tuple[Colour, ...] = ()  # of the channels, if not `COLOURS`
    size: tuple[int, int] | None = None  # at which oblong pixels are square


class Summary(Spec):
    """What is known of a stored image without reading its values."""

    coding: Coding
    size: tuple[int, int]  # as it is shown
    channels: int = Field(ge=1)
    own: Window  # by which it is shown where no scale applies
    extent: tuple[float, float]  # its lowest and its highest value
    span: Span

    @property
    def colours(self) -> tuple[Colour, ...]:
        return _colours(self.coding, self.channels)


def _colours(coding: Coding, channels: int) -> tuple[Colour, ...]:
    if channels == 1:
        return ((1, 1, 1),)
    usual = tuple(COLOURS[channel % len(COLOURS)] for channel in range(channels))
    return coding.colours if len(coding.colours) == channels else usual


@dataclass(frozen=True, eq=False)
class DeepImage:
    values: NDArray[Any]  # [H, W, samples], as the file holds them
    coding: Coding = Coding()  # noqa: RUF009
    profile: bytes | None = None  # ICC

    @property
    def channels(self) -> int:
        return self.values.shape[2] - self.coding.has_alpha

    @property
    def size(self) -> tuple[int, int]:
        return self.coding.size or (self.values.shape[1], self.values.shape[0])

    @property
    def kind(self) -> str:
        """Images of one kind have values that can be compared, and so share a display scale."""
        if self.coding.is_ct:
            return levels.CT
        if self.coding.windows:
            return levels.WINDOWED
        several = "colour" if self.coding.is_rgb else f"{self.channels} channels"
        name = "grey" if self.channels == 1 else several
        depth = {"f": ", floating point", "u": ", 8 bits" * (self.values.itemsize == 1)}
        return name + depth.get(self.values.dtype.kind, "")

    def upright(self, orientation: int) -> "DeepImage":
        """Return it turned as an EXIF orientation asks."""
        swaps, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
        values = self.values.swapaxes(0, 1) if swaps else self.values
        return replace(self, values=values[::down, ::across])

    def is_same(self, other: "DeepImage") -> bool:
        has_same_values = np.array_equal(self.values, other.values, equal_nan=True)
        return has_same_values and self.coding == other.coding

    def _measured(self, step: int = 1) -> NDArray[Any]:
        """Return the channels in their unit, at every `step`th row and column."""
        values, coding = self.values[::step, ::step, : self.channels], self.coding
        if (coding.slope, coding.intercept) == (1, 0):
            return values
        return values * np.float32(coding.slope) + np.float32(coding.intercept)

    def _is_padding(self) -> NDArray[np.bool_] | None:
        if self.coding.padding is None:
            return None
        (low, high), first = self.coding.padding, self.values[..., 0]
        found = (low <= first) & (first <= high)
        return found if found.any() and not found.all() else None

    @cached_property
    def _used(self) -> Range:
        values, is_padding = self._measured(), self._is_padding()
        return levels.range_of(values if is_padding is None else values[~is_padding])

    @cached_property
    def _extent(self) -> Range:
        finite = (values := self._measured())[np.isfinite(values)]
        return Range(float(finite.min()), float(finite.max())) if finite.size else Range(0, 0)

    @cached_property
    def own_window(self) -> Window:
        """The file's first window if that shows anything, or else one from its values alone."""
        if not self.coding.is_scan:
            return levels.window_for(self._used, self._span_of(self._used))
        first = next(iter(self.coding.windows), None)
        step = max(1, min(self.values.shape[:2]) // 256)
        if first and not levels.is_flat(Image.fromarray(first.of(self._measured(step)[..., 0]))):
            return first
        # If all but a few pixels are alike, those few are the picture.
        low, high = self._used if self._used.low < self._used.high else self._extent
        return first if first and low == high else Window(low=low, high=high)

    def _span_of(self, used: Range, *, is_window: bool = False) -> Span:
        return Span(
            kind=self.kind,
            channels=self.channels,
            low=used.low,
            high=used.high,
            is_float=self._measured(max(self.values.shape)).dtype.kind == "f",
            is_window=is_window,
        )

    @cached_property
    def span(self) -> Span:
        """What a scale that it shares with other images should cover."""
        if self.coding.windows and (own := self.own_window) == self.coding.windows[0]:
            return self._span_of(Range(own.low, own.high), is_window=True)
        peak = levels.peak_of(self._measured()) if self._is_padding() is None else -np.inf
        return self._span_of(Range(self._used.low, max(self._used.high, peak)))

    def drawn(self, scale: DisplayScale | None = None) -> Image.Image:
        """Return an 8-bit picture, which may still have a profile or be transparent."""
        values, coding = self._measured(), self.coding
        fits = scale is not None and len(scale.channels) == self.channels
        windows = scale.channels if scale and fits else [self.own_window] * self.channels
        planes = [window.of(values[..., channel]) for channel, window in enumerate(windows)]
        if self.channels == 1:
            image = Image.fromarray(planes[0])
        elif coding.is_rgb:
            image = Image.fromarray(np.dstack(planes))
        else:
            added = np.dstack(planes) @ np.array(_colours(coding, self.channels), np.float32)
            image = Image.fromarray(added.clip(0, 255).round().astype(np.uint8))
        if coding.is_inverted:
            image = ImageOps.invert(image)
        if (is_padding := self._is_padding()) is not None:
            image.paste(0, mask=Image.fromarray(is_padding))
        if coding.has_alpha:
            opacity = self.values[..., -1]
            image.putalpha(levels.to_bytes_range(opacity, 0, float(opacity.max())))
        if image.size != self.size:
            image = image.resize(self.size, Image.Resampling.BICUBIC)
        image.info["icc_profile"] = self.profile
        return image

    def as_file(self) -> bytes:
        import tifffile

        summary = Summary(
            coding=self.coding,
            size=self.size,
            channels=self.channels,
            own=self.own_window,
            extent=self._extent,
            span=self.span,
        )
        samples = self.values.shape[2]
        tifffile.imwrite(
            file := io.BytesIO(),
            self.values if samples > 1 else self.values[..., 0],
            photometric="rgb" if self.coding.is_rgb else "minisblack",
            planarconfig="contig" if samples > 1 else None,
            compression="zlib",
            compressionargs={"level": 1},
            predictor=self.values.dtype.kind != "f" and self.values.itemsize <= 4,
            description=summary.model_dump_json(exclude_defaults=True),
            iccprofile=self.profile,
            metadata=None,
            software=False,
        )
        return file.getvalue() + zlib.crc32(file.getvalue()).to_bytes(4) + ENDING


def _is_opacity(plane: NDArray[Any]) -> bool:
    """Tell it from a last channel, which writers mark as opacity unless they are told otherwise.
    Most of what is visible at all is wholly opaque."""
    top = float(plane.max())
    is_full = top == 255 or (top == 1 and plane.dtype != np.uint8)
    is_full = is_full or (top > 255 and np.log2(top + 1).is_integer())
    return bool(is_full and 2 * np.count_nonzero(plane == top) > np.count_nonzero(plane))


def from_samples(samples: NDArray[Any], *, has_alpha: bool) -> DeepImage | Image.Image:
    """Return [H, W, S] samples of any depth as a picture if one can hold them."""
    count = samples.shape[2]
    has_alpha = has_alpha and _is_opacity(samples[..., -1])
    if samples.dtype == np.uint8 and count - has_alpha in (1, 3):
        return Image.fromarray(samples[..., 0] if count == 1 else samples)
    return DeepImage(samples, Coding(is_rgb=count - has_alpha == 3, has_alpha=has_alpha))


def is_stored(content: bytes) -> bool:
    """Return whether `DeepImage.as_file` wrote this, and no byte has changed."""
    if not content.endswith(ENDING):
        return False
    end = len(content) - len(ENDING) - 4
    return zlib.crc32(memoryview(content)[:end]).to_bytes(4) == content[end : end + 4]


def from_file(content: bytes, name: str) -> DeepImage:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        coding = Summary.model_validate_json(page.description).coding
        check_pixels(page.imagewidth, page.imagelength, name)
        check_samples(page.size + int(np.prod(page.chunks)), name)
        return DeepImage(page.asarray(squeeze=False)[0, 0], coding, page.iccprofile)


def summary_of(path: Path) -> Summary:
    """Read it from a stored file. Raise an OSError if that is damaged."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            return Summary.model_validate_json(file.pages.first.description)
    except Exception as error:  # tifffile raises nearly anything on a damaged header
        raise OSError("The header is damaged.") from error
