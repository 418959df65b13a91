"""Any colour model -> 8-bit sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_JUDGED_AT = 256  # pixels a side
_DARK = 48  # of 255
_GREY = 8  # the most by which the channels of a grey pixel differ
_MOST_MARKED = 0.05  # the share of a grey scan that coloured calipers and labels may cover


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
    if profile:
        image = _through_profile(image, profile)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image
