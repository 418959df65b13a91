"""From a table of labels to a corrected one."""

from playwright.sync_api import expect

from tests.app.steps import apply_table, give_table, until
from tests.app.test_accessibility import check


def test_a_table_is_imported_checked_and_undone(visit, new_project):
    project = new_project(*range(24))
    table = project.labels()[["image", "class", "crest"]]
    right = table.loc[4, "crest"]
    table.loc[4, "crest"] = wrong = "no" if right == "yes" else "yes"

    def crest():
        return project.labels().loc[4, ["crest", "crest_source"]].tolist()

    page = visit(project, "likely-errors")
    page.get_by_role("button", name="Add a table").click()
    give_table(page, "labels.csv", table.to_csv(index=False))
    page.get_by_text("Save its labels as somebody's answers").click()
    page.get_by_label("Whose answers are they?").fill("cleo")
    page.keyboard.press("Enter")
    expect(page.get_by_text("48 answers on 24 cases, as those of cleo")).to_be_visible()
    apply_table(page)
    expect(page.get_by_text("Imported 48 answers.")).to_be_visible()

    checking = visit(project, "likely-errors")
    expect(checking.locator("#name")).to_have_text("Case 5 · bird4.png")
    expect(checking.locator("#keep")).to_contain_text(f"Labelled by cleoKeep {wrong}")
    check(checking)
    checking.keyboard.press("y")
    expect(checking.locator("#found")).to_have_text("1 checked, 1 changed.")
    assert crest() == [right, "adjudicated"]
    checking.keyboard.press("u")
    expect(checking.locator("#name")).to_have_text("Case 5 · bird4.png")
    until(checking, lambda: crest() == [wrong, "answered"])

    page.get_by_role("button", name="Undo this import").click()
    page.get_by_role("button", name="Undo it").click()
    expect(page.get_by_text("The import of labels.csv was undone.")).to_be_visible()
    assert crest() == [right, "model"]
