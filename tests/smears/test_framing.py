"""Finding and framing cells, on synthetic films."""

import numpy as np
import pytest
from ecbm_core.smears.survey import survey
from PIL import Image, ImageDraw, ImageOps

from ecbm_core.smears import framing
from tests.support.smears import CENTRES, PALETTES, RED_CELL, field


def scaled(image, scale):
    return ImageOps.scale(image, scale, Image.Resampling.LANCZOS)


def centres(image, scale=1):
    return np.reshape(framing.cells_of(image), (-1, 2, 2)).mean(1) / scale


@pytest.mark.parametrize("palette", PALETTES)
@pytest.mark.parametrize("scale", [0.25, 1, 5])
def test_each_cell_is_found_once_at_any_magnification(palette, scale):
    image = scaled(field(palette=palette), scale)
    assert survey(image).red_cell / scale == pytest.approx(RED_CELL, rel=0.08)
    np.testing.assert_allclose(centres(image, scale), CENTRES, atol=6)


def test_cells_that_touch_are_two():
    places = [(100, 100), (280, 300), (362, 300)]
    np.testing.assert_allclose(sorted(centres(field(places)).tolist()), places, atol=8)


def test_a_lobe_stays_with_its_own_cell_when_the_neighbours_nucleus_is_nearer():
    image = field([(100, 100), (253, 300), (175, 300)])
    *_, cytoplasm, nucleus = PALETTES["pale"]
    draw = ImageDraw.Draw(image)
    draw.circle((175, 300), 44, cytoplasm)
    for x in (150, 200):
        draw.circle((x, 300), 18, nucleus)
    found = sorted(centres(image).tolist())
    np.testing.assert_allclose(found, [(100, 100), (175, 300), (253, 300)], atol=10)


def test_platelets_dust_and_an_eyepiece_are_no_cells():
    image = field([])
    draw = ImageDraw.Draw(image)
    draw.ellipse((200, 200, 260, 260), fill=(40, 38, 36))
    draw.ellipse((-130, -190, 690, 630), outline="black", width=130)
    assert framing.cells_of(image) == []


def test_a_picture_of_one_cell_leaves_out_its_neighbour():
    image = field([(130, 130), (250, 30)], size=(260, 260))
    assert framing.is_of_one_cell(image)
    np.testing.assert_allclose(centres(image), [(130, 130)], atol=6)
    assert not framing.is_of_one_cell(field())


def test_neither_the_crop_nor_the_magnification_changes_what_the_model_sees():
    image = field()
    seen = framing.pixels(image, (236, 286, 324, 374), 144)
    for crop in [(245, 295, 315, 365), (150, 280, 400, 380)]:
        np.testing.assert_array_equal(framing.pixels(image, crop, 144), seen)
    enlarged = framing.pixels(scaled(image, 2), (472, 572, 648, 748), 144)
    assert np.abs(enlarged.astype(int) - seen).mean() < 5


def test_a_cell_at_the_edge_is_centred_and_not_stretched():
    image = field([(400, 300), (45, 200)], palette="home")
    rows, columns = np.nonzero(
        framing.pixels(image, (0, 150, 90, 250), 144)[30:-30, 30:-30, 0] < 120
    )
    assert (rows.mean(), columns.mean()) == pytest.approx((42, 42), abs=3)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2)


def test_another_laboratorys_colours_come_closer_to_those_at_home():
    home, pale = (field(palette=palette) for palette in PALETTES)
    assert framing.is_from_home(home)
    assert not framing.is_from_home(pale)
    nucleus = [framing.pixels(image, (236, 286, 324, 374), 144)[72, 72] for image in (home, pale)]
    assert tuple(nucleus[0]) == PALETTES["home"][3]
    assert np.abs(nucleus[1].astype(int) - nucleus[0]).max() < 25  # it was 80


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (2, 900), (40, 40), (3000, 7)])
@pytest.mark.parametrize("colour", ["black", "white", "blue", None])
def test_any_picture_can_be_framed(size, colour):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8)
    image = Image.new("RGB", size, colour) if colour else Image.fromarray(noise)
    assert framing.pixels(image, None, 144).shape == (144, 144, 3)
    for left, top, right, bottom in framing.cells_of(image):
        assert 0 <= left < right <= size[0]
        assert 0 <= top < bottom <= size[1]
