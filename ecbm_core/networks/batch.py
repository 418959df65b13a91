"""The backbone over many images. The next batch is decoded while this one runs, unless the
backbone needs all the cores: then the two take turns."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ecbm_core.errors import ImageError
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import pooled
from ecbm_core.schema import Array

T = TypeVar("T")
_FEWEST = 32  # images that are decoded at a time


def features_of(
    get_extractor: Callable[[], Extractor], items: Iterable[T], pixels_of: Callable[[T], Array]
) -> Iterator[tuple[T, Array | ImageError]]:
    """Each item, in order, with its features or with the reason why it could not be read. The
    backbone is not asked for until an image has been read, so a bad file is refused at once.

    `pixels_of` gives [S, S, 3] for an image, or [V, S, S, 3] for views that are to be pooled.
    """
    remaining = iter(items)
    decoding: deque[tuple[T, Future[Array | ImageError]]] = deque()

    def attempt(item: T) -> Array | ImageError:
        try:
            return pixels_of(item)
        except ImageError as error:
            return error

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:

        def keep_decoding(count: int) -> None:
            for item in itertools.islice(remaining, max(0, count - len(decoding))):
                decoding.append((item, pool.submit(attempt, item)))

        keep_decoding(_FEWEST)
        while decoding and isinstance(error := decoding[0][1].result(), ImageError):
            item, _ = decoding.popleft()
            yield item, error
            keep_decoding(_FEWEST)
        if not decoding:
            return
        extractor = get_extractor()
        step = _FEWEST if extractor.needs_all_cores else extractor.images_in_a_batch()
        while decoding:
            if not extractor.needs_all_cores:
                keep_decoding(max(_FEWEST, 2 * step))
            batch = [decoding.popleft() for _ in range(min(step, len(decoding)))]
            yield from _run_backbone(extractor, [(item, got.result()) for item, got in batch])
            keep_decoding(_FEWEST)


def _run_backbone(
    extractor: Extractor, decoded: list[tuple[T, Array | ImageError]]
) -> Iterator[tuple[T, Array | ImageError]]:
    """Features in place of pixels. An error stays where it is."""
    views = [
        pixels.reshape(-1, *pixels.shape[-3:])
        for _, pixels in decoded
        if not isinstance(pixels, ImageError)
    ]
    ends = np.cumsum([len(each) for each in views])
    features = iter(np.split(extractor(np.concatenate(views)), ends) if views else ())
    for item, pixels in decoded:
        if isinstance(pixels, ImageError):
            yield item, pixels
        else:
            yield item, pooled(next(features), extractor.preprocessing.pooling)
