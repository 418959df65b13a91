"""Tables with lists, measurements and outcomes, and a project's own export of them."""

import numpy as np
import pytest

from ecbm_core import Project
from ecbm_core.data.choices import Choices
from ecbm_core.data.sources import open_dataset
from tests.forms.test_kinds import edit
from tests.intake.test_table_plans import apply
from tests.support.forms import LESIONS, questions_of
from tests.support.leaves import as_csv, cycled, table_of, write_photos
from tests.support.projects import Work

COLUMNS = {
    "Classification": cycled("benign", "malignant", "malignant", "normal"),
    "Margin": cycled(
        "circumscribed",
        "not circumscribed - angular&spiculated",
        "not circumscribed - spiculated",
        "not applicable",
    ),
    "Signs": cycled("no", "palpable", "palpable&red", "red"),
    "BIRADS": cycled("2", "5", "4a", "1"),
    "Size (cm)": cycled("1,25", "8 mm", "<1", "n/a"),
}
EDGE = {"kind": "several", "values": ["angular", "spiculated"]}


@pytest.fixture
def start(store, tmp_path):
    write_photos(tmp_path / "photos")

    def create(name, form=None):
        Project.create(name, form=form, allow_empty=True).add(tmp_path / "photos")
        return store.get(name)

    return create


def labels(project, *columns):
    table = Project(project).labels().set_index("image").loc[[f"leaf{n}.png" for n in range(4)]]
    return table[list(columns)].astype(object).fillna("").to_numpy().T.tolist()


def outcomes(form):
    return {name: spec | {"outcome": True} for name, spec in form.items()}


def test_a_table_supplies_questions_of_every_kind(start):
    said = {"Classification": {"outcome": True}, "Size (cm)": {"role": "number", "outcome": True}}
    plan = apply(project := start("leaves"), table_of(COLUMNS), columns=said)
    assert questions_of(project) == {
        "class": {"values": ["benign", "malignant", "normal"], "outcome": True},
        "Margin": {"values": ["circumscribed", "not circumscribed"]},
        "Margin (not circumscribed)": EDGE | {"only_if": {"Margin": ["not circumscribed"]}},
        "Signs": {"kind": "several", "values": ["palpable", "red"]},
        "BIRADS": {"values": ["1", "2", "4a", "5"]},
        "Size": {"kind": "number", "unit": "cm", "outcome": True},
    }
    said = " ".join(map(str, plan.understood.problems))
    assert "'BIRADS' may be a scale" in said and "not numbers in cm: '<1'" in said
    assert labels(project, "class", "class_source", "Size") == [
        ["benign", "malignant", "malignant", "normal"],
        ["reference"] * 4,
        [1.25, 0.8, "", ""],
    ]


def test_a_table_fills_the_form_that_is_there_and_adds_no_question(start):
    plan = apply(project := start("lesions", outcomes(LESIONS)), table_of(COLUMNS))
    assert plan.understood.roles.ignored == {"Signs": "the project has no such question"}
    assert list(questions_of(project)) == list(LESIONS)
    assert questions_of(project)["category"]["values"] == ["1", *LESIONS["category"]["values"]]
    assert labels(project, "margin", "edge::angular", "category", "size") == [
        ["circumscribed", "not circumscribed", "not circumscribed", ""],
        ["", "yes", "no", ""],
        ["2", "5", "4a", "1"],
        [12.5, 8, "", ""],
    ]


def test_the_form_shows_a_heading_that_a_short_table_cannot(start):
    rows = [["file", "margin"], ["leaf0.png", "not circumscribed: angular, spiculated"]]
    rows += [["leaf1.png", "not circumscribed: angular"], ["leaf2.png", "circumscribed"]]
    apply(project := start("lesions", outcomes(LESIONS)), rows)
    assert labels(project, "edge::spiculated") == [["yes", "no", "", ""]]


def test_without_a_preview_what_is_left_out_is_named(start, tmp_path):
    project = Project(start("lesions", LESIONS | {"class": {"values": ["benign", "malignant"]}}))
    (table := tmp_path / "photos" / "t.csv").write_text(as_csv(table_of(COLUMNS)))
    said = Choices(columns={"Classification": {"outcome": True}})
    notes = " ".join(project.add(table, choices=said).notes)
    for words in ("“normal” is none of the project's classes", "are no labels: 1", "'<1'"):
        assert words in notes
    assert project.labels()["class_source"].unique().tolist() == ["reference"]
    assert set(project.labels()["class"].dropna()) == {"benign", "malignant"}


def test_a_list_finds_its_question_after_renames(start):
    project = start("lesions", {"edge": EDGE | {"outcome": True}})
    edit(project, "rename", "edge", "angular", name="sharp")
    edit(project, "rename", "edge", name="rim")
    apply(project, table_of({"edge": cycled("angular", "none", "spiculated; lobed", "")}))
    assert questions_of(project)["rim"]["values"] == ["sharp", "spiculated", "lobed"]
    assert labels(project, "rim::sharp") == [["yes", "no", "no", ""]]


@pytest.mark.parametrize("layout", ["labels", "reviews"])
def test_an_export_is_trained_on_without_its_numbers(store, start, tmp_path, layout):
    apply(stored := start("lesions", LESIONS), table_of({"class": cycled("benign", "malignant")}))
    project, numbers = Project(stored), {case.name: case.number for case in stored.cases}
    said = [("circumscribed", None), ("not circumscribed", ["angular"]), (None, None)]
    said.append(("not circumscribed", ["spiculated"]))
    for n in range(24):
        case, (margin, edge) = numbers[f"leaf{n}.png"], said[n % 4]
        project.answer(case, "margin", margin, reviewer="ann")
        project.answer(case, "size", n % 3 + 1, reviewer="ann")
        if edge:
            project.answer(case, "edge", edge, reviewer="ann")
    (tmp_path / "photos" / "t.csv").write_bytes(Work(store, stored).export(layout, "csv"))
    data = open_dataset(tmp_path / "photos" / "t.csv")
    assert data.schema.names == ("margin", "edge::angular", "edge::spiculated")
    rows = np.unique(data.concepts, axis=0).tolist()
    assert [row for row in rows if row[0] >= 0] == [[0, -1, -1], [1, 0, 1], [1, 1, 0]]
    if layout == "labels":
        assert data.schema.classes == ("benign", "malignant") and len(data) == 24


def test_an_export_carries_its_outcomes_to_another_project(store, start):
    apply(first := start("first", outcomes(LESIONS)), table_of(COLUMNS))
    second = start("second", questions_of(first))
    apply(second, Work(store, first).export("labels", "csv"))
    names = "class", "margin", "edge::angular", "category", "size"
    columns = [*names, *(f"{name}_source" for name in names)]
    assert labels(second, *columns) == labels(first, *columns)
    assert questions_of(second) == questions_of(first)
