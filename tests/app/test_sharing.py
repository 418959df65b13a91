"""A lead shares the app, invites people, and ends a session."""

import re
import sqlite3
from contextlib import closing
from functools import partial

from playwright.sync_api import expect

from app.shared.menu import TITLES
from ecbm_core import Project
from ecbm_core.store.home import Store
from ecbm_core.store.people.accounts import Accounts
from ecbm_core.studies import owners
from tests.app.steps import OWN_QUESTIONS, add_files, answer, bird, expect_case, idle
from tests.support.browser import Server, script


def invite(lead, name, role):
    lead.get_by_placeholder("Their name").fill(name)
    lead.get_by_text(role, exact=True).click()
    lead.get_by_role("button", name="Save", exact=True).click()
    expect(lead.get_by_text(f"Send {name} this link")).to_be_visible()
    idle(lead)
    return lead.locator("code").first.inner_text()


def test_a_team_from_the_leads_link_to_an_ended_session(new_page, running, tmp_path, monkeypatch):
    options = ["--share", "--lead", "Lena", "--server.address", "127.0.0.1"]
    server = Server(tmp_path / "home", command=[script("ecbm"), "app", *options], cwd=tmp_path)
    monkeypatch.setenv("ECBM_HOME", str(server.home))
    project = Project.create("private-study", **OWN_QUESTIONS)
    add_files(project, {"mine.png": bird(1)})
    browse = partial(new_page, ignore_https_errors=True)
    paths = [f"{server.url}/{page.replace('_', '-')}?project={project.name}" for page in TITLES]
    with running(server):
        stranger = browse(server.url)
        assert {stranger.request.get(path).status for path in paths} == {401}
        lead = browse(re.search(r"https://\S+/sign-in/\S+", server.log.read_text())[0])
        lead.wait_for_url(re.compile("^(?!.*sign-in)"))
        lead.goto(f"{server.url}/people?project={project.name}")
        link = invite(lead, "Ann", "Reviewer")
        # A chat program's preview uses nothing up. The idle connection may just be closing.
        assert stranger.request.get(link, max_retries=1).ok
        ann = browse(link)
        expect_case(ann, "mine.png")
        answer(ann, "crest", "yes")
        controls = ann.locator("#delete, #everybody, #accept, #note, #next").locator("visible=true")
        expect(controls).to_have_count(3)  # those of the pages themselves are in test_pages.py
        with Store() as store:
            owners.set_role(store.get(project.name), "Ann", "viewer")
        ann.reload()
        expect_case(ann, "mine.png")
        expect(controls).to_have_text(["Next →"])

        with closing(Accounts()) as accounts:
            late, outsider = (f"{server.url}/ecbm/sign-in/{accounts.invite(n)}" for n in "xy")
        with closing(sqlite3.connect(server.home / "people.sqlite")) as db, db:
            db.execute("UPDATE keys SET until = made WHERE account = 'x'")
        for bad in (link, late, outsider[:-1]):
            stranger.goto(bad)
            expect(stranger.get_by_text("Ask for a new one")).to_be_visible()
        stranger.goto(outsider)
        expect(stranger.get_by_text("You have no project yet")).to_be_visible()
        stranger.goto(paths[0])  # tests/server/test_pages.py tries the others
        expect(stranger.get_by_text("no such project among yours")).to_be_visible()

        lead.reload()
        lead.locator(".st-key-account-Ann").get_by_role("button", name="End").click()
        expect(ann.get_by_text("You are not signed in")).to_be_visible()
    assert project.labels()["reviewers"].tolist() == ["Ann"]
    assert "Traceback" not in server.log.read_text()
