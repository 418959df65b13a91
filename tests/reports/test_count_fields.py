"""Checking a count's fields. The films are synthetic."""

import numpy as np
import pypdfium2
import pytest

from ecbm_core import DataError, Project
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.counting import NO_CLASS, REPLACED, Gallery
from tests.support.projects import action
from tests.support.smears import write_fields

MISSED = 10, 300, 90, 380


@pytest.fixture
def project(tmp_path):
    """Cases 1 to 3 are the cells of one field, and case 4 is an empty field."""
    project = Project.create("films", model="blood-cells")
    project.add(write_fields(tmp_path / "full", [0]), group="Lee")
    folder = write_fields(tmp_path / "empty", [1], centres=[])
    (folder / "broken.png").write_bytes(b"no image")
    project.add(folder, group="Lee")
    return project


def act(project, kind, case, reviewer="ann", **details):
    return project.perform(action(kind, case, reviewer, **details))


def gallery_of(project, group="Lee"):
    project.labels()
    return Gallery(Predictions(project._rows), group)


def test_the_report_says_who_checked_the_fields_and_names_what_is_left_out(project):
    act(project, "artefact", 2)
    act(project, "check_field", 3, "bo")
    count = gallery_of(project).count()
    assert "Cells may be missing. Fields that nobody has checked: 1." in count.warnings()
    text = pypdfium2.PdfDocument(count.to_pdf())[0].get_textpage().get_text_range()
    for words in [
        "From 2 images",
        "A person checked 1 of 2 fields for missed cells (bo).",
        "No cell found (1): field1.png.",
        "Files that could not be read (1): broken.png.",
        "Artefacts (1): field0.png.",
    ]:
        assert words in text

    act(project, "check_field", 4)
    act(project, "uncheck_field", 1)  # she can't take back his
    act(project, "delete", 1)
    assert gallery_of(project).count().checked_fields == 2
    act(project, "uncheck_field", 2, "bo")
    assert gallery_of(project).count().checked_fields == 1


def test_the_record_keeps_what_people_did_to_boxes(project):
    act(project, "check_field", 4)
    assert act(project, "region", 4, box=MISSED, is_pointed=True).done == [4]
    with pytest.raises(DataError, match="found already"):
        act(project, "region", 4, "bo", box=(12, 302, 92, 382))
    act(project, "move", 4, box=(5, 295, 95, 385))
    assert [(each.action, each.value) for each in project._rows.reviews.log(4)] == [
        ("check_field", None),
        ("point_box", "10,300,90,380"),
        ("move_box", "10,300,90,380"),
    ]


def test_only_ones_own_unanswered_box_can_be_taken_back(project):
    (new,) = act(project, "region", 1, box=MISSED).done
    for case, reviewer in [(1, "ann"), (new, "bo")]:
        with pytest.raises(DataError, match="Only whoever added"):
            act(project, "remove_region", case, reviewer)
    act(project, "answer", new, "bo", value="Monocyte")
    with pytest.raises(DataError, match="answered since"):
        act(project, "remove_region", new)
    act(project, "undo", new, "bo")
    act(project, "remove_region", new)
    act(project, "region", 4, box=MISSED)
    act(project, "remove_region", 4)
    assert [case.origin for case in project._rows.cases] == ["found"] * 3 + ["empty"]


def test_a_field_moves_to_another_patient_with_all_its_cells(project):
    act(project, "check_field", 1)
    act(project, "group", 2, value="Li", with_image=True)
    count = gallery_of(project, "Li").count()
    assert (len(count.cases), count.checked_fields) == (3, 1)


def test_the_model_does_not_call_a_drawn_cell_an_artefact(project, monkeypatch):
    act(project, "artefact", 1)
    act(project, "region", 4, box=MISSED)
    project.labels()
    predictions = Predictions(project._rows)
    _, artefact = predictions.questions.whole.ids_of("", "Artefact")
    monkeypatch.setattr(
        type(predictions.outputs), "ids_of", lambda _, places: np.full(places.shape, artefact)
    )
    rows = [entry.label.value or entry.why_not for entry in Gallery(predictions, "Lee").entries]
    assert sorted(rows) == ["Artefact"] * 3 + [NO_CLASS]


def test_a_picture_of_one_cell_counts_once_when_a_box_is_drawn_round_it(project, tmp_path):
    project.add(write_fields(tmp_path / "square", [2], centres=[(160, 160)], size=(320, 320)))
    assert project._rows.cases.get(5).box is None
    act(project, "region", 5, box=(10, 10, 100, 100))
    assert len(gallery_of(project, "square").count().cases) == 2
    act(project, "region", 5, box=(115, 115, 205, 205))
    count = gallery_of(project, "square").count()
    assert (len(count.cases), count.left_out) == (2, [])
    assert REPLACED in [entry.why_not for entry in gallery_of(project, "square").entries]


def test_no_box_takes_the_place_of_an_answered_picture_of_one_cell(project, tmp_path):
    project.add(write_fields(tmp_path / "square", [2], centres=[(160, 160)], size=(320, 320)))
    project.answer(5, "class", "Basophil", reviewer="ann")
    with pytest.raises(DataError, match="stands for that cell"):
        act(project, "region", 5, box=(115, 115, 205, 205), is_pointed=True)
    assert [case.name for case in gallery_of(project, "square").count().cases] == ["Basophil"]
