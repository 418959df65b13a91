"""The size of an image file, and the regions that it marks if it is a mask.

Reading a table asks this of the same files again and again, so the answers are remembered until a
file changes.
"""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ecbm_core.errors import ImageError
from ecbm_core.images import jpeg, masks
from ecbm_core.images.boxes import Box, Geometry
from ecbm_core.images.decode import count_frames, open_image, orientation_of
from ecbm_core.images.formats import is_dicom
from ecbm_core.images.limits import read_bytes
from ecbm_core.images.paths import is_named_as_mask, shown_name


class ImageFile(NamedTuple):
    geometry: Geometry
    is_mask: bool
    is_certain: bool  # that it is a mask; see `Mask`
    is_likely: bool = False
    series: str = ""  # a DICOM's id for it

    @property
    def size(self) -> tuple[int, int]:
        return self.geometry.size

    def fits(self, scan: "ImageFile") -> bool:
        """Whether this mask can be that scan's. Of two that may be pictures, neither is a scan."""
        return (self.is_certain or not scan.is_mask) and masks.fits(self.size, scan.size)


def mask_in(image: Image.Image, content: bytes, path: str) -> masks.Mask | None:
    """Return the mask that a file's pixels show. Flat shapes that no photograph fits may as well be
    a drawing, and only then does it matter whether the file's `path` calls it a mask."""
    mask = masks.mask_of_file(image, content)
    return mask and mask._replace(is_certain=mask.is_certain or is_named_as_mask(path))


def look_at(content: bytes, path: str) -> ImageFile:
    """Decode a file that has this relative path, or raise an ImageError."""
    image = open_image(content, name=shown_name(path))
    geometry = Geometry(image.size, orientation_of(content), count_frames(content))
    if mask := mask_in(image, content, path):
        return ImageFile(geometry, True, mask.is_certain, mask.is_likely)
    if not is_dicom(content):
        return ImageFile(geometry, False, False)
    from ecbm_core.images import dicom  # pydicom is slow to import

    return ImageFile(geometry, False, False, series=dicom.identity(content).series)


class Contents(NamedTuple):
    frames: int = 1
    patient: str = ""  # a DICOM's own id, which must not be stored


def contents(path: Path) -> Contents:
    """Return what a file's header says. One that can't be read is reported when it is decoded."""
    return _contents(path, _stamp(path))


def frame_ids(content: bytes, frames: int) -> list[str]:
    """Return the id of each frame of a file. The first is the hash of the file."""
    digest = hashlib.sha256(content)
    ids = [digest.hexdigest()]
    for frame in range(1, frames):
        of_frame = digest.copy()
        of_frame.update(f"frame {frame}".encode())
        ids.append(of_frame.hexdigest())
    return ids


def describe(path: Path) -> ImageFile | None:
    """Return None if the file can't be read as an image."""
    return _describe(path, _stamp(path))


def is_mask(path: Path) -> bool:
    described = describe(path)
    return bool(described and described.is_mask)


def regions_in(mask: Path, scan_size: tuple[int, int]) -> tuple[Box, ...]:
    """Return the boxes that a mask file marks on a scan. Raise an ImageError if it marks no scan of
    that shape, or is no mask."""
    return _regions_in(mask, _stamp(mask), scan_size)


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=250_000)
def _contents(path: Path, stamp: tuple[int, int]) -> Contents:
    try:
        with path.open("rb") as file:
            head = file.read(132)
        if jpeg.is_jpeg(head):  # which spares most files a second reading
            return Contents()
        content = read_bytes(path)
    except (ImageError, OSError):
        return Contents()
    if not is_dicom(content):
        return Contents(count_frames(content))
    from ecbm_core.images import dicom

    return Contents(count_frames(content), dicom.identity(content).patient)


@lru_cache(maxsize=250_000)
def _describe(path: Path, stamp: tuple[int, int]) -> ImageFile | None:
    try:
        return look_at(read_bytes(path), "/".join(path.parts[-2:]))
    except ImageError:
        return None


@lru_cache(maxsize=250_000)
def _regions_in(path: Path, stamp: tuple[int, int], size: tuple[int, int]) -> tuple[Box, ...]:
    content = read_bytes(path)
    mask = masks.as_mask(open_image(content, name=path.name), content, is_expected=True)
    if mask is None:
        raise ImageError(f"{path.name} is a picture, and not a mask.")
    if not masks.fits(mask.image.size, size):
        raise ImageError(
            f"The mask {path.name} is {mask.image.width} × {mask.image.height} pixels, and its "
            f"image {size[0]} × {size[1]}."
        )
    return tuple(masks.regions(mask.image, size))
