import json
from types import SimpleNamespace

import pytest

from ecbm_core import Project
from ecbm_core.labelling.stopping import WhatIsLeft
from tests.server.caller import ROUTES, bird

HIDDEN = ("biopsy-result", "private-remark")


def requests_of_a_reader(project):
    """Valid fields for each route that takes JSON."""
    at_case = {"case": 1, "reviewer": "ann"}
    return {
        "/better-model": at_case,
        "/cards": {},
        "/case-file": at_case | {"kind": "json"},
        "/dispute": {"way": "case", "case": 1},
        "/evidence": at_case,
        "/examples": {},
        "/first-unfinished": {},
        "/groups": {},
        "/hand-over": at_case | {"model": "drawn-birds"},
        "/matching": {},
        "/open": at_case,
        "/pictures": {"wanted": [{"kind": "card", "case": 1}]},
        "/reviewers": {},
        "/state": {},
        "/view": at_case,
        "/why": at_case,
    }


def test_no_reference_label_or_other_column_reaches_a_reader(helped_tab, helped_project, tmp_path):
    table = tmp_path / "table.csv"
    rows = [f"bird{n}.png,patient-{n},{HIDDEN[0]},{HIDDEN[1]}" for n in (1, 2)]
    table.write_text("\n".join(["image,patient,reference,remark", *rows]))
    Project.open("helped").add(table)
    requests = requests_of_a_reader(helped_project)
    assert set(requests) < set(ROUTES)
    then_view = {"project": helped_project.id, "case": 1, "reviewer": "ann"}
    acting = {"actions": [helped_tab.action("flag")], "then_view": then_view}
    responses = [
        helped_tab.client.post("/actions", json=acting),
        helped_tab.upload("again.png", bird(1), then_view=True),
        *(helped_tab.post(route, **fields) for route, fields in requests.items()),
    ]
    assert {response.status_code for response in responses} == {200}
    everything = b"".join(response.content for response in responses).decode("latin-1")
    assert "patient-1" in everything
    assert [secret for secret in HIDDEN if secret in everything] == []
    exported = helped_tab.post("/export", layout="labels", file_format="jsonl").text
    first = json.loads(exported.splitlines()[0])
    assert (first["reference"], first["remark"]) == HIDDEN


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"project": "x"}', b'{"project": -1}'])
def test_every_route_says_what_is_wrong_with_a_request(tab, body):
    for route in ROUTES:
        response = tab.client.post(
            route, content=body, headers={"Content-Type": "application/json"}
        )
        assert response.status_code == 422, route
        assert response.json()["error"].endswith("."), route


def test_every_route_says_that_a_project_is_gone(tab, project):
    files = {"/export": {"layout": "labels", "file_format": "csv"}, "/pack": {}, "/dataset": {}}
    for route, fields in (requests_of_a_reader(project) | files).items():
        response = tab.post(route, project=7, **fields)
        assert response.status_code == 410, route
        assert "deleted" in response.json()["error"], route
    assert tab.upload("new.png", bird(3), project=7).status_code == 410


@pytest.mark.parametrize("case", [99, -1, 10**30])
def test_every_route_says_that_a_case_is_not_there(tab, project, case):
    for route, fields in requests_of_a_reader(project).items():
        if "case" in fields:
            assert tab.post(route, **fields | {"case": case}).status_code == 410, route


@pytest.mark.parametrize("route", ["/why", "/evidence"])
def test_reasons_need_a_model(tab, route):
    assert tab.post(route, case=1).json() == {"error": "This project has no model to ask."}


@pytest.mark.parametrize(
    ("estimate", "low", "more", "ending"),
    [
        (0.9499, 0.9, 1200, "94.9% of labels right (90.0% to 99.0%) · about 1,200 more answers"),
        (0.96, 0.94, 1200, "about 1,200 more answers until you can stop at 95%"),
        (0.96, 0.94, 0, "Not sure of 95% until disputes are settled"),
        (0.97, 0.95, 0, "Your target of 95% is reached. You can stop."),
    ],
)
def test_the_progress_line_claims_no_target_too_early(
    tab, monkeypatch, estimate, low, more, ending
):
    figures = {"estimate": estimate, "low": low, "high": 0.99, "answers": 1, "labels": 9}
    figures["disputed"] = 2
    left = WhatIsLeft(is_at_target=low >= 0.95, values=[], numbers=0, answers=more)
    accuracy = SimpleNamespace(**figures, waiting=0, cant_tell=0, is_measured=True, left=left)
    accuracy.can_stop = left.can_stop
    monkeypatch.setattr(Project, "accuracy", lambda *_, **__: accuracy)
    tab.project.learning.change(target=0.95)
    progress = tab.ask("/progress")
    assert progress["right"].startswith("1 answer · ")
    assert ending in progress["right"]
    assert progress["isReached"] == (low >= 0.95)
