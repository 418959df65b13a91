"""A finder that learns from people's boxes, and a slide's one scale. The pictures are synthetic."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ecbm_core import DataError, Project
from ecbm_core.finding.scales import Scale
from ecbm_core.images.boxes import holds_middle_of
from ecbm_core.predictions import finders, scales
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.counting import Gallery
from ecbm_core.smears.framing import SmearFinder
from tests.support.projects import action
from tests.support.smears import CENTRES, RED_CELL, field, write_fields

SPECK = 60, 280, 130, 350


def act(project, kind, case, **details):
    return project.perform(action(kind, case, "ann", **details))


def cases_in(project, name):
    return [case for case in project._rows.cases if case.name == name]


def plate(seed):
    """Return colonies among dark streaks, and their boxes."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.normal((150, 60, 50), 6, (300, 300, 3)).astype(np.uint8))
    draw = ImageDraw.Draw(image)
    places = rng.permutation([(x, y) for x in (50, 150, 250) for y in (50, 150, 250)])
    for x, y in places[5:]:
        draw.line((x - 30, y - 20, x + 30, y + 25), (40, 20, 20), 9)
    boxes = [(x - 27, y - 27, x + 27, y + 27) for x, y in places[:5].tolist()]
    for box in boxes:
        draw.ellipse(box, (235, 225, 180))
    return image, boxes


def test_from_a_few_boxes_any_project_finds_the_rest(tmp_path):
    project = Project.create("plates", form={"class": {"values": ["smooth", "rough"]}})
    project._rows.learning.change(is_offline=True)
    plates = {f"{seed}.png": plate(seed) for seed in range(3)}
    for name, (image, _) in plates.items():
        image.save(tmp_path / name)
    project.add([tmp_path / name for name in plates])
    with pytest.raises(DataError, match="no box to learn from"):
        project.find_objects()
    for box in plates["0.png"][1][:3]:
        act(project, "region", 1, box=box)
    project.answer(3, "class", "rough", reviewer="ann")

    assert str(project.find_objects()) == "Searched 3 images. New boxes: 12. Taken away: 0."
    for name, (_, boxes) in plates.items():
        found = sorted(case.box for case in cases_in(project, name) if case.box)
        assert len(found) == len(boxes)
        assert all(any(holds_middle_of(box, each) for each in found) for box in boxes)
    assert project._rows.cases.get(3).box is None  # her answer is about the whole picture
    assert project.find_objects().added == 0

    Image.new("RGB", (300, 300), (150, 60, 50)).save(tmp_path / "bare.png")
    project.add(tmp_path / "bare.png", group="Bare")
    for case, name in zip(project.labels()["case"][:12], ["smooth", "rough"] * 6, strict=True):
        project.answer(int(case), "class", name, reviewer="ann")
    project.learn()
    bare = Gallery(Predictions(project._rows), "Bare").count()
    assert (bare.cases, [each.why for each in bare.left_out]) == ([], ["No cell found"])


def with_speck(folder, seeds):
    """Write fields in which a green disc lies at SPECK."""
    folder.mkdir()
    for seed in seeds:
        image = field(seed=seed)
        ImageDraw.Draw(image).ellipse(SPECK, (60, 150, 70))
        image.save(folder / f"{seed}.png")
    return folder


def test_the_finder_learns_what_people_add_and_reject_and_keeps_what_they_said(tmp_path):
    project = Project.create("films", model="blood-cells")
    assert project.add(with_speck(tmp_path / "lee", range(5))).found == 15
    for case, name in enumerate(("0.png", "1.png")):
        act(project, "region", cases_in(project, name)[0].number, box=SPECK, is_pointed=bool(case))
    revision = project._rows.record().revision
    assert len(finders.current(project._rows).cells_of(Image.open(tmp_path / "lee/4.png"))) == 4
    assert project._rows.record().revision == revision
    shutil.rmtree(project._rows.derived / "finder")
    assert str(project.find_objects()) == "Searched 5 images. New boxes: 3. Taken away: 0."
    assert project.add(with_speck(tmp_path / "next", [7])).found == 4

    specks = [case.number for case in project._rows.cases if holds_middle_of(SPECK, case.box)]
    for number in specks[:3]:
        act(project, "artefact", number)
    project.answer(specks[3], "class", "Neutrophil", reviewer="bo")
    assert str(project.find_objects()) == "Searched 6 images. New boxes: 0. Taken away: 2."
    assert [bool(project._rows.cases.find(n)) for n in specks] == [True] * 4 + [False] * 2


def test_a_checked_field_teaches_no_box_that_was_shown_as_an_artefact(tmp_path, monkeypatch):
    project = Project.create("films", model="blood-cells")
    project.add(write_fields(tmp_path / "lee", range(2)))
    act(project, "artefact", 4)
    form = project._rows.record().questions
    _, artefact = form.known_ids("", "Artefact")

    def values(_, numbers):
        value = np.zeros((len(numbers), len(form)), int)
        value[np.equal(numbers, 2), 0] = artefact
        return value, np.ones(value.shape)

    monkeypatch.setattr(Predictions, "values", values)
    act(project, "check_field", 1)
    first, second, third = cases_in(project, "field0.png")
    lesson = finders.lessons_of(project._rows)[first.image]
    assert (lesson.boxes, lesson.rejected) == ([first.box, third.box], [second.box])


def test_an_image_that_moves_to_another_patient_takes_that_ones_scale(tmp_path):
    films = Project.create("films", model="blood-cells")
    films.add(write_fields(tmp_path / "lee", range(5), centres=[(280, 200)]), group="Lee")
    for seed in range(5):
        field([(280, 200)], seed=seed).resize((672, 528)).save(tmp_path / f"larger{seed}.png")
    films.add(sorted(tmp_path.glob("*.png")), group="Kim")

    def scale(case):
        films.labels()
        return scales.scale_of(films._rows, films._rows.cases.get(case).image)

    assert scale(6) == pytest.approx(1.2 * scale(1), rel=0.05)
    act(films, "group", 6, value="Lee")
    assert scale(6) == scale(1)


def test_a_slide_has_one_scale_which_a_person_can_correct(tmp_path):
    films = Project.create("films", model="blood-cells")
    films.add(write_fields(tmp_path / "lee", range(5), centres=[(280, 200)]), group="Lee")

    def state():
        labels, rows = films.labels(), films._rows
        widths = {scales.scale_of(rows, case.image) for case in rows.cases if case.group == "Lee"}
        return widths, labels["class_probability"].tolist()

    (measured,), before = state()
    assert measured == pytest.approx(RED_CELL, rel=0.1)
    films.set_scale(1, 56)
    widths, after = state()
    assert widths == {56}
    assert after != before
    said = Gallery(Predictions(films._rows), "Lee").count().scale
    assert said == "A red cell is 56 pixels across, as a person gave it."

    films.add(write_fields(tmp_path / "more", [8], centres=[(280, 200)]), group="Lee")
    assert state()[0] == {56}
    shutil.rmtree(films._rows.derived / "scales")
    assert state()[0] == {56}
    films.set_scale(1, None)
    (again,), _ = state()
    assert again == pytest.approx(measured, rel=0.03)
    with pytest.raises(DataError, match="from 2 to 2,000 pixels"):
        films.set_scale(1, float("nan"))


def test_a_field_that_is_misread_alone_is_searched_at_its_slides_scale(tmp_path, monkeypatch):
    measure = SmearFinder.measure

    def misread(finder, image):
        return Scale(RED_CELL / 5, 0.1) if image.width == 562 else measure(finder, image)

    monkeypatch.setattr(SmearFinder, "measure", misread)
    field(size=(562, 440)).save(odd := tmp_path / "odd.png")
    films = Project.create("films", model="blood-cells")

    def middles():
        boxes = [case.box for case in cases_in(films, "odd.png") if case.box]
        return sorted(np.reshape(boxes, (-1, 2, 2)).mean(1).tolist())

    films.add(odd, group="Lee")
    assert len(middles()) != len(CENTRES)
    films.add(write_fields(tmp_path / "lee", [1]), group="Lee")
    np.testing.assert_allclose(middles(), sorted(CENTRES), atol=6)


def test_taking_a_wrong_scale_back_leaves_nothing_to_find(tmp_path):
    films = Project.create("films", model="blood-cells")
    films.add(write_fields(tmp_path / "lee", range(3)), group="Lee")
    act(films, "check_field", 1)
    films.set_scale(1, RED_CELL / 3)
    films.set_scale(1, None)
    assert len(films.labels()) == 3 * len(CENTRES)
    assert str(films.find_objects()) == "Searched 2 images. New boxes: 0. Taken away: 0."


def test_a_corrected_scale_is_one_patients_alone(tmp_path):
    films = Project.create("films", model="blood-cells")
    films.add(write_fields(tmp_path / "lee", [0], centres=[(280, 200)]), group="Lee")
    films.set_scale(1, 56)
    films.add(write_fields(tmp_path / "kim", [1], centres=[(280, 200)]), group="Kim")
    films.labels()
    given = {case.group: scales.is_given(films._rows, case.image) for case in films._rows.cases}
    assert given == {"Lee": True, "Kim": False}
