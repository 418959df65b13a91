"""A training table's boxes and masks become its rows' regions."""

import json

import numpy as np
import pytest
from PIL import Image

import ecbm_core
from ecbm_core import Project
from ecbm_core.data import inspect
from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import teaches_regions
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError
from tests.support.commands import TINY
from tests.support.leaves import as_csv, read
from tests.support.projects import photo

N = 20
BOXES = [(4 + n % 2 * 4, 6, 24 + n % 2 * 4, 30) for n in range(N)]  # few values, as a concept has


def save_mask(path, *boxes):
    mask = Image.new("RGBA", (64, 48))
    for box in boxes:
        mask.paste("white", box)
    path.parent.mkdir(exist_ok=True)
    mask.save(path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set" / "scans").mkdir(parents=True)
    for n in range(N):
        photo(n).save(tmp_path / "set" / "scans" / f"s{n}.jpg")
    return tmp_path / "set"


def table(header="", cells=lambda n: [], more=()):
    """The scans, with labels and further columns. It says .png, though they are JPEGs."""
    labels = [(f"s{n}.png", ["benign", "malignant"][n % 2], "ab"[n % 3 % 2]) for n in range(N)]
    rows = [[*cells(n), *row] for n, row in enumerate(labels)]
    return as_csv([[*filter(None, header.split(",")), "scan", "class", "shape"], *rows, *more])


def crops(data):
    return [view.crop for view in data.views]


@pytest.mark.parametrize(
    ("header", "written"),
    [
        ("left,top,right,bottom", lambda x, y, r, b: (x, y, r, b)),
        ("XMin,XMax,YMin,YMax", lambda x, y, r, b: (x, r, y, b)),
        ("ROI x1 (px),ROI y1 (px),ROI x2 (px),ROI y2 (px)", lambda x, y, r, b: (x, y, r, b)),
        ("x,y,width,height", lambda x, y, r, b: (x, y, r - x, b - y)),
        ("bbox_x,bbox_y,bbox_w,bbox_h", lambda x, y, r, b: (f"{x},0", y, r - x, b - y)),
        ("x_center,y_center,w,h", lambda x, y, r, b: ((x + r) / 2, (y + b) / 2, r - x, b - y)),
        ("x,y,w,h", lambda x, y, r, b: ((x + r) / 128, (y + b) / 96, (r - x) / 64, (b - y) / 48)),
        ("x_min,y_min,x_max,y_max", lambda x, y, r, b: (x / 64, y / 48, r / 64, b / 48)),
    ],
)
def test_box_columns_are_regions_and_never_concepts(folder, header, written):
    data = read(folder, table(header, lambda n: written(*BOXES[n])))
    assert crops(data) == BOXES
    assert data.schema.names == ("shape",)
    assert crops(open_dataset(folder / "labels.csv", Options(choices=data.choices))) == BOXES


def test_ticks_for_sides_are_no_box(folder):
    data = read(folder, table("left,top,right,bottom", lambda n: [n % 2, n % 3 % 2, 1, n // 10]))
    assert data.crops is None
    assert "top" in data.schema.names


def test_grades_for_sides_are_no_box(folder):
    header = "opacity left,opacity top,opacity right,opacity bottom"
    data = read(folder, table(header, lambda n: [n % 4, n // 5, n // 2 % 4, n % 3]))
    assert (len(data), data.crops) == (N, None)
    assert len(data.schema.names) == 5


def test_shares_are_corners_if_centres_would_overhang(folder):
    data = read(folder, table("x,y,w,h", lambda n: [0.125, 0.125, 0.5, 0.5]))
    assert crops(data) == [(8, 6, 40, 30)] * N
    assert "top left corner" in inspect.regions_in_words(data, N, N)


def test_a_box_that_overhangs_is_not_cut_in_silence(folder):
    odd = {0: [40, 6, 26, 20], 1: [40, 6, 27, 20]}
    data = read(folder, table("x,y,w,h", lambda n: odd.get(n, [4, 6, 20, 24])))
    assert crops(data)[:2] == [(40, 6, 64, 26), (4, 6, 24, 30)]
    assert "Row 3: The box reaches beyond its image. Left out." in map(str, data.problems)
    with pytest.raises(DataError, match=r"Most boxes .* top left corner"):
        read(folder, table("x,y,width,height", lambda n: [20 + n, 20, 64, 48]))


def test_a_row_without_a_box_is_whole_and_one_with_a_bad_box_is_left_out(folder):
    odd = {0: [""] * 4, 1: ["NA"] * 4, 2: [0] * 4, 3: [100, 100, 120, 120], 4: [1, 2, "", 9]}
    data = read(folder, table("x1,y1,x2,y2", lambda n: odd.get(n, BOXES[n])))
    assert crops(data) == [None] * 3 + BOXES[5:]
    assert [each.rows for each in data.problems if each.kind == "bad region"] == [(5, 6)]
    with pytest.raises(DataError, match=r"No row .* not four numbers"):
        read(folder, table("x1,y1,x2,y2", lambda n: odd[3]))


@pytest.mark.parametrize("has_split", [False, True])
def test_regions_of_one_image_share_a_split_and_are_no_duplicates(folder, has_split):
    first, second = (["train"], ["test"]) if has_split else ([], [])
    more = [[*second, 40, 30, 60, 44, f"s{n}.png", "benign", "b"] for n in range(0, N, 3)]
    header = "split," * has_split + "x1,y1,x2,y2"
    data = read(folder, table(header, lambda n: [*first, *BOXES[n]], more))
    assert len(set(zip(data.paths, data.splits, strict=True))) == N
    found = inspect.check(data)
    assert found.n_regions == N + 7
    assert not [each for each in found.problems if "same image" in each.message]


def test_a_mask_column_is_known_by_its_pixels_and_other_lesions_are_not_used(folder):
    for n in range(1, N):
        save_mask(folder / "scans" / f"m{N - n}.png", BOXES[n])
    for name in ("s3_other1.png", "s3_other2.png"):
        save_mask(folder / "scans" / name, (40, 30, 60, 44))

    def cells(n):
        return ["s3_other1.png&s3_other2.png" * (n == 3), f"m{N - n}.png" if n else ""]

    data = read(folder, table("further,outline", cells))
    assert crops(data) == [None, *BOXES[1:]]
    assert data.schema.names == ("shape",)
    (folder / "scans" / "m1.png").unlink()
    data = open_dataset(folder / "labels.csv")
    assert crops(data) == [None, *BOXES[1:-1]]
    assert "Row 21: The mask 'm1.png' was not found. Left out." in map(str, data.problems)


@pytest.mark.parametrize("name", ["scans/s{}_tumour.png", "drawn/s{}.png", "scans/s{}.png"])
def test_masks_beside_the_images_are_found_as_a_project_finds_them(folder, name):
    for n in range(1, N):
        save_mask(folder / name.format(n), BOXES[n])
    data = read(folder, table())
    assert [path.suffix for path in data.paths] == [".jpg"] * N
    assert crops(data) == [None, *BOXES[1:]]
    project = Project.create("study", classes=["benign", "malignant"])
    project.add(folder)
    regions = {row.image: row.region for row in project.labels().itertuples()}
    assert regions == {f"scans/s{n}.jpg": list(BOXES[n]) if n else None for n in range(N)}
    assert read(folder, table(), choices=Choices(regions=False)).crops is None


def test_a_row_with_several_marks_is_shown_them_all(folder):
    save_mask(folder / "scans" / "s0_a.png", (2, 2, 12, 12), (20, 4, 30, 14))
    save_mask(folder / "scans" / "s0_b.png", (10, 30, 20, 40))
    assert crops(read(folder, table()))[0] == (2, 2, 30, 40)


def test_the_breast_workbook_gives_each_tumour(real_data):
    first_50 = Choices(exclude_rows=tuple(range(52, 258)))
    data = open_dataset(real_data("breast"), Options(choices=first_50))
    for view in data.views:
        mask = view.path.with_name(f"{view.path.stem}_tumor.png")
        assert view.crop == (Image.open(mask).getbbox() if mask.exists() else None)
    assert (len(data), data.has_region.sum()) == (50, 49)


@pytest.mark.parametrize(("n_regions", "expected"), [(3, False), (4, True), (20, True)])
def test_regions_are_expected_if_most_of_one_class_are_regions(n_regions, expected):
    classes = np.repeat([0, 1], [6, 14])
    assert teaches_regions(np.arange(20) < n_regions, classes) == expected


def test_a_model_of_regions_is_measured_on_them_and_doubts_a_whole_image(folder, ecbm):
    for n in range(N):
        save_mask(folder / "scans" / f"s{n}_tumour.png", BOXES[n])
    (folder / "labels.csv").write_text(table())
    assert "20 of 20 rows have a region" in ecbm("data", "check", folder)
    ecbm("train", folder, "--out=m", "--epochs=1", *TINY)
    model = ecbm_core.load("m")
    assert "region" in model.manifest.data.expects
    measured = json.loads(ecbm("evaluate", "m", folder, "--json", "--no-curves"))
    trained = model.manifest.reports["test"].model_dump(mode="json")
    assert measured["concepts"] == trained["concepts"]
    assert Project.open("m").labels()["region"].tolist() == [list(box) for box in BOXES]

    scan = folder / "scans" / "s1.jpg"
    marked = model.observe(scan, crop=BOXES[1]).posterior()
    assert not any("whole image" in warning for warning in marked.warnings)
    unmarked = model.observe(scan)
    (warning,) = unmarked.posterior().warnings
    assert "whole image" in warning
    assert unmarked.posterior().uncertain and not unmarked.unusual
    assert "whole image" in ecbm("predict", "m", scan)
    for region in ("8,6,28,30", folder / "scans" / "s1_tumour.png"):
        found = json.loads(ecbm("predict", "m", scan, "--region", region, "--json"))
        assert found["class_probabilities"] == pytest.approx(marked.classes, abs=1e-4)
        assert found["warnings"] == marked.warnings
    assert "neither" in ecbm("predict", "m", scan, "--region=8,6", fails=True)
    assert "not inside" in ecbm("predict", "m", scan, "--region=8,6,99,30", fails=True)
