"""What the Review page is sent when a model and the project's questions differ."""

import json

import pytest

from ecbm_core import Project
from ecbm_core.forms import guides
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.predictions import models
from ecbm_core.schema import Concept, Schema
from ecbm_core.server.service import service
from tests.server.caller import bird
from tests.support.forms import LESIONS, questions_of
from tests.support.projects import TINY_MODEL, tiny_model
from tests.support.random_models import random_model


def everything_shown(tab):
    at = {"case": 1, "reviewer": "ann"}
    assert tab.post("/case-file", kind="pdf", **at).status_code == 200
    shown = {route: tab.post(f"/{route}", **at) for route in ("view", "why", "evidence")}
    assert all(response.status_code in (200, 422) for response in shown.values())
    return {route: response.json() for route, response in shown.items()}


def test_a_model_in_former_words_helps_in_todays(tab, project, home):
    models.use(project, tiny_model(home / "models" / "first", seed=1))
    tab.act("answer", question="bill", value="needle")
    for edit in (
        {"kind": "rename", "question": "crest", "name": "tuft"},
        {"kind": "rename", "question": "class", "value": "finch", "name": "lark"},
        {"kind": "merge", "question": "class", "value": "jay", "name": "wren"},
        {"kind": "retire", "question": "tail"},
        {"kind": "retire", "question": "bill", "value": "needle"},
    ):
        tab.ask("/edit-question", edit=edit)
    assert tab.act("answer", question="crest", value="yes")["outcome"] == "saved"
    shown = everything_shown(tab)
    view = shown["view"]
    assert view["remarks"][1] == "yours: needle (retired)"
    assert view["answered"] == [1, -1]
    assert sum(row["now"] for row in view["classes"]) == pytest.approx(1)
    assert {"lark", "wren"} <= set(shown["why"]["title"].split())
    text = json.dumps(shown).lower()
    assert not [word for word in ("crest", "finch", "jay", "tail") if word in text]


@pytest.mark.parametrize(
    "schema", [Schema(classes=("finch", "wren")), Schema(concepts=(Concept(name="crest"),))]
)
def test_a_model_may_know_only_the_class_or_only_concepts(tab, project, home, schema):
    folder = home / "models" / "half"
    models.use(project, random_model(folder, schema, EnergySpec(features=1), sees_like=TINY_MODEL))
    shown = everything_shown(tab)
    view = shown["view"]
    assert view["schema"]["classes"] == ["finch", "wren"]
    assert bool(view["classes"]) == ("parts" in shown["why"]) == schema.has_classes
    assert (view["shown"] != [-1]) == bool(schema.concepts)
    assert shown["evidence"]["grid"]
    assert "all images" not in json.dumps(shown)


def test_guides_and_merges_mean_the_names_that_were_on_the_screen(tab, project):
    tab.ask("/add-questions", drafts=[{"name": "tuft", "values": ["flat", "raised"]}])
    edition = tab.ask("/questions")["edition"]
    tab.act("answer", question="crest", value="yes")
    for old, new in (("no", "spare"), ("yes", "no"), ("spare", "yes")):
        edit = {"kind": "rename", "question": "crest", "value": old, "name": new}
        tab.ask("/edit-question", edit=edit)
    for old, new in (("crest", "spare"), ("tuft", "crest"), ("spare", "tuft")):
        tab.ask("/edit-question", edit={"kind": "rename", "question": old, "name": new})
    shown = {"question": "crest", "edition": edition}

    about = shown | {"project": project.id, "value": "yes", "name": "bird.png"}
    assert tab.client.post("/add-example", params=about, content=bird(1)).status_code == 200
    guide = tab.ask("/guide", **shown)
    examples = {value["name"]: value["examples"] for value in guide["values"]}
    assert (guide["label"], len(examples["no"]), examples["yes"]) == ("Tuft", 1, [])
    tab.ask("/remove-example", number=examples["no"][0], **shown)
    assert not any(value["examples"] for value in tab.ask("/guide", **shown)["values"])

    merge = {"kind": "merge", "name": "tuft", "counts_as": {"no": "flat", "yes": "raised"}}
    tab.ask("/edit-question", edit=shown | merge)
    assert Project(project).labels()["crest"][0] == "raised"


def test_questions_of_every_kind_are_copied_from_another_project(tab):
    source = Project.create("source", form=LESIONS)
    copy = Project.create("copy", allow_empty=True)
    theirs, ours = (service.store().get(each.name) for each in (source, copy))
    guides.add_example(theirs, "edge", "angular", bird(1), "bird.png")
    shown = tab.ask("/draft-questions", project=ours.id, other_project="source")["questions"]
    drafts = [each["draft"] for each in shown]
    tab.ask("/add-questions", project=ours.id, drafts=drafts, examples_from="source")
    assert questions_of(copy) == LESIONS
    guide = tab.ask("/guide", project=ours.id, question="edge")
    assert [len(value["examples"]) for value in guide["values"]] == [1, 0]
