"""The image formats that ECBM reads. To add one, add a `Format` to `FORMATS`.

A format is known by a file's content. Its suffixes only help to spot the file names in a table.
Large libraries are imported when the first file needs them.
"""

import io
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import ExifTags, Image

from ecbm_core.images.deep import DeepImage, from_samples
from ecbm_core.images.limits import check_pixels

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


def _one_frame(content: bytes) -> int:
    return 1


@dataclass(frozen=True)
class Format:
    name: str  # as messages give it
    suffixes: tuple[str, ...]
    matches: Callable[[bytes], bool]  # given a file's content
    # Given its content, its name and a frame. A deep image is upright; a picture need not be.
    read: Callable[[bytes, str, int], DeepImage | Image.Image]
    count_frames: Callable[[bytes], int] = _one_frame


def _starts_with(*signatures: bytes) -> Callable[[bytes], bool]:
    return lambda content: content.startswith(signatures)


def _read_with_pillow(plugin: str, content: bytes, name: str, frame: int) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=[plugin])
    if frame:
        image.seek(frame)
    return image


def _count_with_pillow(plugin: str, content: bytes) -> int:
    return getattr(Image.open(io.BytesIO(content), formats=[plugin]), "n_frames", 1)


def _animated(name: str, matches: Callable[[bytes], bool]) -> Format:
    """Return a format that Pillow reads, and whose files may have several frames."""
    read = partial(_read_with_pillow, name.upper())
    count = partial(_count_with_pillow, name.upper())
    return Format(name, (name.lower(),), matches, read, count)


def _read_png(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    image = _read_with_pillow("PNG", content, name, frame)
    if content[24:25] != b"\x10":  # its depth
        return image
    check_pixels(*image.size, name)
    if frame or content[25:26] == b"\x00":  # grey
        samples = np.atleast_3d(np.asarray(image))
    else:
        import imagecodecs  # Pillow would keep only the top 8 bits

        samples = imagecodecs.png_decode(content)
    found = from_samples(samples, has_alpha=samples.shape[2] in (2, 4))
    if not isinstance(found, DeepImage):
        return image
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return replace(found, profile=image.info.get("icc_profile")).upright(orientation)


def _read_tiff(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    from ecbm_core.images.stacks import tiff

    return tiff.decode(content, name, frame)


def _count_tiff_frames(content: bytes) -> int:
    from ecbm_core.images.stacks import tiff

    return tiff.count_frames(content)


def _is_webp(content: bytes) -> bool:
    return content.startswith(b"RIFF") and content[8:12] == b"WEBP"


def _is_heic(content: bytes) -> bool:
    return content[4:8] == b"ftyp" and content[8:12] in _HEIF_BRANDS


def _read_heic(content: bytes, name: str, frame: int) -> Image.Image:
    from pi_heif import HeifImageFile

    return HeifImageFile(io.BytesIO(content))


def is_dicom(content: bytes) -> bool:
    """By its marker, or, without a preamble, by a first tag of group 0002 or 0008."""
    return content[128:132] == b"DICM" or content[:2] in (b"\x02\x00", b"\x08\x00")


def _read_dicom(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    from ecbm_core.images import dicom

    return dicom.decode(content, name, frame)


def _count_dicom_frames(content: bytes) -> int:
    from ecbm_core.images import dicom

    return dicom.count_frames(content)


def _start_of(content: bytes) -> bytes:
    """Return a file's first bytes, unpacked if it is gzipped."""
    if content.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(content[:4096], 348)
    return content[:348]


def is_nifti(content: bytes) -> bool:
    start = _start_of(content)
    return start[344:] == b"n+1\0" or start[4:8] == b"n+2\0"


def _read_nifti(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    from ecbm_core.images.stacks import nifti

    return nifti.decode(content, name, frame)


def _count_nifti_frames(content: bytes) -> int:
    from ecbm_core.images.stacks import nifti

    return nifti.count_frames(content)


def may_be_deep(start: bytes) -> bool:
    """Return False if a file's first 4,096 bytes show that it is an ordinary picture."""
    if start.startswith(b"\x89PNG"):
        return start[24:25] == b"\x10"
    return is_dicom(start) or start.startswith((b"II", b"MM")) or is_nifti(start)


# The first match wins. DICOM leads, since its preamble may imitate another format.
FORMATS = (
    Format("DICOM", ("dcm", "dicom"), is_dicom, _read_dicom, _count_dicom_frames),
    Format(
        "JPEG", ("jpg", "jpeg"), _starts_with(b"\xff\xd8\xff"), partial(_read_with_pillow, "JPEG")
    ),
    Format(
        "PNG", ("png",), _starts_with(b"\x89PNG"), _read_png, partial(_count_with_pillow, "PNG")
    ),
    Format("TIFF", ("tif", "tiff"), _starts_with(b"II", b"MM"), _read_tiff, _count_tiff_frames),
    Format("BMP", ("bmp",), _starts_with(b"BM"), partial(_read_with_pillow, "BMP")),
    _animated("WebP", _is_webp),
    _animated("GIF", _starts_with(b"GIF87a", b"GIF89a")),
    Format("HEIC", ("heic", "heif"), _is_heic, _read_heic),
    Format("NIfTI", ("nii", "nii.gz"), is_nifti, _read_nifti, _count_nifti_frames),
)
SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
IMAGE_NAME = re.compile(rf"\.({'|'.join(map(re.escape, SUFFIXES))})$", re.IGNORECASE)


def format_of(content: bytes) -> Format | None:
    return next((each for each in FORMATS if each.matches(content)), None)
