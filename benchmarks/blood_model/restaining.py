"""A cell as another laboratory might have stained and photographed it. These are synthetic."""

import io

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage, special

from ecbm_core.schema import Array
from ecbm_core.smears.colours import as_at_home
from ecbm_core.smears.stain import absorbance, background_of, nuclear_stain, transmitted

_LEFT_BY_WATER = np.array([0.2, 0.36, 0.5])  # of a basophil's granules' absorbance
_SHARPENED = 0.25  # the share of pictures
_AT_AN_EDGE = 0.2  # likewise


def from_elsewhere(
    cell: Image.Image, *, width: float, is_washed_out: bool, rng: np.random.Generator
) -> Array:
    """[S, S, 3] bytes, as they reach the backbone: with the colours put back.

    The cell is in the middle of the picture, and `width` is its share of the side."""
    absorbed = absorbance(cell, background_of(cell))
    places = np.linspace(-1, 1, cell.width)
    radius = np.hypot(places[:, None], places) / width  # 1 on the cell's outline
    if is_washed_out:
        absorbed = _washed_out(absorbed, radius, rng)
    photograph = _photographed(_restained(absorbed, radius, rng), rng)
    if rng.random() < _AT_AN_EDGE:
        photograph = _at_an_edge(photograph, rng)
    return as_at_home(photograph)


def _blend(share: Array, one: Array, other: Array) -> Array:
    return other + share[..., None] * (one - other)


def _washed_out(absorbed: Array, radius: Array, rng: np.random.Generator) -> Array:
    """A basophil's granules dissolve in watery stains, and leave a pink rim round the nucleus."""
    patches = ndimage.gaussian_filter(rng.normal(size=radius.shape), 0.05 * len(radius))
    ragged = radius + 0.15 * patches / patches.std()
    is_rim = special.expit(20 * (ragged - rng.uniform(0.55, 0.8))) * _inside(radius)
    return _blend(is_rim * rng.uniform(0.6, 1), absorbed * _LEFT_BY_WATER, absorbed)


def _inside(radius: Array) -> Array:
    return special.expit(25 * (1.1 - radius))


def _restained(absorbed: Array, radius: Array, rng: np.random.Generator) -> Array:
    """[S, S, 3] absorbance. The nucleus, the cytoplasm and the red cells take the stains
    differently."""

    def mixing() -> Array:
        return (np.eye(3) + rng.normal(0, 0.1, (3, 3))) * np.exp(rng.normal(0, 0.2))

    is_nuclear = np.clip(2 * ndimage.gaussian_filter(nuclear_stain(absorbed), 1), 0, 1)
    mixed = absorbed @ mixing()
    mixed = _blend(is_nuclear, mixed @ mixing(), mixed @ mixing())
    red_cells = mixed * np.exp(rng.uniform(-0.3, 1))
    mixed = _blend(np.maximum(is_nuclear, _inside(radius)), mixed, red_cells)
    density = np.maximum(absorbed.mean(-1, keepdims=True), 0.02)
    return mixed * (density / 0.8) ** rng.uniform(-0.3, 0.5) * rng.uniform(0.5, 1.1)


def _photographed(absorbed: Array, rng: np.random.Generator) -> Image.Image:
    lamp = rng.uniform(190, 250) * np.exp(rng.normal(0, 0.05, 3))
    across = np.linspace(-1, 1, len(absorbed))[:, None]
    lamp = lamp * (1 + across * rng.normal(0, 0.02, 3))  # it is uneven
    blur = rng.uniform(0, 2.2)
    pixels = transmitted(absorbed, lamp)
    for colour in range(3):  # a plain lens can't focus all three
        out_of_focus = blur * rng.uniform(0.75, 1.25)
        pixels[..., colour] = ndimage.gaussian_filter(pixels[..., colour], out_of_focus)
    pixels += rng.normal(0, rng.uniform(0, 2.5), pixels.shape)
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if rng.random() < _SHARPENED:
        picture = picture.filter(ImageFilter.UnsharpMask(2, int(rng.integers(30, 130)), 0))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(rng.integers(70, 98)))
    return Image.open(file)


def _at_an_edge(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The field ends on one side, and the frame is filled with bare glass."""
    pixels = np.array(picture)
    missing = round(rng.uniform(0.05, 0.42) * len(pixels))
    np.rot90(pixels, int(rng.integers(4)))[:missing] = background_of(picture)
    return Image.fromarray(pixels)
