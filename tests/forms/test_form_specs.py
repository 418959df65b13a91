"""A form as people write it."""

import json

import pytest

from ecbm_core.errors import SchemaError
from ecbm_core.records import form_specs
from ecbm_core.records.conditions import switched_off
from ecbm_core.records.form import from_json
from tests.support.forms import LESIONS

TWO = {"values": ["a", "b"]}


def form_of(written):
    return form_specs.form_of(form_specs.read(written))


def test_a_form_is_stored_and_written_again_as_it_was_given():
    written = LESIONS | {"spicules": TWO | {"only_if": {"edge": ["spiculated"]}}}
    stored = from_json(form_of(written).to_json())
    assert form_specs.specs_of(stored, "malignant") == form_specs.read(written)
    assert list(stored.by_name)[:4] == ["", "margin", "edge::angular", "edge::spiculated"]


def test_a_question_is_off_when_any_above_it_is():
    form = form_of(LESIONS | {"length": {"kind": "number", "only_if": {"edge": ["spiculated"]}}})
    ticks = {"edge::angular", "edge::spiculated"}
    assert switched_off(form, {"margin": "circumscribed"}) == {*ticks, "length"}
    assert switched_off(form, {"edge::spiculated": "no"}) == {"length"}
    assert switched_off(form, {"margin": None}) == set()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_as_the_form_does(tmp_path, encoding):
    (tmp_path / "form.json").write_text(json.dumps(LESIONS), encoding)
    assert form_specs.read(tmp_path / "form.json") == form_specs.read(LESIONS)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"x": TWO | {"kind": "many"}}, "x.kind"),
        ({"x": TWO | {"only_if": {"y": ["a"]}}}, "'y' is not a question"),
        ({"x": TWO, "y": TWO | {"only_if": {"x": ["c"]}}}, "'c' is not a value of x"),
        ({"x": TWO | {"only_if": {"x": ["a"]}}}, "circle"),
        ({"x": TWO, "class": TWO | {"only_if": {"x": ["a"]}}}, "every case"),
        ({"x": {"kind": "number"}, "y": TWO | {"only_if": {"x": ["1"]}}}, "on a number"),
        ({"x": TWO, "y": TWO, "z": TWO | {"only_if": {"x": ["a"], "y": ["a"]}}}, "one question"),
        ({"class": TWO | {"positive": "c"}}, "one of the classes"),
        ({"class": TWO | {"kind": "several"}}, "exactly one value"),
        ({"x": TWO | {"kind": "several"}, "x::a": TWO}, "differ from each other"),
    ],
)
def test_a_form_that_cannot_be_asked_is_refused_with_the_cause(written, cause):
    with pytest.raises(SchemaError, match=cause):
        form_of(written)
