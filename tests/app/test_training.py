"""From a table to a model that helps in a project."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import ecbm_core
from ecbm_core import Project
from ecbm_core.store.home import Store
from tests.app.steps import (
    apply_table,
    bird,
    choose,
    download,
    go_to,
    idle,
    open_upload,
    visit_every_page,
)
from tests.support.browser import settle, upload


def test_a_table_and_a_zip_become_a_model_in_review(visit, server, birds, tmp_path):
    from ecbm_core.networks.backbones import build_backbone
    from ecbm_core.training.settings import Settings

    try:
        build_backbone(Settings().backbone_spec, Settings().size, pretrained=True)
    except ecbm_core.ModelError as error:
        pytest.skip(str(error))
    project = Project.create("garden", allow_empty=True)
    page = visit(project, "train")
    page.get_by_role("button", name="Add images or a table").click()
    page.get_by_role("button", name="Choose files").wait_for()
    page.locator("#picked-files").set_input_files(
        shutil.make_archive(tmp_path / "photos", "zip", birds)
    )
    apply_table(page)
    page.get_by_role("button", name="Train a model").click()
    expect(page.get_by_text("4 classes, 3 concepts")).to_be_visible()
    choose(page, "Concepts to leave out", "tail")
    page.keyboard.press("Escape")
    expect(page.get_by_text("4 classes, 2 concepts")).to_be_visible()
    page.get_by_label("Name of the model").fill("my-model")
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.close()
    page = visit(project, "train")
    page.get_by_role("button", name="Use it in this project").click(timeout=240_000)
    page.get_by_role("button", name="Open in Review").click()
    settle(page)
    expect(page.locator("#status")).to_contain_text("96 open")
    upload(page, "bird20004.jpg", (birds / "images" / "bird20004.jpg").read_bytes())
    expect(page.locator("#name")).to_have_text("images/bird20004.jpg")
    expect(page.locator("#verdict")).to_have_text("warbler")
    expect(page.locator(".row")).to_have_count(3)
    go_to(page, "Cases")
    expect(page.locator("#by-split")).to_contain_text("held out")
    visit_every_page(page, server.url, "project=garden")

    go_to(page, "Model", "Library")
    card = page.locator(".st-key-model-my-model")
    archive = download(page, card.get_by_role("button", name="Download"))
    card.get_by_role("button", name="Rename").click()
    page.get_by_label("New name").fill("families")
    page.get_by_role("button", name="Save the name").click()
    page.locator(".st-key-model-families").get_by_role("button", name="Delete").click()
    assert project.model.name == "families"
    page.get_by_role("button", name="Delete the model").click()
    expect(page.get_by_text("families was deleted")).to_be_visible()
    assert len(project.labels()) == 96
    with page.expect_response("**/upload_file/**"):
        page.get_by_test_id("stFileUploader").locator("input").set_input_files(
            {"name": "again (1).zip", "mimeType": "application/zip", "buffer": archive}
        )
    expect(page.get_by_role("button", name="Remove again (1).zip")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("a/b")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("can't be a model's name")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("again was imported")).to_be_visible()


def test_the_papers_model_works_on_every_page(new_page, server, ecbm, birds):
    tiny = ["--backbone", "resnet18", "--no-pretrained", "--stages", 1, "--size", 32, "--epochs", 2]
    ecbm("train", birds, "--preset", "paper", *tiny, "--out", "paper")
    page = new_page(f"{server.url}/?project=paper&reviewer=ann")
    open_upload(page, "paper.png", bird(1))
    page.locator(".value").first.click()
    page.locator("#why-toggle").click()
    expect(page.locator("#why")).to_contain_text("All together")
    visit_every_page(page, server.url, "model=paper")


def test_a_studys_reader_can_neither_train_nor_see_a_table(visit, new_project):
    project = new_project(1)
    with Store() as store:
        store.get(project.name).study.change(mode="blind", readers=("ann",), owners=("olga",))
    for path in ("train", "data"):
        page = visit(project, path)
        expect(page.get_by_text("open only to owners")).to_be_visible()
        idle(page)
        expect(page.get_by_text(re.compile("A model is trained|Drop images"))).to_have_count(0)
