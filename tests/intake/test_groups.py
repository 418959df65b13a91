"""Which patient or slide added images go to. The films are synthetic, with one cell each."""

import zipfile

import pytest

from ecbm_core import Project
from ecbm_core.images.encode import to_png
from ecbm_core.intake import groups
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.sources import Incoming
from tests.support.projects import action
from tests.support.smears import CENTRES, field, write_fields

ONE = {"centres": CENTRES[:1]}


@pytest.fixture
def project():
    return Project.create("films", model="blood-cells")


def sizes(project):
    return project._rows.cases.groups()


def send(project, name, seed, **addition):
    """As a page does: one file of an addition."""
    content = b"no image" if seed is None else to_png(field(seed=seed, **ONE))
    return project.add_files([Incoming(name, lambda: content)], addition=Addition(**addition))


def test_folders_and_zips_of_one_name_stay_apart(project, tmp_path):
    for seed, name in enumerate(["Smith", "Jones"]):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr("Captures/1.png", to_png(field(seed=seed, **ONE)))
        project.add(tmp_path / f"{name}.zip")
    a, b = (
        write_fields(tmp_path / ward / "slide1", [n], **ONE) for n, ward in [(2, "A"), (3, "B")]
    )
    (note,) = project.add([a, b]).notes
    assert "apart, as “B/slide1”" in note
    assert project.add(b).notes == []
    assert sizes(project) == {"Smith/Captures": 1, "Jones/Captures": 1, "slide1": 1, "B/slide1": 1}


def test_a_file_that_two_folders_share_does_not_join_them(project, tmp_path):
    for ward, seed in [("A", 1), ("B", 2)]:
        project.add(write_fields(tmp_path / ward / "slide1", [0, seed], **ONE))
    assert sizes(project) == {"slide1": 2, "B/slide1": 1}


def test_a_file_whose_last_frame_is_cut_off_is_named(project, tmp_path):
    first, *later = (field(seed=seed, **ONE) for seed in range(3))
    first.save(file := tmp_path / "stack.tif", save_all=True, append_images=later)
    file.write_bytes(file.read_bytes()[:-100_000])
    project.add(file, group="Lee")
    assert sizes(project) == {"Lee": 2}
    assert groups.not_added(project._rows, "Lee").reasons == {"stack.tif": groups.PARTLY_READ}


def test_the_files_of_one_drop_stay_together_and_two_drops_do_not(project):
    for seed, key in enumerate("aba"):
        send(project, f"{seed}.png", seed, key=key)
        send(project, f"Captures/{seed}.png", 10 + seed, key=key)
    assert sizes(project) == {"Unnamed": 2, "Unnamed (2)": 1, "Captures": 2, "Captures (2)": 1}


def test_folders_of_classes_are_one_patients(project, tmp_path):
    for seed, name in enumerate(["neutrophil", "Monocytes"]):
        write_fields(tmp_path / "Lee" / name, [seed], **ONE)
    project.add(tmp_path / "Lee")
    assert sizes(project) == {"Lee": 2}


def test_a_name_that_is_given_moves_an_image_and_a_folders_does_not(project, tmp_path):
    project.add(write_fields(tmp_path / "wrong", [0], **ONE))
    project.answer(1, "class", "Monocyte", reviewer="ann")
    right = write_fields(tmp_path / "right", [0, 1], **ONE)
    (note,) = project.add(right).notes
    assert "not counted for “right”" in note
    assert groups.not_added(project._rows, "right").reasons == {"field0.png": groups.ELSEWHERE}
    (note,) = project.add(right, group="right").notes
    assert "under “wrong”, have moved to “right”" in note
    assert (sizes(project), len(groups.not_added(project._rows, "right"))) == ({"right": 2}, 0)
    assert project._rows.reviews.of_case(1)["ann"].values == {"": "Monocyte"}


def test_the_same_pixels_are_one_image_in_any_format(project, tmp_path):
    folder = write_fields(tmp_path / "slide", [0], **ONE)
    field(**ONE).save(folder / "field0.tif")
    assert str(project.add(folder)) == "Added 1; 1 already there; 1 cells found; 0 skipped."
    field(**ONE).save(folder / "field0.bmp")
    assert (project.add(folder).known, sizes(project)) == (3, {"slide": 1})


def test_an_unreadable_file_stays_with_its_patient_until_that_is_deleted(project):
    rows = project._rows
    send(project, "earlier.png", None, key="a", group="Lee")
    send(project, "bad.png", None, key="b", group="Lee")
    send(project, "good.png", 0, key="b", group="Lee")
    project.perform(action("group", 1, "ann", value="Li"))
    assert groups.not_added(rows, "Li").reasons == {"bad.png": groups.UNREADABLE}
    assert not groups.not_added(rows, "Lee")
    project.perform(action("delete", 1, "ann"))
    assert "bad.png" not in rows.database.value("SELECT settings FROM project")
