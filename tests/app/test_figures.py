"""The Agreement page, the Model report and the heatmaps, over one small study."""

import csv
import io
import zipfile

from playwright.sync_api import expect

from ecbm_core.data.known import drawn_birds
from tests.app.steps import choose, download, expect_case, expect_no_error, go_to, idle
from tests.support.documents import text_in
from tests.support.projects import csv_rows

SEEDS = range(20_000, 20_012)


def test_figures_open_their_cases_and_agree_with_their_files(visit, new_project, birds, tmp_path):
    species = [drawn_birds.sample(seed, foliage=False).species for seed in SEEDS]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        paths = [birds / "images" / f"bird{seed}.jpg" for seed in SEEDS]
        csv.writer(file).writerows([("image", "reference"), *zip(paths, species, strict=True)])
    project = new_project()
    project.add([*paths, tmp_path / "t.csv"])
    project._rows.learning.change(learns=False)
    project.labels()
    for case in range(1, 13):
        project.answer(case, "crest", "yes" if case > 6 else "no", reviewer="<b>ann")
        project.answer(case, "crest", "yes" if case > 5 else "no", reviewer="bob")

    page = visit(project, "agreement")
    row = page.locator('[data-name="agreement"] tbody tr')
    expect(row).to_contain_text("0.83")
    with zipfile.ZipFile(
        io.BytesIO(download(page, page.get_by_role("button", name="ZIP")))
    ) as zip_:
        assert " ".join(row.inner_text().split()) in text_in(zip_.read("report.pdf"))
    page.get_by_title("<b>ann: no; bob: yes").click()
    with page.context.expect_page() as opened:
        page.locator(".gallery a").click()
    expect_case(opened.value, "bird20005.jpg")
    opened.value.close()
    page.get_by_role("tab", name="Against the reference").click()
    expect(page.locator('[data-name="accuracy"]')).to_contain_text("Always guessing")
    expect(page.get_by_text("Nobody has named the class to find")).to_be_visible()
    choose(page, "The class to find", f"Class to find: {species[1]}")
    expect(page.get_by_text(f"Finding {species[1]}, against the reference")).to_be_visible()

    go_to(page, "Model")
    expect(page.get_by_text("Better than always guessing (8.3%)")).to_be_visible()
    expect(page.get_by_text(f"Finding {species[1]}:")).to_be_visible()
    expect(page.locator('[data-name="after-answers"] tbody tr')).to_have_count(3)
    expect(page.get_by_text("comes straight from the image")).to_be_visible()
    page.get_by_text("This project's cases").click()
    expect(page.get_by_text("too few cases to tell whether the model beats")).to_contain_text(
        "Crest"
    )
    page.get_by_title(f"Label: {species[0]}; Model: {species[0]}").click()
    expect(page.locator(".gallery")).to_contain_text("bird20000.jpg")

    go_to(page, "Heatmaps")
    expect(page.get_by_text("Over 600 validation images")).to_be_visible()
    choose(page, "Over the images of", "All this project's cases, by the model")
    expect(page.get_by_text("Over 12 cases")).to_be_visible()
    idle(page)
    page.get_by_role("textbox", name="Filter").fill("crest")  # and no Enter
    rows = csv_rows(download(page, page.get_by_role("button", name="CSV")))
    assert {row["Concept"] for row in rows} == {"Crest: no", "Crest: yes"}
    expect_no_error(page)

    go_to(page, "Model")
    idle(page)
    page.get_by_label("Wanted sensitivity, in %").fill("50")
    page.keyboard.press("Enter")
    expect(
        page.get_by_text(f"For a sensitivity of 50%, the model says {species[1]}")
    ).to_be_visible()
    page = visit(project, case=2)
    expect(page.locator("#risk")).to_contain_text(f"Risk of {species[1]}")
    expect(page.locator(".meter.with-threshold")).to_have_count(1)
