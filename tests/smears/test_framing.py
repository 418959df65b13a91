"""Finding and framing cells, on synthetic films."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from ecbm_core.smears.framing import named
from tests.support.smears import CENTRES, PALETTES, RED_CELL, field

framing = named("blood-smear-2")


def scaled(image, scale):
    return ImageOps.scale(image, scale, Image.Resampling.LANCZOS)


def centres(image, scale=1):
    return np.reshape(framing.cells_of(image), (-1, 2, 2)).mean(1) / scale


@pytest.mark.parametrize("palette", PALETTES)
@pytest.mark.parametrize("scale", [0.25, 1, 5])
def test_each_cell_is_found_once_at_any_magnification(palette, scale):
    image = scaled(field(palette=palette), scale)
    assert framing.measure(image).width / scale == pytest.approx(RED_CELL, rel=0.08)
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


@pytest.mark.parametrize("dust", [(40, 38, 36), (0, 0, 0), (120, 80, 40)])
def test_platelets_dust_and_an_eyepiece_are_no_cells(dust):
    image = field([])
    draw = ImageDraw.Draw(image)
    draw.ellipse((200, 200, 260, 260), fill=dust)
    draw.ellipse((-130, -190, 690, 630), outline="black", width=130)
    assert framing.cells_of(image) == []


@pytest.mark.parametrize("neighbour", [(250, 50), (255, 10)])  # at an edge, and in a corner
def test_a_picture_of_one_cell_leaves_out_its_neighbour(neighbour):
    image = field([(130, 130), neighbour], size=(260, 260))
    assert framing.is_of_one_cell(image)
    np.testing.assert_allclose(centres(image), [(130, 130)], atol=6)
    assert not framing.is_of_one_cell(field())


def test_a_small_square_field_has_both_of_its_cells():
    image = field([(130, 135), (210, 50)], size=(260, 260))
    assert not framing.is_of_one_cell(image)
    np.testing.assert_allclose(centres(image), [(210, 50), (130, 135)], atol=6)


def test_tiny_cells_are_found_in_a_large_picture_through_an_eyepiece():
    places = [(x, y) for x in (700, 1500, 2300) for y in (600, 1300, 1750)]
    image = field(places, size=(3000, 2400))
    ImageDraw.Draw(image).circle((1500, 1200), 2000, outline="black", width=800)
    found = centres(scaled(image, 1 / 8), 1 / 8)
    assert len(found) == len(places)
    assert np.linalg.norm(found[:, None] - places, axis=2).min(0).max() < 20


def test_a_drawn_box_frames_its_cell_where_the_scale_does_not_fit_it():
    image, box = Image.new("RGB", (900, 900), PALETTES["pale"][0]), (350, 350, 540, 540)
    for scale in (None, 12, 60):  # 60 would fit, but this picture shows no red cell
        assert framing.frame(image, box, scale) == (283, 283, 607, 607)


def test_the_first_framing_stays_as_stored_models_know_it():
    first = named("blood-smear")
    for image, crop, frame, mean in [
        (field(), None, (202, 253, 357, 408), 183.019),
        (field(palette="home"), (80, 70, 160, 150), (43, 33, 198, 188), 204.637),
        (field(), (10, 300, 90, 380), (-28, 262, 127, 417), 165.817),
        (field().crop((230, 280, 330, 380)), None, (-65, -65, 165, 165), 200.515),
    ]:
        assert first.frame(image, crop, 30) == frame
        assert first.pixels(image, crop, 144).mean() == pytest.approx(mean, abs=0.01)


def test_neither_the_crop_nor_the_magnification_changes_what_the_model_sees():
    image = field()
    seen = framing.pixels(image, (236, 286, 324, 374), 144)
    for crop in [(245, 295, 315, 365), (150, 280, 400, 380)]:
        assert np.abs(framing.pixels(image, crop, 144).astype(int) - seen).mean() < 5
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
