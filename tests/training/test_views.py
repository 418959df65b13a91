"""A class that depends on two views together is learned, from a table and from answers."""

import csv
import json

import ecbm_core
from ecbm_core.project import Project
from tests.support.two_views import write_cases

SMALL = ("--backbone", "resnet18.a1_in1k", "--stages", 2, "--no-pretrained", "--size", 48)


def test_training_learns_a_class_that_neither_view_shows(ecbm, tmp_path):
    table = write_cases(tmp_path / "data", 120, disc="black")
    ecbm("train", table, "--out", "paired", *SMALL)
    model = ecbm_core.load("paired")
    assert model.manifest.reports["test"].class_accuracy.value >= 0.9

    views = [table.parent / f"1_{name}.png" for name in ("front", "side")]
    printed = json.loads(ecbm("predict", "paired", *views, "--one-case", "--json"))
    assert printed["class"] == model.observe(views).posterior().top_class == "mixed"
    labels = Project.open("paired").labels()
    assert labels["views"].tolist() == [2] * 120
    assert (labels["class"] == labels["reference"]).mean() >= 0.9


def test_fine_tuning_pools_views(ecbm, tmp_path):
    table = write_cases(tmp_path / "data", 40)
    ecbm("train", table, "--out", "tuned", *SMALL, "--finetune", "--epochs", 1)
    model = ecbm_core.load("tuned")
    assert model.preprocessing.pooling == "max" and model.manifest.data.counts["test"] == 8


def test_a_project_learns_it_from_answers(store, tmp_path):
    table = write_cases(tmp_path / "data", 80)
    project = Project.create("paired", classes=["matched", "mixed"])
    project.add(table)
    store.get("paired").learning.change(is_offline=True)
    truth = {row["front"]: row["class"] for row in csv.DictReader(table.read_text().splitlines())}
    for case in project.labels()[:56].itertuples():
        project.answer(case.case, "class", truth[case.image], reviewer="ann")
    assert project.learn()
    rest = project.labels()[56:]
    assert (rest["class"] == rest["image"].map(truth)).mean() >= 0.85
