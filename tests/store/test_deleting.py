"""Deleting cases and projects for good."""

import io
import resource
import signal
from pathlib import Path

import psutil
import pytest

from ecbm_core import DataError, EcbmError
from ecbm_core.data.dataset import View
from ecbm_core.errors import MissingError
from ecbm_core.exchange import packing
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.progress import silent
from ecbm_core.storage.files import write_file
from ecbm_core.store.home import Store
from ecbm_core.training.features import cached_features
from tests.support import processes
from tests.support.projects import (
    Work,
    as_file,
    encoded,
    photo,
    photo_files,
    stored_bytes,
    stored_pictures,
)


@pytest.fixture
def private(work, first):
    """Case 13, of which everything has the word `unique` in it. It is in a backup, and in the cache
    that training keeps."""
    work.add([as_file("unique-name.jpg", encoded(photo(50), "JPEG"))])
    work.do("note", 13, "unique reviewer", note="unique note")
    work.do("region", 13, box=(0, 0, 9, 9))
    pictures, case = work.project.pictures, work.case(13)
    pictures.thumbnail(case.image, (0, 0, 9, 9))
    cached_features([View(pictures.path(case.image), None)], "key", lambda: first.extractor, silent)
    work.project.waiting_masks.note_case(case.image)  # as for a black-and-white drawing
    work.project.backups.make()
    return case


def assert_is_gone(case, home):
    assert b"unique" not in stored_bytes(home)
    assert case.image.encode() not in stored_bytes(home)
    assert not list(home.rglob(f"*{case.image}*"))


def test_deleting_cases_is_for_good(work, private, home):
    work.do("delete", [13, 14])
    assert_is_gone(private, home)
    assert work.counts() == {"open": 12}
    assert b"photo12.png" in stored_bytes(work.project.backups.folder)
    with pytest.raises(DataError, match="deleted"):
        work.do("flag", 13)


def test_deleting_a_project_is_for_good_and_spares_what_another_holds(work, private, first, home):
    other = Work.start(work.store, first, photo_files(2), name="other")
    for _ in range(2):
        work.store.delete(work.project)
    assert_is_gone(private, home)
    assert b"study" not in stored_bytes(home)
    assert stored_pictures(home) == {case.image for case in other.project.cases}
    assert all(map(other.project.pictures.read, stored_pictures(home)))


PROCESS = """
import io
from ecbm_core.exchange import packing
from ecbm_core.review import actions
from ecbm_core.store import home, pictures, upkeep
store = home.Store()
project = store.get("study")

def delete_cases():
    cases = [{{"number": 13}}, {{"number": 14}}]
    action = actions.PlainAction(key="key", kind="delete", cases=cases, reviewer="ann")
    actions.perform(actions.Predictions(project), action)

{}
"""


@pytest.mark.parametrize(
    "killed",
    [
        "kill_after(upkeep.rows, 'write_rows'); project.backups.make()",
        "kill_after(upkeep.packed_records, 'prepare'); packing.pack(project, io.BytesIO())",
    ],
)
def test_deleting_clears_what_a_killed_process_left(work, private, home, killed):
    processes.run_until_killed(PROCESS.format(killed))
    work.do("delete", [13, 14])
    assert_is_gone(private, home)


@pytest.mark.parametrize(
    "killed",
    [
        "kill_after(upkeep.trash, 'put', 2); store.delete(project)",
        "kill_after(pictures.Pictures, 'discard'); delete_cases()",
    ],
)
def test_the_next_start_finishes_a_killed_deletion(work, private, home, killed):
    work.store.close()
    processes.run_until_killed(PROCESS.format(killed))
    assert b"unique" in stored_bytes(home)
    Store().close()
    assert_is_gone(private, home)


def test_a_deletion_that_was_killed_before_its_commit_takes_nothing(work, private):
    code = "kill_after(upkeep.erasures.Erasures, 'add'); delete_cases()"
    processes.run_until_killed(PROCESS.format(code))
    Store().close()
    assert work.case(13) == private
    assert work.project.pictures.read(private.image)


def test_a_damaged_backup_does_not_stand_in_the_way_of_deleting(work, private, home):
    work.project.backups.latest().write_bytes(b"unique, and no database" * 99)
    work.do("delete", [13, 14])
    assert_is_gone(private, home)


def test_a_case_is_deleted_during_a_long_read_and_erased_after_it(work, private, home):
    with work.project.snapshot() as reader:
        work.do("delete", [13, 14])
        assert reader.cases.count() == 14
    work.project.finish_erasing()  # as the server does every second
    assert_is_gone(private, home)


def test_a_project_is_deleted_during_a_long_read_and_no_open_file_keeps_it(work, private, home):
    with pytest.raises(MissingError), work.project.snapshot() as reader:
        work.store.delete(work.project)
        assert_is_gone(private, home)
        if psutil.LINUX:
            handles = filter(Path.exists, list(Path("/proc/self/fd").iterdir()))
            records = [each for each in handles if ".deleted-" in str(each.readlink())]
            assert records
            assert not any(b"unique" in record.read_bytes() for record in records)
        list(reader.cases)


def test_a_project_is_deleted_where_no_byte_can_be_written(work, private, home, ecbm):
    work.store.close()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        ecbm("project", "delete", "study", "--yes")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert_is_gone(private, home)


def test_work_in_progress_does_not_bring_a_deleted_project_back(work):
    project, case = work.project, work.case(1)

    def delete_meanwhile():
        with Store() as other:
            other.delete(other.get("study"))
        return encoded(photo(50))

    with pytest.raises(MissingError):
        add_files(project, [as_file("a.png", photo(51)), Incoming("b.png", delete_meanwhile)])
    project.backups.make_if_due()
    for late in (
        project.backups.make,
        lambda: project.pictures.thumbnail(case.image),
        lambda: project.waiting_masks.note_case(case.image),
        lambda: packing.pack(project, io.BytesIO()),
    ):
        with pytest.raises(EcbmError):
            late()
    assert not project.folder.exists()


def test_a_folder_that_late_work_has_left_is_no_project_and_is_swept(work):
    work.store.delete(work.project)
    (work.project.folder / "derived").mkdir(parents=True)
    arriving = work.project.folder.with_name("7") / "pictures" / "being copied in"
    arriving.parent.mkdir(parents=True)
    arriving.write_bytes(b"content")
    assert work.store.projects() == {}
    Store().close()
    assert not list(work.project.folder.parent.rglob("derived"))
    assert arriving.exists()


def test_what_an_earlier_train_page_left_is_removed(work, home):
    write_file(home / "uploads" / "1" / "tables" / "1" / "labels.csv", b"image,patient")
    write_file(home / "uploads" / "1" / "upload.json", b"{}")
    Store().close()
    assert not list(home.rglob("labels.csv"))
