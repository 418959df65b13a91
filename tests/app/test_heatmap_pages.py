"""The three heatmap pages: what fits a laptop's screen, and what a click on a cell opens."""

import csv
import re

import pytest
from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.store.home import Store
from ecbm_core.store.settings import Design
from tests.app.steps import choose, download, expect_no_error, go_to, idle
from tests.support.browser import LAPTOP
from tests.support.commands import TINY
from tests.support.projects import csv_rows
from tests.support.studies import start_study

_NAMES = """all => all.map(name => {
  const box = name.getBoundingClientRect(), frame = name.closest("svg").getBoundingClientRect();
  const isWhole = box.left >= frame.left && box.bottom <= frame.bottom + 1;
  return [name.textContent, parseFloat(getComputedStyle(name).fontSize), isWhole, box.bottom];
})"""


def names(page, axis):
    return page.locator(f".{axis}axislayer-above text")


def point_at(page, row, column):
    """The middle of a cell of the first panel. Column names end beneath their cells."""
    idle(page)
    for _ in range(50):  # a name has no box while the figure is being drawn again
        page.wait_for_timeout(200)
        y = names(page, "y").get_by_text(row, exact=True).first.bounding_box()
        x = names(page, "x").get_by_text(column, exact=True).first.bounding_box()
        if x and y:
            break
    spot = x["x"] + x["width"] - 5, y["y"] + y["height"] / 2
    page.mouse.move(*spot)
    expect(page.locator(".hovertext")).to_contain_text(column)
    return spot


def open_cell(page, row, column):
    page.mouse.click(*point_at(page, row, column))
    expect(page.get_by_role("dialog")).to_contain_text(f"{row} → {column}")
    return page.get_by_role("dialog")


def expect_legible(page, rows, columns):
    """So many different names, none of them small, cut off or below the fold."""
    counts = {"y": rows, "x": columns}
    for axis, count in counts.items():  # one axis alone may be that of the figure before
        expect(names(page, axis).nth(count - 1)).to_be_visible()
    idle(page)
    for axis, count in counts.items():
        found = names(page, axis).evaluate_all(_NAMES)
        assert len({text for text, *_ in found}) == count
        for text, size, is_whole, bottom in found:
            assert size >= 12 and is_whole and bottom <= LAPTOP["height"] and "…" not in text, text


def test_every_name_of_the_blood_cells_can_be_read_without_scrolling(new_page, server):
    page = new_page(f"{server.url}/class-concepts?project=blood-cells")
    expect_legible(page, 5, 31)
    expect(page.get_by_text("no concepts: Immature granulocyte, Erythroblast")).to_be_visible()
    dialog = open_cell(page, "Basophil", "Cell size: big")
    expect(dialog).to_contain_text("Labels: 23.2% (95% interval 16.7% to 31.3%), 29 of 125 images")
    expect(dialog).to_contain_text("There are no images to show")
    page.keyboard.press("Escape")

    page.get_by_text("Turn round").click()
    expect_legible(page, 31, 5)
    expect(page.get_by_role("button", name="Granule colour: red → Eosinophil")).to_be_visible()
    drawn = page.locator(".textpoint text").all_text_contents()
    cells = csv_rows(download(page, page.get_by_role("button", name="CSV")))
    shares = [100 * float(row["Share"]) for row in cells if row["Share"]]
    assert [int(text.replace("−", "-")) for text in drawn] == pytest.approx(shares, abs=0.501)

    go_to(page, "Heatmaps", "Between concepts")
    expect_legible(page, 31, 31)
    go_to(page, "Heatmaps", "Within a class")
    expect(page.get_by_text("Over the 125 labelled Basophil")).to_be_visible()
    choose(page, "Class", "Platelet")
    expect(page.get_by_text("learned the class Platelet without concepts")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(0)
    expect_no_error(page)


def test_a_large_heatmap_is_folded_or_comes_in_parts(new_page, server):
    expect_legible(new_page(f"{server.url}/class-concepts?project=drawn-birds"), 12, 59)
    page = new_page(f"{server.url}/class-concepts?project=birds")
    expect(page.get_by_text("Only a part fits")).to_be_visible()
    expect(names(page, "y").first).to_be_visible()
    idle(page)
    rows, columns = names(page, "y").count(), names(page, "x").count()
    assert rows >= 20 and columns >= 20
    expect_legible(page, rows, columns)
    expect(page.get_by_text("Grey cells")).to_have_count(0)
    first = names(page, "y").all_text_contents()
    choose(page, "Rows", f"Rows {rows + 1} to {2 * rows} of 100")
    expect(names(page, "y").first).not_to_have_text(first[0])
    idle(page)
    assert set(first).isdisjoint(names(page, "y").all_text_contents())
    assert len(csv_rows(download(page, page.get_by_role("button", name="CSV")))) == 100 * 112


@pytest.fixture
def answered(new_project):
    """Three Ash finches, of which the first and the third have a crest."""
    project = new_project(1, 2, 3, 4)
    project._rows.learning.change(learns=False)
    project.labels()
    for case, crest in enumerate(["yes", "no", "yes"], 1):
        project.answer(case, "class", "Ash finch", reviewer="bob")
        project.answer(case, "crest", crest, reviewer="bob")
    yield project
    with Store() as store:
        store.get(project.name).study.save_design(Design())


def test_a_cell_opens_exactly_its_cases_but_not_to_a_blind_reader(visit, answered):
    page = visit(answered, "class-concepts")
    choose(page, "Over the images of", "This project's labelled cases")
    expect(page.get_by_text("Over 3 labelled cases")).to_be_visible()
    expect(page.get_by_text("Pale cells rest on fewer than 5 images")).to_be_visible()
    expect(page.get_by_text("of their concepts right")).to_have_count(0)
    choose(page, "Show", "Labels")
    expect(page.get_by_text("No cell has images both by the model and")).to_be_visible()
    expect(names(page, "x")).to_have_count(2)
    point_at(page, "Ash finch", "Crest: yes")
    expect(page.locator(".hovertext")).to_contain_text("interval 20.8% to 93.9%)2 of 3 images")
    # Else the page could hear of the study, and close the dialog before the click in it.
    page.route("**/ecbm/state", lambda route: None)
    for _ in range(2):  # the same cell opens again
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        dialog = open_cell(page, "Ash finch", "Crest: yes")
        expect(dialog.locator(".gallery a")).to_have_text(["bird1.png", "bird3.png"])
    dialog.get_by_text("The rest (1)").click()
    expect(dialog.locator(".gallery a")).to_have_text(["bird2.png"])

    with Store() as store:
        start_study(store.get(answered.name))
    dialog.get_by_text("Counted by the labels (2)").click()
    expect(dialog).not_to_contain_text("Counted by the labels")
    expect(page.locator(".gallery a")).to_have_count(0)
    page.unroute("**/ecbm/state")
    expect(page.get_by_text("open only to owners")).to_be_visible()


def test_a_trained_models_test_images_are_found_in_its_project(visit, ecbm, birds):
    options = ["--out=heated", "--class-column=family", "--concepts=crest", "--epochs=1", *TINY]
    ecbm("train", birds / "labels.csv", *options)
    project = Project.open("heated")
    splits = project.labels().set_index("image")["split"]
    tested = {name.split("/")[-1] for name in splits.index[splits == "test"]}
    with (birds / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["photo"] in tested]
    family, crest = rows[0]["family"], rows[0]["crest"]
    expected = [row["photo"] for row in rows if (row["family"], row["crest"]) == (family, crest)]

    page = visit(project, "class-concepts")
    expect(page.get_by_text(re.compile("Over .* cross-validated"))).to_be_visible()
    choose(page, "Show", "Model")
    dialog = open_cell(page, family, f"Crest: {crest}")
    expect(dialog).to_contain_text("These are the cases that are labelled so")
    expect(dialog.locator(".gallery a").first).to_be_visible()
    page.keyboard.press("Escape")

    choose(page, "Over the images of", "This project's labelled cases")
    expect(page.get_by_text(f"Over {len(splits)} labelled cases")).to_be_visible()  # by the table
    choose(page, "Over the images of", f"The model's {len(rows)} test images")
    choose(page, "Show", "Labels")
    expect(page.get_by_text("by the labels")).to_be_visible()
    dialog = open_cell(page, family, f"Crest: {crest}")
    patterns = [re.compile(name) for name in expected]
    expect(dialog.locator(".gallery a")).to_have_text(patterns)
    page.keyboard.press("Escape")
    page.locator(".st-key-findings_gaps button").first.click()
    expect(page.get_by_role("dialog").locator(".gallery a").first).to_contain_text("Counts")
    expect(page.get_by_text("Only they are shown")).to_have_count(0)
    expect_no_error(page)
