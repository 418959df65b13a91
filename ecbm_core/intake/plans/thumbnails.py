"""Thumbnails, as viewers and file servers leave them. They are known by their pixels."""

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from PIL import Image

from ecbm_core.data.dataset import first_few
from ecbm_core.errors import ImageError
from ecbm_core.images import copies
from ecbm_core.images.decode import open_image
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.images.matching import Matcher
from ecbm_core.images.paths import scan_stems, stem_of
from ecbm_core.intake.sources import Incoming

_SMALLER = 0.75  # of its image's longer side, at most


def without_thumbnails(files: Sequence[Incoming], notes: list[str]) -> list[Incoming]:
    """Leave out each smaller near copy whose name or folder is that of its image, and note it."""
    pictures = [file for file in files if IMAGE_NAME.search(file.name)]
    by_path = Matcher((file.path, file) for file in pictures)
    sides = cache(_sides)

    def is_thumbnail(small: Incoming, large: Incoming) -> bool:
        (a, b), (c, d) = sides(small), sides(large)
        if not (0 < b <= _SMALLER * d and math.isclose(a * d, b * c, rel_tol=0.03)):
            return False
        with suppress(ImageError):
            return copies.are_copies(
                *(copies.sketch_of(open_image(f.read())) for f in (small, large))
            )
        return False

    found = set()
    for file in pictures:
        stems = *scan_stems(file.name), stem_of(file.name.rpartition("/")[0])
        if any(is_thumbnail(file, other) for other in by_path.namesakes(file.path, stems)):
            found.add(file)
    if found:
        names = first_few(sorted(file.name for file in found), 4)
        notes.append(f"Left out, as smaller copies of other images: {len(found):,} ({names})")
    return [file for file in files if file not in found]


def _sides(file: Incoming) -> tuple[int, int]:
    """Return the shorter and the longer side, without decoding; zeros if that can't be done."""
    formats = ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP"]
    with suppress(Exception), Image.open(io.BytesIO(file.read()), formats=formats) as image:
        return min(image.size), max(image.size)
    return 0, 0
