"""Masks that number their classes or their objects, read from their own values.

Such a file looks black, or loses neighbouring numbers, once it is decoded as a picture. Here each
number gets a colour of its own, so that the result is stored and read as any other mask, and the
numbers can be had back.
"""

import io
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

_TOO_DARK = 48  # a lower value was not drawn to be seen
_FLAT_SHARE = 0.6  # of the numbered pixels are as their neighbour, both across and down
_FIRST_COLOUR = 0x650000  # a red that is neither dark nor bright; the others count up from it
_MOST_NUMBERS = 0xFFFF
IGNORED_COLOUR = _FIRST_COLOUR + _MOST_NUMBERS


class LabelImage(NamedTuple):
    image: Image.Image  # RGB
    is_invisible: bool  # as a picture it would be black
    ignored: int | None  # the value that marks what is to be ignored, and gives no region


def is_numbered(colours: NDArray[Any]) -> bool:
    """Whether these [H, W] colours are those that `as_label_image` gives."""
    return bool(colours.any() and ((colours == 0) | (colours >> 16 == _FIRST_COLOUR >> 16)).all())


def numbers_in(mask: Image.Image) -> Image.Image | None:
    """Return a stored label image's own numbers, in 8 bits if they fit, and else in 16. What is to
    be ignored has the highest value of those. Return None for any other mask."""
    pixels = np.asarray(mask.convert("RGB")).astype(np.int32)
    colours = pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]
    if not is_numbered(colours):
        return None
    numbers, is_ignored = colours & _MOST_NUMBERS, colours == IGNORED_COLOUR
    is_small = numbers[~is_ignored].max() < 256 - is_ignored.any()
    return Image.fromarray(numbers.astype(np.uint8 if is_small else np.uint16))


def border_of(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _own_values(image: Image.Image, content: bytes, frame: int) -> tuple[NDArray[Any], bool] | None:
    """Return [H, W] a file's single channel, and whether it indexes a palette."""
    try:
        with Image.open(io.BytesIO(content), formats=["PNG", "TIFF", "GIF", "BMP"]) as file:
            file.seek(frame)
            if file.mode == "P" or file.mode.startswith(("I", "F")):
                values = np.asarray(ImageOps.exif_transpose(file))
                if values.shape[::-1] == image.size:
                    return values, file.mode == "P"
    except Exception:  # it was decoded by another library, as 64 bits are
        if content.startswith((b"II", b"MM")):
            import tifffile

            with suppress(Exception):  # then its decoded picture has to do
                values = np.squeeze(tifffile.imread(io.BytesIO(content), key=frame))
                if values.shape[::-1] == image.size:
                    return values, False
    red, green, blue = (np.asarray(channel) for channel in image.split())
    return (red, False) if np.array_equal(red, green) and np.array_equal(red, blue) else None


def _is_patchy(values: NDArray[Any], where: NDArray[np.bool_]) -> bool:
    across = (values[:, 1:] == values[:, :-1])[where[:, 1:]]
    down = (values[1:] == values[:-1])[where[1:]]
    return all(each.size and each.mean() >= _FLAT_SHARE for each in (across, down))


def as_label_image(image: Image.Image, content: bytes, frame: int = 0) -> LabelImage | None:
    """Return a file's numbered patches; None if it has none, or only white ones on black.

    `image` is that frame of the `content`, as `open_image` decodes it.
    """
    own = _own_values(image, content, frame)
    if own is None:
        return None
    values, has_palette = own
    is_inner = (values != 0) & (values != 255)  # an edge's blur or a JPEG's noise is not patchy
    if values.all() or not _is_patchy(values, is_inner):
        return None
    numbers = np.unique(values[values != 0])
    if len(numbers) >= _MOST_NUMBERS or (numbers != np.round(numbers)).any():
        return None
    usual = numbers[(numbers > 0) & (numbers != 255) & (numbers != 65535)]
    if not len(usual):
        return None
    are_indices = has_palette or usual[-1] < _TOO_DARK or usual[-1] <= 2 * len(usual)
    border = border_of(values)
    is_on_other_ground = (border == 0).mean() < (
        np.unique(border, return_counts=True)[1].max() / len(border)
    )
    if is_on_other_ground and (not are_indices or (has_palette and _ink_of(image, values) > 0)):
        return None  # its colours tell the ground better than its numbers do
    ignored, is_ignored = None, np.zeros(values.shape, bool)
    for extreme in (-1, 255, 65535):
        if are_indices and extreme in numbers and not 0 < extreme <= usual[-1] + 1:
            ignored = extreme
            is_ignored |= values == extreme
    numbers = np.unique(values[(values != 0) & ~is_ignored])
    can_be_kept = numbers[0] > 0 and numbers[-1] < _MOST_NUMBERS
    kept = values.astype(np.int32) if can_be_kept else 1 + np.searchsorted(numbers, values)
    colours = np.select([is_ignored, values != 0], [IGNORED_COLOUR, _FIRST_COLOUR + kept])
    channels = np.stack([colours >> 16, colours >> 8 & 255, colours & 255], axis=-1)
    is_invisible = not (has_palette or is_on_other_ground) and usual[-1] < _TOO_DARK
    return LabelImage(Image.fromarray(channels.astype(np.uint8)), bool(is_invisible), ignored)


def _ink_of(image: Image.Image, values: NDArray[Any]) -> int:
    """Return how bright the palette's first colour is."""
    return int(np.asarray(image)[values == 0][0].max())
