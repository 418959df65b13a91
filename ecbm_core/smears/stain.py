"""A smear's colours as absorbance, which doesn't depend on the lamp or on the white balance."""

import numpy as np
from PIL import Image

from ecbm_core.schema import Array

HOME_RED_CELL = 71.0  # pixels across, in the pictures that the model was trained on
_DARKEST = 30  # added to every value, so that noise in black pixels doesn't count as colour
_SATURATED = 0.75  # the darkest spots in a nucleus are no more of a nucleus than the rest
_SAMPLED = 128  # pixels a side


def background_of(image: Image.Image) -> Array:
    """[3] the colour of the bare glass: that of the brightest pixels."""
    sample = image.resize((_SAMPLED, _SAMPLED), Image.Resampling.NEAREST)
    colours = np.asarray(sample, dtype=np.float32).reshape(-1, 3)
    brightness = colours @ np.array([1, 2, 1], dtype=np.float32)
    low, high = np.quantile(brightness, [0.88, 0.98])
    return np.median(colours[(low <= brightness) & (brightness <= high)], axis=0)


def absorbance(image: Image.Image | Array, background: Array) -> Array:
    """[H, W, 3] 0 for bare glass."""
    pixels = np.asarray(image, dtype=np.float32)
    return np.log((background.astype(np.float32) + _DARKEST) / (pixels + _DARKEST))


def transmitted(absorbed: Array, background: Array) -> Array:
    """[H, W, 3] colours from 0 to 255: the inverse of `absorbance`."""
    return ((background + _DARKEST) * np.exp(-absorbed) - _DARKEST).clip(0, 255)


def nuclear_stain(absorbed: Array) -> Array:
    """[H, W] high in nuclei and platelets, which absorb red light. It is low in red cells, which
    absorb blue instead, and in what has no colour, such as dust or the rim of an eyepiece."""
    red, green, blue = np.moveaxis(absorbed, -1, 0)
    colourful = 2.5 * (np.maximum(red, green) - blue)
    return np.clip(np.minimum(red - 0.45 * blue, colourful), 0, _SATURATED)
