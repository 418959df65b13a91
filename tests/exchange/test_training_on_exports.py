"""Training on an export learns from what people answered, and from nothing that a model said."""

import io
import json

import pandas as pd
import pytest

import ecbm_core
from ecbm_core import Project
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.exports import is_export, without_model_values
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.errors import DataError
from ecbm_core.intake import regions
from ecbm_core.intake.importing import describe_cases
from ecbm_core.schema import UNKNOWN
from tests.support.commands import TINY
from tests.support.leaves import as_csv
from tests.support.projects import CLASSES, FIXTURES, Work, photo_files

REGION, CROP = (4, 4, 30, 30), (10, 8, 50, 40)
ANSWERS = {
    1: {"class": "finch", "crest": "yes"},
    2: {"class": "wren", "crest": "no"},
    3: {"crest": "yes"},
    4: {"class": "jay"},
}


@pytest.fixture
def reviewed(work):
    """Case 1 is a region and case 2 is cropped. The cases from 5 on have no answer."""
    with work.project.transaction():
        regions.given_with_image(work.project, work.case(1).image, [REGION], "mask")
    work.predictions.refresh()
    work.do("crop", 2, box=CROP)
    for case, answers in ANSWERS.items():
        for question, value in answers.items():
            work.answer(case, "" if question == "class" else question, value)
    work.answer(4, "crest", None)
    for case in (3, 5, 6):
        work.accept(case)
    work.do("bulk_accept", [7, 8])
    lines = [f"photo{n}.png,{'AB'[n % 2]},{['short', 'long'][n % 2]}" for n in range(1, 13)]
    describe_cases(work.project, parse_sheet("\n".join(["f,ward,tail", *lines]).encode(), "t.csv"))
    return work


def labels_in(data):
    found = []
    for y, values in zip(data.classes, data.concepts, strict=True):
        named = zip(data.schema.concepts, values, strict=True)
        found.append({each.name: each.values[v] for each, v in named if v != UNKNOWN})
        if y != UNKNOWN and data.schema.has_classes:
            found[-1]["class"] = data.schema.classes[y]
    return found


def through_a_spreadsheet(content):
    """Saved again with semicolons and decimal commas, and with its columns retitled and moved."""
    table = pd.read_csv(io.BytesIO(content))
    table.columns = [n.replace("_", " ").title() if n != "crest" else n for n in table.columns]
    return table[table.columns[::-1]].to_csv(sep=";", decimal=",", index=False).encode("cp1252")


@pytest.mark.parametrize("layout", ["labels", "reviews"])
def test_only_answers_are_labels(reviewed, tmp_path, layout):
    written = reviewed.export(layout, "csv")
    files = {
        "export.csv": written,
        "export.xlsx": reviewed.export(layout, "xlsx"),
        "saved again.csv": through_a_spreadsheet(written),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        data = open_dataset(tmp_path / name)
        assert labels_in(data) == list(ANSWERS.values())
        assert data.schema.names == ("crest",)
        assert [view.crop for view in data.views] == [REGION, CROP, None, None]
        # Eight cases have a review, and there is no value beside "can't tell".
        n_values = 47 if layout == "labels" else 31
        assert str(data.problems[0]).startswith(
            f"{n_values - 6} of {n_values} values are the model"
        )
        tested_on = open_dataset(tmp_path / name, Options(asked=reviewed.predictions.model.schema))
        assert labels_in(tested_on) == list(ANSWERS.values())


def test_the_sources_of_the_first_release_are_known():
    stored = json.loads((FIXTURES / "format-1" / "expected.json").read_text())["export"]
    cells = [cell for record in stored for cell in record["concepts"].values()]
    rows = [["image", "crest", "crest_source", "review_status"]]
    rows += [[f"{n}.png", "yes", cell["source"], "accepted"] for n, cell in enumerate(cells)]
    read = without_model_values(parse_sheet(as_csv(rows).encode(), "reviews.csv"))
    expected = ["yes" if cell["source"] == "confirmed" else "?" for cell in cells]
    assert list(read.columns["crest"]) == expected
    assert set(expected) == {"yes", "?"}


def test_a_clinics_own_table_with_a_source_column_is_no_export():
    content = b"image,image_source,review_status,shape\na.png,PACS,done,oval\nb.png,CD,open,round"
    assert not is_export(parse_sheet(content, "table.csv"))


@pytest.mark.parametrize(("other", "kept"), [("biopsy", "benign"), ("answered", "?")])
def test_without_an_exports_marks_every_source_must_be_a_known_one(other, kept):
    content = f"image,class,class_source\na.png,benign,accepted\nb.png,malignant,{other}"
    read = without_model_values(parse_sheet(content.encode(), "table.csv"))
    assert list(read.columns["class"]) == [kept, "malignant"]


def test_json_lines_are_refused_by_name(reviewed):
    with pytest.raises(DataError, match="as CSV or xlsx"):
        parse_sheet(reviewed.export("labels", "jsonl"), "export.jsonl")


def test_accepted_values_alone_are_refused(work, first, tmp_path):
    work.do("bulk_accept", range(1, 13))
    (tmp_path / "export.csv").write_bytes(work.export("labels", "csv"))
    for options in (Options(), Options(asked=first.schema), Options(class_column="class_model")):
        with pytest.raises(DataError, match="even if they were accepted"):
            open_dataset(tmp_path / "export.csv", options)


def test_a_project_without_a_model_has_gaps_and_they_are_not_no(store, tmp_path):
    Project.create("study", classes=CLASSES, concepts={"crest": ["no", "yes"]})
    work = Work.open(store)
    work.add(photo_files(3))
    for case, name in enumerate(CLASSES, 1):
        work.answer(case, "", name)
    work.answer(1, "crest", "yes")
    (tmp_path / "export.csv").write_bytes(work.export("labels", "csv"))
    assert labels_in(open_dataset(tmp_path / "export.csv")) == [{"class": c} for c in CLASSES]


def test_a_group_of_any_name_stays_in_one_split(work, tmp_path):
    for case in range(1, 13):
        work.answer(case, "", CLASSES[case % 2])
        work.do("group", case, value=["Ito", "Kay", "Lee", "Roe"][(case - 1) // 3])
    for layout in ("labels", "reviews"):
        (tmp_path / "export.csv").write_bytes(work.export(layout, "csv"))
        assert open_dataset(tmp_path / "export.csv").patients.tolist() == sorted([0, 1, 2, 3] * 3)


@pytest.mark.parametrize(("question", "values"), [("", CLASSES), ("crest", ("no", "yes"))])
def test_one_answered_question_is_enough_to_train(store, first, tmp_path, ecbm, question, values):
    work = Work.start(store, first, photo_files(24))
    work.do("crop", 1, box=CROP)
    for case in range(1, 21):
        work.answer(case, question, values[case % 2])
    export = tmp_path / "export.csv"
    export.write_bytes(work.export("labels", "csv"))
    ecbm("train", export, "--out=study", "--epochs=1", *TINY)
    model = ecbm_core.load("study")
    assert (model.schema.has_classes, model.schema.names) == (
        not question,
        (question,) * bool(question),
    )
    assert model.manifest.data.counts["test"] == 4
    assert "On 4 images" in ecbm("evaluate", "study", export, "--no-curves")
    assert [case.box for case in work.project.cases] == [None] * 24
