"""TIFF, as cameras, microscopes, ImageJ and NumPy write it."""

import io
import logging
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ecbm_core.images import deep
from ecbm_core.images.deep import Coding, DeepImage
from ecbm_core.images.limits import check_pixels, check_samples
from ecbm_core.storage.recent import Recent

logging.getLogger("tifffile").disabled = True  # it logs what it finds in a damaged file

_OF_INTENSITIES = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_SURELY_CHANNELS = 4  # more may be slices, unless the file calls itself a composite
_FRAMES = Recent[NDArray[np.int_]](2)


def _frames(file: tifffile.TiffFile) -> NDArray[np.int_]:
    """[frames, channels] the pages that make each frame. ImageJ and OME give a channel a page."""
    pages = np.arange(len(file.pages))
    if len(pages) == 1:
        return pages[:, None]
    if not (file.is_imagej or file.is_ome):
        return pages[:, None][[0, *_full_sized(file)]]
    series = file.series[0]
    outer = series.shape[: -len(series.keyframe.shape)]
    axis = series.axes[: len(outer)].find("C")
    is_composite = (file.imagej_metadata or {}).get("mode") == "composite"
    most = len(deep.COLOURS) if is_composite else _SURELY_CHANNELS
    is_grey = series.keyframe.samplesperpixel == 1
    if axis < 0 or outer[axis] > most or not is_grey or np.prod(outer) > len(pages):
        return pages[:, None]
    stacked = pages[: np.prod(outer)].reshape(outer)
    return np.moveaxis(stacked, axis, -1).reshape(-1, outer[axis])


def _frames_in(content: bytes, file: tifffile.TiffFile) -> NDArray[np.int_]:
    """Return `_frames`, which reads every page's tags, once for all the frames of a file."""
    key = len(content), hash(content)
    known = _FRAMES.get(key)
    return _FRAMES.put(key, _frames(file)) if known is None else known


def _full_sized(file: tifffile.TiffFile) -> list[int]:
    """Return the pages after the first, less thumbnails and the lower levels of a pyramid."""
    return [n for n, page in enumerate(file.pages) if n and not page.aspage().is_reduced]


def count_frames(content: bytes) -> int:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        return len(_frames_in(content, file))


def decode(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    if content.endswith(deep.ENDING):
        return deep.from_file(content, name)
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        numbers = _frames_in(content, file)[frame].tolist()
        pages = [file.pages[number].aspage() for number in numbers]
        first = pages[0]
        check_pixels(first.imagewidth, first.imagelength, name)
        check_samples(sum(page.size + int(np.prod(page.chunks)) for page in pages), name)
        image: DeepImage | Image.Image
        if len(pages) > 1:
            image = _composite([page.asarray() for page in pages], file.imagej_metadata or {})
        elif first.photometric in _OF_INTENSITIES and first.bitspersample >= 8:
            image = _intensities(first)
        else:  # Pillow has modes for palettes, inks, YCbCr, Lab and single bits
            image = Image.open(io.BytesIO(content), formats=["TIFF"])
            image.seek(numbers[0])
            return image
        orientation = int(first.tags.valueof("Orientation", 1))
        if isinstance(image, DeepImage):
            return replace(image, profile=first.iccprofile).upright(orientation)
        image.info["icc_profile"] = first.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = orientation
        return image


def _intensities(page: tifffile.TiffPage) -> DeepImage | Image.Image:
    planes = page.asarray(squeeze=False)[:, 0]  # [S, H, W, 1] or [1, H, W, S]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    has_alpha = samples.shape[2] in (2, 4) and any(each in _ALPHA for each in page.extrasamples)
    image = deep.from_samples(samples, has_alpha=has_alpha)
    if page.photometric != PHOTOMETRIC.MINISWHITE or samples.shape[2] > 1:
        return image
    if isinstance(image, DeepImage):
        return replace(image, coding=Coding(is_inverted=True))
    return ImageOps.invert(image)


def _composite(channels: list[NDArray[Any]], imagej: dict[str, Any]) -> DeepImage:
    """Return the channels, each with the colour that ImageJ gave it."""
    tables = np.array(imagej.get("LUTs", []))
    has_colours = tables.shape == (len(channels), 3, 256)
    colours = (tables[:, :, -1] / 255).tolist() if has_colours else ()
    return DeepImage(np.dstack(channels), Coding(colours=colours))
