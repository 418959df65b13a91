"""Both kinds of error of the rule for near copies, and the time to find them among many pictures.

The copies are made here. Two synthetic sets are harder than any of the real ones: their pictures
share a frame, or most of their pixels.
"""

import io
import time
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from benchmarks.results import Measurement, Result, Table, at_least, at_most
from ecbm_core.data.known import drawn_birds
from ecbm_core.images import copies
from ecbm_core.images.decode import open_image
from ecbm_core.storage.files import file_digest
from ecbm_core.storage.paths import data_home

_PICTURES, _COPIED = 250, 40  # of each set
_FOLDERS = {
    "WBCAtt's cells": "wbcatt/PBC_dataset_normal_DIB",
    "Breast scans": "breast/scans",
    "Munich's cells": "smears/munich",
    "BCCD's fields": "smears/bccd",
    "Aslan's fields": "smears/aslan",
}


def _saved(image: Image.Image, kind: str, **options: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return open_image(file.getvalue())


def _scaled(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)))


def _lit(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "half the size": lambda image: _scaled(image, 0.5),
    "1.3 times the size": lambda image: _scaled(image, 1.3),
    "224 px square": lambda image: image.resize((224, 224), Image.Resampling.LANCZOS),
    "JPEG 50": lambda image: _saved(image, "JPEG", quality=50),
    "WebP": lambda image: _saved(image, "WEBP", method=0),
    "10% brighter": lambda image: _lit(image, 1.1),
    "10% darker": lambda image: _lit(image, 0.9),
    "gamma 0.85": lambda image: image.point(
        [round(255 * (v / 255) ** 0.85) for v in range(256)] * 3
    ),
    "all at once": lambda image: _saved(_lit(_scaled(image, 0.6), 1.05), "JPEG", quality=75),
}


def _sample(folder: str) -> Iterator[Image.Image]:
    paths = sorted((data_home() / folder).rglob("[!.]*.jpg"))
    some = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:_PICTURES]]
    return map(open_image, {file_digest(path): path for path in some}.values())


def _framed(scan: Image.Image) -> Image.Image:
    """Return a scan as a ninth of a screen that is otherwise always the same."""
    screen = Image.new("RGB", (480, 360))
    draw = ImageDraw.Draw(screen)
    for line in range(12):
        draw.text((8, 30 * line), f"GAIN {line} dB", font_size=20)
        draw.rectangle((420, 30 * line, 440 + 3 * line, 30 * line + 14), "white")
    screen.paste(scan.resize((160, 120)), (170, 120))
    return screen


def _sets() -> Iterator[tuple[str, Iterator[Image.Image]]]:
    yield from ((name, _sample(folder)) for name, folder in _FOLDERS.items())
    yield (
        "Synthetic: drawn birds",
        (drawn_birds.sample(seed).drawing.image for seed in range(_PICTURES)),
    )
    yield "Synthetic: scans in one large frame", map(_framed, _sample(_FOLDERS["Breast scans"]))
    common, *others = (each.resize((256, 256)) for each in _sample(_FOLDERS["Breast scans"]))
    yield (
        "Synthetic: four fifths of one scan in each",
        (Image.blend(common, o, 0.2) for o in others),
    )


def _errors(pictures: Iterator[Image.Image]) -> tuple[int, int, int, int]:
    """Return the pairs of different pictures, those called copies, the copies, and those found."""
    sketches, made, sources = [], [], []
    for place, picture in enumerate(pictures):
        sketches.append(copies.sketch_of(picture))
        for change in _CHANGES.values() if place < _COPIED else ():
            made.append(copies.sketch_of(change(picture)))
            sources.append(place)
    every = [*sketches, *made]
    first = copies.originals(
        np.stack([copies.signature_of(each) for each in every]),
        lambda one, other: copies.are_copies(every[one], every[other]),
    )
    pairs = list(combinations(first[: len(sketches)].tolist(), 2))
    found = int((first[len(sketches) :] == first[sources]).sum())
    return len(pairs), sum(one == other for one, other in pairs), len(made), found


def _search(count: int) -> tuple[float, float]:
    """Return the seconds to search random signatures, and the share found of a thousand copies, in
    each of which 5% of the bits differ."""
    rng = np.random.default_rng(0)
    signatures = rng.integers(0, 2**64, (count, copies.WORDS), np.uint64)
    flips = np.packbits(rng.random((1000, 64 * copies.WORDS)) < 0.05, 1).view(np.uint64)
    signatures[-1000:] = signatures[:1000] ^ flips
    started = time.process_time()
    first = copies.originals(signatures, lambda one, other: True)
    return time.process_time() - started, float((first[-1000:] == np.arange(1000)).mean())


def run(scratch: Path) -> Result:
    by_set = {name: _errors(pictures) for name, pictures in _sets()}
    _, wrong, made, found = map(sum, zip(*by_set.values(), strict=True))
    (few, _), (many, share) = _search(20_000), _search(200_000)
    header = ["Pictures", "Pairs of different ones", "Called copies", "Copies", "Found"]
    return Result(
        [
            Measurement("Different pictures called copies", wrong, form="d", target=at_most(0)),
            Measurement("Copies found", found / made, form=".1%", target=at_least(0.98)),
            Measurement(
                "Searching 200,000 signatures against 20,000",
                many / few,
                detail=f"{many:.1f} s; {share:.1%} of the close pairs found",
                target=at_most(25),
            ),
        ],
        [Table(header, [[name, *(f"{n:,}" for n in each)] for name, each in by_set.items()])],
    )
