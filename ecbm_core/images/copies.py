"""What a near copy is, and how to find them among many pictures.

Two pictures are near copies if they show the same thing in the same place, at any size, in any
format and at a slightly other brightness. A cropped, turned or mirrored picture is none.

Both are shrunk to a sketch, and the tones of one are fitted to the other's. What still differs must
be small beside the pictures' own detail, as a whole and in every patch. So a frame, a caption or an
anatomy that all the pictures share makes no copies. A picture that is blank, or only a few edges or
gradients, has none: two such may be alike by chance.

A signature of 256 bits only picks the pairs that are worth comparing.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from PIL import Image

from ecbm_core.schema import Array

WORDS = 4  # of 64 bits, in a signature. They are all 0 for a picture that can have no copy.

_SIDE, _PATCH = 32, 4  # pixels of a sketch, and of a patch in it
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LEAST_RANK, _ROUNDING = 6, 5.0  # of a sketch; rounding to bytes gives singular values up to 3.3
_LEAST_CORRELATION = 0.95  # of two sketches' detail
_MOST_BRIGHTER = 0.2 * 255  # grey levels, at any tone
_GREY_NOISE, _COLOUR_NOISE = 1.5, 5.0  # the levels that a coarse JPEG may move a patch by
_SLACK = 0.25  # the share of a patch's contrast, and of its change of tones, that may be left over
_MOST_BITS = 40  # in which the signatures of copies differ; the least correlation gives 26 ± 5
_ORDERS = 32
_MOST_TRIED = 8  # pictures that one is compared with in vain


def sketch_of(image: Image.Image) -> Array:
    """Return [32, 32, 3] an RGB picture, shrunk whatever its shape."""
    return np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4))


def _detail(grey: Array) -> Array:
    """Return how each inner pixel differs from the mean of the four beside it."""
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    return (grey[1:-1, 1:-1] - around / 4).ravel()


def _is_plain(sketch: Array) -> bool:
    return bool(np.linalg.matrix_rank(sketch @ _LUMA, _ROUNDING) < _LEAST_RANK)


@cache
def _directions() -> Array:
    # Signatures are stored, and the legacy generator is the one whose numbers never change.
    return np.random.RandomState(0).standard_normal((64 * WORDS, (_SIDE - 2) ** 2)).astype("f4")


def signature_of(sketch: Array) -> Array:
    """Return [WORDS] bits, of which two sketches share the more, the more alike their detail is."""
    if _is_plain(sketch):
        return np.zeros(WORDS, np.uint64)
    return np.packbits(_directions() @ _detail(sketch @ _LUMA) > 0).view(np.uint64)


def _patches(values: Array) -> Array:
    """[32, 32, C] -> [patches, pixels, C]."""
    count = _SIDE // _PATCH
    return (
        values.reshape(count, _PATCH, count, _PATCH, -1)
        .swapaxes(1, 2)
        .reshape(count**2, _PATCH**2, -1)
    )


def _becomes(one: Array, other: Array) -> bool:
    """Return whether a slight change of tones, in all colours alike, turns `one` into `other`."""
    one, other = one.astype(float), other.astype(float)
    powers = (one[..., None] / 255) ** np.arange(3)
    is_unclipped = other < 250
    change = powers @ np.linalg.lstsq(powers[is_unclipped], (other - one)[is_unclipped])[0]
    fitted = np.clip(one + np.clip(change, -_MOST_BRIGHTER, _MOST_BRIGHTER), 0, 255)
    details = _detail(fitted @ _LUMA), _detail(other @ _LUMA)
    if _is_plain(fitted) or _is_plain(other) or np.corrcoef(details)[0, 1] < _LEAST_CORRELATION:
        return False
    left, shown = (_patches(np.dstack([each @ _LUMA, each])) for each in (other - fitted, other))
    # Tones were changed before the shrinking and are fitted after it, which is not quite the same.
    changed = np.abs(_patches(change)).max((1, 2))[:, None]
    allowed = np.array([_GREY_NOISE, *[_COLOUR_NOISE] * 3]) + _SLACK * (shown.std(1) + changed)
    return bool((np.sqrt((left**2).mean(1)) <= allowed).all())


def are_copies(one: Array | None, other: Array | None) -> bool:
    """Return whether two sketches are of near copies. None is a picture that can't be read."""
    return one is not None and other is not None and (_becomes(one, other) or _becomes(other, one))


def _bits_apart(one: Array, other: Array) -> Array:
    by_word = (np.bitwise_count(one[..., w] ^ other[..., w]) for w in range(WORDS))
    return sum(by_word, np.zeros(1, np.int16))


def candidates_for(signature: Array, signatures: Array) -> Array:
    """Return the places among `signatures` [N, WORDS] of one's possible copies, closest first."""
    apart = _bits_apart(signature, signatures)
    close = np.flatnonzero((apart <= _MOST_BITS) & signature.any())
    return close[np.argsort(apart[close], kind="stable")]


def _close_pairs(signatures: Array) -> Iterator[tuple[int, int]]:
    """Yield pairs of places whose signatures are close, the closest first.

    The signatures are sorted by several random choices of their bits, and each is paired with the
    next (Charikar 2002). That takes N log N steps, however alike the pictures are.
    """
    places, count = np.flatnonzero(signatures.any(1)), len(signatures)
    some, rng, found = signatures[places], np.random.default_rng(0), []
    for _ in range(_ORDERS):
        keys = some.view(np.uint8).take(rng.permutation(8 * WORDS)[:8], 1).view(np.uint64)[:, 0]
        order = np.argsort(keys, kind="stable")
        is_close = _bits_apart(some[order[:-1]], some[order[1:]]) <= _MOST_BITS
        pairs = np.sort(places[[order[:-1][is_close], order[1:][is_close]]], 0)
        found.append(pairs[0] * count + pairs[1])
    first, second = np.divmod(np.unique(np.concatenate(found)), max(1, count))
    order = np.argsort(_bits_apart(signatures[first], signatures[second]), kind="stable")
    return zip(first[order].tolist(), second[order].tolist(), strict=True)


def originals(signatures: Array, is_copy: Callable[[int, int], bool]) -> Array:
    """Return [N] for each picture the first one that it is a near copy of, directly or through
    others; or itself. `is_copy` applies `are_copies` to the pictures at two places."""
    first, failures = np.arange(len(signatures)), np.zeros(len(signatures), int)

    def root(place: int) -> int:
        while first[place] != place:
            first[place] = first[first[place]]
            place = first[place]
        return place

    for one, other in _close_pairs(signatures):
        low, high = sorted((root(one), root(other)))
        if low != high and max(failures[one], failures[other]) < _MOST_TRIED:
            if is_copy(one, other):
                first[high] = low
            else:
                failures[[one, other]] += 1
    while (first != first[first]).any():
        first = first[first]
    return first
