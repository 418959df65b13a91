"""The one route that gives the pages their pictures."""

from base64 import b64decode

from ecbm_core import Project
from ecbm_core.images.decode import open_image
from ecbm_core.server.service import service
from tests.server.caller import bird


def statuses(parts):
    return [status for status, _ in parts]


def test_a_picture_is_given_only_through_a_project_that_holds_it(tab, project):
    whole = {"kind": "image", "image": project.cases.get(1).image}
    assert tab.pictures(whole) == [(200, project.pictures.read(whole["image"]))]
    other = service.store().get(Project.create("other", classes=["a", "b"]).name)
    assert statuses(tab.pictures(whole, project=other.id)) == [410]
    wrong = [
        whole | {"mask": project.cases.get(2).image},
        whole | {"image": "../record.sqlite"},
        {"kind": "region", "case": 2, "image": whole["image"][:16]},
        {"kind": "example", "number": 1},
    ]
    assert statuses(tab.pictures(*wrong)) == [410] * 4


def test_a_damaged_picture_costs_only_its_own_part_of_the_reply(tab, project):
    project.pictures.path(project.cases.get(1).image).write_bytes(b"")
    wanted = [{"kind": kind, "case": n} for kind in ("card", "tile", "region") for n in (1, 2)]
    parts = tab.pictures(*wanted)
    assert statuses(parts) == [422, 200] * 3
    assert b"Add the file again" in parts[0][1]


def test_a_card_shows_the_reviewers_crop_and_a_region_has_the_size_asked_for(tab):
    assert tab.act("crop", box=[0, 0, 40, 20])["outcome"] == "saved"
    wanted = {"kind": "region", "case": 2, "side": 64}, {"kind": "card", "case": 1}
    (_, region), (_, card) = tab.pictures(*wanted)
    assert open_image(region).size == (64, 64)
    assert open_image(b64decode(card.removeprefix(b"data:image/jpeg;base64,"))).size == (40, 20)


def test_a_values_example_is_given_until_it_is_removed(tab, project):
    about = {"project": project.id, "question": "crest", "value": "no", "name": "bird.png"}
    tab.client.post("/add-example", params=about, content=bird(1))
    (number,) = tab.ask("/guide", question="crest")["values"][0]["examples"]
    assert statuses(tab.pictures({"kind": "example", "number": number})) == [200]
    tab.ask("/remove-example", question="crest", number=number)
    assert statuses(tab.pictures({"kind": "example", "number": number})) == [410]
