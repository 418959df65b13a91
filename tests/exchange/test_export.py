import io

import openpyxl
import pytest

from ecbm_core import Project
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.guesses.concept_guess import why_no_concept
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.exchange.export import Export
from ecbm_core.intake.importing import describe_cases
from ecbm_core.predictions import models
from tests.support.projects import CLASSES, CONCEPTS, as_file, csv_rows, other_value, photo


def test_exports_keep_people_and_the_model_apart(work):
    work.add([as_file("=cmd().png", photo(50))])
    work.answer(13, "crest", "yes", "@me")
    work.answer(13, "tail", None, "@me")
    work.do("note", 13, "@me", note="+1; DROP TABLE log")
    (row,) = csv_rows(work.export("reviews", "csv"))
    assert row["image"] == "'=cmd().png"
    assert row["reviewer"] == "'@me"
    assert row["note"] == "'+1; DROP TABLE log"
    assert (row["crest_source"], row["tail_source"]) == ("confirmed", "cant_tell")
    assert row["bill_source"] in ("predicted", "propagated")
    (record,) = work.records("reviews")
    assert record["image"] == "=cmd().png"
    assert record["concepts"]["crest"] == {"value": "yes", "source": "confirmed", "probability": 1}


def test_answers_to_a_concept_that_a_later_model_dropped_are_exported(work, second):
    work.answer(1, "tail", "long")
    models.use(work.project, second)
    for layout in ("reviews", "labels"):
        assert csv_rows(work.export(layout, "csv"))[0]["tail"] == "long"


def test_no_two_columns_have_one_name():
    names = ("image", "group", "light", "light_source")
    project = Project.create("study", concepts=dict.fromkeys(names, ("a", "b")))
    assert project.labels().columns.is_unique


def test_answers_can_be_exported_from_a_read_only_record(work, second):
    work.answer(1, "crest", "yes")
    models.use(work.project, second)
    work.project.database.run("PRAGMA query_only = ON")
    assert Export(work.project).problem == ""
    assert work.records("labels")[0]["wing_source"] == "model"
    assert b"yes" in work.export("reviews", "csv")


def test_each_final_label_has_its_probability_which_is_no_concept(work, second):
    work.answer(1, "crest", "yes")
    seen = work.reading(2).labels["bill"].probability
    work.accept(2)
    work.answer(3, "crest", "yes")
    work.answer(3, "crest", "no", "bob")
    work.use(second)
    answered, accepted, disputed, predicted, *_ = work.records("labels")
    assert answered["crest_probability"] == 1
    assert accepted["bill_probability"] == seen
    assert disputed["crest_probability"] is None
    assert predicted["tail_probability"] is None
    assert predicted["bill_probability"] == work.reading(4).labels["bill"].probability
    columns = list(answered)
    assert columns[columns.index("wing_source") + 1] == "class_probability"
    sheet = parse_sheet(work.export("labels", "csv"), "labels.csv")
    for name in ("bill_probability", "crest_probability", "crest_source"):
        assert why_no_concept(sheet, name).startswith("it says")


def test_the_models_first_answer_is_not_moved_by_peoples(work):
    unaided = work.reading(1)
    work.answer(1, "crest", other_value("crest", unaided.first["crest"].value))
    row = work.records("labels")[0]
    for name, label in unaided.first.items():
        column = f"{name or 'class'}_model"
        assert (row[column], row[f"{column}_probability"]) == (label.value, label.probability)
    for name, shift in unaided.classes.items():
        assert row[f"class_model_probability: {name}"] == pytest.approx(shift.was, abs=1e-4)


def test_a_workbook_has_both_tables_and_text_stays_text(work):
    work.answer(1, "crest", "yes", "=ann")
    work.do("note", 1, "=ann", note="=1+1 \x07 瘤")
    workbook = openpyxl.load_workbook(io.BytesIO(work.export("labels", "xlsx")))
    final, readers = (
        [dict(zip(next(sheet.values), row, strict=True)) for row in sheet.values][1:]
        for sheet in (workbook["Final labels"], workbook["Readers"])
    )
    records = work.records("labels")
    assert [list(row) for row in final] == [list(row) for row in records]
    assert [row["bill_probability"] for row in final] == [r["bill_probability"] for r in records]
    assert (readers[0]["reviewer"], readers[0]["note"]) == ("=ann", "=1+1 \ufffd 瘤")
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row}.isdisjoint("fe")


def test_no_column_about_the_study_is_taken_for_a_concept(work, tmp_path):
    rows = [f"photo{n}.png,{CLASSES[n % 3]},{'train' if n < 7 else ''}" for n in range(1, 13)]
    table = "\n".join(["image,reference,split", *rows]).encode()
    describe_cases(work.project, parse_sheet(table, "table.csv"))
    for case in range(1, 13):
        values = {name: each[case % 2] for name, each in (CONCEPTS | {"": CLASSES}).items()}
        for name, value in values.items():
            work.do(
                "answer", case, question=name, value=value, seconds=case % 2, saw_model=case > 6
            )
    (tmp_path / "reviews.csv").write_bytes(work.export("reviews", "csv"))
    assert csv_rows(work.export("reviews", "csv"))[0]["reference"] == "wren"
    assert set(open_dataset(tmp_path / "reviews.csv").schema.names) == set(CONCEPTS)
