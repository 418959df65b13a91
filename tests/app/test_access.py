"""Logging in, and what a page of another site can do."""

import threading
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.server.guard import HEADER
from ecbm_core.store.home import Store
from tests.app.provider import USER, provider
from tests.app.steps import (
    OWN_QUESTIONS,
    add_files,
    answer,
    bird,
    expect_case,
    go_to,
    review_of,
    until,
)
from tests.support.browser import Server, script

# Each way in which a page can send JSON. Gives the statuses that it was able to read.
_TRY_EACH_WAY = """async ([url, fields]) => {
  const json = { "Content-Type": "application/json" };
  const ways = [{ mode: "no-cors" }, {}, { headers: { ...json, "X-ECBM-Token": "no login" } }];
  const send = (way) => fetch(url, { method: "POST", body: JSON.stringify(fields), ...way });
  return Promise.all(ways.map((way) => send(way).then(({ status }) => status, () => 0)));
}"""


def requests_about(project):
    """One that changes its first case, and two that read it."""
    with Store() as store:
        rows = store.get(project.name)
        image = rows.cases.get(1).image
    flag = {"key": "k", "kind": "flag", "cases": [{"number": 1}], "reviewer": USER}
    return {
        "actions": {"actions": [flag | {"project": rows.id}]},
        "pictures": {"project": rows.id, "wanted": [{"kind": "image", "image": image}]},
        "export": {"project": rows.id, "layout": "labels", "file_format": "csv"},
    }


@contextmanager
def another_site(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def let_the_token_run_out(page):
    token = page.wait_for_event("request", lambda r: HEADER in r.headers).headers[HEADER]

    def refuse_it(route):
        if route.request.headers[HEADER] == token:
            route.fulfill(status=401, json={"error": "Log in again to go on."})
        else:
            route.continue_()

    page.route("**/ecbm/actions", refuse_it)


def test_another_sites_page_can_neither_read_nor_change_anything(
    new_page, visit, new_project, server, tmp_path
):
    project = new_project(1, **OWN_QUESTIONS)
    requests = {f"{server.url}/ecbm/{to}": body for to, body in requests_about(project).items()}
    with another_site(tmp_path) as url:
        page = new_page(url)
        for request in requests.items():
            assert page.evaluate(_TRY_EACH_WAY, request) == [0, 0, 0]
    assert not review_of(project, 1, USER).flagged
    own_page = visit(project, case=1)
    for request in requests.items():
        assert own_page.evaluate(_TRY_EACH_WAY, request) == [403, 403, 200]
    assert review_of(project, 1, USER).flagged


def check_downloads_need_the_login(logged_in, stranger):
    """Streamlit itself serves them to anybody who has the address."""
    go_to(logged_in, "Model", "Library")
    with logged_in.expect_download() as event:
        logged_in.locator(".st-key-zip-drawn-birds").get_by_role("button").first.click()
    assert "/media/" in event.value.url
    assert event.value.failure() is None
    assert stranger.evaluate("async url => (await fetch(url)).status", event.value.url) == 401


def test_with_a_login_nothing_is_shown_without_it(new_page, running, tmp_path, monkeypatch):
    server = Server(tmp_path / "home", command=[script("ecbm"), "app"], cwd=tmp_path)
    monkeypatch.setenv("ECBM_HOME", str(server.home))
    project = Project.create("private-study", **OWN_QUESTIONS)
    add_files(project, {"mine.png": bird(1)})
    (tmp_path / ".streamlit").mkdir()
    with provider() as metadata:
        (tmp_path / ".streamlit" / "secrets.toml").write_text(
            f'[auth]\nredirect_uri = "{server.url}/oauth2callback"\ncookie_secret = "{"x" * 40}"\n'
            f'client_id = "ecbm"\nclient_secret = "secret"\nserver_metadata_url = "{metadata}"\n'
        )
        with running(server):
            page = new_page(server.url)
            for path in ("models", "?case=1&reviewer=someone"):  # test_pages.py tries them all
                page.goto(f"{server.url}/{path}")
                expect(page.get_by_role("button", name="Log in")).to_be_visible()
                assert "drawn-birds" not in page.content()
                assert project.name not in page.content()
            for route, body in requests_about(project).items():
                assert page.evaluate(_TRY_EACH_WAY, [f"/ecbm/{route}", body]) == [403, 403, 401]
            page.goto(f"{server.url}/?project={project.name}")  # as a study's link for readers
            until(page, lambda: project.name in page.evaluate("document.cookie"))
            page.get_by_role("button", name="Log in").click()
            expect_case(page, "mine.png")
            page.goto(f"{server.url}/?project={project.name}&reviewer=someone")
            expect_case(page, "mine.png")
            expect(page.locator("#picture")).to_be_visible()
            let_the_token_run_out(page)
            answer(page, "crest", "yes")
            check_downloads_need_the_login(page, new_page(server.url))
    assert project.labels()["reviewers"].tolist() == [USER]


def test_secrets_that_cannot_be_read_keep_the_door_shut(new_page, running, tmp_path):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text("[auth]\nclient_id = oops")
    with running(
        Server(tmp_path / "home", command=[script("ecbm"), "app"], cwd=tmp_path)
    ) as server:
        page = new_page(server.url)
        expect(page.get_by_text("nobody can log in")).to_be_visible()
        assert page.evaluate(_TRY_EACH_WAY, ["/ecbm/state", {"project": 1}]) == [403, 403, 401]


def test_the_app_has_the_public_routes_and_answers_under_no_unknown_name(server):
    def status(path, **headers):
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    socket["Sec-WebSocket-Key"] = "A" * 22 + "=="
    assert status("/api/v1/models/drawn-birds") == 200
    assert status("/_stcore/stream", **socket) == 101
    assert status("/_stcore/stream", Host="rebound.example", **socket) == 403
    assert status("/", Host="rebound.example") == 403
    assert status("/api/v1/models", Host="rebound.example") == 403
