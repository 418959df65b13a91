"""What the routes give a study's blind reader, and somebody who does not own the project."""

import json
import re

import pytest
from fastapi import Response

from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.importing import describe_cases
from ecbm_core.server.guard import Access
from ecbm_core.server.requests import NAME_HEADER, InProject
from ecbm_core.server.service import service
from ecbm_core.studies import owners
from tests.server.caller import ROUTES, Caller, logged_in
from tests.support.projects import CLASSES, Work, as_file, photo, tiny_model
from tests.support.studies import cases_of, finish, position_of, read, start_study

FOR_READERS = {
    "/actions", "/cards", "/evidence", "/examples", "/first-unfinished", "/guide", "/open",
    "/image-facts", "/mask-numbers", "/pictures", "/reviewers", "/state", "/view", "/why",
}  # fmt: skip
CLOSED = {"error": "That is closed to readers while the study is running."}


def study(home, name="study", seed=1, **design):
    """Each seed gives another model, other names, references and groups, and other work by bob."""
    model = tiny_model(home / "models" / f"model-{seed}", seed=seed)
    files = [as_file(f"{name}-{n}.png", photo(n)) for n in range(1, 5)]
    work = Work.start(service.store(), model, files, name)
    rows = [
        f"{name}-{n}.png,p{n * seed},{CLASSES[n * seed % 3]},{['train', 'test'][seed % 2]}"
        for n in range(1, 5)
    ]
    table = "\n".join(["image,patient,reference,split", *rows])
    describe_cases(work.project, parse_sheet(table.encode(), "table.csv"))
    start_study(work.project, hides_names=True, **design)
    for case in range(1, 1 + 2 * seed):
        finish(work, "bob", case, CLASSES[seed])
        read(work, "bob", "flag", case, reading=work.project.study.design().readings)
    return work


def tab_of(work, name):
    tab = Caller(work.project, Access())
    tab.client.headers[NAME_HEADER] = name
    return tab


def everything_sent_to_ann(work):
    tab, sent = tab_of(work, "ann"), []
    who = {"reviewer": "ann"}
    for case in cases_of(work.project, "ann"):
        at_case = who | {"case": position_of(work.project, "ann", case)}
        answer = tab.action("answer", at_case["case"], question="", value="wren", reading=1)
        then_view = at_case | {"project": work.project.id}
        sent.append(tab.client.post("/actions", json={"actions": [answer], "then_view": then_view}))
        sent += [tab.post(route, **at_case) for route in ("/view", "/why", "/evidence")]
        sent += [tab.post("/open", way=way, **at_case) for way in ("case", "next", "example")]
        sent += [tab.post(route, case=case, **who) for route in ("/view", "/open", "/why")]
    for only in ({}, {"class_name": "wren"}, {"status": "flagged"}, {"name": "one-1"}):
        sent += [tab.post(route, only=only, **who) for route in ("/cards", "/first-unfinished")]
        sent.append(tab.post("/open", way="start", only=only, **who))
    sent += [tab.post(route) for route in ("/reviewers", "/examples")]
    sent.append(tab.post("/guide", question="crest"))
    state = tab.ask("/state") | {"model": None}
    texts = [response.text for response in sent] + [json.dumps(state, separators=(",", ":"))]
    return [re.sub(r'"(project|revision)":\d+', "", text) for text in texts]


@pytest.mark.parametrize("mode", ["blind", "blind then assisted"])
def test_nothing_that_a_blind_reader_is_sent_depends_on_what_is_kept_from_them(
    home, mode, monkeypatch
):
    monkeypatch.setattr(service, "running_studies", list)  # the two have the same images
    one, other = study(home, "one", 1, mode=mode), study(home, "other", 2, mode=mode)
    assert one.labels(1) != other.labels(1)
    sent = everything_sent_to_ann(one)
    assert sent == everything_sent_to_ann(other)
    assert sum('"outcome":"saved"' in text and '"knownClass":"wren"' in text for text in sent) == 4
    assert not re.search(
        r'"(number|done)":\[?\d{1,13}\b', "".join(sent)
    )  # its place among the files


def test_the_model_is_shown_for_one_case_once_its_blind_reading_is_finished(home):
    work = study(home, mode="blind then assisted")
    tab = tab_of(work, "ann")
    finish(work, "ann", 1, "jay")
    read_one, unread = (
        {"reviewer": "ann", "case": position_of(work.project, "ann", case)} for case in (1, 2)
    )
    view = tab.ask("/view", **read_one)
    assert view["predictedClass"] == work.reading(1, "olga").first_class
    assert all(row["was"] == row["now"] for row in view["classes"])
    assert view["knownClass"] == "jay"
    assert [notice for notice in view["notices"] if notice["topic"]] == []
    assert tab.post("/why", **read_one).is_success
    assert tab.ask("/view", **unread)["model"] is None
    assert tab.post("/why", **unread).json() == {"error": "This reading is blind."}


@pytest.mark.parametrize("name", ["ann", "a stranger", ""])
def test_every_other_route_is_closed_to_all_but_the_owners(home, name):
    work = study(home, mode="assisted")
    tab, owner = tab_of(work, name), tab_of(work, "olga")
    for route in set(ROUTES) - FOR_READERS:
        with_project = f"{route}?project={work.project.id}"
        assert tab.post(with_project).json() == CLOSED, route
        assert CLOSED["error"] not in owner.post(with_project).text, route


def test_a_new_route_is_closed_without_anybody_thinking_of_it(home):
    tab = tab_of(study(home), "ann")

    @tab.client.app.app.post("/new")
    def new(body: InProject) -> Response:
        return Response("the reference labels")

    assert tab.post("/new").json() == CLOSED
    assert tab.post("/new", project=str(tab.project.id)).json() == CLOSED


def test_a_reader_gets_pictures_by_their_own_positions_and_never_by_a_cases_number(home):
    work = study(home)
    ann, olga = tab_of(work, "ann"), tab_of(work, "olga")
    position, image = position_of(work.project, "ann", 1), work.project.cases.get(1).image
    card, whole = {"kind": "card", "case": position}, {"kind": "image", "image": image}
    assert ann.pictures(card, whole) == olga.pictures(card | {"case": 1}, whole)
    assert [status for status, _ in ann.pictures(card, whole)] == [200, 200]
    for tab in (ann, tab_of(work, "a stranger"), tab_of(work, "")):
        existing, unknown = tab.pictures(card | {"case": 1}, card | {"case": 999})
        assert existing == unknown == (410, b"The case has been deleted.")
        for kind in ("tile", "region"):
            for case in (1, position):
                wanted = [whole, {"kind": kind, "case": case}]
                assert tab.post("/pictures", wanted=wanted).json() == CLOSED
    assert tab_of(work, "bob").pictures(card)[0][0] == 410


def test_a_reader_can_only_read(home):
    work = study(home)
    tab, position = tab_of(work, "ann"), position_of(work.project, "ann", 1)
    before = work.project.record().revision
    refused = [
        tab.act("answer", 1, question="", value="jay"),  # from a tab that was open before it began
        tab.act("answer", 1, question="", value="jay", reading=1),
        tab.act("resolve", position, people=["bob"], reading=1),
        *(tab.act(kind, position, reading=1) for kind in ("bulk_accept", "delete", "adjudicate")),
    ]
    assert {result["outcome"] for result in refused} == {"refused"}
    assert work.project.record().revision == before


def test_with_a_login_a_name_in_the_request_opens_nothing(home):
    work = study(home)
    ann = logged_in(work.project, "ann")
    as_owner = {"headers": {NAME_HEADER: "olga"}}
    assert ann.post("/dispute", **as_owner).json() == CLOSED
    assert ann.post("/view", case=1, reviewer="olga", **as_owner).status_code == 410
    assert "forReader" in ann.ask("/cards", reviewer="olga", **as_owner)


def test_with_a_login_only_owners_change_the_questions(project):
    owners.add_owner(project, "olga")
    owners.set_role(project, "ann", "reviewer")
    new = [{"name": "tail", "values": ["short", "long"]}]
    ann, olga = (logged_in(project, n) for n in ("ann", "olga"))
    assert "Only this project's owners" in ann.post("/add-questions", drafts=new).json()["error"]
    assert ann.post("/questions").is_success
    assert olga.post("/add-questions", drafts=new).is_success


def test_with_a_login_only_owners_add_a_table(project):
    owners.add_owner(project, "olga")
    owners.set_role(project, "ann", "reviewer")
    table = b"image,reference\nbird1.png,wren\n"
    ann, olga = (logged_in(project, n) for n in ("ann", "olga"))
    assert "owners can add a table" in ann.upload("t.csv", table).json()["skipped"][0]
    assert not waiting_tables.listed(project)
    assert olga.upload("t.csv", table).json()["tables"] == 1


def test_a_viewer_gets_nobodys_notes(project, tab):
    owners.add_owner(project, "ann")
    tab.act("note", note="Mrs Roe again")
    tab.act("flag")
    for role in ("reviewer", "viewer"):
        owners.set_role(project, role, role)
        caller = logged_in(project, role)
        view = caller.post("/view", case=1).text
        table = caller.post("/export", layout="labels", file_format="csv").text
        assert "Flagged by ann" in view
        assert ["Mrs Roe" in view, "Mrs Roe" in table] == [role == "reviewer"] * 2


def test_a_cases_download_holds_nobody_elses_answers(tab):
    tab.act("answer", question="crest", value="yes", reviewer="bob")
    tab.act("flag")
    log = tab.ask("/case-file", case=1, reviewer="ann", kind="json")["log"]
    assert [(entry["reviewer"], entry["action"]) for entry in log] == [("ann", "flag")]


def test_an_adjudicator_sees_the_readers_flags(home):
    work = study(home)
    finish(work, "ann", 1, CLASSES[0])
    readers = tab_of(work, "olga").ask("/dispute", way="case", case=1)["dispute"]["readers"]
    assert {each["name"]: each["hasFlagged"] for each in readers} == {"ann": False, "bob": True}


def test_an_adjudicator_is_told_who_answered_outside_the_study(home):
    work = study(home)
    work.add([as_file("dealt to nobody.png", photo(5))])
    for case, expected in {1: {"bob": False, "olga": True}, 5: {"olga": True}}.items():
        work.answer(case, "", CLASSES[0], by="olga")
        found = tab_of(work, "olga").ask("/dispute", way="case", case=case)["dispute"]
        assert {each["name"]: each["isOutsideStudy"] for each in found["readers"]} == expected
