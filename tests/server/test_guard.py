import time

import pytest

from ecbm_core.server.guard import HEADER, Access, token_for
from tests.server.caller import ADDRESS, ROUTES, SECRET, Caller, logged_in, new_session

LOGIN = Access(SECRET)


def statuses(caller, headers=None):
    """Those that the routes answer with. Each route is asked, so that a new one is covered."""
    return {caller.post(route, headers).status_code for route in ROUTES}


def test_the_list_of_routes_is_whole():
    assert {"/actions", "/upload", "/pictures", "/export", "/pack", "/case-file"} < set(ROUTES)


@pytest.mark.parametrize("access", [Access(), LOGIN], ids=["no login", "login"])
def test_every_route_needs_our_header(project, access):
    assert statuses(Caller(project, access, token=None)) == {403}


def test_with_a_login_every_route_refuses_a_token_that_the_server_did_not_give(project):
    ann, bob = (token_for(new_session(name), SECRET).rsplit(".", 2) for name in ("ann", "bob"))
    renamed = ".".join([bob[0], *ann[1:]])
    for token in ("", "no login", "ann", token_for("ann", "another secret"), renamed):
        assert statuses(Caller(project, LOGIN, token)) == {401}
    assert statuses(logged_in(project, "ann")).isdisjoint({401, 403})


def test_with_a_login_every_route_refuses_an_expired_token(project, monkeypatch):
    two_hours_ago = time.time() - 7200
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: two_hours_ago)
        expired = logged_in(project, "ann")
    assert statuses(expired) == {401}
    assert expired.post("/state").json() == {"error": "Log in again to go on."}


def test_nobody_saves_under_another_persons_login(project):
    result = logged_in(project, "bob").act("note", reviewer="ann", note="not hers")
    assert result == {"outcome": "retry", "error": "Log in as ann to save their work."}
    assert project.reviews.of_case(1) == {}


def test_practice_from_before_a_restart_does_not_wait_for_a_login(project):
    result = logged_in(project, "bob").act("flag", project=7, reviewer="practice")
    assert result["outcome"] == "refused"


def test_nobody_reads_as_another_person_or_takes_over_their_review(project):
    assert logged_in(project, "ann").act("note", note="hers")["outcome"] == "saved"
    bob = logged_in(project, "bob")
    view = bob.ask("/view", case=1, reviewer="ann")
    assert (view["reviewer"], view["note"]) == ("bob", "")
    assert bob.act("carry_over", reviewer="bob", people=["ann"])["outcome"] == "refused"
    assert list(project.reviews.of_case(1)) == ["ann"]


@pytest.mark.parametrize(
    "origin",
    ["http://elsewhere.example", "http://localhost:8502", "http://localhost", "null"],
)
def test_every_route_refuses_a_page_of_another_origin(tab, origin):
    assert statuses(tab, {"Origin": origin}) == {403}


def test_every_route_refuses_a_name_that_is_not_this_servers(tab):
    """Another site can point its own name at this machine, and is then of the same origin."""
    headers = {"Host": "elsewhere.example:8501", "Origin": "http://elsewhere.example:8501"}
    assert statuses(tab, headers) == {403}
    assert "allowedHosts" in tab.post("/state", headers).json()["error"]


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:8501", "[::1]:8501", "lab.example"])
def test_its_own_pages_are_answered(project, host):
    tab = Caller(project, Access(hosts=["LAB.example"]))
    assert tab.post("/state", {"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_behind_a_proxy_the_pages_name_must_be_listed(project):
    headers = {"Origin": "https://lab.example"}
    assert Caller(project, Access()).post("/state", headers).status_code == 403
    assert Caller(project, Access(hosts=["lab.example"])).post("/state", headers).is_success


@pytest.mark.parametrize("origin", ["http://elsewhere.example", ADDRESS])
def test_a_preflight_gets_no_permission(project, origin):
    client = Caller(project, Access(), token=None).client
    asking = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": HEADER,
    }
    for route in ROUTES:
        response = client.options(route, headers=asking)
        assert response.status_code == 403
        assert not [name for name in response.headers if name.startswith("access-control")]
