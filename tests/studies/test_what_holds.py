"""A study rests on its own readings, its own model, and images that the model never saw."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from ecbm_core.data.dataset import View
from ecbm_core.errors import DataError
from ecbm_core.exchange import packing
from ecbm_core.predictions import models
from ecbm_core.predictions.search import count_disputed
from ecbm_core.records import clock
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results
from ecbm_core.server.readers import Reader
from ecbm_core.studies import owners, turns
from ecbm_core.training import fingerprints
from tests.support.projects import Work, as_file, encoded, photo, photo_files, tiny_model
from tests.support.studies import cases_of, finish, position_of, read, start_study


@pytest.fixture
def work(store, first):
    return Work.start(store, first, photo_files(4))


def report(work):
    return StudyReport(Results(work.project), AgreementOptions()).to_dict()


def test_answers_from_before_the_study_are_no_readers(work):
    for case in range(1, 5):
        work.do("answer", case, "olga", question="", value="jay")
    start_study(work.project)
    for reader in ("ann", "bob"):
        for case, value in enumerate(["finch", "wren"] * 2, 1):
            finish(work, reader, case, value)
    found = report(work)
    assert found["agreement"]["class"]["kappa"] == 1
    assert "read by 2 readers" in found["methods"]
    assert any("Left out: 4 answers" in each for each in found["cautions"])


def test_a_readers_own_earlier_answer_is_told_from_their_readings(work):
    work.do("answer", 1, "ann", question="", value="jay")
    start_study(work.project)
    finish(work, "bob", 1, "wren")
    finish(work, "ann", 2, "wren")
    rows = [(r["review_case"], r["reviewer"], r["review_reading"]) for r in work.records("reviews")]
    assert rows == [(1, "ann", 0), (1, "bob", 1), (2, "ann", 1)]
    assert "Of the cases, 1 had fewer readers." in report(work)["methods"]


@pytest.mark.parametrize("role", ["viewer", None])
def test_a_reader_keeps_the_right_to_answer_while_the_study_runs(work, role):
    start_study(work.project)
    with pytest.raises(DataError, match="Take them off its readers first"):
        owners.set_role(work.project, "ann", role)


def test_dealing_again_keeps_the_place_of_every_begun_reading(work):
    start_study(work.project)
    order = cases_of(work.project, "ann")
    for case in (order[0], order[2]):
        finish(work, "ann", case, "jay")
    for first in (70, 80):
        work.add([as_file(f"late{n}.png", photo(n)) for n in range(first, first + 6)])
        start_study(work.project)
        assert cases_of(work.project, "ann")[:3] == order[:3]
    assert sorted(cases_of(work.project, "ann")) == list(range(1, 17))


def test_a_settlement_lapses_when_a_reader_gives_another_answer(work):
    start_study(work.project)
    finish(work, "ann", 1, "finch")
    finish(work, "bob", 1, "wren")
    work.do("adjudicate", 1, "olga", question="", value="finch")
    for unchanged_or_agreeing in ("wren", "finch"):
        read(work, "bob", "answer", 1, question="", value=unchanged_or_agreeing)
        assert work.labels(1)[""][:2] == ("finch", "adjudicated")
    read(work, "ann", "answer", 1, question="", value="jay")
    assert work.labels(1)[""][:2] == (None, "disputed")
    assert not work.project.adjudications.of_case(1)
    work.do("adjudicate", 1, "olga", question="", value="wren")
    assert work.labels(1)[""][:2] == ("wren", "adjudicated")


def test_a_value_that_stands_against_cant_tell_goes_to_the_adjudicator(work):
    start_study(work.project)
    finish(work, "ann", 1, "finch")
    finish(work, "bob", 1, None)
    assert work.labels(1)[""][:2] == ("finch", "answered")
    assert count_disputed(work.project) == 1


def test_a_frozen_model_is_the_studys_own_copy_and_travels_with_it(work, first):
    start_study(work.project, is_frozen=True)
    version = first.version
    shutil.rmtree(first.folder)
    tiny_model(first.folder, seed=9)
    work.project.history.sweep()
    kept = models.current(work.project)
    assert (kept.name, kept.version) == (first.name, version)
    packed = io.BytesIO()
    packing.pack(work.project, packed)
    moved = packing.unpack(work.store, packed, "moved")
    assert models.current(moved).folder.is_relative_to(moved.folder)


def test_a_training_image_is_known_by_its_pixels_in_any_file(work, monkeypatch):
    learned = frozenset([fingerprints.of_image(photo(50))])
    monkeypatch.setattr(fingerprints, "known_to", lambda _: learned)
    work.add([as_file("again.tif", encoded(photo(50), "TIFF")), as_file("new.png", photo(51))])
    models.mark_by_pixels(work.project, most=2)
    assert Results(work.project).cases.splits.tolist() == [""] * 4 + ["train", ""]
    assert [row["split"] for row in work.records("labels")][4] == "train"


def test_a_deep_training_image_is_known_on_any_display_scale(work, monkeypatch, tmp_path):
    dim, bright = (np.asarray(photo(n).convert("L"), np.uint16) * n for n in (4, 200))
    Image.fromarray(dim).save(tmp_path / "dim.png")
    learned = frozenset(fingerprints.of_views([View(tmp_path / "dim.png")]).tolist())
    monkeypatch.setattr(fingerprints, "known_to", lambda _: learned)
    work.add([as_file(f"deep{n}.png", Image.fromarray(e)) for n, e in enumerate((dim, bright))])
    assert [row["split"] for row in work.records("labels")][4:] == ["train", None]


def test_a_second_reading_waits_for_the_washout_and_starts_blank(work, monkeypatch):
    start_study(work.project, mode="blind then assisted", washout_days=14)
    project, design = work.project, work.project.study.design()

    def following():
        return Reader(project, design, "ann").following(0, unfinished=True).position

    for case in cases_of(project, "ann"):
        assert following() == position_of(project, "ann", case)
        read(work, "ann", "answer", case, question="crest", value="yes")
        finish(work, "ann", case, "finch")
        with pytest.raises(DataError, match="opens again after the washout"):
            read(work, "ann", "answer", case, question="", value="jay")
    assert following() is None
    assert "opens on" in Reader(project, design, "ann").nothing_to_read()["title"]

    monkeypatch.setattr(turns, "now", lambda seconds_ago: clock.now(seconds_ago - 15 * 24 * 3600))
    assert following() == position_of(project, "ann", cases_of(project, "ann")[0])
    assert turns.turn_on(project, design, "ann", 1).shows_model
    with pytest.raises(DataError, match="Still to answer"):
        read(work, "ann", "finish", 1, reading=2)
    finish(work, "ann", 1, "wren", reading=2)
    assert [each.values[""] for each in project.reviews.readings(1)] == ["finch", "wren"]
    assert work.labels(1)["crest"][:2] == ("yes", "answered")
    assert not Results(project).said(False).in_reading("crest", 2)
    assert "at least 14 days" in report(work)["methods"]
