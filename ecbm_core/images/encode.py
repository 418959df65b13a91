"""Images as files, for showing and for keeping."""

import base64
import io
from collections.abc import Iterable

from PIL import Image


def to_jpeg(image: Image.Image, *, longest: int, quality: int = 90) -> bytes:
    """For display, at most `longest` pixels a side."""
    if max(image.size) > longest:
        scale = longest / max(image.size)
        width = max(1, round(image.width * scale))
        height = max(1, round(image.height * scale))
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def to_png(image: Image.Image) -> bytes:
    """Without loss, and quick to write rather than small."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def to_tiff(frames: Iterable[Image.Image]) -> bytes:
    """Without loss, with a page for each frame."""
    buffer, (first, *later) = io.BytesIO(), frames
    first.save(buffer, "TIFF", save_all=True, append_images=later, compression="tiff_deflate")
    return buffer.getvalue()


def jpeg_url(content: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(content).decode()
