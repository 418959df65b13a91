"""Every route of the pages says what it takes and returns. `Caller` checks each reply."""

import httpx2
import pytest
from pydantic import BaseModel, ValidationError

from tests.server.caller import ROUTES, check_reply
from tests.support.route_schema import SIGNATURES, schema


def untyped(node, path):
    """Yield the places in a JSON schema that would be `unknown` in JavaScript."""
    if node is True or not node.keys() & {"type", "$ref", "anyOf", "oneOf", "tsType"}:
        yield path
        return
    items = node.get("items", [])
    inner = [*node.get("anyOf", []), *(items if isinstance(items, list) else [items])]
    if node.get("additionalProperties", False) is not False:
        inner.append(node["additionalProperties"])
    for name, each in [*node.get("properties", {}).items(), *enumerate(inner)]:
        yield from untyped(each, f"{path}.{name}")


def test_every_route_has_a_request_and_a_reply_with_nothing_left_untyped():
    assert sorted(SIGNATURES) == ROUTES
    assert all(issubclass(each.request, BaseModel) for each in SIGNATURES.values())
    definitions = schema()["$defs"]
    places = [place for name, each in definitions.items() for place in untyped(each, name)]
    assert places == []


@pytest.mark.parametrize(
    "wrong", [{"project": "a"}, {"project": "a", "case": "1"}, {"project": "a", "case": 1, "b": 2}]
)
def test_a_reply_that_is_not_as_declared_fails_the_test_that_gets_it(wrong):
    request = httpx2.Request("POST", "http://localhost/hand-over")
    with pytest.raises(ValidationError):
        check_reply(httpx2.Response(200, json=wrong, request=request))


def test_an_action_has_only_the_fields_of_its_kind(tab):
    results = tab.send(
        tab.action("flag", note="a note"),
        tab.action("answer", question="crest"),
        tab.action("shrug"),
        tab.action("flag"),
    )
    assert [each["outcome"] for each in results] == ["refused"] * 3 + ["saved"]
    assert [each["error"].split(":")[0] for each in results[:3]] == ["note", "value", "kind"]


def test_actions_that_the_last_release_left_in_an_outbox_are_saved(helped_tab):
    """Each has the fields that a page of that release gave it."""
    tab = helped_tab
    tab.ask("/view", case=2)  # so that it has a prediction to accept in bulk
    view = tab.ask("/view", case=1, reviewer="ann")
    version, name = view["model"]["version"], view["shownClass"]["value"]
    shown = {"saw_model": True, "model_version": version}
    on_review = [
        ("answer", {"question": "crest", "value": None, "reason": "model", **shown}),
        ("release", {"question": "crest"}),
        ("crop", {"box": [2, 2, 50, 50]}),
        ("crop", {"box": None}),
        ("accept", {"labels": {"": [name, "predicted", 0.9]}, "model_version": version}),
        *((kind, {}) for kind in ("withdraw", "skip", "undo", "redo", "flag", "reset", "time")),
        ("resolve", {"people": ["ann"]}),
        ("artefact", {"saw_model": True}),
        ("region", {"box": [2, 2, 30, 30]}),
    ]
    actions = [tab.action(kind, seconds=1.5, **fields) for kind, fields in on_review] + [
        tab.action("note", note="blurred"),
        tab.action("move", 3, box=[3, 3, 31, 31], seconds=1),
        tab.action("delete", 3, seconds=1),
        tab.action("bulk_accept", 2),
        tab.action("group", 2, value="film 1"),
        tab.action("adjudicate", question="crest", value="no", note=""),
        tab.action("artefact", 2, question="", value="artefact", reason="bulk", **shown),
        tab.action("answer", 2, question="crest", value="no", reason="grid", seconds=1, **shown),
    ]
    results = tab.send(*(action | {"waited": 0.0} for action in actions))
    assert [each.get("error") for each in results] == [None] * len(actions)
    assert tab.project.reviews.of_case(2)["ann"].values[""].casefold() == "artefact"
