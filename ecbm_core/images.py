"""Any image file -> upright 8-bit RGB without metadata. Upload, training and display share this."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ecbm_core.errors import ImageError

ImageSource = str | Path | bytes | Image.Image
Box = tuple[int, int, int, int]  # left, top, right, bottom, in pixels

MAX_BYTES = 200 * 1024**2
MAX_PIXELS = 100_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

# Pillow warns below our own limit on pixels, and about metadata that is dropped anyway.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_bytes(path: str | Path) -> bytes:
    """A file's content, unless it is over the size limit."""
    path = Path(path)
    try:
        check_bytes(path.stat().st_size, path.name)
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"Can't read {path}: {error.strerror}. Check the path.") from error


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ImageError(
            f"{name} is {size / 1024**2:.0f} MB, over the limit of {MAX_BYTES // 1024**2} MB. "
            "Save a smaller copy."
        )


def check_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_many_pixels(name)


def _too_many_pixels(name: str) -> ImageError:
    return ImageError(
        f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Crop it or scale it down."
    )


def open_image(source: ImageSource, *, name: str | None = None, frame: int = 0) -> Image.Image:
    """Decode a path, bytes or a PIL image. The format is known by content.

    `frame` picks one of a DICOM's or a TIFF's, counting from 0.
    """
    if isinstance(source, str | Path):
        name, source = name or Path(source).name, read_bytes(source)
    name = name or "The image"
    try:
        image = source if isinstance(source, Image.Image) else _decode(source, name, frame)
        check_pixels(*image.size, name)
        return _to_rgb(ImageOps.exif_transpose(image))
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_many_pixels(name) from error
    except Image.UnidentifiedImageError as error:
        raise ImageError(
            f"{name} is not an image that ECBM can read. Use JPEG, PNG, TIFF, BMP, WebP, "
            "HEIC or DICOM."
        ) from error
    except Exception as error:  # decoders raise nearly anything on damaged input
        raise ImageError(f"{name} is truncated or damaged. Copy or export it again.") from error


def is_dicom(content: bytes) -> bool:
    """By its marker, or, without a preamble, by a first tag of group 0002 or 0008."""
    return content[128:132] == b"DICM" or content[:2] in (b"\x02\x00", b"\x08\x00")


def count_frames(content: bytes) -> int:
    """How many frames there are to pick from; 1 for a file that can't be read."""
    try:
        if is_dicom(content):
            from ecbm_core import dicom

            return dicom.count_frames(content)
        return getattr(Image.open(io.BytesIO(content), formats=["TIFF"]), "n_frames", 1)
    except Exception:
        return 1


def _decode(content: bytes, name: str, frame: int) -> Image.Image:
    if not content:
        raise ImageError(f"{name} is empty (0 bytes). Copy or export it again.")
    check_bytes(len(content), name)
    if frame and not 0 <= frame < (frames := count_frames(content)):
        raise ImageError(f"{name} has no frame {frame + 1}: it has {frames}.")
    if is_dicom(content):
        from ecbm_core import dicom

        return dicom.decode(content, name, frame)
    if content[4:8] == b"ftyp" and content[8:12] in _HEIF_BRANDS:
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(content))
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    if frame:
        image.seek(frame)
    return image


def to_bytes_range(values: NDArray[Any], low: float, high: float) -> Image.Image:
    """An 8-bit image in which `low` is black and `high` is white."""
    scaled = (values.astype(np.float32) - low) * (255 / (high - low) if high > low else 0)
    return Image.fromarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8))


def _deep_grey(image: Image.Image) -> Image.Image:
    """Cameras often put 12 bits into 16, so the brightest pixel decides what white is."""
    values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
    low, top = float(values.min()), float(values.max())
    whites = [2**bits - 1 for bits in (8, 12, 16)] if image.mode != "F" else [1, 255]
    if low < 0 or top > whites[-1]:
        return to_bytes_range(values, low, top)
    return to_bytes_range(values, 0, next(white for white in whites if top <= white))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _deep_grey(image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            to = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), to, outputMode="RGB") or image
            )  # type: ignore[arg-type]
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image


def encode(image: Image.Image, *, longest: int, quality: int = 90) -> bytes:
    """A JPEG for display, at most `longest` pixels a side."""
    if max(image.size) > longest:
        scale = longest / max(image.size)
        width, height = np.maximum(1, np.round(np.array(image.size) * scale)).astype(int).tolist()
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()
