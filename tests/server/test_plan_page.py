"""An addition's plan, and its questions. The pages' own scripts run, without a browser."""

import sys
import time
from contextlib import contextmanager

import pytest
from PIL import Image
from streamlit.runtime.scriptrunner import StopException
from streamlit.testing.v1 import AppTest

from app.shared import components, widgets
from app.shared.session import PAGES
from ecbm_core import Project
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans import arriving, waiting_files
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


def labelled(widgets, label):
    (widget,) = [each for each in widgets if each.label.startswith(label)]
    return widget


def press(page, label):
    assert not labelled(page.button, label).click().run().exception


def text_of(page):
    return " ".join(each.value for each in (*page.markdown, *page.caption)).replace("\\", "")


def a_mask():
    mask = Image.new("L", (64, 48))
    mask.paste(255, BOX)
    return mask


def upload(project, files, key="new", *, is_last=True):
    incoming = [as_file(*each) for each in files.items()]
    waiting_files.mark_arriving(project, Addition(key))
    arriving.take(project, Addition(key), incoming, is_last=is_last, is_owner=True)


@pytest.mark.parametrize(("are_masks", "n_cases"), [(True, 2), (False, 3)])
def test_a_likely_mask_without_an_image_is_asked_about(project, are_masks, n_cases):
    upload(project, {"7_roi.png": a_mask()})
    page = opened()
    assert "look like masks, and fit no image: 1 (7_roi.png)" in text_of(page)
    if are_masks:
        press(page, "They are masks")
    press(page, "Add the files")
    assert (project.cases.count(), len(project.waiting_masks.listed())) == (n_cases, are_masks)


def test_images_masks_and_their_table_are_applied_as_one_addition(project):
    waiting_tables.keep(project, "t.csv", b"image,class\nc.png,malignant", key="new")
    upload(project, {"c.png": photo(3), "c_x.png": a_mask()})
    page = opened()
    assert "1 of 1 rows name an image" in text_of(page) and project.cases.count() == 2
    page.radio[0].set_value(False).run()  # the class is no outcome
    labelled(page.checkbox, "Save its labels").check().run()
    labelled(page.text_input, "Whose").set_value("ann").run()
    press(page, "Apply the table")
    row = Project(project).labels().iloc[2]
    assert (tuple(row["region"]), row["class"], row["class_source"]) == (
        BOX,
        "malignant",
        "answered",
    )
    assert len(project.additions.listed()) == 2
    assert (waiting_files.listed(project), waiting_tables.listed(project)) == ([], [])


def test_two_uploads_with_the_same_names_keep_their_own_masks(project):
    upload(project, {"s/a.png": photo(3), "s/a_x.png": a_mask()}, "one")
    upload(project, {"s/a.png": photo(4), "s/a_x.png": a_mask().rotate(180)}, "two")
    page = opened()
    press(page, "Add the files")
    assert [case.box for case in project.cases][2:] == [BOX]
    assert "Which image is s/a_x.png the mask of?" in text_of(page)
    page.button(key="pick masks 0 1").click().run()
    press(page, "Add the files")
    assert [case.box for case in project.cases][2:] == [BOX, (40, 30, 56, 42)]


def test_a_click_does_not_reach_an_upload_that_was_not_shown(project):
    upload(project, {"c.png": photo(3), "c_x.png": a_mask()}, "one")
    page = opened()
    waiting_files.cancel(project, waiting_files.listed(project)[0].name)
    upload(project, {"d.png": photo(4), "d_x.png": a_mask()}, "two")
    press(page, "Add the files")
    assert (project.cases.count(), len(waiting_files.listed(project))) == (2, 1)


def test_images_can_be_added_beside_a_table_that_is_not_about_them(project):
    waiting_tables.keep(project, "costs.csv", b"item,price\nslides,3\nstain,4", key="new")
    upload(project, {"c.png": photo(3)})
    press(opened(), "Add the files")
    assert project.cases.count() == 3


def test_an_upload_shows_only_once_it_has_ended_or_been_cut_short(project, monkeypatch):
    waiting_tables.keep(project, "t.csv", TABLE, key="new")
    upload(project, {"c.png": photo(3), "c.txt": b"0 .5 .5 .2 .2"}, is_last=False)
    assert "t.csv" not in text_of(opened())
    monkeypatch.setattr(waiting_files, "_GIVEN_UP", 0)
    press(opened(), "Go on without the rest")
    assert (project.cases.count(), len(waiting_tables.listed(project))) == (2, 2)


def test_a_late_request_for_a_project_that_this_tab_has_deleted_is_no_error(project):
    page = opened().switch_page("../pages/project.py").run()
    labelled(page.text_input, "Type its name").set_value("study")
    press(page, "Delete for good")
    page.query_params["project"] = "study"
    assert not page.run().error and "project" not in page.query_params


def test_applying_goes_on_to_its_end_when_the_page_is_stopped(project, monkeypatch):
    @contextmanager
    def stopped_at_once():
        def show(step):
            raise StopException

        yield show

    def slowly(*arguments, **options):
        time.sleep(0.3)
        return add_files(*arguments, **options)

    waiting_tables.keep(project, "t.csv", b"image,patient\nc.png,P1", key="new")
    upload(project, {"c.png": photo(3), "c_x.png": a_mask()})
    page = opened()
    monkeypatch.setattr(widgets, "progress_bar", stopped_at_once)
    monkeypatch.setattr(waiting_files, "add_files", slowly)
    press(page, "Apply the table")
    assert (project.cases.get(3).box, project.cases.get(3).group) == (BOX, "P1")
    assert "Applied 1 row." in [each.value.replace("\\", "") for each in page.run().success]
    assert (waiting_files.listed(project), waiting_tables.listed(project)) == ([], [])


def test_the_plan_names_the_masks_that_get_no_labels(project):
    waiting_tables.keep(project, "t.csv", b"image,mask,class\nc.png,c_x.png,benign", key="new")
    upload(project, {"c.png": photo(3), "c_x.png": a_mask(), "c_y.png": a_mask().rotate(180)})
    page = opened()
    assert "class of c_x.png: benign" in text_of(page)
    assert "without the row's labels: 1 (c_y.png)" in page.warning[-1].value.replace("\\", "")
    assert "until you have seen its plan" in text_of(page.switch_page("../pages/queue.py").run())


@pytest.mark.parametrize(("how", "boxes"), [("one", 1), ("each", 2)])
def test_the_plan_asks_what_frames_become(project, how, boxes):
    stacks = {"v.tif": [photo(3), photo(4)], "v_x.tif": [a_mask(), a_mask()]}
    upload(
        project,
        {n: encoded(a, "TIFF", save_all=True, append_images=[b]) for n, (a, b) in stacks.items()},
    )
    page = opened()
    page.radio[0].set_value(how).run()
    press(page, "Add the files")
    assert [case.box for case in project.cases] == [None, None, *[BOX] * boxes]


@pytest.mark.parametrize(("answer", "box"), [("Yes", BOX), ("Leave it out", None), (None, None)])
def test_a_mask_from_another_folder_is_used_only_on_a_yes(project, answer, box):
    upload(project, {"anna/1_m.png": a_mask()})
    page = opened()
    assert "Is anna/1_m.png the mask of bert/1.png?" in text_of(page)
    if answer:
        press(page, answer)
        assert "the mask of" not in text_of(page)
    press(page, "Add the files")
    assert [case.box for case in project.cases] == [box, None]


def test_rows_for_another_folder_are_used_on_a_yes_that_can_be_taken_back(project):
    waiting_tables.keep(project, "t.csv", TABLE)
    page = opened()
    for label in "Leave them out", "Take back my answers":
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
