"""Training images for fine-tuning. Each draw is seeded by (run, epoch, image), so a run repeats
however it is resumed or spread over processes."""

import numpy as np
import torch
from PIL import Image

from ecbm_core.data.dataset import View
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import open_image
from ecbm_core.networks.specs import Preprocessing
from ecbm_core.schema import Array

_SHIFT = 0.05  # of the frame. There is no change of scale, since size may be a concept.
_BRIGHTNESS = 0.06
_TINT = 0.02  # small, since colour may be a concept
_MOST_VIEWS = 4  # of a case in one step, which bounds the memory that a batch takes


class AugmentedImages(torch.utils.data.Dataset[torch.Tensor]):
    """[V, S, S, 3] bytes for each key (epoch, index of the case). Of a case with more than V views
    some are drawn, and those of one with fewer are repeated."""

    def __init__(
        self, cases: list[tuple[View, ...]], preprocessing: Preprocessing, seed: int
    ) -> None:
        self.cases = cases
        self.preprocessing = preprocessing
        self.seed = seed
        self._count = _views_in_a_step(cases)

    def __getitem__(self, key: tuple[int, int]) -> torch.Tensor:
        epoch, index = key
        rng = np.random.default_rng([self.seed, epoch, index])
        case = self.cases[index]
        drawn = [case[i] for i in rng.permutation(len(case))[: self._count]]
        preprocessing = self.preprocessing
        pixels = [
            _recoloured(_moved(_opened(view, preprocessing), view.crop, preprocessing, rng), rng)
            for view in drawn
        ]
        return torch.from_numpy(np.stack([pixels[i % len(pixels)] for i in range(self._count)]))


def _opened(view: View, preprocessing: Preprocessing) -> Image.Image:
    return open_image(view.path, frame=view.frame, scales=preprocessing.scales)


def _views_in_a_step(cases: list[tuple[View, ...]]) -> int:
    return min(_MOST_VIEWS, max(map(len, cases)))


def unchanged_pixels(cases: list[tuple[View, ...]], preprocessing: Preprocessing) -> Array:
    """Return [B, V, S, S, 3] evenly spaced views of each case, for validation."""
    count = _views_in_a_step(cases)
    views = (case[i * len(case) // count] for case in cases for i in range(count))
    pixels = [preprocessing.pixels(_opened(v, preprocessing), v.crop) for v in views]
    return np.stack(pixels).reshape(len(cases), count, *pixels[0].shape)


def _moved(
    image: Image.Image, crop: Box | None, preprocessing: Preprocessing, rng: np.random.Generator
) -> Array:
    """What the backbone sees of the image: shifted, perhaps mirrored, and turned if images have no
    up or down."""
    if preprocessing.finder:
        image = Image.fromarray(preprocessing.pixels(image, crop))
        left, top, right, bottom = 0, 0, *image.size
    else:
        left, top, right, bottom = preprocessing.seen_box(image, crop)
    width = right - left
    height = bottom - top
    size = preprocessing.size
    # Sample at up to twice the final size, so that the last resize hides the turn's blur.
    shrink = max(1, min(width, height) // (2 * size))
    side = int(np.clip(max(width, height), size, 2 * size))
    frame = np.array([width, height]) / shrink

    centre = np.array([left + right, top + bottom]) / (2 * shrink)
    centre += rng.uniform(-_SHIFT, _SHIFT, 2) * frame
    angle = rng.uniform(0, 2 * np.pi) if preprocessing.turns else 0.0
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    mirror = [rng.choice([-1, 1]), 1]

    # These take a place in the result to a place in the shrunken image.
    matrix = (frame / side)[:, None] * turn * mirror
    offset = centre - matrix @ [side / 2, side / 2]
    moved = image.reduce(shrink).transform(
        (side, side),
        Image.Transform.AFFINE,
        np.column_stack([matrix, offset]).ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor=image.getpixel((0, 0)),
    )
    return np.asarray(moved.resize((size, size), Image.Resampling.BICUBIC))


def _recoloured(pixels: Array, rng: np.random.Generator) -> Array:
    gain = 1 + rng.uniform(-_BRIGHTNESS, _BRIGHTNESS) + rng.uniform(-_TINT, _TINT, 3)
    return (pixels * gain.astype(np.float32)).clip(0, 255).astype(np.uint8)
