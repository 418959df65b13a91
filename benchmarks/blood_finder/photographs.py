"""A part of a picture or a slide, in a synthetic stain, light, focus and scale."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageStat

from benchmarks.blood_finder.sources import UNIT, Picture
from ecbm_core.finding.trained import RULER, SIDE, STRIDE
from ecbm_core.schema import Array
from ecbm_core.smears.stain import absorbance, nuclear_stain, transmitted

_GLASS = np.full(3, 240, np.float32)
_OFF_SCALE = 0.25  # the share of photographs that teach only that the scale is wrong
Random = np.random.Generator


class Photograph(NamedTuple):
    pixels: Array  # [SIDE, SIDE, 3] bytes
    cells: Array
    platelets: Array
    is_film: Array  # [SIDE / STRIDE, SIDE / STRIDE] and not beyond the picture or the eyepiece
    octaves: float  # by which a red cell is wider than RULER


def photograph(picture: Picture, rng: Random) -> Photograph:
    octaves = rng.triangular(-0.85, 0, 0.85)
    if rng.random() < _OFF_SCALE:
        octaves = rng.choice([-1, 1]) * rng.uniform(0.6, 2.8)
    factor = RULER * 2**octaves / UNIT
    low, high = _window(picture, SIDE / factor, rng)
    size = np.clip(((high - low) * factor).round().astype(int), 2, SIDE)
    part = picture.image.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, (*low, *high))
    film = Image.new("L", part.size, 255)
    part = Image.fromarray(_lit(_restained(part, rng), rng))
    if rng.random() < 0.3:
        _add_dust(part, (picture.cells - [*low, 0, 0]) * factor, RULER * 2**octaves, rng)
    if rng.random() < 0.12:
        film = _through_eyepiece(part, rng)
    corner = rng.integers(0, SIDE - size + 1)
    image = Image.new("RGB", (SIDE, SIDE), tuple(map(int, ImageStat.Stat(part).mean)))
    image.paste(_through_camera(part, rng), tuple(corner.tolist()))
    is_film = np.zeros((SIDE, SIDE), bool)
    is_film[corner[1] :, corner[0] :][: size[1], : size[0]] = np.asarray(film) > 128

    def moved(boxes: Array) -> Array:
        """Cut by the picture's edge, as people box them. Slivers get a negative size."""
        middle, half = (boxes[:, :2] - low) * factor, boxes[:, 2:] * factor / 2
        first, last = np.clip(middle - half, 0, size), np.clip(middle + half, 0, size)
        shown = ((last - first) / (2 * half + 1e-6)).prod(1)
        cut = np.hstack([(first + last) / 2 + corner, last - first])
        x, y = cut[:, :2].astype(int).clip(0, SIDE - 1).T
        cut[(shown < 0.4) | ~is_film[y, x], 2:] *= -1
        return cut[shown > 0]

    grid = is_film[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    made = np.asarray(image), moved(picture.cells), moved(picture.platelets), grid
    return Photograph(*made, octaves)


def _window(picture: Picture, side: float, rng: Random) -> tuple[Array, Array]:
    """Return two corners. Some windows are cut close round a cell."""
    whole = np.array(picture.image.size, float)
    size = np.minimum(side * np.minimum(rng.uniform(0.6, 2.5, 2), 1), whole)
    low = rng.uniform(0, whole - size)
    if len(picture.cells) and rng.random() < 0.3:
        cell = picture.cells[rng.integers(len(picture.cells))]
        if rng.random() < 0.2:
            size = np.minimum(cell[2:] * rng.uniform(1, 1.6) + 2, size)
        low = np.clip(cell[:2] - size / 2 + rng.normal(0, 0.05 * size), 0, whole - size)
    return low, np.minimum(low + size, whole)


def _restained(part: Image.Image, rng: Random) -> Array:
    """Return absorbance, in which nuclei and the rest have taken the stains differently."""
    absorbed = absorbance(part, _GLASS)
    strength = rng.choice([0.3, 1, 1.6])

    def mixing() -> Array:
        gain = np.exp(rng.normal(0, 0.22 * strength))
        return ((np.eye(3) + rng.normal(0, 0.07 * strength, (3, 3))) * gain).astype(np.float32)

    is_nuclear = np.minimum(2.5 * nuclear_stain(absorbed), 1)[..., None]
    rest = absorbed @ mixing()
    mixed = (rest + is_nuclear * (absorbed @ mixing() - rest)) @ mixing()
    grey = mixed @ np.full((3, 1), 1 / 3, np.float32)
    mixed = grey + (mixed - grey) * rng.uniform(0.45, 1.4)
    mixed *= (np.maximum(grey, 0.05) / 0.6) ** rng.uniform(-0.3, 0.3)
    return mixed * 2 ** rng.uniform(-1.3, 0.5)


def _lit(absorbed: Array, rng: Random) -> Array:
    """Return bytes, under a lamp that is coloured and uneven."""
    lamp = rng.triangular(110, 240, 275) * np.exp(rng.normal(0, rng.choice([0.04, 0.14]), 3))
    for axis in (0, 1):
        ramp = np.linspace(-1, 1, absorbed.shape[axis], dtype=np.float32)[:, None]
        slope = ramp * (rng.normal(0, 0.05) + rng.normal(0, 0.015, 3))
        absorbed += np.expand_dims(slope, 1 - axis)
    return transmitted(absorbed, lamp.astype(np.float32)).astype(np.uint8)


def _add_dust(part: Image.Image, cells: Array, ruler: float, rng: Random) -> None:
    """Put specks of about a cell's size between the cells. They take no stain, so they are black,
    grey or brown under any lamp."""
    for _ in range(rng.integers(1, 4)):
        middle, radii = rng.uniform(0, part.size), ruler * rng.uniform(0.25, 1.1) * np.ones(2)
        radii *= np.exp(rng.normal(0, 0.12, 2))
        if (abs(cells[:, :2] - middle) < cells[:, 2:] / 2 + radii).all(1).any():
            continue
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        reach = np.exp(rng.normal(0, rng.choice([0, 0.08, 0.25]), (len(angles), 1)))
        outline = middle + radii * reach * np.column_stack([np.cos(angles), np.sin(angles)])
        mask = Image.new("L", part.size)
        ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 255)
        light = rng.triangular(0, 0.1, 0.6) * (1 - rng.exponential(0.15) * np.array([0, 0.5, 1]))
        colour = (light * np.asarray(part).max((0, 1))).clip(0, 255).astype(int).tolist()
        part.paste(tuple(colour), mask=mask.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))))


def _through_eyepiece(part: Image.Image, rng: Random) -> Image.Image:
    """Darken what lies beyond a circle, and return the mask of the rest."""
    radius, angle = SIDE * 2 ** rng.uniform(-1, 3), rng.uniform(0, 2 * np.pi)
    away = radius - rng.uniform(-0.3, 0.5) * SIDE
    middle = np.divide(part.size, 2) + away * np.array([np.cos(angle), np.sin(angle)])
    mask = Image.new("L", part.size)
    ImageDraw.Draw(mask).circle(tuple(middle), radius, 255)
    mask = mask.filter(ImageFilter.BoxBlur(rng.uniform(0, 8)))
    dark = Image.new("RGB", part.size, tuple(rng.integers(0, 35, 3).tolist()))
    part.paste(Image.composite(part, dark, mask))
    return mask


def _through_camera(part: Image.Image, rng: Random) -> Image.Image:
    """Blur, noise and compression, often at so few pixels that a red cell has only four."""
    size, shrink = part.size, 2 ** rng.uniform(0, 2) if rng.random() < 0.35 else 1
    small = max(1, round(size[0] / shrink)), max(1, round(size[1] / shrink))
    part = part.resize(small, Image.Resampling.BILINEAR)
    if rng.random() < 0.3:
        part = part.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.3) / shrink))
    if rng.random() < 0.25:
        part = part.filter(ImageFilter.UnsharpMask(1.5, int(rng.integers(40, 200)), 0))
    if rng.random() < 0.4:
        noise = rng.uniform(0, 5) * rng.standard_normal((*small[::-1], 3), np.float32)
        part = Image.fromarray((np.asarray(part) + noise).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.4:
        file = io.BytesIO()
        part.save(file, "JPEG", quality=int(rng.integers(45, 95)))
        part = Image.open(file)
    return part.resize(size, Image.Resampling.BILINEAR)
