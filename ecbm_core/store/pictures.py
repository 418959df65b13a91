"""The images and masks of a project, kept by content. Only their pixels are kept."""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageChops

from ecbm_core.errors import EcbmError, ImageError, storage_error
from ecbm_core.images import levels
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import to_jpeg, to_png
from ecbm_core.images.formats import is_dicom
from ecbm_core.storage import scratch
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import picture_path
from ecbm_core.storage.recent import Recent

_INCOMING = "incoming"
_THUMBNAIL = 160  # pixels a side
_DISPLAY = 4096
_SENT_AS_STORED = 4 * 1024**2  # bytes
_LARGE = 16_000_000  # pixels. Larger images are decoded one at a time, and not kept in memory.
_ONE_LARGE_IMAGE = threading.RLock()
_JFIF, _COMMENT = b"\xff\xe0", b"\xff\xfe"  # markers of a JPEG's segments
_QUICK_TO_DECODE = 1_000_000  # pixels. The thumbnail of a smaller image is made when it is needed.
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a whole JPEG and a whole PNG

# glibc gives a freed block of this size back to the system. Smaller ones stay with the thread that
# decoded them, so each thread would keep a large image's worth.
Image.core.set_block_size(64 * 1024**2)


def image_id(content: bytes, frame: int = 0) -> str:
    digest = hashlib.sha256(content)
    if frame:
        digest.update(f"frame {frame}".encode())
    return digest.hexdigest()


def _is_bare_jpeg(content: bytes) -> bool:
    """Whether it is a JPEG with no segment that could hold metadata, and nothing after its end."""
    if not (content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")):
        return False
    return re.search(rb"\xff[\xe1-\xef\xfe]", content) is None


def _without_comments(content: bytes) -> bytes:
    """Many cameras and microscopes add nothing to a JPEG but a comment among its first segments."""
    kept, place = [content[:2]], 2
    while content[place : place + 2] in (_JFIF, _COMMENT):
        end = place + 2 + int.from_bytes(content[place + 2 : place + 4])
        if content[place : place + 2] == _JFIF:
            kept.append(content[place:end])
        place = end
    return b"".join([*kept, content[place:]])


def _thumbnail(image: Image.Image) -> bytes:
    return to_jpeg(image, longest=_THUMBNAIL, quality=80)


def _stamp_of(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=256)
def _size_of(path: Path, stamp: int) -> tuple[int, int]:
    """`stamp` is there for the cache's key."""
    with Image.open(path, formats=["JPEG", "PNG"]) as image:
        return image.size


class Pictures:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._decoded = Recent[Image.Image](2)
        self._flat = Recent[bool](64)

    def path(self, picture: str) -> Path:
        return picture_path(picture, self.folder)

    def stamp(self, picture: str) -> int:
        """It changes when the picture is drawn again from its file, by any process."""
        return _stamp_of(self.path(picture))

    def is_whole(self, picture: str) -> bool:
        """Whether its file is there and has its ending."""
        try:
            with self.path(picture).open("rb") as file:
                file.seek(-8, os.SEEK_END)
                return file.read().endswith(_ENDINGS)
        except OSError:
            return False

    def size(self, picture: str, name: str = "The image") -> tuple[int, int]:
        """Width and height, without decoding."""
        with suppress(OSError):
            if self.is_whole(picture):
                return _size_of(self.path(picture), self.stamp(picture))
        raise ImageError(
            f"The stored copy of {name} is missing or damaged. Add the file again to restore it; "
            "its answers are kept."
        )

    @contextmanager
    def opened(self, picture: str, name: str = "The image") -> Iterator[Image.Image]:
        width, height = self.size(picture, name)
        with _ONE_LARGE_IMAGE if width * height > _LARGE else nullcontext():
            stamp = self.stamp(picture)
            image = self._decoded.get((picture, stamp)) or open_image(self.path(picture), name=name)
            self.remember(picture, stamp, image)
            yield image

    def remember(self, picture: str, stamp: int, image: Image.Image) -> None:
        if image.width * image.height <= _LARGE:
            self._decoded.put((picture, stamp), image)

    def shows(self, picture: str, image: Image.Image) -> bool:
        """Whether the stored picture has exactly these pixels."""
        with suppress(ImageError), self.opened(picture) as stored:
            return stored.size == image.size and not ImageChops.difference(stored, image).getbbox()
        return False

    def is_flat(self, picture: str) -> bool:
        """False if it is missing."""
        key = picture, self.stamp(picture)
        if self._flat.get(key) is None:
            with suppress(ImageError):
                self._flat.put(key, levels.is_flat(self._at_a_glance(picture)))
        return bool(self._flat.get(key))

    def _at_a_glance(self, picture: str) -> Image.Image:
        width, height = self.size(picture)
        if width * height > _QUICK_TO_DECODE:
            return open_image(self.thumbnail(picture))
        with self.opened(picture) as image:
            return image

    def for_display(self, picture: str) -> bytes:
        """The stored file itself, which has lost nothing, unless it is too large for a page."""
        if self._fits_a_page(picture):
            return self.path(picture).read_bytes()
        with self.opened(picture) as image:
            return to_jpeg(image, longest=_DISPLAY, quality=92)

    def _fits_a_page(self, picture: str) -> bool:
        is_small = max(self.size(picture)) <= _DISPLAY
        return is_small and self.path(picture).stat().st_size <= _SENT_AS_STORED

    def is_displayed_as(self, picture: str, content: bytes) -> bool:
        """Whether a browser would draw this file exactly as it draws `for_display`."""
        if not (self.is_whole(picture) and self._fits_a_page(picture)):
            return False
        return self.path(picture).read_bytes() == _without_comments(content)

    def thumbnail(self, picture: str, box: Box | None = None) -> bytes:
        """Of the whole image or a part of it. It is made when it is first asked for."""
        part = "".join(f"-{edge}" for edge in box or ())
        path = self.path(picture).with_name(f"{picture}{part}.jpg")
        with suppress(OSError):
            return path.read_bytes()
        with self.opened(picture) as image:
            content = _thumbnail(image.crop(box) if box else image)
        with suppress(EcbmError):  # it can be made again
            write_file(path, content)
        return content

    def discard(self, picture: str) -> None:
        path = self.path(picture)
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink(missing_ok=True)
        self._decoded.clear()


class Staging:
    """Where pictures wait until their cases are written.

    Each has a folder of its own, which stays until the add has ended. So whatever a failed or
    killed add has put among the pictures can be found, and taken out again.
    """

    def __init__(self, pictures: Pictures, folder: Path | None = None) -> None:
        self._pictures = pictures
        self.folder = folder or scratch.new_in(pictures.folder / _INCOMING)

    @classmethod
    def abandoned(cls, pictures: Pictures) -> list["Staging"]:
        """Those of processes that have ended."""
        return [
            cls(pictures, folder) for folder in scratch.abandoned_in(pictures.folder / _INCOMING)
        ]

    def put(self, picture: str, content: bytes, image: Image.Image) -> None:
        """Without loss: as a PNG, unless its file holds only pixels."""
        folder = self.folder / picture
        bare = _without_comments(content)
        write_file(folder / picture, bare if _is_bare_jpeg(bare) else to_png(image))
        if image.width * image.height > _QUICK_TO_DECODE:
            write_file(folder / f"{picture}.jpg", _thumbnail(image))
        self._pictures.remember(picture, _stamp_of(folder / picture), image)

    def take(self, picture: str, path: Path) -> None:
        """Move in a file that is in the stored form already."""
        try:
            (self.folder / picture).mkdir(parents=True)
            shutil.move(path, self.folder / picture / picture)
        except OSError as error:
            raise storage_error(error, self._pictures.folder) from error

    def publish(self, picture: str) -> None:
        """Within the transaction that writes its case."""
        target = self._pictures.path(picture).parent
        target.mkdir(exist_ok=True)
        if (target / picture).exists():
            for thumbnail in target.glob(f"{picture}*.jpg"):
                thumbnail.unlink(missing_ok=True)
        for file in (self.folder / picture).glob("*"):
            file.replace(target / file.name)

    def pictures(self) -> list[str]:
        return [folder.name for folder in self.folder.glob("*")]

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def strip_dicom_tags(folder: Path) -> None:
    """In a folder of uploads, turn each DICOM into a PNG of the same name; empty a damaged one."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            head = file.read(132)
        if is_dicom(head):
            try:
                path.write_bytes(to_png(open_image(path)))
            except ImageError:
                path.write_bytes(b"")
