import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ecbm_core
from ecbm_core.data.known import drawn_birds
from ecbm_core.explain import heatmaps


@pytest.mark.parametrize("kind", heatmaps.KINDS)
def test_heatmap_files(ecbm, tmp_path, kind):
    for name in ("h.png", "h.svg", "h.csv"):
        ecbm("heatmap", "blood-cells", kind, "--class", "basophil", "--out", tmp_path / name)
    assert Image.open(tmp_path / "h.png").width > 2000
    assert "Granule colour: purple" in (tmp_path / "h.svg").read_text("utf-8")
    table = pd.read_csv(tmp_path / "h.csv", index_col=0)
    expected = heatmaps.heatmap(ecbm_core.load("blood-cells").tables(), kind, "Basophil")
    assert tuple(table.columns) == expected.columns
    np.testing.assert_allclose(table.to_numpy(), expected.values, atol=1e-6)
    cells = pd.read_csv(tmp_path / "h-cells.csv")
    figures = [*expected.interval, expected.counts, expected.support]
    written = cells[["Share", "95% low", "95% high", "Images", "Out of"]].to_numpy().T
    np.testing.assert_allclose(written, np.reshape(figures, (5, -1)), atol=1e-3)


def test_a_difference_gives_both_sides_images_and_the_lists(ecbm, tmp_path):
    options = ["--source", "difference", "--out", tmp_path / "h.csv"]
    printed = ecbm("heatmap", "blood-cells", "concept-class", *options)
    cells = pd.read_csv(tmp_path / "h-cells.csv").dropna()
    labels = cells["Images by the labels"] / cells["Out of, by the labels"]
    np.testing.assert_allclose(
        cells["Share"], cells["Images"] / cells["Out of"] - labels, atol=1e-4
    )
    largest = cells.loc[cells["Share"].abs().idxmax()]
    assert f"differ most:\n  {largest['Given']} → {largest['Class']}" in printed
    assert "Granule colour: red → Eosinophil" in printed


def test_a_picture_leaves_out_the_classes_without_concepts(ecbm, tmp_path):
    ecbm("heatmap", "blood-cells", "class-concept", "--out", tmp_path / "h.svg")
    assert "Monocyte; Neutrophil. Columns:" in (tmp_path / "h.svg").read_text("utf-8")


def test_a_heatmap_over_other_data(ecbm, tmp_path):
    drawn_birds.write(tmp_path / "set", count=12)
    options = ["--data", tmp_path / "set", "--source", "labels", "--out", tmp_path / "h.csv"]
    ecbm("heatmap", "drawn-birds", "class-concept", *options)
    cells = pd.read_csv(tmp_path / "h.csv", index_col=0, dtype=str).to_numpy()
    assert set(cells.ravel()) == {"0.0", "1.0"}  # there is one bird per class
    ecbm("heatmap", "drawn-birds", "concept-concept", *options[:2], *options[4:])
    given = pd.read_csv(tmp_path / "h-cells.csv").groupby("Given")["Out of"].first()
    assert given["Crest: no"] + given["Crest: yes"] == pytest.approx(12, abs=0.01)
