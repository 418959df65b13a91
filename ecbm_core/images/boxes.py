"""Parts of an image."""

import re
from collections.abc import Iterable
from typing import NamedTuple

Box = tuple[int, int, int, int]  # left, top, right, bottom, in pixels


class Geometry(NamedTuple):
    """What it takes to place a box on an image's file."""

    size: tuple[int, int]  # as it is decoded: upright, and with square pixels
    orientation: int = 1  # EXIF's, by which it was turned
    frames: int = 1


def upright(shares: tuple[float, ...], orientation: int) -> tuple[float, ...]:
    """Turn a box, in shares of a file's stored pixels, as its EXIF orientation turns those."""
    left, top, right, bottom = shares
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom


def parse_box(text: str) -> Box | None:
    """Read `left,top,right,bottom` in whole pixels. Return None if the text is anything else."""
    match = re.fullmatch(r"\[?" + ",".join([r"\s*(\d{1,9})"] * 4) + r"\s*\]?", text)
    if match is None:
        return None
    left, top, right, bottom = map(int, match.groups())
    return left, top, right, bottom


def area(box: Box) -> int:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def widened(box: Box, share: float, size: tuple[int, int]) -> Box:
    """The box with a margin of `share` of its longer side all round, clipped to an image's size."""
    left, top, right, bottom = box
    width, height = size
    margin = round(share * max(right - left, bottom - top))
    return (
        max(0, left - margin),
        max(0, top - margin),
        min(width, right + margin),
        min(height, bottom + margin),
    )


def around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds all of these."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def overlap(one: Box, other: Box) -> float:
    """Their intersection, as a share of their union."""
    left, top = max(one[0], other[0]), max(one[1], other[1])
    right, bottom = min(one[2], other[2]), min(one[3], other[3])
    shared = area((left, top, right, bottom))
    return shared / (area(one) + area(other) - shared)


def holds_middle_of(box: Box, other: Box) -> bool:
    left, top, right, bottom = other
    return box[0] <= (left + right) / 2 <= box[2] and box[1] <= (top + bottom) / 2 <= box[3]
