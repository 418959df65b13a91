"""Any image file -> upright 8-bit RGB without metadata. Upload, training and display share this."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageOps

from ecbm_core.errors import ImageError
from ecbm_core.images.colours import to_rgb
from ecbm_core.images.formats import FORMATS, format_of, is_dicom
from ecbm_core.images.limits import check_bytes, check_pixels, read_bytes, too_many_pixels
from ecbm_core.storage.folders import readable_name

ImageSource = str | Path | bytes | Image.Image

# Pillow warns below our own limit on pixels, and about metadata that is dropped anyway.
warnings.filterwarnings("ignore", module=r"PIL\.")


def open_image(source: ImageSource, *, name: str | None = None, frame: int = 0) -> Image.Image:
    """Decode a path, bytes or a PIL image. The format is known by content.

    `frame` picks one of a file's frames, counting from 0.
    """
    if isinstance(source, str | Path):
        name = name or readable_name(Path(source).name)
        source = read_bytes(source)
    name = name or "The image"
    try:
        image = source if isinstance(source, Image.Image) else _decode(source, name, frame)
        check_pixels(*image.size, name)
        if image is source:
            return to_rgb(ImageOps.exif_transpose(image))
        ImageOps.exif_transpose(image, in_place=True)  # a copy of a large image is 400 MB
        return to_rgb(image)
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels(name) from error
    except Image.UnidentifiedImageError as error:
        raise _unknown_format(name) from error
    except Exception as error:  # decoders raise nearly anything on damaged input
        raise ImageError(f"{name} is truncated or damaged. Copy or export it again.") from error


def open_frames(source: ImageSource, *, name: str | None = None) -> Iterator[Image.Image]:
    """Decode each frame of a file in turn. A PIL image is one frame."""
    if isinstance(source, str | Path):
        name = name or readable_name(Path(source).name)
        source = read_bytes(source)
    for frame in range(count_frames(source) if isinstance(source, bytes) else 1):
        yield open_image(source, name=name, frame=frame)


def with_opacity(content: bytes) -> Image.Image | None:
    """Decode a file that `open_image` can read as upright RGBA. None if it is wholly opaque."""
    if not _may_be_transparent(content):
        return None
    image = _decode(content, "The image", 0)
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


def decoding_of(content: bytes) -> int:
    """Which decoding gives this file's pixels. When they change for a kind of file, raise it for
    that kind: what was stored from an earlier one is then made again."""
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


def _decode(content: bytes, name: str, frame: int) -> Image.Image:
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
