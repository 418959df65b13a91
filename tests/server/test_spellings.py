"""A person is one reviewer, however their name is typed."""

import pytest

from ecbm_core import DataError, Project
from ecbm_core.records.names import person_key, reviewer_name
from ecbm_core.server.requests import NAME_HEADER
from ecbm_core.studies import lifecycle, owners
from ecbm_core.studies.owners import Person
from tests.server.caller import logged_in
from tests.server.test_api import client_of
from tests.support.studies import cases_of, position_of, start_study

FIRST = "Zoë Weiß"
OTHERS = ["zoë weiß", " ZOË \u00a0WEISS ", "Zoe\u0308 Weiß", "Ｚｏë Weiß\u200b"]


def said(project, case=1):
    return {name: each.values for name, each in project.reviews.of_case(case).items()}


def respell(project, old, new):
    """As an earlier release could have stored it."""
    with project.transaction():
        for table in ("reviews", "steps"):
            sql = f"UPDATE {table} SET reviewer = :new WHERE reviewer = :old"
            project.database.run(sql, old=old, new=new)


def test_only_case_spacing_and_unicode_form_are_ignored():
    assert {person_key(name) for name in OTHERS} == {person_key(FIRST)}
    assert len({person_key(name) for name in (FIRST, "Zoe Weiß", "ZoëWeiß", "Zoë Weis")}) == 4
    with pytest.raises(DataError, match="Give the reviewer's name"):
        reviewer_name("\u200b")


@pytest.mark.parametrize("other", OTHERS)
def test_pages_python_and_the_api_use_the_first_spelling(project, tab, other):
    tab.act("answer", question="crest", value="yes", reviewer=FIRST)
    Project(project).answer(1, "class", "wren", reviewer=other)
    given = {"case": 2, "question": "crest", "value": "no", "reviewer": other}
    assert client_of().post("/projects/study/answers", json=given).is_success
    tab.act("flag", reviewer=other)
    view = tab.ask("/view", case=1, reviewer=other)
    assert (view["reviewer"], view["knownClass"], view["isFlagged"]) == (other, "wren", True)
    tab.act("resolve", people=[other], reviewer=other)
    assert tab.act("carry_over", people=[FIRST], reviewer=other)["outcome"] == "saved"
    assert not tab.ask("/view", case=1, reviewer=FIRST)["isFlagged"]
    assert said(project) == {FIRST: {"crest": "yes", "": "wren"}}
    assert tab.ask("/reviewers") == [FIRST]


def test_a_question_is_held_for_a_person_before_their_first_answer(project):
    (ask,) = Project(project).next_questions(1, reviewer="Anna")
    assert Project(project).next_questions(1, reviewer="anna") == [ask]
    Project(project).answer(ask.case, ask.question, ask.values[0], reviewer="ANNA")
    assert list(said(project, ask.case)) == ["Anna"]
    assert project.holds.find(ask.case, project.record().questions.find(ask.question).id) is None


def test_a_record_with_two_spellings_keeps_both(project, tab):
    tab.act("answer", question="crest", value="yes", reviewer="anna")
    tab.act("answer", question="crest", value="no", reviewer="other")
    respell(project, "other", "Anna")
    tab.act("answer", value="wren", reviewer="Anna")
    tab.act("answer", value="finch", reviewer="ANNA")
    assert said(project) == {
        "anna": {"crest": "yes", "": "finch"},
        "Anna": {"crest": "no", "": "wren"},
    }


def test_a_reader_is_not_dealt_what_they_saw_under_another_spelling(project, tab):
    tab.act("flag", 1, reviewer="Ann")
    start_study(project, readers=("ann", "bob"), overlap=1)
    assert project.study.design().readers == ("Ann", "bob")
    assert 1 not in cases_of(project, "Ann")


def test_a_reader_gets_their_cases_and_stays_blind_under_any_spelling(project, tab):
    start_study(project, by=Person("ANN"))
    assert project.study.design().owners == ("ann",)
    project.study.change(owners=("Ann", "olga"))  # as an earlier release allowed
    for name in ("ann", "Ann", "ANN "):
        assert tab.post("/dispute", {NAME_HEADER: name}).status_code == 422
        assert tab.ask("/open", way="start", reviewer=name)["view"]["study"]["assigned"] == 2
        assert not lifecycle.has_finished(project, name)
    position = position_of(project, "ann", 1)
    assert tab.act("answer", position, value="wren", reading=1, reviewer="Ann")["done"]
    assert said(project) == {"ann": {"": "wren"}}
    assert tab.post("/dispute", {NAME_HEADER: "OLGA"}).is_success


def test_a_login_is_its_owner_and_its_reviewer_in_any_case(project):
    owners.set_owners(project, ["Ann@Example.org"])
    owners.add_owner(project, "ann@example.org")
    assert project.study.design().owners == ("Ann@Example.org",)
    tab = logged_in(project, "ann@example.org")
    assert tab.act("flag", reviewer="ann@example.org")["outcome"] == "saved"
    assert tab.act("delete", 2, reviewer="ann@example.org")["outcome"] == "saved"
    assert list(said(project)) == ["Ann@Example.org"]


def test_addresses_that_only_look_alike_are_two_people():
    assert person_key("Jan.Gross@Example.org") == person_key("jan.gross@example.org")
    assert person_key("jan.groß@example.org") != person_key("jan.gross@example.org")
