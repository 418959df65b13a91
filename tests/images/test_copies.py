"""What a near copy is, and the search for them. The pictures are synthetic."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from ecbm_core.images import copies
from ecbm_core.images.decode import open_image
from tests.support.projects import encoded, photo, texture


def is_copy(one, other):
    sketches = [copies.sketch_of(each) for each in (one, other)]
    signatures = np.stack([copies.signature_of(each) for each in sketches])
    first = copies.originals(signatures, lambda i, j: copies.are_copies(sketches[i], sketches[j]))
    return first.tolist() == [0, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.resize((80, 60)),
        lambda image: image.resize((224, 224)),
        lambda image: open_image(encoded(image, "JPEG", quality=60)),
        lambda image: open_image(encoded(image, "WEBP")),
        lambda image: ImageEnhance.Brightness(image).enhance(1.12),
    ],
)
def test_a_changed_file_is_a_copy(change):
    assert is_copy(texture(1), change(texture(1)))
    assert not is_copy(texture(2), change(texture(1)))


def test_pictures_that_differ_in_one_small_part_are_no_copies():
    one, other = texture(1), texture(1)
    other.paste(texture(2, (20, 20)), (70, 50))
    assert not is_copy(one, other)


def test_other_colours_or_much_other_tones_make_no_copy():
    grey = texture(1).convert("L")
    red, green = (ImageOps.colorize(grey, "black", each) for each in ("#f88", "#6d6"))
    assert not is_copy(red, green)
    assert not is_copy(texture(1), ImageOps.invert(texture(1)))


def test_a_picture_that_is_too_plain_to_tell_has_no_copy():
    square = Image.new("RGB", (64, 64))
    square.paste("white", (0, 0, 30, 30))
    for plain in (Image.new("RGB", (64, 64), "grey"), square, photo(1)):
        assert not is_copy(plain, plain.resize((50, 50)))


def test_the_search_compares_few_pairs_however_alike_the_signatures_are():
    rng, compared = np.random.default_rng(0), []
    signatures = np.packbits(rng.random((2000, 256)) < 0.06, 1).view(np.uint64)
    signatures[1990:] = signatures[:10]

    def is_same(one, other):
        compared.append(one)
        return other - one == 1990

    assert copies.originals(signatures, is_same).tolist() == [*range(1990), *range(10)]
    assert len(compared) < 5 * 2000
