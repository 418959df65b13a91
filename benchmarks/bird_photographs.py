"""Crops of 100 CUB species with the paper's concepts, and synthetic whole photographs of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known.cub import read as read_cub
from ecbm_core.schema import Schema
from ecbm_core.storage.paths import data_home

_PHOTOGRAPH = 500, 375  # pixels, as most of CUB's are
_BIRD_SIDE = 0.3, 0.8  # the range of a bird's size, as a share of the photograph's height
_CORNER = 48  # pixels of a crop's corner
_TILE = 125  # pixels that each such corner covers in a background
_VALIDATION = 6  # one in so many training images


def read(folder: Path) -> Dataset:
    """Read the crops in `folder`, with each species' concepts from CUB under ECBM_DATA."""

    def column(name: str) -> pd.Series:
        return pd.read_csv(folder / name, header=None, skipinitialspace=True)[1]

    cub = read_cub(data_home() / "cub")
    species = tuple(name.replace("_", " ") for name in column("classes.txt"))
    first_images = [(cub.classes == cub.schema.class_index(name)).argmax() for name in species]
    classes = column("image_class_labels.txt").to_numpy()
    # Whatever the folder's README says, 1 marks the 2,903 images of CUB's official test split.
    splits = np.where(column("train_test_split.txt") == 1, "test", "train")
    splits[np.flatnonzero(splits == "train")[::_VALIDATION]] = "val"
    return Dataset(
        name=cub.name,
        schema=Schema(concepts=cub.schema.concepts, classes=species),
        concepts=cub.concepts[first_images][classes],
        classes=classes,
        splits=splits,
        images=np.array([folder / "images" / name for name in column("images.txt")]),
        credit=cub.credit,
    )


def _background(crop: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A patchwork of the two corners that are most like the crop's border, with soft seams."""
    corners = [
        crop.crop((left, top, left + _CORNER, top + _CORNER))
        for left in (0, crop.width - _CORNER)
        for top in (0, crop.height - _CORNER)
    ]
    pixels = np.asarray(crop)
    usual = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    corners.sort(key=lambda corner: np.abs(np.asarray(corner) - usual).mean())
    canvas = corners[0].resize(_PHOTOGRAPH, Image.Resampling.BICUBIC)
    for _ in range(16):
        side = round(_TILE * rng.uniform(0.6, 1.8))
        tile = corners[rng.integers(2)].resize((side, side), Image.Resampling.BICUBIC)
        left, top = (rng.random(2) * _PHOTOGRAPH - side / 2).astype(int).tolist()
        canvas.paste(tile, (left, top), _soft_edges(tile.size, side // 8))
    return canvas


def _soft_edges(size: tuple[int, int], width: int) -> Image.Image:
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).rectangle((width, width, size[0] - width, size[1] - width), fill=255)
    return mask.filter(ImageFilter.GaussianBlur(width / 2))


def _whole(crop: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The crop, smaller and off centre on a background. Its shape is varied too, since the crops
    were all squeezed into squares."""
    canvas = _background(crop, rng)
    side, stretch = rng.uniform(*_BIRD_SIDE) * canvas.height, np.exp(rng.normal(0.1, 0.12))
    size = np.minimum([side * stretch, side / stretch], canvas.size).astype(int)
    left, top = (rng.beta(3, 3, 2) * (canvas.size - size)).astype(int).tolist()
    bird = crop.resize(tuple(size), Image.Resampling.LANCZOS)
    canvas.paste(bird, (left, top), _soft_edges(bird.size, 2))
    return ImageOps.mirror(canvas) if rng.random() < 0.5 else canvas


def as_whole(crops: Dataset, folder: Path) -> Dataset:
    """Write a seeded synthetic whole photograph of each crop into `folder`, and return those."""
    paths = [folder / f"whole {number}.jpg" for number in range(len(crops))]
    for number, (source, path) in enumerate(zip(crops.paths, paths, strict=True)):
        with Image.open(source) as crop:
            _whole(crop.convert("RGB"), np.random.default_rng(number)).save(path, quality=90)
    return replace(crops, images=np.array(paths), features=None)
