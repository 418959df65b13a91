"""Any image file -> upright 8-bit RGB without metadata. Upload, training and display share this.

A deep image becomes such a picture through the display scale of its kind, if one is given.
"""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ecbm_core.errors import ImageError
from ecbm_core.images import levels
from ecbm_core.images.colours import changes_colours, to_rgb
from ecbm_core.images.deep import DeepImage, from_samples
from ecbm_core.images.formats import FORMATS, format_of, is_dicom, may_be_deep
from ecbm_core.images.levels import Scales, Span
from ecbm_core.images.limits import check_bytes, check_pixels, read_bytes, too_many_pixels
from ecbm_core.storage.folders import readable_name

_MOST_FILES, _MOST_FRAMES = 300, 16  # that are read to find a scale for all
_PNG_EXIF = b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp"

ImageSource = str | Path | bytes | Image.Image
T = TypeVar("T")

# Pillow warns below our own limit on pixels, and about metadata that is dropped anyway.
warnings.filterwarnings("ignore", module=r"PIL\.")


class DecodedImage(NamedTuple):
    picture: Image.Image
    deep: DeepImage | None  # its values, if the picture can't hold them


def open_image(
    source: ImageSource, *, name: str | None = None, frame: int = 0, scales: Scales = ()
) -> Image.Image:
    """Decode a path, bytes or a PIL image. The format is known by content.

    `frame` picks one of a file's frames, counting from 0.
    """
    return decode(source, name=name, frame=frame, scales=scales).picture


def decode(
    source: ImageSource, *, name: str | None = None, frame: int = 0, scales: Scales = ()
) -> DecodedImage:
    """As `open_image`, with the values of a deep image."""
    if isinstance(source, str | Path):
        name = name or readable_name(Path(source).name)
        source = read_bytes(source)
    name = name or "The image"
    with _explained(name):
        image = (
            _of_pillow(source) if isinstance(source, Image.Image) else _read(source, name, frame)
        )
        check_pixels(*image.size, name)
        if isinstance(image, DeepImage):
            if not changes_colours(image.profile, "L" if image.channels == 1 else "RGB"):
                image = replace(image, profile=None)  # it may name the device
            return DecodedImage(to_rgb(image.drawn(levels.scale_among(scales, image.kind))), image)
        if image is source:
            return DecodedImage(to_rgb(ImageOps.exif_transpose(image)), None)
        ImageOps.exif_transpose(image, in_place=True)  # a copy of a large image is 400 MB
        return DecodedImage(to_rgb(image), None)


def _of_pillow(image: Image.Image) -> DeepImage | Image.Image:
    if not image.mode.startswith(("I", "F")):
        return image
    return from_samples(np.asarray(ImageOps.exif_transpose(image))[..., None], has_alpha=False)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels(name) from error
    except Image.UnidentifiedImageError as error:
        raise _unknown_format(name) from error
    except Exception as error:  # decoders raise nearly anything on damaged input
        raise ImageError(f"{name} is truncated or damaged. Copy or export it again.") from error


def open_frames(
    source: ImageSource, *, name: str | None = None, scales: Scales = ()
) -> Iterator[Image.Image]:
    """Decode each frame of a file in turn, all on one scale. A PIL image is one frame."""
    if isinstance(source, str | Path):
        name = name or readable_name(Path(source).name)
        source = read_bytes(source)
    frames = count_frames(source) if isinstance(source, bytes) else 1
    if isinstance(source, bytes) and frames > 1 and may_be_deep(source[:4096]):
        scales = levels.merged(scales, levels.shared_scales(_spans_in(source)))
    for frame in range(frames):
        yield open_image(source, name=name, frame=frame, scales=scales)


def scales_for(files: Iterable[Path], known: Scales = ()) -> Scales:
    """Return the `known` scales, and one for each other kind of deep image among these files. A
    file that can't be read is passed over."""
    deep = sorted(filter(_may_be_deep, set(files)))
    spans = (span for path in _spread(deep, _MOST_FILES) for span in _spans_of(path))
    return levels.merged(known, levels.shared_scales(spans))


def _spread(items: Sequence[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def _may_be_deep(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return may_be_deep(file.read(4096))
    return False


def _spans_of(path: Path) -> list[Span]:
    with suppress(ImageError):
        return _spans_in(read_bytes(path))
    return []


def _spans_in(content: bytes) -> list[Span]:
    spans = []
    with suppress(ImageError), _explained(""):
        for frame in _spread(range(count_frames(content)), _MOST_FRAMES):
            image = _read(content, "", frame)
            if not isinstance(image, DeepImage):
                break
            check_pixels(*image.size, "")
            spans.append(image.span)
    return spans


def with_opacity(content: bytes) -> Image.Image | None:
    """Decode a file that `open_image` can read as upright RGBA. None if it is wholly opaque."""
    if not _may_be_transparent(content):
        return None
    image = _read(content, "The image", 0)
    if isinstance(image, DeepImage):
        image = image.drawn()
    if not image.has_transparency_data:
        return None
    image = ImageOps.exif_transpose(image).convert("RGBA")
    return None if image.getchannel("A").getextrema() == (255, 255) else image


def _may_be_transparent(content: bytes) -> bool:
    if is_dicom(content) or content.startswith(b"\xff\xd8"):
        return False
    if content.startswith(b"\x89PNG"):  # by its colour type, or a chunk before its pixels
        return content[25:26] in (b"\x04", b"\x06") or b"tRNS" in content[: content.find(b"IDAT")]
    return True


def count_frames(content: bytes) -> int:
    """How many frames there are to pick from; 1 for a file that can't be read."""
    file_format = format_of(content)
    try:
        return max(1, file_format.count_frames(content)) if file_format else 1
    except Exception:
        return 1


def orientation_of(content: bytes) -> int:
    """Return the EXIF orientation by which a file is turned when it is decoded; 1 if it is not."""
    orientation = 1
    with suppress(Exception):  # it is of another format, or decoding names the damage
        if content.startswith((b"II", b"MM")) and not is_dicom(content):
            import tifffile

            with tifffile.TiffFile(io.BytesIO(content)) as file:
                orientation = int(file.pages.first.tags.valueof("Orientation", 1))
        # Pillow would decode a whole PNG to find that it has no EXIF.
        elif not content.startswith(b"\x89PNG") or any(mark in content for mark in _PNG_EXIF):
            with Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "WEBP"]) as image:
                orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return orientation if orientation in range(2, 9) else 1


def decoding_of(content: bytes) -> int:
    """Which decoding gives this file's pixels. When they change for a kind of file, raise it for
    that kind: what was stored from an earlier one is then made again."""
    if content.startswith((b"II", b"MM")) and not is_dicom(content):
        return 5
    if _may_be_transparent(content):
        return 3
    if content.startswith(b"\xff\xd8") and not is_dicom(content):
        is_plain = b"ICC_PROFILE" not in content
    elif content.startswith(b"\x89PNG"):
        is_plain = content[24:25] != b"\x10" and b"iCCP" not in content  # 16 bits, or a profile
    else:
        is_plain = False
    return 1 if is_plain else 2


def _unknown_format(name: str) -> ImageError:
    *others, last = (each.name for each in (*FORMATS[1:], FORMATS[0]))  # the commonest first
    return ImageError(
        f"{name} is not an image that ECBM can read. Use {', '.join(others)} or {last}."
    )


def _read(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    if not content:
        raise ImageError(f"{name} is empty (0 bytes). Copy or export it again.")
    check_bytes(len(content), name)
    if frame:
        frames = count_frames(content)
        if not 0 <= frame < frames:
            raise ImageError(f"{name} has no frame {frame + 1}: it has {frames}.")
    file_format = format_of(content)
    if file_format is None:
        raise _unknown_format(name)
    return file_format.read(content, name, frame)
