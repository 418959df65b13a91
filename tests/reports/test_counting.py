"""Fields become cases, and cases a count. The films are synthetic, so classes are answered."""

import json
from contextlib import suppress

import pypdfium2
import pytest
from PIL import Image
from scipy.stats import binom, binomtest

import ecbm_core
from ecbm_core import DataError, Project
from ecbm_core.evaluation.counts import differential
from ecbm_core.model.case import NO_CELL
from ecbm_core.model.manifest import Counting
from ecbm_core.predictions import familiarity
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.clock import now
from ecbm_core.records.projects import ModelUse
from ecbm_core.records.questions import CLASS
from ecbm_core.reports.count_report import UNFAMILIAR, Count, Counted
from ecbm_core.reports.counting import EMPTY, Gallery
from ecbm_core.review.actions import AnswerAction, perform, ref_of
from ecbm_core.review.reading import Reading
from ecbm_core.store.home import Store
from tests.support.projects import action
from tests.support.smears import CENTRES, field, write_fields

RELEASED = ["ac139b6be1f4", "b3ff82092cb2"]  # how review databases know the first blood-cells


@pytest.fixture
def project(tmp_path):
    project = Project.create("films", model="blood-cells")
    added = project.add(write_fields(tmp_path / "patient 7", [0, 1]))
    assert str(added) == "Added 2; 0 already there; 6 cells found; 0 skipped."
    return project


@pytest.fixture
def store():
    with Store() as store:
        yield store


def act(store, kind, case, reviewer="ann", **details):
    return perform(Predictions(store.get("films")), action(kind, case, reviewer, **details))


def count_of(store, group):
    return Gallery(Predictions(store.get("films")), group).count()


def test_shares_and_their_intervals():
    rules = Counting(per_hundred=("e",), left_out=("p",))
    figures = differential({"a": 30, "b": 10, "e": 4, "p": 9}, rules)
    assert (figures.total, list(figures.shares)) == (40, ["a", "b"])
    share, ratio = figures.shares["a"], figures.per_hundred["e"]
    expected = binomtest(30, 40).proportion_ci(method="exact")
    assert (share.value, share.low, share.high) == pytest.approx((0.75, *expected))
    odds = [100 * p / (1 - p) for p in binomtest(4, 44).proportion_ci(method="exact")]
    assert (ratio.value, ratio.low, ratio.high) == pytest.approx((10, *odds))
    assert differential({"a": 0, "e": 2}, rules).per_hundred == {"e": None}


@pytest.mark.parametrize("truth", [0.001, 0.01, 0.3])
def test_the_interval_holds_a_rare_share_too(truth):
    shares = [differential({"a": n, "b": 100 - n}, Counting()).shares["a"] for n in range(101)]
    assert binom.pmf(range(101), 100, truth) @ [s.low <= truth <= s.high for s in shares] >= 0.95


def test_a_count_warns_of_blasts_until_every_cell_is_checked(project, store):
    def warns():
        return any("blast" in warning for warning in count_of(store, "patient 7").warnings())

    project.labels()
    for case in range(1, 7):
        assert warns()
        project.answer(case, "class", "Neutrophil", reviewer="ann")
    assert not warns()
    assert "not a platelet count" in count_of(store, "patient 7").table().note


def test_a_count_is_of_one_patient_and_says_who_checked_what(project, store, tmp_path):
    project.add(write_fields(tmp_path / "patient 8", [2]))
    project.labels()
    names = ["Neutrophil", "Neutrophil", "Lymphocyte", "Erythroblast", "Platelet"]
    for case, name in enumerate(names, 1):
        project.answer(case, "class", name, reviewer="陈")
    act(store, "artefact", 6, "陈")
    act(store, "bulk_accept", 7)

    count = count_of(store, "patient 7")
    assert count.figures.total == 3
    assert count.checking() == "A person checked 6 of 6 (陈)."
    (page,) = pypdfium2.PdfDocument(count.to_pdf())
    text = page.get_textpage().get_text_range()
    for words in ["Count for patient 7", "66.7%", "33.3 per 100", "陈", "not a medical device"]:
        assert words in text
    assert count_of(store, "patient 8").checked == 0
    assert "This count mixes several patients or slides." in count_of(store, None).warnings()

    project.answer(1, "class", "Monocyte", reviewer="bo")
    count = count_of(store, "patient 7")
    assert count.figures.total == 2
    assert "Reviewers differ, so left out: 1." in count.warnings()


def test_an_empty_field_is_one_case_that_counts_once_a_cell_is_drawn(store, tmp_path):
    project = Project.create("films", model="blood-cells")
    project.add(write_fields(tmp_path / "slide", [0], centres=[]))
    (row,) = project.labels().to_dict("records")
    assert (row["class_source"], row["cell_size_source"]) == ("none", "none")
    assert NO_CELL in Reading(Predictions(store.get("films")), 1, "ann").warnings
    (entry,) = Gallery(Predictions(store.get("films")), "slide").entries
    assert (entry.why_not, count_of(store, "slide").cases) == (EMPTY, [])
    act(store, "region", 1, box=(10, 10, 90, 90))
    assert project.labels()["region"].tolist() == [[10, 10, 90, 90]]
    assert len(count_of(store, "slide").cases) == 1


def test_a_region_moves_only_while_its_answers_stay_true(project, store):
    act(store, "move", 1, box=(300, 10, 380, 90))
    project.answer(1, "class", "Basophil", reviewer="ann")
    act(store, "move", 1, box=(290, 5, 390, 95))
    with pytest.raises(DataError, match="Your answers are about what is here now"):
        act(store, "move", 1, box=(10, 10, 90, 90))
    with pytest.raises(DataError, match="Someone else"):
        act(store, "move", 1, "bo", box=(295, 5, 390, 95))
    first = project.labels().iloc[0]
    assert (first["region"], first["class"]) == ([290, 5, 390, 95], "Basophil")


def test_no_answer_lands_on_what_a_region_has_been_moved_onto(project, store):
    shown = ref_of(store.get("films").cases.get(1))
    act(store, "answer", 1, value="Basophil")
    act(store, "undo", 1)
    act(store, "move", 1, "bo", box=(300, 10, 380, 90))
    with suppress(DataError):
        act(store, "redo", 1)
    late = AnswerAction(key="late", kind="answer", cases=[shown], reviewer="ann", value="Basophil")
    with pytest.raises(DataError, match="moved since it was shown"):
        perform(Predictions(store.get("films")), late)
    assert count_of(store, "patient 7").checked == 0


def test_a_found_cell_is_not_drawn_a_second_time(project, store):
    with pytest.raises(DataError, match="found already"):
        act(store, "region", 1, box=(230, 280, 330, 380))


def test_a_dispute_is_left_out_until_an_adjudicator_checks_it(project, store):
    project.labels()
    predictions = Predictions(store.get("films"))
    on_screen = Reading(predictions, 1, "ann").labels
    act(store, "accept", 1, labels=on_screen, model_version=predictions.version)
    other = "Basophil" if on_screen[""].value != "Basophil" else "Monocyte"
    act(store, "answer", 1, "bo", value=other)
    assert "Reviewers differ, so left out: 1." in count_of(store, "patient 7").warnings()
    act(store, "adjudicate", 1, "cy", value=other)
    assert count_of(store, "patient 7").checking().startswith("A person checked 1 of 6 (cy).")
    act(store, "adjudicate", 1, "cy", value=None)
    count = count_of(store, "patient 7")
    assert (len(count.cases), count.checked) == (5, 0)
    assert "The adjudicator can't tell, so left out: 1." in count.warnings()


def test_accepting_in_bulk_changes_nothing_in_a_count(project, store, tmp_path):
    project.add(write_fields(tmp_path / "empty", [2], centres=[]))
    project.labels()
    before = count_of(store, None)
    for case in range(1, 7):
        act(store, "bulk_accept", case)
    with pytest.raises(DataError, match="no prediction"):
        act(store, "bulk_accept", 7)
    after = count_of(store, None)
    assert (len(after.cases), after.warnings()) == (6, before.warnings())


def test_artefacts_are_in_no_total_whatever_the_models_rules():
    cases = [Counted("field", name) for name in ("Wren", "artefact", "artefact")]
    assert Count("", ["Wren", "artefact"], cases, Counting()).figures.total == 1


def test_one_patient_from_elsewhere_gets_the_caution(store, cells, tmp_path):
    project = Project.create("films", model="blood-cells")
    project.add(cells.split("val").paths[:8])
    project.add(write_fields(tmp_path / "visitor", [0]))
    project.labels()
    assert UNFAMILIAR in count_of(store, "visitor").warnings()
    assert UNFAMILIAR not in count_of(store, "").warnings()


def test_a_tables_box_takes_the_place_of_the_cell_that_was_found(project, tmp_path):
    table = tmp_path / "boxes.csv"
    table.write_text("image,xmin,ymin,xmax,ymax\nfield0.png,70,60,170,160\n")
    project.add(table)
    regions = project.labels()["region"].tolist()
    assert (len(regions), regions[0]) == (6, [70, 60, 170, 160])


def test_a_class_that_never_had_concepts_shows_none(project):
    project.answer(1, "class", "Erythroblast", reviewer="ann")
    project.answer(1, "cell_size", "small", reviewer="ann")
    first = project.labels().iloc[0]
    assert (first["cell_size"], first["nucleus_shape_source"]) == ("small", "none")
    post = project.model.observe(field()).posterior(known_class="Platelet")
    assert {each["value"] for each in post.to_dict()["concepts"].values()} == {None}
    assert post.next_question is None
    assert not project.model.tables().pairs[5:].any()


def test_another_laboratory_is_noticed_once_and_asked_about_the_class(project, store, tmp_path):
    rows = store.get("films")
    assert familiarity.notice(Predictions(rows)) == familiarity.AdaptingRound("offered", 0, 6)
    asks = project.next_questions(8, reviewer="ann")
    assert sum(ask.question == "class" for ask in asks) == 6
    assert len(asks) == 8
    familiarity.go_on_to(rows, "over")
    project.add(write_fields(tmp_path / "more", [5]))
    assert familiarity.notice(Predictions(rows)) is None


def test_the_home_laboratory_gets_no_notice(store, cells):
    project = Project.create("home", model="blood-cells")
    project.add(cells.split("val").paths[:8])
    assert project.labels()["region"].isna().tolist() == [True] * 8
    assert familiarity.notice(Predictions(store.get("home"))) is None


@pytest.mark.parametrize("version", [*RELEASED, "69fef9087f93"])
def test_a_project_of_the_released_model_goes_on_with_the_new_one(store, tmp_path, version):
    model = ecbm_core.load("blood-cells")
    concepts = {concept.name: concept.values for concept in model.schema.concepts}
    project = Project.create("films", classes=model.schema.classes[:5], concepts=concepts)
    field().save(tmp_path / "cell.png")
    project.add(tmp_path / "cell.png")
    project.answer(1, "class", "Monocyte", reviewer="ann")
    rows = store.get("films")
    with rows.transaction():
        rows.history.add(ModelUse(now(), "blood-cells", version, str(model.folder)))

    project = Project.open("films")
    (first,) = project.labels().to_dict("records")
    assert project.model.version == model.version
    assert (first["class"], first["class_source"]) == ("Monocyte", "answered")
    assert first["cell_size_source"] == "model"
    asked = Predictions(rows).questions
    assert asked.by_name[CLASS].value_names == model.schema.classes
    assert all(question.definition for question in asked.concepts)


def test_the_command_counts_fields_and_goes_on_after_a_bad_file(ecbm, tmp_path):
    folder = write_fields(tmp_path / "slide", [0])
    Image.new("RGB", (300, 200), "white").save(folder / "glass.png")
    arguments = ["count", folder, folder / "field0.png", "--out", tmp_path / "count.pdf"]
    found = json.loads(ecbm(*arguments, "--json"))
    assert [cell["image"] for cell in found["cells"]] == [str(folder / "field0.png")] * 3
    assert found["cells"][2]["box"] == pytest.approx([236, 286, 324, 374], abs=8)
    assert sum(found["counts"].values()) == 3
    assert len(pypdfium2.PdfDocument(tmp_path / "count.pdf")) == 1
    (folder / "broken.png").write_bytes(b"no image")
    assert "broken.png" in ecbm("count", folder, "--out", tmp_path / "count.pdf", fails=True)
    text = pypdfium2.PdfDocument(tmp_path / "count.pdf")[0].get_textpage().get_text_range()
    assert "Nobody has checked this count" in text
    for words in ["could not be read, so left out: 1", "broken.png", "glass.png", "0 of 2 fields"]:
        assert words in text.replace("\r\n", "") or words in " ".join(text.split())


def test_the_command_counts_every_frame_and_the_same_pixels_once(ecbm, tmp_path):
    field(seed=0).save(tmp_path / "a.png")
    field(seed=0).save(tmp_path / "b.tif", save_all=True, append_images=[field(CENTRES[:1])])
    found = json.loads(ecbm("count", tmp_path / "a.png", tmp_path / "b.tif", "--json"))
    assert [cell["image"][-9:] for cell in found["cells"][3:]] == ["(frame 2)"]
    assert found["left_out"] == {"Copies of another image": [str(tmp_path / "b.tif")]}


def test_predict_says_when_a_field_has_several_cells_or_none(ecbm, tmp_path):
    field().save(tmp_path / "three.png")
    field([], palette="home").save(tmp_path / "none.png")
    printed = ecbm(
        "predict", "blood-cells", tmp_path / "three.png", tmp_path / "none.png", "--json"
    )
    three, none = map(json.loads, printed.splitlines())
    assert any("has 3 cells" in warning for warning in three["warnings"])
    assert NO_CELL in none["warnings"]
    assert (three["from_elsewhere"], none["from_elsewhere"]) == (True, False)
    assert ecbm_core.load("blood-cells").observe(field(), crop=(70, 60, 170, 160)).notes == ()


def test_a_class_that_people_add_shows_no_concepts_before_or_after_learning(store, tmp_path):
    project = Project.create("films", classes=["Blast", "Neutrophil"], model="blood-cells")
    project.add(write_fields(tmp_path / "slide", range(9)))
    lobed = range(1, 28, 3)
    project.answer(2, "class", "Blast", reviewer="ann")
    assert project.labels()["cell_size_source"][1] == "none"
    for ask in project.next_questions(23, reviewer="ann"):
        name = "Neutrophil" if ask.case in lobed else "Blast"
        project.answer(ask.case, ask.question, name, reviewer="ann")
    project.learn()

    table, manifest = project.labels(), project.model.manifest
    assert table["class"].tolist() == ["Neutrophil", "Blast", "Blast"] * 9
    assert table["cell_size"].isna().tolist() == [False, True, True] * 9
    assert "Blast" in manifest.advice.undescribed
    assert manifest.advice.counting.per_hundred == ("Erythroblast",)
    assert manifest.replaces == ()
