"""Editing questions of several values, numbers and conditions."""

import json

import pytest

from ecbm_core import Project, SchemaError
from ecbm_core.forms import guides, question_edits, several
from ecbm_core.forms.question_edits import Edit
from tests.support.forms import LESIONS, questions_of
from tests.support.projects import encoded, photo, save_photos

MARGINS = ["circumscribed", "not circumscribed", "obscured", "lost"]


@pytest.fixture
def lesions(store, tmp_path):
    form = LESIONS | {"margin": {"values": MARGINS}, "border": {"values": ["thin", "thick"]}}
    Project.create("lesions", form=form).add(save_photos(tmp_path / "photos", 1))
    return store.get("lesions")


def edit(project, kind, question, value=None, **fields):
    question_edits.apply(project, Edit(kind=kind, question=question, value=value, **fields))


def test_a_question_of_several_values_is_edited_as_one_and_keeps_its_answers(lesions):
    Project(lesions).answer(1, "edge", ["angular"], reviewer="ann")
    guides.add_example(lesions, "edge", "angular", encoded(photo(1), "PNG"), "a.png")
    edition = lesions.record().questions.edition
    edit(lesions, "condition", "size", only_if={"edge": ["angular"]})
    edit(lesions, "rename", "edge", name="rim")
    edit(lesions, "rename", "edge", "angular", name="sharp", edition=edition)
    edit(lesions, "add_value", "rim", name="lobed")
    edit(lesions, "move", "rim", "lobed", step=-1)
    edit(lesions, "retire", "rim", "spiculated")
    edit(lesions, "define", "rim", definition="All round")
    assert questions_of(lesions)["rim"] == {
        "kind": "several",
        "values": ["sharp", "lobed"],
        "only_if": {"margin": ["not circumscribed"]},
        "definition": "All round",
    }
    assert questions_of(lesions)["size"]["only_if"] == {"rim": ["sharp"]}
    assert Project(lesions).labels()["rim::sharp"].tolist() == ["yes"]
    rim = several.joined(lesions.record().questions.ticks["rim"])
    assert [len(value.examples) for value in rim.values] == [1, 0, 0]

    edit(lesions, "condition", "size")
    edit(lesions, "retire", "rim")
    assert "rim" not in questions_of(lesions) and "only_if" not in questions_of(lesions)["size"]
    edit(lesions, "bring_back", "rim")
    assert questions_of(lesions)["rim"]["values"][:2] == ["sharp", "lobed"]


@pytest.mark.parametrize(
    ("kind", "question", "fields", "message"),
    [
        ("retire", "margin", {}, "“Edge” could never be asked"),
        ("retire", "margin", {"value": "not circumscribed"}, "could never be asked"),
        ("merge", "margin", {"value": "obscured", "name": "not circumscribed"}, "which cases"),
        ("merge", "margin", {"value": "not circumscribed", "name": "obscured"}, "which cases"),
        (
            "merge",
            "margin",
            {"name": "border", "counts_as": dict.fromkeys(MARGINS, "thin")},
            "which",
        ),
        ("merge", "border", {"name": "class"}, "An outcome can't"),
        ("merge", "border", {"name": "edge"}, "Only questions with one answer"),
        ("merge", "size", {"name": "border"}, "Only questions with one answer"),
        ("merge", "edge", {"value": "angular", "name": "spiculated"}, "can't be merged"),
        ("condition", "margin", {"only_if": {"edge": ["angular"]}}, "in a circle"),
        ("condition", "class", {"only_if": {"margin": ["lost"]}}, "every case"),
        ("condition", "border", {"only_if": {"size": ["1"]}}, "depend on a number"),
        ("condition", "border", {"only_if": {"margin": []}}, "at least one"),
        ("retire", "edge", {"value": "angular"}, "at least two values"),
        ("rename", "border", {"name": "Edge"}, "is here already"),
        ("rename", "edge", {"name": "size"}, "is here already"),
        ("rename", "edge", {"name": "x" * 199}, "A name needs"),
        ("order", "edge", {"ordered": True}, "can be a scale"),
        ("add_value", "size", {"name": "big"}, "asks for a number"),
        ("unit", "margin", {"unit": "mm"}, "has a unit"),
    ],
)
def test_an_edit_that_would_spoil_the_form_is_refused(lesions, kind, question, fields, message):
    before = questions_of(lesions)
    with pytest.raises(SchemaError, match=message):
        edit(lesions, kind, question, **fields)
    assert questions_of(lesions) == before


def test_a_condition_follows_merges_and_their_undoing(lesions):
    edit(lesions, "merge", "margin", "lost", name="obscured")
    edit(lesions, "condition", "edge", only_if={"margin": ["obscured"]})
    edit(lesions, "unmerge", "margin", "obscured", name="lost")
    assert questions_of(lesions)["edge"]["only_if"] == {"margin": ["obscured", "lost"]}
    counts_as = dict(zip(MARGINS, ["thin", "thin", "thick", "thick"], strict=True))
    edit(lesions, "merge", "margin", name="border", counts_as=counts_as)
    assert questions_of(lesions)["edge"]["only_if"] == {"border": ["thick"]}
    edit(lesions, "unmerge", "border", name="margin")
    assert questions_of(lesions)["edge"]["only_if"] == {"margin": ["obscured", "lost"]}


def test_a_unit_is_fixed_by_the_first_number(lesions):
    edit(lesions, "unit", "size", unit="cm")
    Project(lesions).answer(1, "size", 1.5, reviewer="ann")
    with pytest.raises(SchemaError, match="has numbers in cm"):
        edit(lesions, "unit", "size", unit="mm")


def test_the_command_takes_a_form_file_and_prints_it_back(ecbm, tmp_path):
    first = {name: LESIONS[name] for name in ("margin", "category")}
    (file := tmp_path / "form.json").write_text(json.dumps(first))
    ecbm("project", "create", "lesions", "--form", file)
    assert json.loads(ecbm("project", "questions", "lesions")) == first
    file.write_text(json.dumps(dict(reversed(LESIONS.items()))))
    assert json.loads(ecbm("project", "questions", "lesions", "--form", file)) == LESIONS
