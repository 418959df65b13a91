"""The models that come with ECBM."""

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import ecbm_core
from ecbm_core.data.known import cub
from ecbm_core.training.settings import Settings


@pytest.mark.parametrize("name", ["blood-cells", "drawn-birds"])
def test_bundled_models_are_small(name):
    files = ecbm_core.load(name).folder.iterdir()
    assert sum(file.stat().st_size for file in files) <= 25_000_000


def test_the_bird_model_is_a_small_head_with_the_papers_concepts():
    model = ecbm_core.load("birds")
    assert sum(file.stat().st_size for file in model.folder.iterdir()) < 15_000_000
    assert model.manifest.backbone == Settings().backbone_spec
    assert len(model.schema.classes) == 100 and "Black footed Albatross" in model.schema.classes
    assert len(model.schema.concepts) == 112
    assert len({concept.group for concept in model.schema.concepts}) == 28
    assert "stand-in" in model.manifest.cautions[0]
    assert "non-commercial" in model.manifest.data.credit


@pytest.fixture
def real_birds(real_data):
    """A fifth of CUB's test crops as `birds` sees them, though at half its size in pixels."""
    folder = real_data("cub")
    stored = np.load(folder / "features_100_classes.npz")
    rows = np.flatnonzero(stored["is_train"] == 0)[::5]
    labels = cub.read(folder).take(stored["image_id"][rows] - 1)
    features = np.pad(stored["features"][rows], [(0, 0), (6 * 384, 384)])  # the last class token
    model = ecbm_core.load("birds")
    return [
        (model.observe_features(vector), labels.schema.decode(values), labels.schema.classes[y])
        for vector, values, y in zip(features, labels.concepts, labels.classes, strict=True)
    ]


def test_the_bird_model_names_real_species_and_three_answers_help(real_birds):
    unaided, answered = [], []
    for case, concepts, species in real_birds:
        unaided.append(case.posterior().top_class == species)
        answers = {}
        for _ in range(3):
            chances = case.posterior(answers).concepts
            least_sure = min(chances, key=lambda name: max(chances[name].values()))
            answers[least_sure] = concepts[least_sure]
        answered.append(case.posterior(answers).top_class == species)
    assert np.mean(unaided) > 0.93
    assert np.mean(answered) > 0.98


def test_a_white_breast_in_place_of_a_yellow_one_moves_the_belly_and_the_species(real_birds):
    yellow, white = "has_breast_color::yellow", "has_breast_color::white"
    moved = []
    for case, concepts, _ in real_birds:
        if (concepts[yellow], concepts[white]) == ("yes", "no"):
            before, after = case.posterior(), case.posterior({yellow: "no", white: "yes"})
            belly = "has_belly_color::white"
            moved.append(
                after.top_class != before.top_class and after.values[belly] != before.values[belly]
            )
    assert len(moved) > 20 and np.mean(moved) > 0.7


@pytest.mark.parametrize("name", ["birds", "blood-cells", "drawn-birds"])
def test_bundled_models_report_their_calibration_after_answers(name):
    measured = ecbm_core.load(name).manifest.reports["test"].after_answers
    assert [each.answered for each in measured] == ["none", "half", "all"]
    assert sum(each.sure_and_wrong for each in measured) < 0.02 * sum(e.sure for e in measured)


def test_the_drawn_bird_model_points_to_the_real_one_and_keeps_its_version():
    model = ecbm_core.load("drawn-birds")
    assert model.manifest.advice.for_unusual == "birds"
    assert model.version == "de0f8b565100"  # which stored projects name
    assert all(model.observe(Image.fromarray(p)).unusual for p in load_sample_images().images)


def test_the_bird_model_says_what_its_concepts_mean_and_keeps_its_version():
    model = ecbm_core.load("birds")
    assert "describe the species" in model.manifest.advice.concepts_note
    assert model.version == "fa3b47dafd85"


def test_the_blood_model_finds_photographs_unusual():
    model = ecbm_core.load("blood-cells")
    crops = [
        Image.fromarray(photo[top : top + 200, left : left + 200])
        for photo in load_sample_images().images
        for top in (0, 110, 220)
        for left in (0, 140, 280, 420)
    ]
    assert np.mean([model.observe(crop).unusual for crop in crops]) > 0.9


def test_real_cells(cells):
    model = ecbm_core.load("blood-cells")
    test = cells.split("test").in_terms_of(model.schema)
    sample = test.take(np.arange(0, len(test), 50))
    cases = [model.observe(path) for path in sample.paths]
    classes = [model.schema.class_index(case.posterior().top_class) for case in cases]
    assert np.mean(classes == sample.classes) > 0.97
    assert np.mean([case.posterior().shown for case in cases] == sample.concepts) > 0.92
    eosinophil = {"granule_colour": "red", "granule_type": "round"}
    assert np.mean([case.posterior(eosinophil).top_class == "Eosinophil" for case in cases]) >= 0.95
    assert np.mean([case.unusual for case in cases]) < 0.1
