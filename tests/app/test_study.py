"""A reader study from its design to its table, with everything that the readers are sent."""

import io
import json
import re
from contextlib import suppress

import openpyxl
import pytest
from playwright.sync_api import Error, expect

from ecbm_core import Project
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.home import Store
from ecbm_core.store.settings import Design
from tests.app.steps import (
    add_files,
    download,
    expect_case,
    expect_no_error,
    give_name,
    go_to,
    idle,
    press,
    value,
)
from tests.support.browser import ROOT, settle
from tests.support.projects import Work, encoded, photo, tiny_model
from tests.support.studies import cases_of, finish, start_study

CLASSES = ("quietoma", "wildoma")
CONCEPTS = {"margin": ("crisp-edged", "fuzzy-edged")}
VALUES = (*CLASSES, *CONCEPTS["margin"])
READERS = ("Dr Ames", "Dr Brun", "Dr Çelik")
OF_THE_TABLE = ("biopsied", "patient-no", "private-remark", "scanfile", "trained on")
GO_TO = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"
EVERY_PAGE = [page.stem.replace("_", "-") for page in sorted((ROOT / "pages").glob("[a-z]*.py"))]


@pytest.fixture(autouse=True)
def _no_study_left_running(home):
    """It would close pages of the shared server to the people in later tests."""
    yield
    with Store() as store:
        for project in store.projects().values():
            project.study.save_design(Design())


@pytest.fixture
def project(home, request):
    """Three cases, with a model, and a table of what readers must not know."""
    name = request.node.name[:40].strip("_")
    model = tiny_model(home / "models" / name, classes=CLASSES, concepts=CONCEPTS)
    project = Project.create(f"{name}-study", model=model)
    add_files(project, {f"scanfile{n}.png": encoded(photo(n)) for n in (1, 2, 3)})
    rows = [f"scanfile{n}.png,patient-no{n},biopsied{n},private-remark,train" for n in (1, 2, 3)]
    add_files(
        project, {"t.csv": "\n".join(["image,patient,reference,remark,split", *rows]).encode()}
    )
    with Store() as store:  # or a quick reader would be done before there is anything to hide
        Predictions(store.get(project.name)).refresh()
    return project


def overhear(page):
    """Everything that the tab is sent from now on, but for the product's own scripts and fonts."""
    bodies, frames = [], []

    def copy(route):
        with suppress(Error):  # the page has moved on
            response = route.fetch()
            bodies.append((route.request.url, response.body()))
            if route.request.is_navigation_request():  # a page from us could not reach loopback
                route.continue_()
            else:
                route.fulfill(response=response)

    page.route(re.compile("^(?!.*(/static/|/ecbm/web/))"), copy)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    return bodies, frames


def views_in(bodies):
    for url, body in bodies:
        if re.search("/ecbm/(view|open|actions)$", url):
            reply = json.loads(body)
            yield from filter(None, [reply.get("view", reply if "case" in reply else None)])


def less_the_questions(body):
    """The questions name every value, and a picture could spell anything."""
    text = body.decode("latin-1")
    if text.startswith("--"):
        return ""
    if text.startswith("{"):
        text = json.dumps(json.loads(body, object_hook=lambda o: o | {"schema": 0}))
    return text


def check_blind(reader, said, bodies, frames):
    """`said` holds the values that this reader gave."""
    notes_of_others = [f"seen by {n}" for n, name in enumerate(READERS) if name != reader]
    over_http = "".join(less_the_questions(body) for _, body in bodies)
    over_the_socket = b"".join(frames).decode("latin-1")
    assert "ecbm_bar" in over_the_socket
    assert said[0] in over_http
    for secret in (*OF_THE_TABLE, *notes_of_others, *VALUES):
        assert secret not in over_the_socket
        assert secret not in over_http or secret in said
    views = list(views_in(bodies))
    assert len(views) > 4
    for view in views:
        assert (view["model"], view["predictedClass"], view["classes"]) == (None, None, [])
        assert {*view["p"], *view["inferred"], *view["before"]["p"], *view["before"]["shown"]} == {
            -1
        }
        assert view["shown"] == view["answered"]
        assert view["shownClass"]["value"] == view["knownClass"]
        assert all(notice["reviewer"] in ("", reader) for notice in view["notices"])
        assert not any(view["percents"]) and not view["cautions"]


def visit_every_page(page, project):
    """By its address, since the menu leaves most out. Each has a title of its own."""
    for name in EVERY_PAGE:
        before = page.title()
        page.evaluate(GO_TO, f"/{name.removeprefix('review')}?project={project.name}&case=1")
        expect(page).not_to_have_title(before)
        idle(page)


def read_case(page, name, said, note):
    expect_case(page, name)
    page.get_by_role("button", name=said[0]).click()
    page.keyboard.press(str(CONCEPTS["margin"].index(said[1]) + 1))
    page.locator("#note").fill(note)
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    page.keyboard.press("a")


def test_a_blind_study_with_three_readers(project, visit, new_page):
    owner = visit(project, "study", reviewer="Olga")
    expect(owner.get_by_text("names are on trust").first).to_be_attached()
    owner.get_by_label("Readers' names").fill("\n".join(READERS))
    owner.get_by_role("button", name="Start the study").click()
    expect(owner.get_by_text("0 of 6 readings are finished")).to_be_visible()
    link = owner.get_by_test_id("stCode").locator("code").inner_text()

    for n, reader in enumerate(READERS):
        said = CLASSES[n == 2], CONCEPTS["margin"][n == 2]
        page = new_page("about:blank")
        bodies, frames = overhear(page)
        page.goto(link)
        expect(page.locator("#no-cases")).to_contain_text("Give your name")
        page.locator("#who").click()
        give_name(page, reader)
        expect_case(page, "Case 1")
        page.keyboard.press("a")
        expect(page.locator("#alerts")).to_contain_text("Still to answer: Class, Margin.")
        read_case(page, "Case 1", said, f"seen by {n}")
        expect_case(page, "Case 2")
        if n == 2:  # the others' answers are all there by now
            visit_every_page(page, project)
            menu = page.get_by_test_id("stTopNavLink").locator("visible=true")
            expect(menu).to_have_text(["Review", "Cases", "Study"])
            go_to(page, "Cases")
            expect(page.locator(".card .status")).to_have_text(["finished · flagged", "open"])
            page.locator("#start").click()
        read_case(page, "Case 2", said, "")
        expect(page.locator("#no-cases")).to_contain_text("You have finished all your cases")
        page.unroute_all(behavior="ignoreErrors")
        check_blind(reader, said, bodies, frames)
        if n < 2:
            page.close()

    expect(owner.get_by_text("6 of 6 readings are finished")).to_be_visible()
    owner.get_by_role("link", name="Settle the disputes (2)").click()
    expect(owner.locator("#status")).to_have_text("Dispute 1 of 2 · 2 to settle")
    expect(owner.locator('[data-question=""] .given')).to_have_text(list(CLASSES))
    owner.keyboard.type("21mThe halo decides")
    owner.reload()  # what is not saved yet stays
    expect(owner.locator("#note")).to_have_value("The halo decides")
    owner.keyboard.press("Enter")
    expect(owner.locator("#status")).to_have_text("Dispute 2 of 2 · 1 to settle")
    owner.keyboard.type("10\n")
    expect(owner.get_by_text("Every dispute is settled")).to_be_visible()

    go_to(owner, "Study")
    owner.get_by_role("button", name="End the study").click()
    owner.get_by_role("button", name="End it and unblind").click()
    expect(page.get_by_text("Your reading for the study is over")).to_be_visible()
    expect(page.locator("#panel")).to_be_hidden()
    content = download(owner, owner.get_by_role("button", name="Both tables"))
    final, readings = (
        [dict(zip(next(sheet.values), row, strict=True)) for row in sheet.values][1:]
        for sheet in openpyxl.load_workbook(io.BytesIO(content))
    )
    settled = [row for row in final if row["class_source"] == "adjudicated"]
    assert [(row["class"], row["margin"], row["adjudication_note"]) for row in settled] == [
        ("wildoma", "crisp-edged", "The halo decides"),
        ("quietoma", None, None),
    ]
    assert [row["reference"] for row in final] == ["biopsied1", "biopsied2", "biopsied3"]
    assert sorted((row["reviewer"], row["class"]) for row in readings) == sorted(
        2 * list(zip(READERS, ("quietoma", "quietoma", "wildoma"), strict=True))
    )
    for row in readings:
        assert (row["review_saw_model"], row["split"]) == (False, "train")
        assert row["review_seconds"] > 0
        assert row["class_model"] in CLASSES
    expect_no_error(owner)


def test_blind_and_then_assisted_with_a_pause_and_a_change_of_name(project, new_page, server):
    with Store() as store:
        rows = store.get(project.name)
        start_study(rows, mode="blind then assisted", readers=("ann",), overlap=1)
        case = cases_of(rows, "ann")[0]
    page = new_page("about:blank")
    page.clock.install()
    page.goto(f"{server.url}/?project={project.name}&reviewer=ann")
    expect_case(page, f"scanfile{case}.png")
    for pause in (40, 600, 30):  # seconds; the second is a break
        page.clock.fast_forward(1000 * pause)
        page.mouse.move(pause, 300)
    page.get_by_role("button", name="quietoma").click()
    expect(page.locator("#look")).to_be_hidden()
    page.locator("#accept").dblclick()
    expect(page.locator("#summary")).to_contain_text("Your blind answers are kept")
    expect(value(page, "margin", "crisp-edged")).to_contain_text("%")
    page.reload()
    settle(page)
    page.get_by_role("button", name="wildoma").click()
    press(page, "accept")
    expect(page.locator("#status")).to_have_text(re.compile("1 of 3 cases finished"))
    expect(page.locator("#summary")).to_contain_text("Blind reading")
    expect(page.locator("#classes")).not_to_contain_text("%")
    with Store() as store:
        rows = store.get(project.name)
        assert [each.values[""] for each in rows.reviews.readings(case)] == list(CLASSES)
        assert 70 <= rows.assignments.of_case(case)[0].seconds < 130

    go_to(page, "Study")
    expect(page.get_by_role("button", name="Read my cases")).to_be_visible()
    page.locator("#who").click()
    give_name(page, "olga")
    page.goto(f"{server.url}/adjudicate")
    expect(page.get_by_text("There is no dispute")).to_be_visible()
    page.locator("#who").click()
    give_name(page, "ann")
    expect(page.get_by_role("button", name="Go to my cases")).to_be_visible()


def test_adjudicate_marks_who_answered_outside_the_study(project, visit):
    with Store() as store:
        work = Work.open(store, project.name)
        start_study(work.project)
        finish(work, "ann", 1, CLASSES[0])
        finish(work, "bob", 1, CLASSES[1])
        work.answer(1, "", CLASSES[0], by="olga")
        work.do("flag", 1, "olga")
    page = visit(project, "adjudicate", reviewer="olga")
    names = ["ann", "bob", "olga, outside the study (flagged it)"]
    expect(page.locator("thead th")).to_have_text(names)
