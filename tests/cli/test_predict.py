import json

import pytest

from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Concept, Schema
from tests.support.forms import LESION_SCHEMA
from tests.support.random_models import random_model


def test_predict(ecbm, birds, birds_model):
    images = sorted((birds / "images").iterdir())[:2]
    lines = ecbm("predict", "drawn-birds", *images, "--set", "crest=yes", "--json").splitlines()
    assert len(lines) == 2
    first = json.loads(lines[0])
    assert first["image"] == str(images[0])
    assert first["concepts"]["crest"] == {
        "value": "yes",
        "probabilities": {"no": 0, "yes": 1},
        "source": "confirmed",
    }
    expected = birds_model.observe(images[0].read_bytes()).posterior({"crest": "yes"})
    assert first["class_probabilities"] == pytest.approx(expected.classes, abs=1e-3)


def test_a_bird_is_not_a_blood_cell(ecbm, birds):
    line = json.loads(ecbm("predict", "blood-cells", birds / "images" / "bird20000.jpg", "--json"))
    assert "unlike the training data" in line["warnings"][0]


def test_an_answer_may_hold_equals_signs(ecbm, birds, tmp_path):
    schema = Schema(concepts=(Concept(name="N=C", values=("<=1", ">1")),), classes=("a", "b"))
    random_model(tmp_path / "m", schema, EnergySpec(features=1), sees_like="drawn-birds")
    image = birds / "images" / "bird20000.jpg"
    found = json.loads(ecbm("predict", tmp_path / "m", image, "--set", "N=C=<=1", "--json"))
    assert found["concepts"]["N=C"]["probabilities"] == {"<=1": 1, ">1": 0}


def test_a_question_of_several_values_collects_its_answers(ecbm, birds, tmp_path):
    random_model(tmp_path / "m", LESION_SCHEMA, EnergySpec(features=1), sees_like="drawn-birds")
    command = "predict", tmp_path / "m", birds / "images" / "bird20000.jpg"

    def values(*answers):
        found = json.loads(ecbm(*command, "--json", *(f"--set={each}" for each in answers)))
        return [each["value"] for each in found["concepts"].values()][:3]

    assert values("edge=angular", "edge=spiculated") == ["not circumscribed", "yes", "yes"]
    assert values("edge=") == ["not circumscribed", "no", "no"]
    assert "edge::angular     not applicable" in ecbm(*command, "--set=margin=circumscribed")
