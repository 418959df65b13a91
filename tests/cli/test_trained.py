"""Training from a table ends in a project."""

import ecbm_core
from ecbm_core import Project, cli
from ecbm_core.model import library
from tests.support.commands import TINY


def test_the_images_are_in_a_project_that_outlives_training_again(birds, capsys):
    def train(*options):
        table = birds / "labels.csv"
        arguments = ["train", str(table), "--out=m", "--class-column=family", "--epochs=1", *TINY]
        assert cli.run([*arguments, *options]) == 0
        return capsys.readouterr().err

    notes = train()
    first = ecbm_core.load("m")
    project = Project.open("m")
    labels = project.labels()
    counts = first.manifest.data.counts
    assert labels["split"].value_counts().to_dict() == {
        "train": counts["train"],
        "test": counts["test"],
    }
    assert f"project 'm', {96 - counts['train']} marked held out" in notes
    assert set(labels["reference"]) == set(first.schema.classes)
    assert set(labels["class_source"]) == set(labels["crest_source"]) == {"model"}
    seen = first.observe(birds / "images" / labels["image"][0]).posterior()
    assert labels["class"][0] == seen.top_class

    project.answer(1, "crest", "yes", reviewer="ann")
    notes = train("--seed=1")
    assert "The earlier model named 'm' was replaced, and is kept." in notes
    assert project.model.version == ecbm_core.load("m").version != first.version
    assert project.labels()["crest_source"].tolist() == ["answered"] + ["model"] * 95
    (kept,) = library.kept_models()
    assert ecbm_core.load(kept.folder).version == first.version


def test_training_from_an_export_keeps_the_held_out_marks(ecbm, birds, tmp_path):
    quick = ["--out=m", "--epochs=1", *TINY]
    ecbm("train", birds / "labels.csv", "--class-column=family", *quick)
    project = Project.open("m")
    before = project.labels()
    for row in before[20:].itertuples():
        project.answer(row.case, "class", row.reference, reviewer="ann")
        project.answer(row.case, "crest", ["no", "yes"][row.case % 2], reviewer="ann")
    export = tmp_path / "reviews.csv"
    ecbm("project", "export", "m", "--per-reviewer", "--out", export)
    ecbm("train", export, "--concepts=crest", *quick)
    assert project.labels()["split"].tolist() == before["split"].tolist()
    held_out = (before["split"][20:] == "test").sum()
    assert ecbm_core.load("m").manifest.data.counts["test"] == held_out
    assert f"On {held_out} images" in ecbm("evaluate", "m", export, "--no-curves")
