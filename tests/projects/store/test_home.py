"""A damaged record, its backups, and deleting for good."""

import pytest

from ecbm_core import DataError, StorageError
from ecbm_core.store.home import Store
from tests.support import processes
from tests.support.projects import (
    Work,
    as_file,
    csv_rows,
    photo,
    photo_files,
    stored_bytes,
    stored_pictures,
)

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "overwritten": lambda path: path.write_bytes(b"something else" * 999),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
}


def test_a_later_format_is_refused(store):
    store.database.run("PRAGMA user_version = 3")
    with pytest.raises(StorageError, match="Update ECBM"):
        Store()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_record_is_an_error_and_its_backup_comes_back(work, ecbm, damage, tmp_path):
    work.answer(1, "crest", "yes")
    work.store.back_up_if_due()
    assert "not damaged" in ecbm("project", "restore", fails=True)
    work.store.close()
    DAMAGE[damage](work.store.path)
    out = tmp_path / "labels.csv"
    assert "ecbm project restore" in ecbm("project", "export", "study", "--out", out, fails=True)
    assert not out.exists()
    assert ecbm("project", "restore").startswith("Restored the backup of ")
    with Store() as store:
        Work.open(store).answer(1, "bill", "hook")
    ecbm("project", "export", "study", "--out", out)
    rows = csv_rows(out.read_bytes())
    assert (rows[0]["crest"], rows[0]["bill"]) == ("yes", "hook")
    assert [row["class_source"] for row in rows] == ["model"] * 12


def test_a_lost_record_without_a_backup_says_so(work, ecbm):
    work.store.close()
    work.store.path.write_bytes(b"")
    assert "There is no backup" in ecbm("project", "list", fails=True)
    assert "There is no backup" in ecbm("project", "restore", fails=True)


@pytest.fixture
def private(work):
    """Case 13, of which everything has the word `unique` in it, and is in a backup."""
    work.add([as_file("unique-name.png", photo(50))])
    work.do("note", 13, "unique reviewer", note="unique note")
    work.do("region", 13, box=(0, 0, 9, 9))
    work.project.pictures.thumbnail(work.case(13).image, (0, 0, 9, 9))
    work.store.backups.make()
    return work.case(13)


def assert_is_gone(case, home):
    assert b"unique" not in stored_bytes(home)
    assert case.image.encode() not in stored_bytes(home)
    assert not list(home.rglob(f"{case.image}*"))


def test_deleting_cases_is_for_good(work, private, home):
    work.do("delete", [13, 14])
    assert_is_gone(private, home)
    assert work.counts() == {"open": 12}
    with pytest.raises(DataError, match="deleted"):
        work.do("flag", 13)


def test_deleting_a_project_is_for_good_and_spares_what_another_holds(work, private, first, home):
    other = Work.start(work.store, first, photo_files(2), name="other")
    work.store.delete(work.project)
    assert_is_gone(private, home)
    assert stored_pictures(home) == {case.image for case in other.project.cases}


@pytest.mark.parametrize(
    "killed",
    [
        "kill_after(backups, 'copy_out'); store.backups.make()",
        "kill_after(copies, 'copy_out'); packing.pack(store, store.get('study'), io.BytesIO())",
    ],
)
def test_deleting_clears_what_a_killed_process_left(work, private, home, killed):
    processes.run_until_killed(f"""
import io
from ecbm_core.exchange import packing
from ecbm_core.store import backups, copies, home
store = home.Store()
{killed}
""")
    work.do("delete", [13, 14])
    assert_is_gone(private, home)


def test_a_damaged_backup_does_not_stand_in_the_way_of_deleting(work, private, home):
    work.store.backups.latest().write_bytes(b"unique, and no database" * 99)
    work.do("delete", [13, 14])
    assert_is_gone(private, home)
