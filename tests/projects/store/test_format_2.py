"""What was stored or packed in format 2 must keep opening. Never regenerate these fixtures."""

import json
import shutil

import pytest

from ecbm_core.exchange import packing
from ecbm_core.store.home import Store
from tests.support.projects import FIXTURES, TINY_MODEL, Work

FORMAT_2 = FIXTURES / "format-2"
EXPECTED = json.loads((FORMAT_2 / "expected.json").read_text("utf-8"))


def as_a_home(home):
    model = home / "models" / "first"
    shutil.copytree(FORMAT_2 / "home", home)
    shutil.copytree(FIXTURES / "format-1-queues" / "home" / "models" / "first", model)
    shutil.copy(TINY_MODEL / "backbone.safetensors", model)


def as_a_packed_file(home):
    with Store(home) as store:
        packing.unpack(store, FORMAT_2 / "study.ecbm")


def assert_holds(found, expected):
    """A later release may have further fields."""
    for record, earlier in zip(found, expected, strict=True):
        assert {name: record[name] for name in earlier} == earlier


@pytest.mark.parametrize("install", [as_a_home, as_a_packed_file])
def test_format_2_opens_whole(home, install):
    install(home)
    with Store() as store:
        work = Work.open(store)
        assert work.predictions.model.name == "first"
        assert work.predictions.waiting() == 0
        assert work.counts() == EXPECTED["counts"]
        assert_holds(work.records("labels"), EXPECTED["labels"])
        assert_holds(work.records("reviews"), EXPECTED["reviews"])
        assert_holds(map(vars, work.project.reviews.log(4)), EXPECTED["log"])
        images = work.project.images
        assert all(map(store.pictures.is_whole, images.pictures()))
        assert images.find(work.case(1).image).pixel_size == (0.07, 0.07)
        assert len(images.masks(work.case(2).image)) == 1
        assert work.review(1).answers["crest"].seconds == 2.5
        assert work.do("redo", 4).what == "your note"
        work.do("note", 5, "bob", note="Sent again", key="sent once")
        assert work.review(5, "bob").note == "A drawn region"
