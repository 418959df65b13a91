"""The page's questions about matches in doubt. Its own scripts run, without a browser."""

import sys
from functools import partial

import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

from app.shared import components
from app.shared.session import PAGES
from ecbm_core import Project
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.plans import waiting_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.server.service import service
from tests.support.projects import as_file, encoded, photo

BOX = (8, 6, 24, 18)
TABLE = b"image,class\nanna/1.png,benign\nanna/2.png,malignant"


@pytest.fixture
def project(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit replaces it
    Project.create("study", classes=["benign", "malignant"])
    project = service.store().get("study")
    with project.additions.recording("upload"):
        add_files(project, [as_file(f"bert/{n}.png", photo(n)) for n in (1, 2)])
    return project


def opened():
    components._component.cache_clear()  # each AppTest has a registry of its own
    page = AppTest.from_file(PAGES.parent / "app" / "navigation.py", default_timeout=60)
    page.query_params["project"] = "study"
    page.run().switch_page("../pages/data.py").query_params["project"] = "study"
    assert not page.run().exception
    return page


def press(page, label):
    (button,) = [each for each in page.button if each.label.startswith(label)]
    assert not button.click().run().exception


def text_of(page):
    return " ".join(each.value for each in (*page.markdown, *page.caption)).replace("\\", "")


@pytest.mark.parametrize(("answer", "box"), [("Yes", BOX), ("Leave it out", None), (None, None)])
def test_a_mask_from_another_folder_is_used_only_on_a_yes(project, answer, box):
    mask = Image.new("L", (64, 48))
    mask.paste(255, BOX)
    waiting_files.keep(project, "upload", Incoming("anna/1_m.png", partial(encoded, mask)))
    page = opened()
    assert "Is anna/1_m.png the mask of bert/1.png?" in text_of(page)
    assert "Its images are in the project already: 2 cases added" in text_of(page)
    if answer:
        press(page, answer)
        assert "the mask of" not in text_of(page)
    press(page, "Use the masks")
    assert [case.box for case in project.cases] == [box, None]


def test_rows_for_another_folder_are_used_on_a_yes_that_can_be_taken_back(project):
    waiting_tables.keep(project, "t.csv", TABLE)
    page = opened()
    for label in "Leave it out", "Take back my answers":
        press(page, label)
    assert "about bert/1.png?" in text_of(page) and "all 2 rows" in text_of(page)
    press(page, "Yes")
    page.radio[0].set_value(False).run()  # the class is no outcome
    press(page, "Apply the table")
    assert [case.reference for case in project.cases] == ["benign", "malignant"]


@pytest.mark.parametrize(("is_prefilled", "count"), [(False, 1), (True, 0)])
def test_a_label_studio_csv_waits_for_a_word_on_predictions(project, is_prefilled, count):
    waiting_tables.keep(project, "e.csv", b"annotation_id,annotator,image,class\n1,3,1.png,benign")
    page = opened()
    assert "Import the answers" not in [each.label for each in page.button]
    page.radio[0].set_value(is_prefilled).run()
    assert f"Label Studio user 3: {count} answer" in text_of(page)
