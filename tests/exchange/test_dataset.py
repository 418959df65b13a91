"""What leaves a project: a data set, and the columns of its tables."""

import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO

from ecbm_core import DataError, Project
from ecbm_core.exchange import other_columns, packing
from ecbm_core.exchange.dataset.writing import write_folder, write_zip
from ecbm_core.intake import waiting_tables
from ecbm_core.storage import spreadsheet
from tests.support.projects import photo, save_photos

MARKED = np.zeros((48, 64), bool)
MARKED[10:30, 5:15] = MARKED[25:30, 5:40] = True
DEEP = np.arange(48 * 64, dtype=np.uint16).reshape(48, 64)


@pytest.fixture
def clinic(store, first, tmp_path):
    (folder := tmp_path / "files").mkdir()
    photo(1).save(folder / "Secret1.png")
    Image.fromarray(MARKED).save(folder / "Secret1_mask.png")
    photo(2).save(folder / "Secret2.jpg")
    tifffile.imwrite(folder / "Secret3.tif", DEEP, description="Secret")
    rows = [f"Secret{n},Secret{n // 2},wren,Secret ward {n}" for n in (1, 2, 3)]
    (folder / "t.csv").write_text("\n".join(["image,patient,class,remark", *rows]))
    project = Project.create("clinic", model=first)
    project.add([folder, folder / "t.csv"])
    (region,) = project.labels().dropna(subset="region")["case"]
    project.answer(region, "class", "jay", reviewer="Dr Secret")
    return store.get("clinic")


def test_a_data_set_has_the_labels_regions_and_values_but_no_name(clinic, tmp_path):
    write_folder(clinic, out := tmp_path / "out")
    files = [path for path in out.rglob("*") if path.is_file()]
    assert not any(b"secret" in (bytes(path) + path.read_bytes()).lower() for path in files)
    rows = list(csv.DictReader((out / "metadata.csv").read_text().splitlines()))
    final = Project(clinic).labels()
    for name in "case", "class", "class_source", "crest":
        assert [row[name] for row in rows] == final[name].astype(str).tolist()
    assert len({row["patient"] for row in rows}) == 2
    assert {row["class_reference"] for row in rows} == {"wren"}
    assert {Image.open(out / row["file_name"]).size for row in rows} == {(64, 48)}
    (deep,) = filter(None, (row["own_values"] for row in rows))
    assert (tifffile.imread(out / deep) == DEEP).all()

    coco = COCO(out / "coco.json")
    (region,) = coco.loadAnns(coco.getAnnIds())
    assert coco.cats[region["category_id"]]["name"] == "jay" and region["bbox"] == [5, 10, 35, 20]
    assert (coco.annToMask(region) == MARKED).all() and region["area"] == MARKED.sum()

    card = (out / "README.md").read_text()
    assert "| class | 33.3% (1) | 66.7% (2) |" in card and "has not been measured" in card
    assert Project(clinic).model.manifest.backbone.name in card and "at least 99%" in card
    with pytest.raises(DataError, match="there already"):
        write_folder(clinic, out)


def test_a_data_set_has_a_reviewers_crop(work, tmp_path):
    work.do("crop", 1, box=(2, 4, 40, 30))
    write_folder(work.project, out := tmp_path / "out")
    row, other, *_ = csv.DictReader((out / "metadata.csv").read_text().splitlines())
    assert other["review_crop"] == ""
    assert row["review_crop"] == "2 4 40 30" and "`review_crop`" in (out / "README.md").read_text()


def test_the_card_has_the_measured_accuracy(store, first, tmp_path):
    project = Project.create("checked", model=first)
    project.add(save_photos(tmp_path / "photos", 30))
    while not project.accuracy().is_measured:
        for ask in project.next_questions(20, reviewer="ann"):
            project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
    write_folder(store.get("checked"), tmp_path / "out")
    card, accuracy = (tmp_path / "out" / "README.md").read_text(), project.accuracy()
    figures = re.search(r"interval, is (.*?)% \((.*?)% to (.*?)%\)", card).groups()
    expected = [100 * each for each in (accuracy.estimate, accuracy.low, accuracy.high)]
    assert list(map(float, figures)) == pytest.approx(expected, abs=0.1)
    assert f"rests on {accuracy.checks} random checks" in card and "had not been met" in card


def test_a_case_whose_picture_is_missing_is_left_out_and_counted(clinic):
    clinic.pictures.path(next(iter(clinic.cases)).image).unlink()
    written = write_zip(clinic, file := io.BytesIO())
    assert written.cases == 2 and written.notes[-1].endswith("missing: 1.")
    assert len(zipfile.ZipFile(file).read("metadata.csv").splitlines()) == 3


def test_a_pack_has_no_waiting_table_and_no_deleted_column(clinic):
    waiting_tables.keep(clinic, "new.csv", b"image,remark\nSecret1,Secret ward 9")
    assert other_columns.listed(clinic) == ["remark"]
    clinic.backups.make()
    other_columns.delete(clinic, ["remark"])
    packing.pack(clinic, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        contents = list(map(archive.read, archive.namelist()))
    contents += [gzip.decompress(path.read_bytes()) for path in clinic.folder.glob("backups/*.gz")]
    assert not any(b"Secret ward" in content for content in contents)


def test_signs_and_numbers_are_written_as_they_are_but_no_formula():
    plain, formulas = ["-", "+", "++", "+/-", "-2.5", "+1e3"], ["-1+2", "+A1", "=1", "@x", "'-"]
    line = spreadsheet.to_csv([plain + formulas], for_excel=False).decode().strip().split(",")
    assert line == [*plain, *(f"'{each}" for each in formulas)]
    assert list(map(spreadsheet.unguard, line)) == plain + formulas


def test_rows_past_a_sheets_last_go_on_in_another(monkeypatch):
    monkeypatch.setattr(spreadsheet, "_MOST_ROWS", 3)
    spreadsheet.write_xlsx(file := io.BytesIO(), {"A": [["n"], [1], [2], [3], [4]], "B": [["m"]]})
    sheets = {each.title: [n for (n,) in each.values] for each in openpyxl.load_workbook(file)}
    assert sheets == {"A": ["n", 1, 2], "A 2": ["n", 3, 4], "B": ["m"]}


def test_boxes_keep_their_classes_and_splits_without_a_class_question(store, tmp_path):
    for seed, split in enumerate(("train", "valid")):
        for kind in ("images", "labels"):
            (tmp_path / "yolo" / split / kind).mkdir(parents=True)
        photo(seed).save(tmp_path / "yolo" / split / "images" / "a.png")
        (tmp_path / "yolo" / split / "labels" / "a.txt").write_text(f"{seed} 0.5 0.5 0.4 0.4")
    (tmp_path / "yolo" / "data.yaml").write_text("names: [red, white]")
    Project.create("boxes", concepts={"sharp": ["no", "yes"]}).add(tmp_path / "yolo")
    write_folder(store.get("boxes"), out := tmp_path / "out")
    rows = csv.DictReader((out / "metadata.csv").read_text().splitlines())
    found = [(row["class_reference"], row["split"]) for row in rows]
    assert found == [("red", "train"), ("white", "val")]
    assert [each["name"] for each in COCO(out / "coco.json").cats.values()] == ["red", "white"]
    (held_out,) = pd.read_parquet(out / "images" / "val" / "metadata.parquet").to_dict("records")
    assert (
        held_out["class_reference"] == "white"
        and (out / "images/val" / held_out["file_name"]).exists()
    )
    assert "split: validation\n    path: images/val/*" in (out / "README.md").read_text()


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        ((2, 5, 255), np.uint8),
        ((3, 300, 9000), np.uint16),
        ((1, 1, 1), np.uint8),
        ((255, 255, 255), np.uint8),
    ],
)
def test_a_masks_numbers_are_handed_over_as_they_came(store, tmp_path, numbers, dtype):
    (folder := tmp_path / "in").mkdir()
    values = np.zeros((48, 64), dtype)
    for place, number in enumerate(numbers):
        values[10:30, 5 + 18 * place : 20 + 18 * place] = number
    photo(1).save(folder / "a.png")
    Image.fromarray(values).save(folder / "a_x.png")
    Project.create("numbered", classes=["a", "b"]).add(folder)
    write_folder(store.get("numbered"), out := tmp_path / "out")
    (mask,) = (out / "masks").iterdir()
    assert np.array_equal(Image.open(mask), values)
