"""The backbone over many images. While it runs on one batch, the next is decoded and queued, and
the caller stores the one before."""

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
_IN_FLIGHT = 2  # batches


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

    with ThreadPoolExecutor(os.cpu_count()) as pool, ThreadPoolExecutor(_IN_FLIGHT) as backbone:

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
        step = extractor.images_in_a_batch()
        running: deque[Future[list[tuple[T, Array | ImageError]]]] = deque()
        keep_decoding(2 * step)
        while decoding or running:
            while decoding and len(running) < _IN_FLIGHT:
                batch = [decoding.popleft() for _ in range(min(step, len(decoding)))]
                running.append(backbone.submit(_run_backbone, extractor, batch))
                keep_decoding(max(_FEWEST, 2 * step))
            yield from running.popleft().result()


def _run_backbone(
    extractor: Extractor, batch: list[tuple[T, Future[Array | ImageError]]]
) -> list[tuple[T, Array | ImageError]]:
    """Features in place of pixels. An error stays where it is."""
    decoded = [(item, future.result()) for item, future in batch]
    views = [
        pixels.reshape(-1, *pixels.shape[-3:])
        for _, pixels in decoded
        if not isinstance(pixels, ImageError)
    ]
    ends = np.cumsum([len(each) for each in views])
    features = iter(np.split(extractor(np.concatenate(views)), ends) if views else ())
    pooling = extractor.preprocessing.pooling
    return [
        (item, pixels if isinstance(pixels, ImageError) else pooled(next(features), pooling))
        for item, pixels in decoded
    ]
