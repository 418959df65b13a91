"""The models that come with ECBM."""

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import ecbm_core


@pytest.mark.parametrize("name", ["blood-cells", "drawn-birds"])
def test_bundled_models_are_small(name):
    files = ecbm_core.load(name).folder.iterdir()
    assert sum(file.stat().st_size for file in files) <= 25_000_000


def test_the_drawn_bird_model_points_to_the_real_one_and_keeps_its_version():
    model = ecbm_core.load("drawn-birds")
    assert model.manifest.advice.for_unusual == "birds"
    assert model.version == "de0f8b565100"  # which stored projects name
    assert all(model.observe(Image.fromarray(p)).unusual for p in load_sample_images().images)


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
