"""Similar cases, and handing an unfamiliar image to another bundled model."""

import io

import pytest
from PIL import Image

from ecbm_core import Project
from ecbm_core.errors import ModelError
from ecbm_core.images.decode import open_image
from ecbm_core.model.backbone import Backbone
from ecbm_core.predictions.copies import lacks_signature
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.server.service import service
from tests.server.caller import bird
from tests.support.projects import as_file


@pytest.fixture
def offline(monkeypatch):
    """No backbone can be downloaded. Returns the names of the models that have tried to."""
    tried, usual = [], Backbone.extractor.func

    def extractor(backbone):
        if backbone.spec.stored:
            return usual(backbone)
        tried.append(backbone.folder.name)
        raise ModelError("The backbone could not be downloaded.")

    monkeypatch.setattr(Backbone, "extractor", property(extractor))
    return tried


def test_a_near_copy_comes_first_among_similar_cases(helped_tab, helped_project, tmp_path):
    image = open_image(bird(1))
    image.resize((image.width * 2, image.height * 2)).save(tmp_path / "large.jpg")
    Project.open("helped").add(tmp_path / "large.jpg")
    Project.open("helped").answer(2, "crest", "no", reviewer="ann")
    Project.open("helped").labels()  # so that the model has looked

    def cards():
        return [(each["name"], each["isCopy"]) for each in helped_tab.ask("/similar", case=1)]

    assert cards() == [("large.jpg", True), ("bird2.png", False)]
    image.save(tmp_path / "again.webp")
    Project.open("helped").add(tmp_path / "again.webp")
    service.background.watch(helped_project.id)
    while service.background.work():
        pass
    assert not lacks_signature(helped_project, Predictions(helped_project).matrix).any()
    assert sorted(cards()) == [("again.webp", True), ("bird2.png", False), ("large.jpg", True)]


def test_looking_for_a_better_model_downloads_nothing(helped_tab, offline):
    assert helped_tab.ask("/better-model", case=1) != "birds"
    assert offline == []


def test_a_failed_download_is_explained_and_changes_nothing(helped_tab, helped_project, offline):
    helped_tab.act("note", note="kept")
    response = helped_tab.post("/hand-over", case=1, model="birds")
    assert response.status_code == 422
    assert "“birds” can't run yet. The backbone could not be" in response.json()["error"]
    assert list(service.store().projects()) == ["helped"]
    assert helped_project.reviews.of_case(1)["ann"].note == "kept"


def test_the_same_pixels_are_handed_over_to_the_same_case(helped_tab, helped_project):
    cases = []
    for name, kind in (("one.png", "PNG"), ("other.tif", "TIFF")):
        content = io.BytesIO()
        Image.effect_mandelbrot((96, 96), (-2, -1, 1, 1), 40).save(content, kind)
        Project(helped_project).add_files([as_file(name, content.getvalue())])
        number = helped_project.cases.count()
        cases.append(helped_tab.ask("/hand-over", case=number, model="blood-cells")["case"])
    assert cases == [1, 1]
