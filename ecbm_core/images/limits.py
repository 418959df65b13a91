"""How large an image may be. Each limit is checked before the memory is spent."""

from pathlib import Path

from ecbm_core.errors import ImageError
from ecbm_core.storage.folders import readable_name

MAX_BYTES = 200 * 1024**2
MAX_PIXELS = 100_000_000
MAX_VOLUME_BYTES = 1024**3  # unpacked


def read_bytes(path: str | Path) -> bytes:
    """A file's content, unless it is over the size limit."""
    path = Path(path)
    try:
        check_bytes(path.stat().st_size, readable_name(path.name))
        return path.read_bytes()
    except OSError as error:
        where = readable_name(str(path))
        raise ImageError(f"Can't read {where}: {error.strerror}. Check the path.") from error


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ImageError(
            f"{name} is {size / 1024**2:.0f} MB, over the limit of {MAX_BYTES // 1024**2} MB. "
            "Save a smaller copy."
        )


def check_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels(name)


def check_samples(count: int, name: str) -> None:
    """For a format whose header may claim any number of channels, and any size of tile."""
    if count > 8 * MAX_PIXELS:
        raise too_many_pixels(name)


def too_many_pixels(name: str) -> ImageError:
    return ImageError(
        f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Crop it or scale it down."
    )
