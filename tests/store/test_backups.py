"""A damaged record, and its backups."""

import os
import time

import pytest

from ecbm_core import StorageError
from ecbm_core.store.home import Store
from ecbm_core.store.upkeep.backups import INTERVAL, Backups
from tests.support.projects import Work, as_file, csv_rows, photo, photo_files, stored_bytes

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "overwritten": lambda path: path.write_bytes(b"something else" * 999),
    "cut short": lambda path: os.truncate(path, 20_000),
}


def damage(work, kind="cut short"):
    work.store.close()
    DAMAGE[kind](work.project.database.path)


def test_a_later_format_is_refused(work, home):
    work.project.database.run("PRAGMA user_version = 4")
    with Store() as store, pytest.raises(StorageError, match="Update ECBM"):
        store.get("study").record()
    stub = (home / "reviews.sqlite").read_bytes()
    (home / "reviews.sqlite").write_bytes(stub[:63] + b"\x04" + stub[64:])
    with pytest.raises(StorageError, match="Update ECBM"):
        Store()


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_lost_record_is_an_error_and_its_backup_comes_back(work, first, ecbm, kind, tmp_path):
    Work.start(work.store, first, photo_files(1), "other")
    work.answer(1, "crest", "yes")
    work.project.backups.make_if_due()
    work.answer(2, "crest", "yes")
    assert "not damaged" in ecbm("project", "restore", fails=True)
    damage(work, kind)
    out = tmp_path / "labels.csv"
    assert "ecbm project restore" in ecbm("project", "export", "study", "--out", out, fails=True)
    assert not out.exists()
    assert list(work.store.projects()) == ["other", "study"]
    assert ecbm("project", "list") == "other: 1 cases, model first\n"
    assert ecbm("project", "restore").startswith("Restored the backup of ")
    work.answer(1, "bill", "hook")
    ecbm("project", "export", "study", "--out", out)
    rows = csv_rows(out.read_bytes())
    assert (rows[0]["crest"], rows[0]["bill"], rows[1]["crest_source"]) == ("yes", "hook", "model")
    assert [row["class_source"] for row in rows] == ["model"] * 12


def test_a_lost_record_without_a_backup_says_so_and_can_be_deleted(work, ecbm, tmp_path):
    damage(work, "emptied")
    out = tmp_path / "labels.csv"
    assert "There is no backup" in ecbm("project", "export", "study", "--out", out, fails=True)
    assert "There is no backup" in ecbm("project", "restore", fails=True)
    ecbm("project", "delete", "study", "--yes")
    assert work.store.projects() == {}


def test_a_damaged_record_spoils_no_backup_and_a_damaged_backup_is_passed_over(work):
    backups = work.project.backups
    work.answer(1, "crest", "yes")
    backups.make()
    work.answer(1, "crest", "no")
    backups.make()
    os.truncate(backups.latest(), 999)
    damage(work)
    with pytest.raises(StorageError, match="damaged"):
        backups.make()
    work.project.restore()
    assert work.review(1).values == {"crest": "yes"}


def test_what_came_after_a_restored_backup_leaves_the_disk(work, home):
    work.do("note", 1, note="unique note")
    work.project.backups.make()
    work.add([as_file("later.png", photo(50))])
    later = work.case(13).image
    work.store.close()
    with work.project.database.path.open("r+b") as file:
        file.write(bytes(100))
    work.project.restore()
    assert not list(home.rglob(f"{later}*"))
    assert all(map(work.project.pictures.read, work.project.images.pictures()))
    work.do("delete", 1)
    assert b"unique" not in stored_bytes(home)


def test_backups_follow_changes_and_the_clock_even_when_it_is_set_back(work, monkeypatch):
    backups, clock = work.project.backups, time.time()

    def numbers_after(seconds, *, changed=True):
        nonlocal clock
        clock += seconds
        if changed:
            work.do("note", 1, note=str(clock))
        earlier = backups.latest()
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: clock)
            backups.make_if_due()
        if backups.latest() != earlier:
            os.utime(backups.latest(), (clock, clock))
        return sorted(int(path.name.split("-")[0]) for path in backups.folder.glob("*.gz"))

    assert numbers_after(0) == [1]
    assert numbers_after(INTERVAL - 5) == [1]
    assert numbers_after(10) == [1, 2]
    assert numbers_after(2 * INTERVAL, changed=False) == [1, 2]
    assert numbers_after(-365 * 24 * 3600) == [1, 2, 3]
    assert numbers_after(INTERVAL + 5) == [2, 3, 4]


def test_a_command_backs_up_what_it_has_changed(work, ecbm, tmp_path):
    photo(50).save(tmp_path / "new.png")
    ecbm("project", "add", "study", tmp_path / "new.png")
    assert b"new.png" in stored_bytes(work.project.backups.folder)


def test_a_form_is_backed_up_and_so_are_the_first_cases_straight_afterwards(store, first):
    work = Work.start(store, first, [])
    backups = work.project.backups
    backups.make_if_due()
    assert b"crest" in stored_bytes(backups.folder)
    work.add(photo_files(1))
    backups.make_if_due()
    assert b"photo1.png" in stored_bytes(backups.folder)


def test_a_restore_brings_back_a_case_in_place_of_a_later_one(work):
    work.answer(12, "crest", "yes")
    work.project.backups.make()
    work.add([as_file("later.png", photo(99))])
    with work.project.transaction():
        work.project.cases.delete(12)  # as when a mask's region is withdrawn
    assert work.predictions.matrix.numbers.tolist() == [*range(1, 12), 13]
    damage(work)
    work.project.restore()
    assert work.predictions.matrix.numbers.tolist() == [*range(1, 13)]


def test_a_record_that_is_damaged_while_open_takes_no_work_once_a_backup_finds_it(work):
    backups, path = work.project.backups, work.project.database.path
    work.answer(1, "crest", "yes")
    backups.make()
    os.utime(backups.latest(), (0, 0))
    work.answer(2, "crest", "yes")
    database = work.project.database
    page = database.value("SELECT rootpage FROM sqlite_master WHERE name = 'images'")
    size = database.value("PRAGMA page_size")
    database.forget_deleted()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    work.answer(3, "crest", "yes")  # its pages are sound, or in memory

    Backups(database).make_if_due()
    with pytest.raises(StorageError, match="damaged"):
        work.project.study.change(seed=2)
    work.project.restore()
    work.answer(2, "crest", "no")
    assert [work.review(case).values["crest"] for case in (1, 2)] == ["yes", "no"]
