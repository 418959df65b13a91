import io

import numpy as np
from PIL import Image

from ecbm_core.explain import plots
from ecbm_core.explain.heatmaps import Heatmap


def test_names_in_exports_stay_text():
    names = ("=1+1", r"$\oops{$")
    heatmap = Heatmap(
        title="Title",
        formula="p",
        source="Model",
        row_title="Rows",
        column_title="Columns",
        rows=names,
        columns=names,
        values=np.eye(2),
        support=np.ones((2, 2)),
    )
    assert b"\n'=1+1," in plots.matrix(heatmap)
    assert b"\nModel,'=1+1,'=1+1," in plots.export([heatmap], "csv")
    assert plots.export([heatmap], "png").startswith(b"\x89PNG")


def test_each_script_has_glyphs_of_its_own():
    """Boxes would look the same, whatever the letters."""

    def picture(name):
        heatmap = Heatmap("T", "p", "Model", "R", "C", (name,), ("c",), np.eye(1), np.eye(1))
        return plots.export([heatmap], "png")

    for one, other in ["悪性", "악성", "घट", "مث"]:
        assert picture(one) != picture(other)


def test_the_colour_bar_keeps_its_size_beside_long_names():
    def green_pixels(name):
        """The one cell has the top colour, so only the bar has those from the middle."""
        heatmap = Heatmap("T", "p", "Model", "R", "C", (name,), (name,), np.eye(1), np.eye(1))
        picture = Image.open(io.BytesIO(plots.export([heatmap], "png"))).convert("RGB")
        red, green, blue = np.asarray(picture).astype(int).T
        return np.count_nonzero((green > red + 60) & (green > blue))

    beside_short = green_pixels("Shape")
    assert beside_short > 1000
    assert green_pixels("Posterior acoustic features " * 5) > 0.9 * beside_short


def test_long_names_stay_distinct_on_a_screen():
    names = [
        f"Posterior acoustic features of the lesion, {side} breast, at the second look: present"
        for side in ("left", "right", "right upper")
    ]
    short = plots.short_labels([*names, "Shape: oval"])
    assert len(set(short)) == 4
    assert max(map(len, short)) <= 44
    assert all(label.endswith(("present", "oval")) for label in short)


def test_a_cell_with_very_few_images_is_pale_and_only_what_is_drawn_is_explained():
    def one_cell(value, images):
        cell = np.array([[value]]), np.array([[images]])
        return Heatmap("T", "p", "Model", "R", "C", ("r",), ("c",), *cell)

    def dark_purple_pixels(heatmap):
        picture = Image.open(io.BytesIO(plots.export([heatmap], "png"))).convert("RGB")
        return np.count_nonzero((np.asarray(picture) == (68, 1, 84)).all(-1))

    firm, weak, blank = one_cell(0.0, 5.0), one_cell(0.0, 1.7), one_cell(np.nan, 0.0)
    assert dark_purple_pixels(firm) > 100 * max(1, dark_purple_pixels(weak))
    assert plots.is_dark(firm).all() and not plots.is_dark(weak).any()
    assert plots.about_weak_cells([firm]) == ""
    assert plots.about_weak_cells([firm, weak]) == "Pale cells rest on fewer than 5 images."
    assert plots.about_weak_cells([firm, blank]) == "Grey cells have no images to count."
