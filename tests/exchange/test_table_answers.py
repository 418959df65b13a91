"""A table's columns as somebody's answers, an edited export, and undoing either."""

import pandas as pd
import pytest

from ecbm_core import DataError, Project
from tests.support import breast
from tests.support.projects import photo

ROUGH = "not circumscribed"
FORM = {
    "class": {"values": ["benign", "malignant"]},
    "margin": {"values": ["circumscribed", ROUGH]},
    "edge": {"kind": "several", "values": ["angular", "lobed"], "only_if": {"margin": [ROUGH]}},
    "halo": {"values": ["no", "yes"]},
    "grade": {"kind": "ordered", "values": ["1", "2", "3"]},
    "size": {"kind": "number", "unit": "mm"},
}
QUESTIONS = ["class", "margin", "edge::angular", "edge::lobed", "halo", "grade", "size"]


@pytest.fixture
def lesions(home, tmp_path):
    project = Project.create("lesions", form=FORM)
    for number in range(1, 5):
        photo(number).save(tmp_path / f"{number}.png")
        project.add(tmp_path / f"{number}.png")
    return project


@pytest.fixture
def bring(lesions, tmp_path):
    def run(*lines, reviewer="ann"):
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return lesions.import_answers(tmp_path / "labels.csv", reviewer=reviewer)

    return run


def labels(project, columns=QUESTIONS):
    return project.labels()[columns].astype(object).fillna("").values.tolist()


def test_every_kind_of_question_is_imported_and_what_is_not_is_named(lesions, bring, store):
    lines = (
        "image,class,Margin,edge,halo,grade,size (cm)",
        f"1.png,Benign,{ROUGH},angular;lobed,yes,2.0,1.25",
        "2.png,malignant,circumscribed,angular,,7,<5",
        f"3.png,,{ROUGH},none,yes,can't tell,",
        "9.png,benign,,,,,",
    )
    imported = bring(*lines)
    assert labels(lesions) == [
        ["benign", ROUGH, "yes", "yes", "yes", "2", 12.5],
        ["malignant", "circumscribed", "", "", "", "", ""],
        ["", ROUGH, "no", "no", "yes", "", ""],
        [""] * 7,
    ]
    assert str(imported) == "Imported 12 answers."
    notes = "\n".join(imported.notes)
    for named in ("Row 3: 'edge' is left out", "'7'", "'<5'", "Row 5: Its image is not in"):
        assert named in notes
    rows = store.get("lesions")
    answers = rows.reviews.of_case(1)["ann"].answers.values()
    assert {(a.reason, a.chance, a.import_number) for a in answers} == {("imported", None, 1)}

    lesions.answer(1, "halo", "no", reviewer="ann")
    before = labels(lesions), rows.reviews.log(1)
    again = bring(*lines)
    assert (again.answers, again.already, again.number) == (0, 12, None)
    assert (labels(lesions), rows.reviews.log(1)) == before
    assert len(rows.imports.listed()) == 1


def test_rows_that_differ_about_one_case_give_no_answer(lesions, bring):
    imported = bring("image,halo,grade", "1.png,yes,1", "1.png,no,1")
    assert labels(lesions, ["halo", "grade"])[0] == ["", "1"]
    assert any("Rows 2, 3: 'halo' is left out" in note for note in imported.notes)
    with pytest.raises(DataError, match="named as a question"):
        bring("image,colour", "1.png,red", "2.png,blue")


def test_undoing_brings_back_what_was_replaced_and_leaves_later_changes(lesions, bring):
    lesions.answer(1, "margin", ROUGH, reviewer="ann")
    lesions.answer(1, "edge", ["lobed"], reviewer="ann")
    lesions.answer(1, "size", 3, reviewer="ann")
    lesions.nothing_to_describe(3, reviewer="ann")
    lesions.answer(4, "halo", "no", reviewer="bob")
    before, sources = labels(lesions), labels(lesions, ["halo_source"])
    rows = "1.png,circumscribed,no,4", "2.png,,yes,5", "3.png,,yes,", "4.png,,yes,"
    imported = bring("image,margin,halo,size", *rows)
    assert (imported.answers, imported.overruled) == (7, 1)
    assert labels(lesions)[0] == ["", "circumscribed", "", "", "no", "", 4]
    lesions.answer(2, "size", 6, reviewer="ann")
    assert lesions.undo_import() == "labels.csv"
    before[1][-1] = 6
    assert (labels(lesions), labels(lesions, ["halo_source"])) == (before, sources)
    with pytest.raises(DataError, match="no import to undo"):
        lesions.undo_import()
    assert bring("image,margin,halo,size", *rows).answers == 7


def test_no_undone_import_comes_back_with_the_undoing_of_a_later_one(lesions, bring):
    lesions.answer(1, "grade", "1", reviewer="ann")
    first, second = bring("image,grade", "1.png,2"), bring("image,grade", "1.png,3")
    lesions.undo_import(first.number)
    assert labels(lesions, ["grade"])[0] == ["3"]
    lesions.undo_import(second.number)
    assert labels(lesions, ["grade"])[0] == ["1"]


@pytest.mark.parametrize("file", ["edited.csv", "edited.xlsx", "reviews.csv"])
def test_only_the_edited_cells_of_an_export_are_answers(work, second, tmp_path, ecbm, file):
    project, path = Project.open("study"), tmp_path / file
    project.answer(1, "crest", "yes", reviewer="ann")
    project.answer(2, "crest", "yes", reviewer="ann")
    ecbm("project", "export", "study", "--out", path, *["--per-reviewer"] * ("reviews" in file))
    table = (pd.read_excel if "xlsx" in file else pd.read_csv)(path)
    other = "hook" if table.loc[0, "bill"] == "cone" else "cone"
    table.loc[0, ["bill", "crest"]] = other, "no"
    (table.to_excel if "xlsx" in file else table.to_csv)(path, index=False)
    project.use_model(second)  # which has other opinions than the export
    project.answer(2, "crest", "no", reviewer="ann")

    assert "Its labels were not used" in project.add(path).notes[0]
    out = ecbm("project", "import", "study", path, "--reviewer", "ann")
    assert out == "Imported 2 answers.\n"
    said = {
        n: work.project.reviews.of_case(n)["ann"].values
        for n in work.project.reviews.cases().tolist()
    }
    assert said == {1: {"bill": other, "crest": "no"}, 2: {"crest": "no"}}
    assert file in ecbm("project", "undo-import", "study")
    assert work.project.reviews.of_case(1)["ann"].values == {"crest": "yes"}


def test_an_export_without_its_checksums_counts_only_while_nothing_has_changed(
    work, second, tmp_path
):
    project, path = Project.open("study"), tmp_path / "edited.csv"
    table = project.labels().drop(columns="review_checksum")
    table.loc[3, "crest"] = "no" if table.loc[3, "crest"] == "yes" else "yes"
    table.to_csv(path, index=False)
    assert project.import_answers(path, reviewer="ann").answers == 1
    project.use_model(second)
    imported = project.import_answers(path, reviewer="bob")
    assert imported.answers == 0
    assert "Edit a new export" in imported.notes[-1]


def test_an_export_with_every_kind_of_question(lesions, bring, tmp_path):
    bring("image,margin,edge,grade,size", f"1.png,{ROUGH},lobed,2,3.3", "2.png,,,3,0.1234567891")
    table = lesions.labels()
    table.loc[0, ["edge::angular", "size"]] = "yes", 4
    table.to_csv(tmp_path / "edited.csv", index=False)
    assert lesions.import_answers(tmp_path / "edited.csv", reviewer="ann").answers == 2
    assert labels(lesions)[0] == ["", ROUGH, "yes", "yes", "", "2", 4]


def test_the_breast_workbook(home, real_data, tmp_path):
    folder = real_data("breast")
    project = Project.create("breast", form=breast.FORM)
    project.add(sorted((folder / "scans").glob("case00[1-8]*")))
    imported = project.import_answers(next(folder.glob("*.xlsx")), reviewer="ann")
    expected = breast.answers(folder)
    for row in project.labels().to_dict("records"):
        said = dict(expected[row["image"][:7]])
        assert [e for e in breast.EDGES if row[f"edge::{e}"] == "yes"] == said.pop("edge", [])
        assert {name: row[name] for name in said} == said
    assert any("is an outcome" in note for note in imported.notes)
