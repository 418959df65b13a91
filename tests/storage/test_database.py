import sqlite3
import threading

import pytest

from ecbm_core import StorageError
from ecbm_core.storage.database import connect, explained


def test_opening_a_new_database_waits_for_whoever_is_creating_it(tmp_path):
    other = sqlite3.connect(tmp_path / "new.sqlite", isolation_level=None, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.commit).start()
    assert connect(tmp_path / "new.sqlite").execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_an_old_sqlite_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(StorageError, match=r"needs SQLite 3\.35 or later.* has 3\.34\.1"):
        connect(tmp_path / "new.sqlite")


def test_commits_are_flushed_through_the_drives_cache(tmp_path):
    assert connect(tmp_path / "new.sqlite").execute("PRAGMA fullfsync").fetchone() == (1,)


def test_a_lock_is_blamed_on_the_other_writer(tmp_path):
    path = tmp_path / "new.sqlite"
    first, second = connect(path), connect(path)
    first.execute("BEGIN IMMEDIATE")
    second.execute("PRAGMA busy_timeout = 0")
    with pytest.raises(StorageError, match="Another program") as refusal, explained(path):
        second.execute("BEGIN IMMEDIATE")
    assert "disk" not in refusal.value.for_page
