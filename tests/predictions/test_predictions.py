"""Predictions follow the model and the crop."""

import shutil
from pathlib import Path

import pytest

from ecbm_core.predictions import models, predictor
from ecbm_core.records.questions import CLASS
from tests.support.projects import as_file, forget_arrays, photo, photo_files, tiny_model, values_of


def predicted(model, seed, crop=None):
    post = model.observe(photo(seed), crop=crop).posterior()
    return {CLASS: post.top_class, **post.values}


def test_a_skipped_case_takes_the_new_models_class(work, second):
    work.do("skip", range(1, 13))
    before = work.counts("class")
    models.use(work.project, second)
    assert work.predictions.waiting() == 0  # it has the same backbone
    assert work.counts("class") != before
    for case in range(1, 13):
        assert values_of(work.labels(case)) == predicted(second, case)


def test_features_and_predictions_can_be_deleted_or_damaged_and_are_made_again(work):
    work.answer(1, "crest", "yes")
    table = work.records("labels")
    shutil.rmtree(work.project.derived)
    forget_arrays()
    assert work.predictions.waiting() == 12
    assert work.predictions.refresh(most=5) == 5
    assert work.predictions.waiting() == 7
    assert work.records("labels") == table

    for path in filter(Path.is_file, work.project.derived.rglob("*")):
        content = bytearray(path.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 40] = b"\xff" * 47
        path.write_bytes(content)
    forget_arrays()
    assert work.records("labels") == table


def test_a_card_follows_a_crop(work, first):
    whole = work.labels(1)
    work.do("crop", 1, box=(0, 0, 12, 12))
    cropped = first.observe(photo(1), crop=(0, 0, 12, 12)).posterior()
    assert work.labels(1)[CLASS].probability == round(cropped.classes[cropped.top_class], 4)
    assert work.labels(1) != whole
    work.do("undo", 1)
    assert work.labels(1) == whole


def test_a_missing_image_holds_nothing_up_and_adding_it_again_restores_it(work, home):
    work.answer(1, "crest", "yes")
    shutil.rmtree(work.project.derived)  # as after a change of backbone
    work.project.pictures.path(work.case(1).image).unlink()
    work.project.pictures.path(work.case(2).image).write_bytes(b"\x89PNG, cut short")
    model = tiny_model(home / "models" / "unseen", seed=11)
    models.use(work.project, model)
    rows = work.records("labels")
    assert [row["class_source"] for row in rows] == ["none"] * 2 + ["model"] * 10
    assert rows[0]["crest"] == "yes"
    work.answer(1, "bill", "hook")
    assert str(work.add(photo_files(3))) == "Added 0; 1 already there; 2 restored; 0 skipped."
    rows = work.records("labels")
    assert {row["class_source"] for row in rows} == {"model"}
    assert (rows[0]["crest"], rows[0]["bill"]) == ("yes", "hook")


def test_a_case_that_is_first_seen_in_a_crop_still_gets_its_uncropped_prediction(work, second):
    work.do("crop", 1, box=(0, 0, 12, 12))
    shutil.rmtree(work.project.derived)  # as after a change of backbone
    models.use(work.project, second)
    work.reading(1)
    assert work.records("labels")[0]["class_model"] == predicted(second, 1)[CLASS]


@pytest.mark.parametrize("is_open", [False, True])
def test_no_features_stay_of_a_case_that_is_deleted_while_the_backbone_runs(
    work, first, monkeypatch, is_open
):
    work.add([as_file("late.png", photo(99))])
    case, read = work.case(13), predictor._pixels

    def read_and_delete(*arguments):
        pixels = read(*arguments)
        work.do("delete", 13)
        return pixels

    monkeypatch.setattr(predictor, "_pixels", read_and_delete)
    if is_open:
        work.predictions.observe(case, None)
    else:
        work.predictions.refresh()
    assert work.project.features(first.features_key).get(case.image, None) is None
