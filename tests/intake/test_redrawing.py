"""What was stored under an earlier decoding is made again, and keeps its answers."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image

import ecbm_core
from ecbm_core.data.dataset import View
from ecbm_core.intake import adding
from ecbm_core.intake.sources import incoming
from ecbm_core.review.where import evidence_map
from ecbm_core.training import features
from tests.support.dicoms import dicom
from tests.support.projects import Work, as_file, encoded, photo

SCAN = dicom(np.asarray(photo(1).convert("L")), PixelSpacing=[0.2, 0.1])  # 64 by 48, shown by 96


def test_adding_the_file_again_puts_it_right_and_moves_its_regions(store, first, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(adding, "decode", lambda *_, **__: (Image.new("RGB", (64, 48)), None))
        work, other = (Work.start(store, first, [as_file("a.dcm", SCAN)], name) for name in "ab")
    other.answer(1, "crest", "yes")
    other.do("crop", [1], box=(4, 10, 40, 30))
    other.do("region", [1], box=(0, 0, 10, 10))
    black = work.project.features(first.features_key).get(work.case(1).image, None)
    assert "one shade" in work.reading(1).warnings[0]
    map_of_black = evidence_map(work.reading(1), class_name="jay").weights

    added = work.add([as_file("a.dcm", SCAN)])

    assert "put right" in added.notes[0]
    assert other.review(1).crop == (4, 10, 40, 30)  # no project's work changes another
    other.add([as_file("a.dcm", SCAN)])
    for each in work, other:
        each.predictions.refresh()
    assert not any("one shade" in warning for warning in work.reading(1).warnings)
    now = work.project.features(first.features_key).get(work.case(1).image, None)
    assert not np.allclose(now, black)
    assert not np.allclose(evidence_map(work.reading(1), class_name="jay").weights, map_of_black)
    np.testing.assert_allclose(now, first.observe(SCAN).features, atol=1e-4)
    assert other.review(1).values == {"crest": "yes"}
    assert (other.review(1).crop, other.case(2).box) == ((4, 20, 40, 60), (0, 0, 10, 20))
    assert work.add([as_file("a.dcm", SCAN)]).notes == []


def test_cached_features_of_an_earlier_decoding_are_not_used(first, tmp_path, monkeypatch):
    views = [View(tmp_path / "a.dcm"), View(tmp_path / "b.png")]
    views[0].path.write_bytes(SCAN)
    views[1].path.write_bytes(encoded(photo(2)))
    with monkeypatch.context() as earlier:
        earlier.setattr(features, "decoding_of", lambda _: 1)
        features.remember_features("key", [(view, np.zeros(3)) for view in views])
    scan, plain = features.cached_features(views, "key", lambda: first.extractor, lambda _: None)
    assert scan.any() and not plain.any()


def test_names_in_a_zip_without_the_utf_8_flag(tmp_path):
    name = "Ko\u0308ln.png".encode()
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("x" * len(name), b"1")
        archive.writestr("caf_.png", b"2")
    content = (tmp_path / "in.zip").read_bytes()
    content = content.replace(b"x" * len(name), name).replace(b"caf_", "café".encode("cp437"))
    (tmp_path / "in.zip").write_bytes(content)
    with incoming(tmp_path / "in.zip") as files:
        assert [file.name for file in files] == ["Köln.png", "café.png"]


def test_a_file_name_that_is_not_utf_8(work, tmp_path):
    (tmp_path / "in").mkdir()
    try:
        (tmp_path / "in" / os.fsdecode(b"K\xf6ln.png")).write_bytes(encoded(photo(99)))
    except (OSError, UnicodeError):
        pytest.skip("This file system takes no such name")
    with incoming(tmp_path / "in") as files:
        work.add(files)
    assert work.case(13).name == "Köln.png"


def test_a_picture_of_a_few_pixels_is_one_case_even_for_a_model_that_finds_cells():
    finder = ecbm_core.load("blood-cells").preprocessing.finding
    for seed in range(8):
        pixels = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), dtype=np.uint8)
        assert finder.cells_of(Image.fromarray(pixels)) == []
