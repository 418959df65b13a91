"""Editing questions. test_ledger.py mixes these edits with everything else that people do."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from ecbm_core import Project, SchemaError
from ecbm_core.forms import guides, question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.predictions import models
from ecbm_core.records.questions import CLASS, question
from ecbm_core.reports.case_report import case_report
from ecbm_core.reports.results import Results
from ecbm_core.schema import UNKNOWN
from tests.support.projects import csv_rows, encoded, photo


def edit(work, kind, question, value=None, **fields):
    question_edits.apply(work.project, Edit(kind=kind, question=question, value=value, **fields))


def test_an_export_gives_todays_names_and_the_words_as_they_were_given(work):
    work.answer(1, "bill", "hook")
    work.answer(1, "class", "jay")
    edit(work, "rename", "bill", name="beak")
    edit(work, "merge", "beak", "hook", name="cone")
    edit(work, "rename", "class", "jay", name="crow")
    (record,) = work.records("reviews")
    assert record["concepts"]["beak"]["value"] == "cone"
    assert record["concepts"]["beak"]["given_as"] == {"question": "bill", "value": "hook"}
    assert (record["class"], record["class_given_as"]["value"]) == ("crow", "jay")
    assert "given_as" not in record["concepts"]["crest"]
    assert [entry.value for entry in work.project.reviews.log(1)] == ["hook", "jay"]


def test_undoing_a_merge_gives_each_question_its_own_answers_back(work):
    work.answer(1, "crest", "no")
    work.answer(1, "tail", "long")
    edit(work, "merge", "tail", name="crest", counts_as={"long": "yes"})
    assert work.predictions.questions.by_name["crest"].value_names == ("no", "yes", "short")
    assert work.review(1).values == {"crest": "yes"}
    work.do("release", 1, question="crest")
    assert work.review(1).values == {}
    work.do("undo", 1)
    edit(work, "unmerge", "crest", name="tail")
    assert work.review(1).values == {"crest": "no", "tail": "long"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "rename", "question": "tail", "name": "BEAK"}, "is here already"),
        ({"kind": "rename", "question": "tail", "name": "Class"}, "Only the class"),
        ({"kind": "rename", "question": "tail", "name": " "}, "A name needs"),
        ({"kind": "add_value", "question": "beak", "name": "hook"}, "has been merged into “cone”"),
        ({"kind": "retire", "question": "beak", "value": "hook"}, "just been merged"),
        ({"kind": "retire", "question": "beak", "value": "needle"}, "at least two values"),
        ({"kind": "merge", "question": "tail", "value": "long", "name": "short"}, "at least two"),
        ({"kind": "merge", "question": "bill", "name": "beak"}, "Choose another"),
        ({"kind": "define", "question": "tail", "replaces": "", "definition": "b"}, "Someone has"),
    ],
)
def test_an_edit_that_would_confuse_answers_is_refused(work, fields, message):
    edit(work, "rename", "bill", name="beak")
    edit(work, "merge", "bill", "hook", name="cone")  # from a tab that has not heard of that
    edit(work, "define", "tail", definition="a")
    before = work.project.record()
    with pytest.raises(SchemaError, match=message):
        question_edits.apply(work.project, Edit(**fields))
    assert work.project.record() == before


def test_a_model_brings_no_former_or_retired_name_back(work, second):
    edit(work, "rename", "crest", name="tuft")
    edit(work, "retire", "bill", "needle")
    models.use(work.project, second)
    asked = work.predictions.questions
    assert list(asked.by_name) == [CLASS, "tuft", "bill", "tail", "wing"]
    assert asked.by_name["bill"].value_names == ("cone", "hook")
    assert "tuft" in work.reading(1).inferred
    assert "crest" not in str(work.reading(1).to_dict())
    assert case_report(work.reading(1)).startswith(b"%PDF")


def test_a_new_question_opens_answered_cases_again(work):
    for name, value in {"class": "jay", "crest": "no", "bill": "cone", "tail": None}.items():
        work.answer(1, name, value)
    question_edits.add(work.project, [question("legs", ["short", "long"])])
    assert work.counts() == {"open": 12}
    work.answer(1, "legs", "long")
    assert work.counts() == {"open": 11, "answered": 1}


def test_two_values_swap_names_and_nothing_changes_its_meaning(work):
    """The answers, a reference, the model's values and a page from before all keep to the ids."""
    work.answer(1, "class", "jay")
    with work.project.transaction():
        work.project.cases.save(replace(work.case(1), reference="jay"))
    before, edition = work.records("labels"), work.predictions.questions.edition
    for old, new in (("jay", "x"), ("wren", "jay"), ("x", "wren")):
        edit(work, "rename", "class", old, name=new)

    swapped = {"jay": "wren", "wren": "jay", "finch": "finch"}
    after = work.records("labels")
    for column in ("class", "class_model"):
        assert [row[column] for row in after] == [swapped[row[column]] for row in before]
    assert after[0]["reference"] == "wren"
    assert after[5]["class_model_probability: jay"] == before[5]["class_model_probability: wren"]
    work.do("answer", 2, question="class", value="jay", edition=edition)
    work.answer(3, "class", "jay")
    assert [work.review(case).values[CLASS] for case in (2, 3)] == ["wren", "jay"]


def test_a_new_question_can_take_a_name_that_another_has_given_up(work, first):
    work.answer(1, "crest", "yes")
    edit(work, "rename", "crest", name="tuft")
    question_edits.add(work.project, [question("crest", ["no", "yes"])])
    models.use(work.project, first)

    one, two = work.records("labels")[:2]
    assert (one["tuft"], one["tuft_source"], two["tuft_source"]) == ("yes", "answered", "model")
    assert (one["crest_source"], two["crest_source"]) == ("none", "none")


def test_answers_are_exported_in_todays_names_from_a_read_only_record(work):
    work.answer(1, "bill", "hook")
    edit(work, "rename", "bill", name="beak")
    work.project.database.run("PRAGMA query_only = ON")
    rows = csv_rows(work.export("labels", "csv"))
    assert (rows[0]["beak"], rows[1]["beak_source"]) == ("hook", "model")


def test_an_example_is_small_has_no_metadata_and_follows_its_value(work):
    exif = Image.Exif()
    exif[315] = "Jane Doe"
    file = encoded(photo(1, (1500, 900)), "JPEG", exif=exif, comment="Jane Doe")
    for _ in range(2):
        guides.add_example(work.project, "bill", "hook", file, "a.jpg")
    edit(work, "merge", "bill", "hook", name="cone")
    cone = work.predictions.questions.by_name["bill"].values[0]
    ((number, picture),) = guides.pictures_of(work.project, cone).items()
    assert Image.open(io.BytesIO(picture)).size == (480, 288)
    assert b"Jane" not in picture
    guides.remove_example(work.project, "bill", number)
    assert not work.project.examples.picture(number)
    assert not work.predictions.questions.by_name["bill"].has_guide


def test_a_tables_labels_keep_the_meaning_that_they_had_when_it_was_added(work, tmp_path):
    def add_table(case):
        (tmp_path / "labels.csv").write_text(f"image,bill\n{work.case(case).name},hook\n")
        Project.open("study").add(tmp_path / "labels.csv")

    add_table(1)
    for old, new in (("hook", "x"), ("cone", "hook"), ("x", "cone")):
        edit(work, "rename", "bill", old, name=new)
    add_table(2)
    results = Results(work.project)
    bill = results.cases.questions.by_name["bill"]
    labels = results.truth.from_tables(bill)
    assert [bill.value_names[place] for place in labels[:2]] == ["cone", "hook"]
    assert set(labels[2:]) == {UNKNOWN}
