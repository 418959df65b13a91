"""What Review shows of a model's reasons and limits, and that all of it can be read."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from sklearn.datasets import load_sample_images

from ecbm_core.images.encode import to_png
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Concept, Schema
from tests.app.steps import answer, download, drag, open_upload, press, row
from tests.support.documents import text_in
from tests.support.guessing import guessing_model
from tests.support.random_models import random_model

# The words of some elements that lie on more than one line, or that overflow.
_BROKEN_WORDS = """all => all.flatMap(node =>
  [...node.textContent.matchAll(/\\w+/g)].filter(word => {
  const range = new Range();
  range.setStart(node.firstChild, word.index);
  range.setEnd(node.firstChild, word.index + word[0].length);
  return range.getClientRects().length > 1 || node.scrollWidth > node.clientWidth + 1;
}).map(word => word[0]))"""


@pytest.mark.parametrize("width", [1280, 1366])
def test_no_word_is_broken_and_the_reasons_are_whole(visit, new_project, home, width):
    concepts = (
        Concept(name="shape", values=("oval", "round", "irregular")),
        Concept(name="microcalcifications", values=("hypoechoic", "isoechoic", "hyperechoic")),
        Concept(name="margin", values=("circumscribed", "microlobulated", "not circumscribed")),
    )
    classes = tuple(f"Cholangiocarcinoma {grade}" for grade in range(6))
    schema = Schema(concepts=concepts, classes=classes)
    folder = home / "models" / f"long-words-{width}"
    model = random_model(folder, schema, EnergySpec(features=1), sees_like="drawn-birds")
    page = visit(new_project(1, model=model), case=1)
    page.set_viewport_size({"width": width, "height": 768})
    for concept in concepts:
        answer(page, concept.name, concept.values[-1])
    page.locator("#own-class").select_option(classes[0])
    press(page, "flag")
    expect(page.locator("#why-toggle")).to_be_in_viewport(ratio=1)
    assert page.locator(".value .text, .label, #verdict").evaluate_all(_BROKEN_WORDS) == []
    cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    assert page.locator(".state, #status, #summary").evaluate_all(cut_off) == []
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    press(page, "why-toggle")
    expect(page.locator("#why")).to_contain_text("All together")
    for part in page.locator("#why > *").all():
        expect(part).to_be_in_viewport(ratio=1)


def test_no_better_than_guessing_stands_beside_the_question(visit, new_project, home):
    page = visit(new_project(1, model=guessing_model(home / "models" / "guessing")), case=1)
    for part in (row(page, "crest"), page.locator("#verdict-head")):
        expect(part).to_contain_text("no better than guessing")
    expect(row(page, "breast_colour")).not_to_contain_text("guessing")


def test_where_it_looked_has_a_scale_on_the_screen_and_in_the_files(visit, new_project):
    page = visit(new_project(3), case=1)
    page.locator("#look").click()
    page.locator("#look-at").select_option(label="Crest")
    expect(page.locator("#image-hint")).to_contain_text("“Crest: ")
    expect(page.locator("#legend")).to_be_in_viewport(ratio=1)
    text = text_in(download(page, page.locator("#pdf")))
    assert page.locator("#image-hint").inner_text() in text
    assert " ".join(page.locator("#legend").inner_text().split()) in text
    picture = Image.open(io.BytesIO(download(page, page.locator("#png"))))
    assert picture.format == "PNG" and picture.width > 1000 and np.asarray(picture).std() > 20


def test_picking_a_cell_shows_what_the_model_makes_of_it(visit, new_project, cells):
    page = visit(new_project(model="blood-cells"))
    open_upload(page, "cell.jpg", cells.split("test").paths[0].read_bytes())
    usual = page.locator("#frame").bounding_box()
    page.get_by_role("button", name="Pick cell").click()
    expect(page.locator("#image-hint")).to_contain_text("the cell that is meant")
    drag(page, (0.2, 0.2), (0.8, 0.8))
    expect(page.locator("#cropped")).to_be_visible()
    expect(page.locator("#image-hint")).to_contain_text("was already looking at")
    page.get_by_role("button", name="Pick cell").click()
    drag(page, (0.02, 0.02), (0.22, 0.22))
    expect(page.locator("#image-hint")).to_contain_text("now looks at what you picked")
    assert page.locator("#frame").bounding_box()["x"] < usual["x"] - 100


def test_a_photograph_is_offered_birds_again_after_a_failed_download(visit, new_project):
    page = visit(new_project(1), case=1)
    offer = page.get_by_role("button", name="Review it with “birds”")
    expect(offer).to_have_count(0)
    open_upload(page, "photo.png", to_png(Image.fromarray(load_sample_images().images[1])))
    refusal = {"error": "It could not be downloaded."}
    page.route("**/ecbm/hand-over", lambda request: request.fulfill(status=422, json=refusal))
    with page.expect_request("**/ecbm/hand-over") as sent:
        offer.click()
    assert sent.value.post_data_json["model"] == "birds"
    expect(page.locator("#alerts")).to_contain_text(refusal["error"])
    expect(offer).to_be_visible()
