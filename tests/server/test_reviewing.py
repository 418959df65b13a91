import pytest

from ecbm_core.server.service import service


def test_an_action_that_is_sent_again_counts_once(tab, project):
    tab.act("answer", question="crest", value="yes")
    tab.act("note", note="kept until it is undone")
    undo = tab.action("undo")
    first, again = tab.send(undo, undo)
    assert first == again == tab.send(undo)[0]
    review = project.reviews.of_case(1)["ann"]
    assert (review.values, review.note) == ({"crest": "yes"}, "")
    assert [entry.action for entry in project.reviews.log(1)] == ["answer", "note", "undo"]


def test_an_old_action_that_is_sent_again_does_not_replace_a_later_one(tab, project):
    old = tab.action("answer", question="crest", value="yes")
    tab.send(old, tab.action("answer", question="crest", value="no"), old)
    assert project.reviews.of_case(1)["ann"].values == {"crest": "no"}


@pytest.mark.parametrize(
    ("fault", "repair", "cause"),
    [
        ("max_page_count = 1", "max_page_count = 1000000", "is full"),
        ("query_only = ON", "query_only = OFF", "is read-only"),
    ],
)
def test_a_disk_that_takes_nothing_means_retry(tab, project, fault, repair, cause):
    actions = [tab.action("note", note="long " * 2000), tab.action("flag")]
    service.project(project.id).database.run(f"PRAGMA {fault}")
    (result,) = tab.send(*actions)  # the second must wait for the first
    assert result["outcome"] == "retry"
    assert cause in result["error"]
    assert str(service.store().folder) not in result["error"]
    assert project.reviews.of_case(1) == {}
    service.project(project.id).database.run(f"PRAGMA {repair}")
    assert [result["outcome"] for result in tab.send(*actions)] == ["saved", "saved"]
    assert project.reviews.of_case(1)["ann"].flagged


def test_an_unexpected_error_does_not_drop_the_action(tab, monkeypatch):
    monkeypatch.setattr("ecbm_core.project.perform", lambda *_: 1 / 0)
    result = tab.act("flag")
    assert (result["outcome"], result["isUnexpected"]) == ("retry", True)


def test_an_emptied_record_means_retry(tab, project):
    project.database.path.write_bytes(b"")
    result = tab.act("flag")
    assert result["outcome"] == "retry"
    assert "damaged" in result["error"]
    assert tab.post("/export", layout="labels", file_format="csv").status_code == 503


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "answer", "question": "crest", "value": "pink"}, "Choose from: no, yes"),
        ({"kind": "answer", "question": "tail", "value": "yes"}, "tail"),
        ({"kind": "dance"}, "kind: "),
        ({"kind": "flag", "reviewer": "  "}, "Give the reviewer's name"),
        ({"kind": "flag", "reviewer": 7}, "reviewer: "),
        ({"kind": "flag", "project": None}, "project: "),
        ({"kind": "flag", "project": 7}, "This project has been deleted"),
        ({"kind": "flag", "cases": []}, "cases: "),
        ({"kind": "flag", "case": 99}, "has been deleted"),
        ({"kind": "flag", "case": 10**30}, "has been deleted"),
        ({"kind": "flag", "cases": [{"number": 1, "image": "another"}]}, "has been deleted"),
        ({"kind": "note", "note": "x" * 10_001}, "note: "),
        ({"kind": "crop", "box": [0, 0, 9999, 9999]}, "is not inside"),
        ({"kind": "region"}, "is not inside"),
        ({"kind": "accept"}, "nothing to accept"),
        ({"kind": "undo"}, "nothing of yours to undo"),
    ],
)
def test_a_bad_action_is_refused_in_words_and_holds_up_no_other(tab, project, fields, message):
    bad, good = tab.send(tab.action(**fields), tab.action("flag", case=2))
    assert bad["outcome"] == "refused"
    assert message in bad["error"]
    assert good["outcome"] == "saved"
    assert project.reviews.of_case(1) == {}


def test_an_action_comes_back_with_the_view_even_if_that_fails(tab, project):
    def send(case):
        then_view = {"project": project.id, "case": case, "reviewer": "ann"}
        body = {"actions": [tab.action("note", note="hello")], "then_view": then_view}
        return tab.client.post("/actions", json=body).json()

    assert send(1)["view"]["note"] == "hello"
    assert send(99)["results"][0]["outcome"] == "saved"


def test_two_people_are_sent_to_different_cases(tab):
    def start(name):
        return tab.ask("/open", way="start", tab=name, reviewer=name)["view"]["case"]["number"]

    assert {start("ann"), start("bob")} == {1, 2}


def test_a_second_reader_can_follow_at_once(tab):
    for case in (1, 2):
        tab.ask("/open", case=case, tab="ann", reviewer="ann")
        tab.act("answer", case, question="class", value="wren")
        tab.act("accept", case)
    second_opinion = {"only": {"status": "accepted"}, "tab": "bob", "reviewer": "bob"}
    assert tab.ask("/first-unfinished", **second_opinion) == 1
    found = tab.ask("/open", way="unfinished", case=1, **second_opinion)
    assert found["view"]["case"]["number"] == 2


def test_practice_enters_nobodys_record(helped_tab, helped_project):
    view = helped_tab.ask("/open", way="example", reviewer="ann")["view"]
    assert not view["saved"]
    result = helped_tab.act("flag", view["case"]["number"], project=view["project"])
    assert result["outcome"] == "saved"
    assert helped_project.reviews.reviewers() == []
    assert list(service.store().projects()) == ["helped"]
