"""Adapting `blood-cells` to synthetic films in another stain."""

import json
import shutil

import numpy as np
import pytest

import ecbm_core
from ecbm_core import ModelError, Project
from ecbm_core.labelling.learning.saving import save_to_library
from ecbm_core.model.joined import JoinedBackbone
from tests.support.smears import field, write_fields


def answered(tmp_path):
    """Most cells are answered, against what the model says."""
    project = Project.create("films", model="blood-cells")
    project.add(write_fields(tmp_path / "films", range(8)))
    table = project.labels()
    truth = ["Basophil" if left < 100 else "Monocyte" for left, *_ in table["region"]]
    for ask in project.next_questions(21, reviewer="ann"):
        project.answer(ask.case, "class", truth[ask.case - 1], reviewer="ann")
    return project, truth


def test_the_adapted_model_sees_the_general_features_too_and_can_be_saved(tmp_path):
    project, truth = answered(tmp_path)
    assert project.learn()
    assert project.labels()["class"].tolist() == truth
    assert project.model.manifest.energies.features == 512 + 3072
    assert not project.learn()
    saved = save_to_library(project._rows, "ours")
    assert saved.observe(field(seed=9), crop=(70, 60, 170, 160)).posterior().top_class == "Basophil"


def test_offline_it_adapts_without_them(tmp_path, monkeypatch):
    def unreachable(*_):
        raise ModelError("It could not be downloaded.")

    monkeypatch.setattr(JoinedBackbone, "extractor", property(unreachable))
    project, truth = answered(tmp_path)
    assert project.learn()
    assert project.model.manifest.general is None
    assert project.labels()["class"].tolist() == truth


def test_a_stored_model_that_names_the_first_framing_takes_no_scale(tmp_path):
    folder = shutil.copytree(ecbm_core.load("blood-cells").folder, tmp_path / "earlier")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["preprocessing"]["finder"] = "blood-smear"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    project = Project.create("films", model=ecbm_core.load(folder))
    project.add(write_fields(tmp_path / "films", [0]))
    table = project.labels()
    alone = [project.model.observe(field(), crop=tuple(box)).posterior() for box in table["region"]]
    chances = [post.classes[post.top_class] for post in alone]
    np.testing.assert_allclose(table["class_probability"], chances, atol=1e-3)
    with pytest.raises(ecbm_core.DataError, match="no scale to correct"):
        project.set_scale(1, 50)
