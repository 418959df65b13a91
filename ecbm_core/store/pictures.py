"""The images and masks of a project, kept by content. Only their pixels are kept.

A picture is a PNG, a JPEG without its metadata, or a deep image's own values (`images/deep.py`),
which are drawn through the project's display scale whenever they are read. Projects that hold the
same bytes share one file through hard links, so a file is only ever replaced, and never written to.
"""

import filecmp
import hashlib
import io
import os
import shutil
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageChops, ImageOps

from ecbm_core.errors import EcbmError, ImageError
from ecbm_core.images import cutout, deep, jpeg, levels
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import decode, open_image
from ecbm_core.images.deep import DeepImage, Summary
from ecbm_core.images.encode import to_jpeg, to_png
from ecbm_core.images.levels import Scales, Span
from ecbm_core.records.cases import ViewRecord
from ecbm_core.storage import scratch
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import picture_path
from ecbm_core.storage.recent import Recent, cached_property

_INCOMING = "incoming"
_THUMBNAIL = 160  # pixels a side
_DISPLAY = 4096
_SENT_AS_STORED = 4 * 1024**2  # bytes
_LARGE = 16_000_000  # pixels. Larger images are decoded one at a time, and not kept in memory.
_ONE_LARGE_IMAGE = threading.RLock()
_QUICK_TO_DECODE = 1_000_000  # pixels. The thumbnail of a smaller image is made when it is needed.
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82", deep.ENDING)  # of whole files of the three kinds

# glibc gives a freed block of this size back to the system. Smaller ones stay with the thread that
# decoded them, so each thread would keep a large image's worth.
Image.core.set_block_size(64 * 1024**2)


def image_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pixels_id(image: Image.Image) -> str:
    """Return what two files share if they hold the same pixels, whatever their formats."""
    digest = hashlib.sha256(str(image.size).encode())
    for top in range(0, image.height, 256):  # a copy of a large image is 300 MB
        digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
    return digest.hexdigest()[:32]


def _stored_form(content: bytes, image: Image.Image) -> bytes:
    """Return what is stored of a file whose pixels are `image`. No pixel is lost."""
    bare = jpeg.without_metadata(content)
    with suppress(ImageError):
        if bare and (bare == content or _is_same(open_image(bare), image)):
            return bare
    return to_png(image)


def _is_same(one: Image.Image, other: Image.Image) -> bool:
    return one.size == other.size and not ImageChops.difference(one, other).getbbox()


def _is_sound(content: bytes, checksum: int | None) -> bool:
    if not content.endswith(_ENDINGS):
        return False
    if content.endswith(deep.ENDING):
        return deep.is_stored(content)
    if jpeg.is_jpeg(content):
        return checksum in (None, zlib.crc32(content))
    try:
        Image.open(io.BytesIO(content), formats=["PNG"]).verify()
    except (OSError, SyntaxError, ValueError, IndexError):
        return False
    return True


def _missing(name: str) -> ImageError:
    return ImageError(
        f"The stored copy of {name} is missing or damaged. Add the file again to restore it; "
        "its answers are kept."
    )


def _link_over(source: Path, target: Path) -> None:
    """Make `target` another name of `source`, in one step. Where the disk can't, it stays."""
    link = target.with_name(f"{target.name}.link")
    with suppress(OSError):
        link.unlink(missing_ok=True)
        link.hardlink_to(source)
        link.replace(target)


def _thumbnail(image: Image.Image) -> bytes:
    return to_jpeg(image, longest=_THUMBNAIL, quality=80)


def _stamp_of(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=1024)
def _summary_of(path: Path, stamp: int) -> Summary | None:
    with path.open("rb") as file:
        return deep.summary_of(path) if file.read(2) in (b"II", b"MM") else None


@lru_cache(maxsize=256)
def _size_of(path: Path, stamp: int) -> tuple[int, int]:
    """Return a file's width and height. `stamp` is there for the cache's key."""
    if summary := _summary_of(path, stamp):
        return summary.size
    with Image.open(path, formats=["JPEG", "PNG"]) as image:
        return jpeg.upright_size(image)


class Pictures:
    def __init__(
        self, folder: Path, checksum_of: Callable[[str], int | None], scales: Callable[[], Scales]
    ) -> None:
        self.folder = folder
        self._checksum_of = checksum_of
        self._scales = scales
        self._decoded = Recent[Image.Image](2)
        self._flat = Recent[bool](64)
        self._was_sound = Recent[bool](1024)  # by picture and stamp, when it was last read

    def path(self, picture: str) -> Path:
        return picture_path(picture, self.folder)

    def summary(self, picture: str) -> Summary | None:
        """Describe a deep image. Return None for any other picture, and for one that is missing."""
        path = self.path(picture)
        with suppress(OSError):
            return _summary_of(path, _stamp_of(path))
        return None

    def _scale_of(self, picture: str, preferred: Scales = ()) -> Scales:
        """Return the scale that a picture is drawn through, if there is one."""
        summary = self.summary(picture)
        found = summary and levels.scale_among((*preferred, *self._scales()), summary.span.kind)
        return (found,) if found else ()

    def stamp(self, picture: str) -> int:
        """Return a number that changes when the picture is stored again or shown on another scale,
        by any process."""
        return _stamp_of(self.path(picture)) + levels.digest_of(self._scale_of(picture))

    def listed(self) -> tuple[str, ...]:
        """Return every picture that has a file, whether or not a case holds it."""
        return tuple(path.name for path in self.folder.glob("??/[!.]*") if not path.suffix)

    def is_whole(self, picture: str) -> bool:
        """Return whether its file is there, has its ending, and was not found damaged when read."""
        try:
            with self.path(picture).open("rb") as file:
                stamp = os.fstat(file.fileno()).st_mtime_ns
                file.seek(-8, os.SEEK_END)
                is_damaged = self._was_sound.get((picture, stamp)) is False
                return file.read().endswith(_ENDINGS) and not is_damaged
        except OSError:
            return False

    def sound_content(self, picture: str, checksum: int | None) -> bytes | None:
        """Return a picture's file, unless it is missing or any byte of it has changed."""
        stamp = _stamp_of(self.path(picture))
        with suppress(OSError):
            content = self.path(picture).read_bytes()
            if self._was_sound.put((picture, stamp), _is_sound(content, checksum)):
                return content
        return None

    def read(self, picture: str, name: str = "The image") -> bytes:
        """Return a picture's file, or raise an ImageError if it is missing or damaged."""
        content = self.sound_content(picture, self._checksum_of(picture))
        if content is None:
            raise _missing(name)
        return content

    def check(self, picture: str, name: str = "The image") -> None:
        """Raise as `read` does, but read each file only once."""
        if not self._was_sound.get((picture, _stamp_of(self.path(picture)))):
            self.read(picture, name)

    def holds(self, picture: str, original: bytes) -> bool:
        """Return whether this file's picture is stored and undamaged."""
        try:
            stored = self.read(picture)
        except ImageError:
            return False
        if stored == original or not (jpeg.is_jpeg(stored) and jpeg.is_jpeg(original)):
            return True
        # It may have been damaged before its checksum was taken.
        return jpeg.without_metadata(stored) == jpeg.without_metadata(original)

    def size(self, picture: str, name: str = "The image") -> tuple[int, int]:
        """Return the width and the height, without decoding."""
        with suppress(OSError):
            if self.is_whole(picture):
                return _size_of(self.path(picture), _stamp_of(self.path(picture)))
        raise _missing(name)

    @contextmanager
    def opened(
        self, picture: str, name: str = "The image", scales: Scales = ()
    ) -> Iterator[Image.Image]:
        """Yield a picture's pixels. Don't use the record within the block: a large picture is
        opened by one thread at a time, and a transaction may be waiting for its turn.

        `scales` are used in place of the project's."""
        width, height = self.size(picture, name)
        scales = self._scale_of(picture, scales)
        stamp = _stamp_of(self.path(picture)) + levels.digest_of(scales)
        image = self._decoded.get((picture, stamp))
        if image is None:
            self.check(picture, name)  # before the lock, since it may wait for the record
        with _ONE_LARGE_IMAGE if width * height > _LARGE else nullcontext():
            image = image or open_image(self.path(picture), name=name, scales=scales)
            self.remember(picture, stamp, image)
            yield image

    def remember(self, picture: str, stamp: int, image: Image.Image) -> None:
        if image.width * image.height <= _LARGE:
            self._decoded.put((picture, stamp), image)

    def shows(self, picture: str, image: Image.Image, values: DeepImage | None = None) -> bool:
        """Return whether the stored picture has exactly these pixels, or these deep `values`."""
        if values or self.summary(picture):
            with suppress(ImageError):
                kept = decode(self.read(picture)).deep
                return bool(values and kept and kept.is_same(values))
            return False
        with suppress(ImageError), self.opened(picture) as stored:
            return _is_same(stored, image)
        return False

    def is_flat(self, picture: str) -> bool:
        """Return whether a picture is of one shade; False if it is missing."""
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

    def as_plain_file(self, picture: str, name: str = "The image") -> bytes:
        """Return a JPEG or a PNG that any program draws with exactly the picture's pixels."""
        content = self.read(picture, name)
        if jpeg.is_plain(content) if jpeg.is_jpeg(content) else not self.summary(picture):
            return content
        with self.opened(picture, name) as image:
            return to_png(image)

    def for_display(self, picture: str, scales: Scales = ()) -> bytes:
        """Return a file that has lost nothing, unless that would be too large for a page. `scales`
        are used in place of the project's."""
        width, height = self.size(picture)
        if summary := self.summary(picture):
            with self.opened(picture, scales=scales) as image:
                if width * height > _SENT_AS_STORED or max(width, height) > _DISPLAY:
                    return to_jpeg(image, longest=_DISPLAY, quality=92)
                return to_png(image.getchannel(0) if summary.channels == 1 else image)
        if self._fits_a_page(picture):
            content = self.read(picture)
            if not jpeg.is_jpeg(content) or jpeg.is_plain(content):
                return content
            if 2 * width * height <= _SENT_AS_STORED:  # about the size of its PNG
                return self.as_plain_file(picture)
        with self.opened(picture) as image:
            return to_jpeg(image, longest=_DISPLAY, quality=92)

    def _fits_a_page(self, picture: str) -> bool:
        is_small = max(self.size(picture)) <= _DISPLAY
        return is_small and self.path(picture).stat().st_size <= _SENT_AS_STORED

    def is_displayed_as(self, picture: str, content: bytes) -> bool:
        """Return whether a browser would draw this file exactly as it draws `for_display`."""
        if not (self.is_whole(picture) and self._fits_a_page(picture)) or self.summary(picture):
            return False
        stored = self.path(picture).read_bytes()
        if not jpeg.is_jpeg(stored):
            return stored == content
        is_same = stored in (content, jpeg.without_metadata(content))
        return is_same and jpeg.is_plain(stored) and b"ICC_PROFILE" not in content

    def thumbnail(self, picture: str, box: Box | None = None) -> bytes:
        """Return a small JPEG of the whole image or a part of it. It is made when it is first asked
        for."""
        part = "".join(f"-{edge}" for edge in box or ())
        if scales := self._scale_of(picture):
            part += f"-{levels.digest_of(scales):x}"
        path = self.path(picture).with_name(f"{picture}{part}.jpg")
        with suppress(OSError):
            return path.read_bytes()
        with self.opened(picture) as image:
            content = _thumbnail(image.crop(box) if box else image)
        with suppress(EcbmError):  # it can be made again
            write_file(path, content)
        return content

    def side_by_side(self, views: Sequence[ViewRecord], longest: int, most: int = 4) -> Image.Image:
        """Return one picture of a case's views, or of the `most` that are evenly spread over them.
        A region is outlined, and has some surroundings."""
        count, shown = min(most, len(views)), []
        for picture, box in (
            views[i * (len(views) - 1) // max(1, count - 1)] for i in range(count)
        ):
            with self.opened(picture, "one of its views") as image:
                side = longest // 2
                shown.append(
                    cutout.cut_out(image, box, side, side)
                    if box
                    else ImageOps.contain(image, (side, side))
                )
        return cutout.side_by_side(shown, longest)

    def discard(self, picture: str) -> None:
        path = self.path(picture)
        for file in path.parent.glob(f"*{path.name}*"):
            file.unlink(missing_ok=True)
        self._decoded.clear()

    def of_other_projects(self) -> list[Path]:
        """Return the other projects' folders of pictures."""
        found = self.folder.parents[1].glob(f"[0-9]*/{self.folder.name}")
        return [folder for folder in found if folder != self.folder]

    def share(self, pictures: Iterable[str]) -> None:
        """Replace each of these by a hard link, where another project holds the same bytes."""
        others = self.of_other_projects()
        for picture in pictures if others else ():
            _share(self.path(picture), others)


def _share(path: Path, others: list[Path]) -> None:
    for twin in (picture_path(path.name, folder) for folder in others):
        with suppress(OSError):
            if filecmp.cmp(twin, path, shallow=False):
                _link_over(twin, path)
                return


class Staging:
    """Where pictures wait until their cases are written.

    Each has a folder of its own, which stays until the add has ended. So whatever a failed or
    killed add has put among the pictures can be found, and taken out again.
    """

    def __init__(self, pictures: Pictures, folder: Path | None = None) -> None:
        self._pictures = pictures
        self.folder = folder or scratch.new_in(pictures.folder / _INCOMING)
        self.spans: dict[str, Span] = {}  # of the deep images

    @classmethod
    def abandoned(cls, pictures: Pictures) -> list["Staging"]:
        """Return the staging folders of processes that have ended."""
        return [
            cls(pictures, folder) for folder in scratch.abandoned_in(pictures.folder / _INCOMING)
        ]

    @cached_property
    def _others(self) -> list[Path]:
        return self._pictures.of_other_projects()

    def put(
        self, picture: str, content: bytes, image: Image.Image, values: DeepImage | None = None
    ) -> int | None:
        """Stage a file, whose pixels are `image` and, if it is deep, `values`. Return the checksum
        to keep for it, if any."""
        path = self.folder / picture / picture
        stored = values.as_file() if values else _stored_form(content, image)
        write_file(path, stored)
        _share(path, self._others)
        if values:
            self.spans[picture] = values.span
            return None
        if image.width * image.height > _QUICK_TO_DECODE:
            write_file(path.with_suffix(".jpg"), _thumbnail(image))
        self._pictures.remember(picture, _stamp_of(path), image)
        return zlib.crc32(stored) if jpeg.is_jpeg(stored) else None

    def publish(self, picture: str, *, repairs: bool = False) -> None:
        """Within the transaction that writes its case: move a picture to its place. If it `repairs`
        a damaged file, it does so in the projects that share that file too."""
        target = self._pictures.path(picture)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            for thumbnail in target.parent.glob(f"{picture}*.jpg"):
                thumbnail.unlink(missing_ok=True)
        for folder in self._others if repairs else ():
            with suppress(OSError):
                if target.samefile(twin := picture_path(picture, folder)):
                    _link_over(self.folder / picture / picture, twin)
        for file in (self.folder / picture).glob("*"):
            file.replace(target.with_name(file.name))

    def pictures(self) -> list[str]:
        return [folder.name for folder in self.folder.glob("*")]

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
