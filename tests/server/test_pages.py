"""Every page of a shared app, for everybody who might open it. The app's own scripts run, from the
session's cookie on, without a browser."""

import ast
import re
import sys

import pytest
import streamlit as st
from streamlit import config
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Widget

from app.shared import components, door, login, menu
from app.shared.session import PAGES
from ecbm_core import Project
from ecbm_core.errors import EcbmError
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.intake import waiting_tables
from ecbm_core.server.service import service
from ecbm_core.server.sign_in.links import cookie_name
from ecbm_core.store.people.accounts import SHARING, id_of
from ecbm_core.store.settings import ROLES
from ecbm_core.studies import lifecycle, owners, shared_pictures
from ecbm_core.studies.owners import Person
from tests.server.caller import new_session
from tests.support.projects import Work, as_file, photo, photo_files
from tests.support.studies import finish, start_study

OWNER = Person("owner", is_logged_in=True)
# The least role that each page takes. A new page fails until it is listed here.
RIGHTS = {
    "anybody": {"new_project"},
    "reader": {"review", "queue", "study"},
    "viewer": {
        "agreement", "class_concepts", "concept_pairs", "count", "models", "people", "progress",
        "project", "report", "within_class",
    },
    "reviewer": {"data", "export", "label", "likely_errors"},
    "adjudicator": {"adjudicate"},
    "owner": {"questions", "train"},
}  # fmt: skip
# What each role is offered beyond the next one's. A new control fails until it is listed here.
CONTROLS = {
    "viewer": {
        "panel", "queue", "count", "confusion", "Count accepted values too", "Report (PDF)",
        "With its tables (ZIP)", "Question", "Readers", "Over the images of", "Turn round", "Class",
        "Both together", "The class to find", "Open in Review", "Download", "Go to the study",
        "See heatmaps", "See the figures", "Name of the project", "Create the project", "Name",
        "A file from the Export page of another ECBM", "Import the project",
    },
    "reviewer": {
        "data", "label", "errors", "export", "export-study", "Label the images", "Go on labelling",
        "Add images or a table",
    },
    "adjudicator": {
        "adjudicate", "Settle them", "Open one, with everyone's answers", "Settle the disputes (2)",
    },
    "owner": {
        "questions", "dataset", "pack", "Download as Label Studio tasks", "Change to",
        "Change the model", "Remove", "Add somebody, or change their role", "Role", "Save",
        "The answers of", "are the work of", "Tie them together", "Learn from the answers",
        "Target: the percentage of labels that should be right", "Edit the questions",
        "The percentage of answers to ask of a second person too", "Type its name to confirm",
        "Delete for good",
    },
}  # fmt: skip
TOOLBAR = {"Project", "bar", "Make an API token", "Log out", *menu.TITLES.values()}
ON_A_CLOSED_PAGE = {"Go to my cases", "Open in Review", "Download"}  # the library is everybody's
FOR_THE_LEAD = {
    "Import a model: a ZIP downloaded from this page", "Name", "Import", "New name",
    "Save the name", "Delete the model",
}  # fmt: skip
REFUSALS = "no such project among yours|can open this page|this page is open only to"
EVERY_PAGE = sorted(path.stem for path in PAGES.glob("[a-z]*.py"))


class Tab:
    def __init__(self, monkeypatch, name):
        accounts = service.accounts()
        self.cookies = {cookie_name(): accounts.accept(accounts.invite(name))}
        monkeypatch.setattr(type(st.context), "cookies", property(lambda _: self.cookies))
        components._component.cache_clear()  # each AppTest has a registry of its own
        self.app = AppTest.from_file(PAGES.parent / "app" / "navigation.py", default_timeout=60)
        self.app.query_params["project"] = "study"
        self.app.run()

    def open(self, page):
        self.app.switch_page(f"../pages/{page}.py").query_params["project"] = "study"
        assert not self.app.run().exception, page
        return self.app


@pytest.fixture
def team(first, monkeypatch):
    """Each member is named after their role. `other` owns another project, and `lead` none."""
    monkeypatch.setenv(SHARING, "1")
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit replaces it
    work = Work.start(service.store(), first, photo_files(3))
    new_session("lead", as_lead=True)
    for role in ROLES:
        owners.set_role(work.project, role, role)
    owners.add_owner(service.store().get(Project.create("theirs", allow_empty=True).name), "other")
    start_study(work.project, OWNER, readers=("reviewer", "bob"))
    for case in (1, 2):
        finish(work, "reviewer", case, "jay")
        finish(work, "bob", case, "wren")
    return work.project


def controls_on(app):
    """Return the labels of what can be pressed, chosen or typed in, and our components' names."""
    kinds = {"bidi_component", "download_button", "page_link"}
    found = (each for each in app.main if isinstance(each, Widget) or each.type in kinds)
    return {getattr(each.proto, "label", "") or re.sub(r"-\d+$", "", each.key) for each in found}


def refusal_on(app):
    said = (each.value.replace("\\", "") for each in (*app.error, *app.info))
    return next((text for text in said if re.search(REFUSALS, text)), "")


def may_open(name, page, *, is_running):
    (right,) = (right for right, pages in RIGHTS.items() if page in pages)
    if right == "anybody" or name not in ROLES:
        return right == "anybody"
    is_blind = is_running and name in ("reviewer", "viewer")
    return right == "reader" or (not is_blind and ROLES.index(name) <= ROLES.index(right))


def test_every_page_has_its_right():
    assert sorted(page for pages in RIGHTS.values() for page in pages) == EVERY_PAGE
    assert sorted(menu.TITLES) == EVERY_PAGE


@pytest.mark.parametrize("is_running", [False, True])
def test_every_page_is_open_to_its_role_and_offers_what_that_may_use(team, monkeypatch, is_running):
    if not is_running:
        lifecycle.end(team, OWNER)
    for name in (*ROLES, "other", "lead"):
        tab, offered = Tab(monkeypatch, name), set()
        for page in EVERY_PAGE:
            app, is_open = tab.open(page), may_open(name, page, is_running=is_running)
            assert bool(refusal_on(app)) != is_open, (name, page)
            links = {each.proto.page.replace("-", "_") for each in app.get("page_link")} - {page}
            leads_to = (links | app.session_state["menu"][1]) - {"review", "models"}
            assert all(may_open(name, to, is_running=is_running) for to in leads_to), (name, page)
            own = controls_on(app) - TOOLBAR
            if is_open:
                assert not app.error, (name, page)
                offered |= own
            else:
                of_the_library = FOR_THE_LEAD if (name, page) == ("lead", "models") else set()
                assert own <= ON_A_CLOSED_PAGE | of_the_library, (name, page)
                assert not (app.dataframe or app.header), (name, page)
            theirs = ["study"] if name in ROLES else ["theirs"] * (name == "other")
            listed = set(app.selectbox(key="picked_project").options)
            assert listed & {"study", "theirs"} == set(theirs), (name, page)
        if not is_running and name in ROLES:
            expected = [CONTROLS[role] for role in ROLES[ROLES.index(name) :]]
            assert offered == set().union(*expected), name


@pytest.mark.parametrize("has_openid", [False, True])
def test_no_page_is_shown_to_a_stranger_or_after_a_session_has_ended(team, monkeypatch, has_openid):
    tab, accounts = Tab(monkeypatch, "owner"), service.accounts()
    text, controls = login.HOW_TO_SIGN_IN, {"invitation_link"}
    if has_openid:
        monkeypatch.delenv(SHARING)
        tab.app.secrets["auth"] = {"client_id": "ecbm"}
        text, controls = "Log in to review images on this server.", {*controls, "Log in"}
    for page in EVERY_PAGE:
        for is_stranger in (True, False):
            tab.cookies[cookie_name()] = secret = accounts.accept(accounts.invite("owner"))
            tab.app.run()
            if is_stranger:
                tab.cookies.clear()
            else:
                accounts.end(id_of(secret))
            app = tab.open(page)
            assert [each.value for each in app.markdown] == [text], page
            assert controls_on(app) == controls, page


def test_a_control_that_is_still_on_screen_does_nothing_once_its_role_is_gone(team, monkeypatch):
    owners.add_owner(team, "olga")
    app = Tab(monkeypatch, "owner").open("report")
    owners.set_role(team, "owner", "viewer")
    next(each for each in app.selectbox if each.label == "The class to find").select("jay").run()
    assert positive_class(team) is None


@pytest.mark.parametrize("is_signed_out", [False, True])
def test_a_callback_does_nothing_for_somebody_who_has_lost_the_right(
    team, monkeypatch, is_signed_out
):
    lifecycle.end(team, OWNER)
    owners.add_owner(team, "olga")
    Work(service.store(), team).add([as_file(f"{n % 2}/{n}.png", photo(n)) for n in range(7, 11)])
    tab = Tab(monkeypatch, "owner")
    (button,) = (each for each in tab.open("data").button if "Use the folders" in each.label)
    if is_signed_out:
        service.accounts().end(id_of(tab.cookies[cookie_name()]))
    else:
        owners.set_role(team, "owner", "reviewer")
    button.click().run()
    assert not waiting_tables.listed(team)


def test_every_callback_and_fragment_checks_the_right_itself():
    """Streamlit runs them without the page's own check."""
    of_the_tab_alone = {
        "switch_project",
        "note_click",
        "_log_out",
        "st.login",
        "'ignore'",
        "'rerun'",
    }
    kinds = {"on_click", "on_change", "on_select", "on_submit", "on_dismiss"}
    for path in [*PAGES.glob("*.py"), *(PAGES.parent / "app").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.keyword) and node.arg in kinds:
                given = ast.unparse(node.value)
                assert given.startswith("for_owners(") or given in of_the_tab_alone, (path, given)
            if "st.fragment" in "".join(map(ast.unparse, getattr(node, "decorator_list", ()))):
                assert "blinding.guard(" in ast.unparse(node), (path, node.name)


def test_a_page_waits_until_its_project_is_compared_with_the_study(team, monkeypatch):
    theirs = service.store().get("theirs")
    owners.set_role(theirs, "reviewer", "owner")
    Work(service.store(), theirs).add([as_file("new.png", photo(9))])
    monkeypatch.setattr(shared_pictures, "_STEP_SECONDS", 0)
    app = Tab(monkeypatch, "reviewer").app
    app.switch_page("../pages/project.py").query_params["project"] = "theirs"
    assert [each.value for each in app.run().header] == ["theirs"]


def test_ending_a_study_warns_of_the_readings_that_are_left(team, monkeypatch):
    warnings = [each.value for each in Tab(monkeypatch, "owner").open("study").warning]
    (warning,) = (text for text in warnings if "never be finished" in text)
    assert "reviewer has 1" in warning
    assert "bob has 1" in warning


def test_without_sign_in_only_loopback_is_served_and_a_listed_name_keeps_localhost():
    before = {name: st.get_option(name) for name in ("server.address", "server.allowedHosts")}
    try:
        config.set_option("server.address", "0.0.0.0")
        with pytest.raises(EcbmError, match="ecbm app --share"):
            door.check_settings()
        config.set_option("server.address", "127.0.0.1")
        config.set_option("server.allowedHosts", ["ecbm.example.org"])
        door.check_settings()
        assert {"ecbm.example.org", "localhost"} <= set(st.get_option("server.allowedHosts"))
    finally:
        for name, value in before.items():
            config.set_option(name, value)
