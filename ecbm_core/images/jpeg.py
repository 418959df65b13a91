"""Taking the metadata out of a JPEG without decoding it, so that its pixels stay as they are."""

import io
import re
from collections.abc import Iterator

from PIL import ExifTags, Image

from ecbm_core.images.colours import changes_colours
from ecbm_core.images.formats import is_dicom

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # those that can't occur in compressed pixels
_SCAN, _JFIF, _EXIF, _ADOBE = 0xDA, 0xE0, 0xE1, 0xEE  # from JFIF on, segments hold metadata


def is_jpeg(content: bytes) -> bool:
    return content.startswith(_START) and not is_dicom(content)


def _segment(kind: int, payload: bytes) -> bytes:
    return bytes([0xFF, kind]) + (len(payload) + 2).to_bytes(2) + payload


def _segments(content: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield each segment's kind and payload, and for a scan the compressed pixels that follow it.
    Raise a ValueError if the image has no end."""
    found = _MARKER.search(content, len(_START))
    while found and found[0] != _END:
        kind, start = found[0][1], found.end()
        end = start + int.from_bytes(content[start : start + 2])
        found = _MARKER.search(content, end)
        pixels = content[end : found.start()] if found and kind == _SCAN else b""
        yield kind, content[start + 2 : end], pixels
    if not found:
        raise ValueError("no end of image")


def _orientation(image: Image.Image) -> int | None:
    """Return the EXIF orientation, or None if the image is upright as it is."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(2, 9) else None


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the size that an opened file has once it is turned upright, without decoding it."""
    is_on_its_side = image.format == "JPEG" and (_orientation(image) or 1) >= 5
    return (image.height, image.width) if is_on_its_side else image.size


def _has_own_colours(image: Image.Image) -> bool:
    return changes_colours(image.info.get("icc_profile"), image.mode)


def is_plain(content: bytes) -> bool:
    """Return whether every program draws this JPEG alike: it needs no turning and no conversion."""
    with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
        return image.mode != "CMYK" and not _orientation(image) and not _has_own_colours(image)


def without_metadata(content: bytes) -> bytes | None:
    """Return a JPEG's compressed pixels with only what is needed to draw them: its orientation,
    and a colour profile other than sRGB. Return None for any other file."""
    if not is_jpeg(content):
        return None
    try:
        with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
            orientation, needs_profile = _orientation(image), _has_own_colours(image)
        segments = list(_segments(content))
    except Exception:  # Pillow raises nearly anything on damaged metadata
        return None
    header, rest = [_START], []
    for kind, payload, pixels in segments:
        if kind == _JFIF and payload.startswith(b"JFIF\0"):
            header.append(_segment(kind, payload[:12] + b"\0\0"))  # with no thumbnail
        elif kind == _ADOBE and payload.startswith(b"Adobe"):  # it says how colours are coded
            rest.append(_segment(kind, payload[:12]))
        elif kind < _JFIF or (needs_profile and payload.startswith(b"ICC_PROFILE\0")):
            rest += [_segment(kind, payload), pixels]
    if orientation:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        header.append(_segment(_EXIF, exif.tobytes()))
    return b"".join([*header, *rest, _END])
