"""A blind reader can't reach the study's images anywhere else. The pictures are synthetic."""

import numpy as np
import pytest
from PIL import Image

from ecbm_core import Project
from ecbm_core.predictions import copies, models
from ecbm_core.server import rights
from ecbm_core.server.service import service
from ecbm_core.studies import shared_pictures
from ecbm_core.studies.owners import Person
from tests.server.test_rights import tab_of
from tests.support.dicoms import dicom
from tests.support.projects import Work, as_file, encoded, texture
from tests.support.studies import start_study

SLIDE, BOX = texture(1, (640, 480)), (200, 120, 520, 360)


def project_with(name, *contents, box=None):
    Project.create(name, classes=["finch", "wren"])
    work = Work.open(service.store(), name)
    work.add([as_file(f"{name}{n}.png", content) for n, content in enumerate(contents)])
    if box:
        work.do("region", 1, "olga", box=box)
    return work


def study_of(*contents, box=None):
    work = project_with("study", *contents, box=box)
    start_study(work.project)
    return work


def is_open(work, name="ann"):
    while (why := rights.refusal(work.project, Person(name), "viewer")) == rights.STILL_COMPARING:
        pass
    return not why


def deep(image):
    return 3000 + 4 * np.asarray(image.convert("L"), np.uint16)


@pytest.mark.parametrize(
    "copy",
    [SLIDE.resize((224, 224)), encoded(SLIDE, "JPEG", quality=70), encoded(SLIDE, "TIFF")],
    ids=["resized", "JPEG", "TIFF"],
)
def test_a_near_copy_closes_its_project_for_as_long_as_it_is_there(copy):
    study, other = study_of(texture(2), SLIDE), project_with("other", texture(3))
    assert is_open(other)
    other.add([as_file("copy.png", copy)])
    assert [is_open(other, name) for name in ("ann", "", "olga")] == [False, False, True]
    assert is_open(study, "olga")
    other.do("delete", 2, "olga")
    assert is_open(other)
    study.add([as_file("later.png", texture(3).resize((100, 100)))])
    assert not is_open(other)


def test_a_region_that_was_cut_out_is_the_same_picture_on_either_side():
    study_of(SLIDE, texture(2, (640, 480)).crop(BOX), box=BOX)
    assert not is_open(project_with("cut", SLIDE.crop(BOX).resize((128, 128))))
    assert not is_open(project_with("whole", texture(2, (640, 480)), box=BOX))
    assert is_open(project_with("another", texture(3, (640, 480)), box=BOX))


def test_a_deep_image_is_known_whatever_the_scale_that_shows_it():
    study_of(dicom(deep(SLIDE), WindowCenter=3400, WindowWidth=200))
    smaller = encoded(Image.fromarray(deep(SLIDE.resize((320, 240)))))
    bright = encoded(Image.fromarray(deep(texture(2)) * 16))  # which widens its project's scale
    assert not is_open(project_with("deep", smaller, bright))
    stretched = Image.fromarray(
        np.interp(deep(SLIDE), (deep(SLIDE).min(), deep(SLIDE).max()), (0, 255)).astype("u1")
    )
    assert not is_open(project_with("exported", stretched))
    assert is_open(project_with("another", bright))


def test_a_project_is_closed_until_it_is_compared_and_an_answer_waits_meanwhile(monkeypatch):
    study_of(*map(texture, (1, 2, 3)))
    other = project_with("other", *map(texture, (4, 5, 6)))
    monkeypatch.setattr(shared_pictures, "_STEP_SECONDS", 0)
    tab, said = tab_of(other, "ann"), {"question": "", "value": "wren"}
    assert tab.post("/cards").status_code == 503
    assert tab.act("answer", **said) == {"outcome": "retry", "error": rights.STILL_COMPARING}
    assert is_open(other)
    for name in ("sketch_of", "candidates_for"):  # a click compares nothing again
        monkeypatch.delattr(shared_pictures, name)
    monkeypatch.delattr(copies, "_sketch")
    assert [tab.act("answer", case, **said)["outcome"] for case in (1, 2)] == ["saved"] * 2


def test_a_models_examples_are_closed_to_blind_readers():
    birds = Work(service.store(), models.for_model(service.store(), "drawn-birds"))
    ann, olga = tab_of(birds, "ann"), tab_of(birds, "olga")
    practice = ann.ask("/open", way="example")["view"]["project"]
    study_of(SLIDE)
    assert ann.ask("/examples") == []
    assert ann.ask("/open", way="start")["view"] is None
    for refused in (ann.post("/open", way="example"), ann.post("/view", project=practice, case=1)):
        assert refused.json() == {"error": rights.NO_EXAMPLES}
    assert olga.post("/view", project=practice, case=1).is_success
