"""Masks: telling one from a picture, the regions that it marks, and its outline for an overlay."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box, overlap
from ecbm_core.images.decode import count_frames, open_image, with_opacity
from ecbm_core.images.jpeg import is_jpeg
from ecbm_core.images.label_images import (
    IGNORED_COLOUR,
    as_label_image,
    border_of,
    is_numbered,
    numbers_in,
)

_SAMPLE = 256  # pixels a side at which an image is judged
_WORKING = 2048  # and at which regions are found
_FEW_COLOURS = 8
_MOSTLY = 0.5  # of the pixels of any mask are as their neighbour, unlike a photograph's
_FLAT_SHARE = 0.7  # of the marked pixels of a mask in many colours are as their neighbour
_ONE_INK = 16  # of 255, the most that one colour varies where it is half transparent
_SPECK = 0.02  # of the largest region's area
MOST_REGIONS = 5000
_WHITE = 0xFFFFFF
_IGNORED = "Among a mask's class numbers, {} means “ignore”, and is no region."
_OUTLINE = (255, 214, 10, 255)


class Mask(NamedTuple):
    image: Image.Image  # RGB
    is_certain: bool  # if not, it is a picture in its own right unless a scan fits it
    note: str = ""  # for the user
    is_likely: bool = False  # few pictures look so: it is numbered, or white on black


def fits(mask_size: tuple[int, int], scan_size: tuple[int, int]) -> bool:
    """Whether a mask has a scan's shape, at any scale."""
    return math.isclose(mask_size[0] / mask_size[1], scan_size[0] / scan_size[1], rel_tol=0.01)


def _colours(image: Image.Image, longest: int) -> NDArray[np.int32]:
    """[H, W] each pixel's colour as one number, in a copy that is no larger than `longest`."""
    scale = min(1, longest / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    pixels = np.asarray(image.resize(size, Image.Resampling.NEAREST)).astype(np.int32)
    return pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]


def _is_black_and_white(colours: NDArray[np.int32]) -> bool:
    """Allowing for the noise that JPEG leaves along an edge, and for an edge that is blurred."""
    channels = np.stack([colours >> 16, colours >> 8 & 255, colours & 255])
    is_dark, is_bright = channels.max(0) < 48, channels.min(0) > 207
    is_between = ~(is_dark | is_bright)
    n_between, least = is_between.sum(), min(is_dark.sum(), is_bright.sum())
    if not is_bright.any() or n_between <= 0.25 * least:
        return bool(is_bright.any())
    if n_between > 4 * least or np.ptp(channels, axis=0).max() > _ONE_INK:
        return False
    # A blur only leads from black to white: unlike a picture's grey, it has no peak, pit or plain.
    from scipy import ndimage

    grey = channels[1]
    is_level = (grey == ndimage.maximum_filter(grey, 3)) | (grey == ndimage.minimum_filter(grey, 3))
    return bool(is_level[is_between].mean() < 0.02)


def _background(colours: NDArray[np.int32]) -> int:
    """The colour that marks nothing: black or white, or else the commonest along the edge."""
    border = border_of(colours)
    if colours.min() == colours.max():
        return 0
    if colours.min() == 0:
        return _WHITE if (border == _WHITE).sum() > (border == 0).sum() else 0
    found, counts = np.unique(border, return_counts=True)
    return int(found[counts.argmax()])


def _is_as_next(colours: NDArray[np.int32]) -> NDArray[np.bool_]:
    """[H, W] whether each pixel has exactly the colour of the one to its right."""
    return np.diff(colours, append=colours[:, -1:]) == 0


def _flat_sample(image: Image.Image) -> NDArray[np.int32] | None:
    """Return colours of which most are as their neighbour: those of a small copy, or else of some
    whole rows, as where a large field is full of small cells. A photograph has neither."""
    colours = _colours(image, _SAMPLE)
    if _is_as_next(colours).mean() >= _MOSTLY:
        return colours
    rows = image.resize((image.width, min(image.height, 16)), Image.Resampling.NEAREST)
    colours = _colours(rows, max(rows.size))
    return colours if _is_as_next(colours).mean() > _FLAT_SHARE else None


def looks_like_mask(image: Image.Image) -> bool:
    """Whether an image holds only flat patches of colour, or is all black or all white. It may have
    been saved as JPEG if it is black and white."""
    colours = _flat_sample(image)
    if colours is None:
        return False
    found, places = np.unique(colours, return_inverse=True)
    if 2 <= len(found) <= _FEW_COLOURS or found[-1] == 0 or _is_black_and_white(colours):
        return True
    if found[0] != 0 and found[-1] != _WHITE:
        return False
    is_flat = _is_as_next(colours)
    if np.isin(border_of(colours), (0, _WHITE)).mean() > _MOSTLY:
        return bool(is_flat[colours != _background(colours)].mean() > _FLAT_SHARE)
    # A drawing has flat patches too, but no empty ground, and blends the colours where they meet.
    is_inside = is_flat & _is_as_next(colours.T).T
    return len(np.unique(places.reshape(colours.shape)[is_inside])) == len(found)


def _is_white_on_black(image: Image.Image) -> bool:
    colours = _colours(image, _SAMPLE)
    return _is_black_and_white(colours) and np.median(border_of(colours) & 255) < 128


def _silhouette(content: bytes) -> Mask | None:
    """Read a shape in one colour on a transparent ground, or a hole in one, as red on black.

    Only a white one is certainly a mask. In any other colour it may as well be a drawing.
    """
    image = with_opacity(content)
    if image is None:
        return None
    opacity = np.asarray(image.getchannel("A"))
    is_marked = opacity > opacity.max() // 2
    inks = np.asarray(image)[is_marked, :3]
    if len(inks) and np.ptp(inks, axis=0).max() > _ONE_INK:
        return _in_several_inks(image, is_marked)
    if border_of(is_marked).all():
        is_marked = ~is_marked
    shape = Image.fromarray(is_marked)
    is_white = not len(inks) or inks[0].min() >= 255 - _ONE_INK
    # Not in white, which is taken for the ground if the shape covers most of the edge.
    mask = Image.new("RGB", shape.size)
    mask.paste("red", mask=shape)
    return Mask(mask, is_certain=bool(is_white))


def _in_several_inks(image: Image.Image, is_marked: NDArray[np.bool_]) -> Mask | None:
    """Read flat patches on a transparent ground. Black or white may be among their colours, so
    each is moved off those."""
    if border_of(is_marked).mean() > _MOSTLY:
        return None
    shifted = np.where(is_marked[..., None], np.asarray(image)[..., :3] // 2 + 64, 0)
    mask = Image.fromarray(shifted.astype(np.uint8))
    return Mask(mask, is_certain=False) if looks_like_mask(mask) else None


def as_mask(
    image: Image.Image, content: bytes, *, is_expected: bool = False, frame: int = 0
) -> Mask | None:
    """Return the mask that a file holds, or None if its pixels are those of a picture. One that
    `is_expected`, since a table names it or its other frames are masks, may be finely patterned.

    `image` is that `frame` of the file's `content`, as `open_image` decodes it.
    """
    if not is_expected and _flat_sample(image) is None:
        return None  # which spares a photograph a second decoding
    if not is_jpeg(content):  # which can hold neither numbers nor transparency
        if not frame and (silhouette := _silhouette(content)):
            return silhouette
        if labels := as_label_image(image, content, frame):
            note = _IGNORED.format(labels.ignored) if labels.ignored else ""
            return Mask(labels.image, labels.is_invisible, note, is_likely=True)
    is_fine = is_expected and image.getcolors(_FEW_COLOURS) is not None
    if is_fine or looks_like_mask(image):
        return Mask(image, is_certain=False, is_likely=bool(_is_white_on_black(image)))
    return None


def mask_of_file(image: Image.Image, content: bytes, *, is_expected: bool = False) -> Mask | None:
    """As `as_mask`, for a whole file, whose first frame is `image`. A volume's outer slices are
    often blank or nearly so, whether it is a scan or a mask, so the others decide."""
    first = as_mask(image, content, is_expected=is_expected)
    if not (first or is_blank(image)) or (frames := count_frames(content)) < 2:
        return first
    for frame in sorted(range(frames), key=lambda frame: abs(frame - frames // 2)):
        with suppress(ImageError):  # it is reported when the frames are added
            if not is_blank(shown := open_image(content, frame=frame)):
                inner = as_mask(shown, content, is_expected=is_expected, frame=frame)
                own = first.image if first else Image.new("RGB", image.size)
                return inner and inner._replace(image=own)
    return first


def later_frames(content: bytes) -> Iterator[Mask]:
    """Yield the frames after the first of a file that is a mask."""
    for frame in range(1, count_frames(content)):
        image = open_image(content, frame=frame)
        yield as_mask(image, content, is_expected=True, frame=frame) or Mask(image, True)


def as_grey(mask: Image.Image) -> Image.Image | None:
    """Return a stored mask in one channel, as other programs expect it: its own numbers, or 255
    where it has its one colour. Return None if it has several colours."""
    if numbers := numbers_in(mask):
        return numbers
    colours = _colours(mask, max(mask.size))
    is_marked = colours != _background(colours)
    has_one_colour = len(np.unique(colours[is_marked])) < 2
    return Image.fromarray(is_marked).convert("L") if has_one_colour else None


def is_blank(image: Image.Image) -> bool:
    return image.getcolors(1) is not None


def _marked(mask: Image.Image) -> NDArray[np.int32]:
    """[H, W] 0 for the background, and one number for each other colour."""
    colours = _colours(mask, _WORKING)
    if is_numbered(colours):
        return np.where(colours == IGNORED_COLOUR, 0, colours)
    if _is_black_and_white(colours):
        colours = np.where(colours >> 8 & 255 > 127, _WHITE, 0)
    return np.where(colours == _background(colours), 0, colours + 1)


class MarkedPart(NamedTuple):
    """One connected part of a mask, in the pixels of its image."""

    overlap: float  # of its box with the one that was asked for
    area: float
    corners: NDArray[np.float64]  # [N, 2] across and down, of the pixels along its edge


class _Part(NamedTuple):
    box: Box
    inside: NDArray[np.bool_]  # which of the mask's pixels within the box belong to it
    kind: int  # a speck is small beside the largest part of its kind


def _parts(mask: Image.Image, size: tuple[int, int]) -> Iterator[_Part]:
    """Yield each connected part of one colour, with its box in an image of this size."""
    from scipy import ndimage

    marked = _marked(mask)
    has_numbers = is_numbered(marked)
    across, down = size[0] / marked.shape[1], size[1] / marked.shape[0]
    ranks = np.searchsorted(np.union1d(0, marked[marked > 0]), marked)
    for rank, extent in enumerate(ndimage.find_objects(ranks), 1):
        numbered, _ = ndimage.label(ranks[extent] == rank, np.ones((3, 3)))
        y, x = extent[0].start, extent[1].start
        for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), 1):
            left, top = int((x + columns.start) * across), int((y + rows.start) * down)
            right = max(left + 1, round((x + columns.stop) * across))
            bottom = max(top + 1, round((y + rows.stop) * down))
            inside = numbered[rows, columns] == number
            yield _Part((left, top, right, bottom), inside, rank if has_numbers else 0)


def regions(mask: Image.Image, size: tuple[int, int]) -> list[Box]:
    """The box round each connected part of one colour, in an image of this size. Specks are left
    out, but no numbered object is. The largest comes first."""
    parts = [(int(part.inside.sum()), part) for part in _parts(mask, size)]
    parts.sort(key=lambda pair: -pair[0])
    largest = {part.kind: area for area, part in reversed(parts)}
    boxes = [part.box for area, part in parts if area >= _SPECK * largest[part.kind]]
    return list(dict.fromkeys(boxes))[:MOST_REGIONS]


def part_at(mask: Image.Image, size: tuple[int, int], box: Box) -> MarkedPart:
    """Return the part whose own box overlaps this one most, in an image of this size."""
    from scipy import ndimage

    found = max(_parts(mask, size), key=lambda part: overlap(part[0], box), default=None)
    if found is None:
        return MarkedPart(0, 0, np.zeros((0, 2)))
    (left, top, right, bottom), inside, _ = found
    scale = np.array([right - left, bottom - top]) / inside.shape[::-1]
    edge = np.argwhere(inside & ~ndimage.binary_erosion(inside))[:, ::-1]
    corners = (edge[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
    return MarkedPart(overlap(found[0], box), float(inside.sum() * scale.prod()), corners * scale)


def outline(mask: Image.Image) -> Image.Image:
    """A transparent image with a line along the inside of each edge."""
    from scipy import ndimage

    marked = _marked(mask)
    width = 1 + 2 * max(1, round(max(marked.shape) / 500))
    is_edge = ndimage.maximum_filter(marked, width) != ndimage.minimum_filter(marked, width)
    pixels = np.zeros((*marked.shape, 4), dtype=np.uint8)
    pixels[is_edge & (marked > 0)] = _OUTLINE
    return Image.fromarray(pixels)


def parts_of(mask: Image.Image, size: tuple[int, int]) -> list[tuple[Box, NDArray[np.bool_]]]:
    """Return each connected part's box in an image of this size, and its own pixels within that."""
    return [(part[0], part[1]) for part in _parts(mask, size)]
