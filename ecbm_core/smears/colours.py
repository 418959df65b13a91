"""Another laboratory's colours, made like those of the laboratory that the model was trained on.

Two estimates are averaged, since they err in different ways. One matches the mean and covariance
of all the colours. The other matches the glass, the nucleus and the hue of the red cells.
"""

import numpy as np
from PIL import Image

from ecbm_core.schema import Array
from ecbm_core.smears.stain import absorbance, background_of, transmitted

# Of framed white cells from WBCAtt's training split:
_HOME_GLASS = np.array([255, 229.5, 203])
_HOME_NUCLEUS = np.array([1.099, 1.579, 0.363])  # absorbance
_HOME_RED_CELLS = np.array([0.201, 0.287, 0.169])
_HOME_MEAN = np.array([205.6, 171.2, 178.2])
_HOME_COVARIANCE = np.array([[3006, 3435, 1169], [3435, 4033, 1377], [1169, 1377, 544]])

_SAME_GLASS = 0.04  # in log brightness; 95% of the home laboratory's pictures are within 0.011
_NOISE = 15  # a variance added to every colour, so that noise is not stretched into a hue
_CAUTION = 0.01  # holds back whatever the nucleus and the red cells don't decide
_VIVID = 1.25  # both estimates leave an eosinophil's granules too dull


def is_home(background: Array) -> bool:
    """Whether the bare glass has the colour that it has in the home laboratory's pictures."""
    return bool(np.abs(np.log((background + 1) / _HOME_GLASS)).max() < _SAME_GLASS)


def as_at_home(cell: Image.Image) -> Array:
    """[S, S, 3] bytes, from a square with the cell in its middle."""
    background = background_of(cell)
    by_spread = _by_spread(np.asarray(cell) * (_HOME_GLASS / (background + 1)))
    by_parts = transmitted(_by_parts(absorbance(cell, background)), _HOME_GLASS)
    absorbed = absorbance((by_spread + by_parts) / 2, _HOME_GLASS)
    nuclear = _unit(_HOME_NUCLEUS)
    along = (absorbed @ nuclear)[..., None] * nuclear
    return transmitted(along + _VIVID * (absorbed - along), _HOME_GLASS).astype(np.uint8)


def _by_spread(pixels: Array) -> Array:
    colours = pixels.clip(0, 255).reshape(-1, 3)
    whiten = _power(np.cov(colours.T), -0.5)
    matched = (colours - colours.mean(0)) @ whiten @ _power(_HOME_COVARIANCE, 0.5) + _HOME_MEAN
    return matched.clip(0, 255).reshape(pixels.shape)


def _power(covariance: Array, exponent: float) -> Array:
    variances, axes = np.linalg.eigh(covariance + _NOISE * np.eye(3))
    return (axes * variances**exponent) @ axes.T


def _by_parts(absorbed: Array) -> Array:
    """A linear map of absorbance, by ridge regression towards a plain change of strength."""
    nucleus, red_cells = _parts(absorbed)
    strength = max(float(np.linalg.norm(nucleus)), 0.1)
    gain = np.linalg.norm(_HOME_NUCLEUS) / strength
    found = np.array([_unit(nucleus), _unit(red_cells)])
    wanted = np.array([_unit(_HOME_NUCLEUS), _unit(_HOME_RED_CELLS)])
    ridge = _CAUTION * np.eye(3)
    return gain * absorbed @ np.linalg.solve(found.T @ found + ridge, found.T @ wanted + ridge)


def _parts(absorbed: Array) -> tuple[Array, Array]:
    """The absorbance [3] of the nucleus, and that of the red cells round it."""
    from scipy import ndimage  # it is slow to import, and the home laboratory does without

    side = len(absorbed)
    stain = ndimage.gaussian_filter(absorbed[..., 0] - 0.45 * absorbed[..., 2], 1)
    middle = np.s_[side // 4 : -side // 4, side // 4 : -side // 4]
    nucleus = np.median(absorbed[middle][stain[middle] >= np.quantile(stain[middle], 0.85)], axis=0)
    is_outside = np.hypot(*(np.indices((side, side)) - side / 2)) > 0.35 * side
    around = absorbed[is_outside & (stain < 0.5 * stain[middle].max())]
    if not len(around):
        return nucleus, np.zeros(3)
    density = around.sum(1)
    enough = min(0.5 * np.quantile(density, 0.95), density.max())
    return nucleus, np.median(around[density >= enough], axis=0)


def _unit(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), 1e-3)
