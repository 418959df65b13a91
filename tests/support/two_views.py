"""Synthetic cases whose class can be told only from their two views together."""

import numpy as np
from PIL import Image, ImageDraw

SHAPES, COLOURS = ("square", "disc"), ("red", "blue")


def _drawn(shape, colour, ground, rng):
    noise = rng.normal(ground, 12, (96, 96, 1)).repeat(3, axis=2)
    image = Image.fromarray(noise.clip(0, 255).astype(np.uint8))
    (x, y), radius = rng.integers(40, 56, 2), rng.integers(20, 28)
    pen = ImageDraw.Draw(image)
    draw = pen.ellipse if shape == "disc" else pen.rectangle
    draw([x - radius, y - radius, x + radius, y + radius], fill=colour)
    return image


def write_cases(folder, count, *, disc="white"):
    """Write the views and `labels.csv`, and return its path. The front shows a shape and the side a
    colour. A case is `matched` if it is a red square or a blue disc, so either view alone says
    nothing of its class. The one concept, the shape, does not either. With a `disc` of another
    shade than the white square, even an untrained backbone tells the shapes apart."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), ["front,side,class,shape"]
    for case in range(count):
        shape, colour = case % 2, case // 2 % 2
        _drawn(SHAPES[shape], disc if shape else "white", 60, rng).save(
            folder / f"{case}_front.png"
        )
        _drawn("disc", COLOURS[colour], 180, rng).save(folder / f"{case}_side.png")
        name = "matched" if shape == colour else "mixed"
        lines.append(f"{case}_front.png,{case}_side.png,{name},{SHAPES[shape]}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"
