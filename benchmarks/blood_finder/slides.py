"""Synthetic slides, far wider than any real picture here, with cells that touch and with dirt.

The red cells are patches of real pictures, or drawn. The nucleated cells are cut from real
pictures, each at a scale of its own, so that their size is a poor guide to the slide's.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from benchmarks.blood_finder.sources import UNIT, Picture
from ecbm_core.schema import Array
from ecbm_core.smears.stain import absorbance, nuclear_stain, transmitted

_SIDE = 30 * UNIT
_GLASS = (240, 240, 240)
_TOUCHING = 0.4  # the share of cells that are put against the one before
Random = np.random.Generator


def slide(
    own: Sequence[Picture], others: Sequence[Picture], rng: Random, *, is_hard: bool
) -> Picture:
    """Make a slide of one source's pictures. Drawn red cells take cells from `others` too. A hard
    slide may have red cells as dark as its nuclei, and cytoplasm that hardly shows."""
    is_drawn = rng.random() < 0.45
    image = _drawn_red_cells(rng) if is_drawn else _real_red_cells(own, rng)
    cytoplasm = 1.0
    if is_hard:
        darker = absorbance(image, np.array(_GLASS)).clip(0) * 2 ** rng.uniform(-0.4, 1.2)
        image = Image.fromarray(transmitted(darker, np.array(_GLASS)).astype(np.uint8))
        cytoplasm = min(1, rng.uniform(0.05, 1.5))
    _soil(image, rng)
    pictures = others if is_drawn else own
    platelets = _scatter(image, [(p, b) for p in others for b in p.platelets], 70, rng)
    cut = [(p, box) for p in pictures for box in p.cells if _is_whole(p, box)]
    count = int(rng.choice([25, 50, 90]))
    cells = _scatter(image, cut, count, rng, cytoplasm, is_drawn=is_drawn and rng.random() < 0.15)
    gaps = np.linalg.norm(platelets[:, None, :2] - cells[:, :2], axis=2) / cells[:, 2:].max(1)
    return Picture(image, cells, platelets[gaps.min(1) > 0.6])


def _is_whole(picture: Picture, box: Array) -> bool:
    low, high = box[:2] - box[2:] / 2, box[:2] + box[2:] / 2
    return bool((low > 1).all() and (high < np.subtract(picture.image.size, 1)).all())


def _colour(rng: Random, colour: Sequence[float], spread: float) -> tuple[int, ...]:
    return tuple(np.clip(colour + rng.normal(0, spread, 3), 0, 255).astype(int).tolist())


def _real_red_cells(pictures: Sequence[Picture], rng: Random) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), _GLASS)
    for _ in range(260):
        picture = pictures[int(rng.integers(len(pictures)))]
        mask = Image.new("L", picture.image.size)
        draw = ImageDraw.Draw(mask)
        draw.rounded_rectangle((4, 4, mask.width - 4, mask.height - 4), UNIT, fill=255)
        for x, y, width, height in (*picture.cells, *picture.platelets):
            draw.circle((x, y), 0.62 * max(width, height) + 4, fill=0)
        patch = picture.image.copy()
        patch.putalpha(mask.filter(ImageFilter.BoxBlur(2)))
        patch = patch.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        image.paste(patch, tuple(rng.integers(-4 * UNIT, _SIDE - 2 * UNIT, 2).tolist()), patch)
    return image


def _drawn_red_cells(rng: Random) -> Image.Image:
    """Up to three layers, which darken where they overlap, as in a thick film."""
    image = Image.new("RGB", (_SIDE, _SIDE), _GLASS)
    hue = np.array([[215, 165, 165], [215, 130, 160], [185, 165, 200], [190, 195, 190]])
    absorbed = (255 - rng.dirichlet([0.6] * 4) @ hue) * rng.uniform(0.5, 1.3)
    pallor, rim, gap = rng.uniform(0, 0.55), rng.uniform(1, 1.5), rng.uniform(0.95, 1.5)
    for kept in rng.uniform([0.4, -0.4, -0.6], [1, 0.6, 0.3]):
        layer = Image.new("RGB", image.size, "white")
        draw = ImageDraw.Draw(layer)
        places = np.mgrid[0 : _SIDE : gap * UNIT, 0 : _SIDE : gap * UNIT].reshape(2, -1).T
        places = places[rng.random(len(places)) < kept]
        for place in places + rng.normal(0, (gap - 0.8) * UNIT / 2, places.shape):
            radii = UNIT / 2 * np.exp(rng.normal(0, 0.05) + rng.normal(0, 0.06, 2))
            own = absorbed * rng.uniform(0.8, 1.2)
            for share, depth in ((1, rim), (0.9, 1), (pallor, 0.6), (0.7 * pallor, 0.25)):
                box = [*(place - share * radii), *(place + share * radii)]
                draw.ellipse(box, _colour(rng, 255 - depth * own, 0))
        image = ImageChops.multiply(image, layer)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.2)))


def _soil(image: Image.Image, rng: Random) -> None:
    """Add dust, bubbles, scratches and grains of stain."""
    layer = Image.new("RGB", image.size, "white")
    draw = ImageDraw.Draw(layer)
    for _ in range(rng.integers(70)):
        place, size = rng.uniform(0, _SIDE, 2), UNIT * np.exp(rng.uniform(-2.3, 0.1))
        grey = _colour(rng, np.array([1.05, 1, 0.95]) * rng.uniform(30, 200), 4)
        match rng.integers(5):
            case 0:
                draw.circle(tuple(place), size, grey)
            case 1:
                draw.circle(tuple(place), 2 * size, outline=grey, width=int(rng.integers(1, 6)))
            case 2:
                draw.line([*place, *rng.normal(place, 6 * size)], grey, int(rng.integers(1, 7)))
            case 3:
                draw.polygon(rng.normal(place, size / 2, (7, 2)).ravel().tolist(), grey)
            case _:
                for grain in rng.normal(place, size, (rng.integers(2, 14), 2)):
                    draw.circle(tuple(grain), rng.uniform(1, 4), _colour(rng, (120, 80, 170), 15))
    image.paste(ImageChops.multiply(image, layer.filter(ImageFilter.BoxBlur(rng.uniform(0.5, 2)))))


def _scatter(
    image: Image.Image,
    cut: Sequence[tuple[Picture, Array]],
    count: int,
    rng: Random,
    cytoplasm: float = 1,
    *,
    is_drawn: bool = False,
) -> Array:
    """Paste about `count` of these objects, and return their boxes."""
    boxes = np.zeros((0, 4))
    for _ in range(count):
        picture, box = cut[int(rng.integers(len(cut)))]
        size = box[2:] * np.exp(rng.normal(-0.04, 0.14))
        place = rng.uniform(0, _SIDE, 2)
        if len(boxes) and rng.random() < _TOUCHING:
            angle = rng.uniform(0, 2 * np.pi)
            reach = (boxes[-1, 2:] + size) / 2 * rng.uniform(0.8, 1.05)
            place = boxes[-1, :2] + reach * [np.cos(angle), np.sin(angle)]
        gaps = np.linalg.norm((boxes[:, :2] - place) / ((boxes[:, 2:] + size) / 2), axis=1)
        if (gaps < 0.78).any():
            continue
        margin = rng.uniform(0.92, 1.02 if (gaps < 1.4).any() else 1.3)
        sprite = _drawn_cell(size, rng) if is_drawn else _cut(picture, box, size, margin)
        sprite = _faded(sprite, cytoplasm) if cytoplasm < 1 else sprite
        image.paste(sprite, tuple((place - np.divide(sprite.size, 2)).round().astype(int)), sprite)
        boxes = np.vstack([boxes, [*place, *size]])
    return boxes


def _cut(picture: Picture, box: Array, size: Array, margin: float) -> Image.Image:
    reach = box[2:] * margin / 2 + 2
    window = (*(box[:2] - reach), *(box[:2] + reach))
    shape = tuple((2 * reach * size / box[2:]).round().astype(int).tolist())
    sprite = picture.image.transform(
        shape, Image.Transform.EXTENT, window, Image.Resampling.BILINEAR, fillcolor=_GLASS
    )
    mask = Image.new("L", shape)
    ImageDraw.Draw(mask).ellipse((1, 1, shape[0] - 2, shape[1] - 2), 255)
    sprite.putalpha(mask.filter(ImageFilter.BoxBlur(1)))
    return sprite


def _faded(sprite: Image.Image, cytoplasm: float) -> Image.Image:
    """Leave so much of the stain in all but the nucleus."""
    pixels, glass = np.array(sprite), np.array(_GLASS)
    absorbed = absorbance(pixels[..., :3], glass)
    stain = nuclear_stain(absorbed) * (pixels[..., 3] > 0)
    is_nuclear = np.clip(3.5 * stain / (stain.max() + 1e-3) - 1.6, 0, 1)[..., None]
    pixels[..., :3] = transmitted(absorbed * (cytoplasm + (1 - cytoplasm) * is_nuclear), glass)
    return Image.fromarray(pixels)


def _drawn_cell(size: Array, rng: Random) -> Image.Image:
    """A cell with no texture, as a camera that smooths its pictures shows one."""
    sprite = Image.new("RGBA", tuple(size.round().astype(int).tolist()))
    draw = ImageDraw.Draw(sprite)
    draw.ellipse((0, 0, *(size - 1)), _colour(rng, (200, 185, 220), 10))
    nucleus = _colour(rng, np.array([90, 60, 170]) * rng.uniform(0.7, 1.4), 10)
    lobes, turn = rng.choice([1, 1, 2, 2, 3, 4]), rng.uniform(0, 2 * np.pi)
    for angle in turn + np.arange(lobes) * 2 * np.pi / lobes:
        away, radius = (0.03, rng.uniform(0.28, 0.44)) if lobes == 1 else (0.22, 0.17)
        middle = size * (0.5 + away * np.array([np.cos(angle), np.sin(angle)]))
        draw.circle(tuple(middle), radius * size.min(), nucleus)
    return sprite
