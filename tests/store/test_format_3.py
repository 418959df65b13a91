"""What was stored, backed up or packed in format 3 must keep opening."""

import json
import shutil

import pytest

from ecbm_core.exchange import packing
from ecbm_core.store.home import Store, restore_damaged
from tests.support.projects import FIXTURES, Work, assert_holds

FORMAT_3 = FIXTURES / "format-3"


def as_a_home(home):
    shutil.copytree(FORMAT_3 / "home", home)


def as_a_backup(home):
    as_a_home(home)
    next(home.glob("projects/*/record.sqlite")).unlink()
    assert len(list(restore_damaged())) == 1


def as_a_packed_file(home):
    with Store(home) as store:
        packing.unpack(store, FORMAT_3 / "study.ecbm")


@pytest.mark.parametrize("install", [as_a_home, as_a_backup, as_a_packed_file])
def test_format_3_opens_whole(home, install):
    install(home)
    with Store() as store:
        work = Work.open(store)
        for layout, expected in json.loads((FORMAT_3 / "expected.json").read_bytes()).items():
            assert_holds(work.records(layout), expected)
        assert all(map(work.project.pictures.read, work.project.images.pictures()))
        assert work.do("redo", 2).what == "your note"
