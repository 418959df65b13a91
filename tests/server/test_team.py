"""Every route, for each role; and the keys that people sign in with."""

import json
import re
import sqlite3
import time
from contextlib import closing
from inspect import unwrap

import pytest

from app.shared.login import session_of_login
from ecbm_core import DataError, Project
from ecbm_core.reports.team import contributions
from ecbm_core.server import rights
from ecbm_core.server.api.gate import Policy
from ecbm_core.server.guard import SIGNED_OUT, Access
from ecbm_core.server.requests import NAME_HEADER
from ecbm_core.server.routes import ROUTERS
from ecbm_core.server.service import service
from ecbm_core.store.people.accounts import id_of
from ecbm_core.store.settings import ROLES
from ecbm_core.studies import lifecycle, owners
from ecbm_core.studies.owners import NOT_A_MEMBER, Person
from tests.server.caller import ROUTES, Caller, logged_in, new_session
from tests.server.conftest import with_two_birds
from tests.server.test_api import client_of
from tests.support.studies import OWNER, start_study

ENDPOINTS = {route.path: unwrap(route.endpoint) for each in ROUTERS for route in each.routes}
# The least role for each public route of a project. A new one fails until it is listed here.
API_RIGHTS = {
    "get /cases": "viewer",
    "get /cases/{case}/image": "viewer",
    "get /questions": "viewer",
    "get /accuracy": "viewer",
    "get /labels": "reviewer",
    "get /answers": "reviewer",
    "post /answers": "reviewer",
    "post /next-round": "reviewer",
    "post /next-questions": "reviewer",
    "post /questions": "owner",
}


@pytest.fixture
def team(project):
    """Each member is named after their role. `other` owns another project, and `lead` none."""
    new_session("lead", as_lead=True)
    for role in ROLES:
        owners.set_role(project, role, role)
    owners.add_owner(service.store().get(Project.create("theirs", allow_empty=True).name), "other")
    return project


def test_every_route_declares_its_right():
    assert sorted(ENDPOINTS) == ROUTES
    assert [path for path, each in ENDPOINTS.items() if each not in rights.DECLARED] == []


@pytest.mark.parametrize("name", [*ROLES, "other", "lead", "stranger"])
def test_every_route_is_open_to_its_role_and_those_above(team, name):
    tab = logged_in(team, name)
    for path in set(ENDPOINTS) - {"/actions"}:
        least = rights.DECLARED[ENDPOINTS[path]].replace("reader", "viewer")
        reply = tab.post(f"{path}?project={team.id}")
        error = reply.json()["error"] if reply.status_code == 422 else ""
        assert (error == NOT_A_MEMBER) == (name not in ROLES), path
        if name in ROLES:
            is_above = ROLES.index(name) <= ROLES.index(least)
            assert error.startswith("Only this project's") != is_above, path


@pytest.mark.parametrize("name", [*ROLES, "other"])
def test_each_action_takes_its_role_and_a_view_takes_membership(team, name):
    tab, said = logged_in(team, name), {"reviewer": name, "question": "", "value": "wren"}
    actions = [tab.action(kind, **said) for kind in ("answer", "adjudicate")]
    actions.append(tab.action("delete", 2, reviewer=name))
    body = {"actions": actions, "then_view": {"project": team.id, "case": 1}}
    reply = tab.client.post("/actions", json=body).json()
    saved = {"owner": 3, "adjudicator": 2, "reviewer": 1}.get(name, 0)
    assert [each["outcome"] for each in reply["results"]] == ["saved"] * saved + ["refused"] * (
        3 - saved
    )
    assert (reply["view"] is not None) == (name in ROLES)


def test_every_route_refuses_a_session_that_has_ended(team, ecbm):
    tab = logged_in(team, "owner")
    assert tab.post("/state").is_success
    assert "owner\n  session" in ecbm("people", "list")
    ecbm("people", "sign-out", "Owner")
    for path in ROUTES:
        reply = tab.post(path)
        assert (reply.status_code, SIGNED_OUT in reply.headers) == (401, True)


@pytest.mark.parametrize("name", [*ROLES, "other", "lead"])
def test_every_public_route_takes_a_token_that_holds_and_its_role(team, name):
    new_session(name)
    token = service.accounts().new_token(name)
    caller, stranger = (
        client_of(Policy(is_shared=True), **each)
        for each in ({"Authorization": f"Bearer {token}"}, {})
    )
    paths = caller.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]

    def status(client, method, path):
        address = re.sub(r"{\w+}", "1", path.replace("/projects/{name}", "/projects/study"))
        return client.request(method, address).status_code

    in_projects = [(method, path) for method, path in routes if path.startswith("/projects/")]
    for method, path in in_projects:
        least = API_RIGHTS[f"{method} {path.removeprefix('/projects/{name}')}"]
        if name not in ROLES:
            expected = {404}
        else:  # 422 is for the body that is missing
            expected = {200, 422} if ROLES.index(name) <= ROLES.index(least) else {403}
        assert status(caller, method, path) in expected, (method, path)
    assert len(in_projects) == len(API_RIGHTS)
    service.accounts().end(id_of(token))
    assert {status(client, *route) for client in (caller, stranger) for route in routes} == {401}


def test_an_api_token_has_its_persons_rights(team, ecbm):
    def client(name):
        new_session(name)
        token = ecbm("people", "token", name).strip()
        return client_of(Policy(is_shared=True), Authorization=f"Bearer {token}")

    def answer(caller, name):
        body = {"case": 1, "question": "crest", "value": "no", "reviewer": name}
        return caller.post("/projects/study/answers", json=body).status_code

    reviewer, viewer, other = map(client, ("reviewer", "viewer", "other"))
    assert [answer(reviewer, "reviewer"), answer(reviewer, "owner")] == [200, 403]
    assert [answer(viewer, "viewer"), answer(other, "other")] == [403, 404]
    assert [each["name"] for each in other.get("/projects").json()] == ["theirs"]
    ecbm("people", "sign-out", "viewer")
    assert viewer.get("/projects").status_code == 401


def test_an_invitation_works_once_expires_and_is_no_session(monkeypatch):
    accounts = service.accounts()
    used, replaced, late = (accounts.invite(name) for name in ("ann", "bob", "bob"))
    assert service.person_with(id_of(late), "session") is None
    assert service.person_with(id_of(accounts.accept(used)), "session").name == "ann"
    for secret in (used, replaced, late[:-1]):
        with pytest.raises(DataError, match="Ask for a new one"):
            accounts.accept(secret)
    next_week = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: next_week)
    with pytest.raises(DataError, match="expired"):
        accounts.accept(late)


def test_an_openid_person_is_their_issuer_and_subject():
    def name_of(**claims):
        usual = {"is_logged_in": True, "iss": "one", "sub": "1", "iat": time.time()}
        person = service.person_with(session_of_login(usual | claims), "session")
        return person and person.name

    address = {"email": "ann@example.org"}
    assert name_of(**address, sub="2") != "ann@example.org"  # nobody has verified it
    assert name_of(**address, email_verified=True) == "ann@example.org"
    assert name_of(email="married@example.org", email_verified=True) == "ann@example.org"
    assert name_of(email="Ann@example.org", email_verified=True, iss="two").startswith(
        "Ann@example.org ("
    )
    assert name_of(iat=time.time() - 25 * 3600) is None
    at = time.time()
    service.accounts().end(
        session_of_login({"is_logged_in": True, "iss": "one", "sub": "1", "iat": at})
    )
    assert name_of(iat=at) is None


def test_a_name_in_the_record_is_tied_to_an_account(team):
    Project(team).answer(1, "crest", "no", reviewer="AS")
    owners.tie(team, "AS", "reviewer", Person("owner", is_logged_in=True))
    tab = logged_in(team, "reviewer")
    assert (
        tab.act("answer", reviewer="reviewer", question="crest", value="yes")["outcome"] == "saved"
    )
    assert {name: each.values for name, each in team.reviews.of_case(1).items()} == {
        "AS": {"crest": "yes"}
    }


def test_an_adjudicator_need_not_be_an_owner_and_a_reader_reaches_no_copy(project, tmp_path):
    copy = with_two_birds(Project.create("copy", classes=["finch", "wren"]), tmp_path)
    owners.set_role(project, "cy", "adjudicator", OWNER)
    start_study(project)

    def is_open(name, where, route):
        return Caller(where, Access()).post(route, {NAME_HEADER: name}).is_success

    assert is_open("cy", project, "/dispute")
    assert [is_open(name, copy, "/cards") for name in ("ann", "", "cy")] == [False, False, True]
    lifecycle.end(project, OWNER)
    assert is_open("ann", copy, "/cards")
    assert logged_in(project, "ann").post("/cards").is_success


def test_a_study_that_another_process_starts_counts_at_once(project, tmp_path):
    copy = with_two_birds(Project.create("copy", classes=["finch", "wren"]), tmp_path)
    later = service.store().get(Project.create("later", allow_empty=True).name)
    later.database.run("PRAGMA user_version = 99")  # which can't be read, and hides no study
    later.database.close()
    tab = Caller(copy, Access())
    assert tab.post("/cards", {NAME_HEADER: "ann"}).is_success
    with closing(sqlite3.connect(project.database.path)) as other, other:
        study = {"study": {"mode": "blind", "readers": ["ann"], "owners": ["olga"]}}
        other.execute("UPDATE project SET settings = ?", [json.dumps(study)])
    assert "closed while you read" in tab.post("/cards", {NAME_HEADER: "ann"}).json()["error"]
    with pytest.raises(DataError, match="You are a reader in the study"):
        Person("ann").check_may_see_servers_data(service.running_studies())


def test_the_lead_sees_how_often_each_agrees_with_the_others(project):
    for name, values in {"ann": ["no", "no"], "bob": ["no", "yes"], "cy": ["no"]}.items():
        for case, value in enumerate(values, 1):
            Project(project).answer(case, "crest", value, reviewer=name)
    found = {
        each.name: (each.answers, each.agreeing, each.pairs) for each in contributions(project)
    }
    assert found == {"ann": (2, 2, 3), "bob": (2, 2, 3), "cy": (1, 2, 2)}


def test_review_opens_a_persons_own_cases_first_and_passes_over_anothers(team):
    owner, reviewer = logged_in(team, "owner"), logged_in(team, "reviewer")
    assert owner.ask("/assignees") == ["adjudicator", "owner", "reviewer"]
    owner.ask("/assign", cases=[1, 2], to="adjudicator")
    owner.ask("/assign", cases=[2, 99], to="Reviewer")
    assert owner.ask("/cards")["counts"]["assigned"] == {"adjudicator": 1, "reviewer": 1}
    assert [tab.ask("/first-unfinished") for tab in (reviewer, owner)] == [2, None]
    owner.ask("/assign", cases=[1], to=None)
    assert [tab.ask("/first-unfinished") for tab in (reviewer, owner)] == [2, 1]
