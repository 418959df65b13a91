"""Any depth and colour model -> 8-bit sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ecbm_core.images.levels import to_8_bits, to_bytes_range

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_JUDGED_AT = 256  # pixels a side
_DARK = 48  # of 255
_GREY = 8  # the most by which the channels of a grey pixel differ
_MOST_MARKED = 0.05  # the share of a grey scan that coloured calipers and labels may cover


def from_samples(samples: NDArray[Any], *, has_alpha: bool) -> Image.Image:
    """[H, W, S] grey or RGB samples of any depth, and after them perhaps the opacity."""
    colours = samples[..., :-1] if has_alpha else samples
    image = to_8_bits(colours[..., :3] if colours.shape[2] >= 3 else colours[..., 0])
    if has_alpha:
        opaque = 1 if samples.dtype.kind == "f" else 2 ** int(samples[..., -1].max()).bit_length()
        alpha = to_bytes_range(samples[..., -1], 0, max(1, opaque - 1))
        image.putalpha(alpha if samples.dtype != np.uint8 else Image.fromarray(samples[..., -1]))
    return image


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None if the profile is sRGB already, is damaged, or is for another kind of image."""
    from PIL import ImageCms

    try:
        own = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(own).startswith("sRGB"):
            return None
        srgb = ImageCms.createProfile("sRGB")
        # Without littleCMS's cache of the last pixel, threads can share it.
        return ImageCms.buildTransform(own, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except ImageCms.PyCMSError:
        return None


def changes_colours(profile: bytes | None, mode: str) -> bool:
    """Return whether a profile makes a difference to an RGB, grey or CMYK image."""
    return bool(profile and _transform(profile, mode))


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    mode = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
    transform = _transform(profile, mode)
    if transform is None:
        return image
    converted = transform.apply(image if image.mode == mode else image.convert(mode))
    if image.has_transparency_data:
        converted.putalpha(image.convert("RGBA").getchannel("A"))
    return converted


def _backdrop(image: Image.Image) -> str:
    """Choose what shows through the transparent parts of an RGBA image.

    It is black behind a grey picture, as it is round a scan. It is white behind a picture in
    colour, and behind a black drawing, which black would hide.
    """
    size = min(image.width, _JUDGED_AT), min(image.height, _JUDGED_AT)
    pixels = np.asarray(image.resize(size, Image.Resampling.NEAREST))
    visible = pixels[pixels[..., 3] > 0, :3]
    grey = visible[np.ptp(visible, axis=1) <= _GREY]
    if len(grey) <= (1 - _MOST_MARKED) * len(visible):
        return "white"
    return "white" if np.quantile(grey, 0.99) < _DARK else "black"


def to_rgb(image: Image.Image) -> Image.Image:
    """Fill in what is transparent, and drop the metadata. It may change `image`."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = to_8_bits(np.asarray(image))
    if profile:
        image = _through_profile(image, profile)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image
