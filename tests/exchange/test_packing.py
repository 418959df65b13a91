"""Moving a project to another home as one file."""

import io
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing

import numpy as np
import pytest

from ecbm_core import EcbmError
from ecbm_core.exchange import moving, packing
from ecbm_core.model import library
from ecbm_core.storage import archives
from ecbm_core.store.home import Store
from tests.support import processes
from tests.support.dicoms import dicom
from tests.support.projects import (
    Work,
    as_file,
    photo,
    photo_files,
    stored_bytes,
    stored_pictures,
    tiny_model,
)


def packed(work):
    file = io.BytesIO()
    packing.pack(work.project, file)
    return file.getvalue()


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Into another home, which is the home from then on."""
    with Store(tmp_path / "other") as store:

        def unpacked(content, name=None):
            monkeypatch.setenv("ECBM_HOME", str(store.folder))
            return Work(store, packing.unpack(store, io.BytesIO(content), name))

        unpacked.store = store
        yield unpacked


def test_everything_arrives_and_nothing_of_other_projects(work, first, unpack, home):
    Work.start(work.store, first, [as_file("secret.png", photo(70))], name="another")
    work.add([as_file("scan.dcm", dicom(np.asarray(photo(50)), "RGB", PixelSpacing=[0.1, 0.1]))])
    work.accept(1)
    work.answer(2, "crest", "yes")
    work.do("note", 2, note="A note")
    work.do("region", 3, box=(1, 1, 20, 20))
    latest = tiny_model(first.folder, seed=5)  # it replaces a model of the same name
    work.use(latest)
    exports = [work.records(layout) for layout in ("labels", "reviews")]
    content = packed(work)
    database = zipfile.ZipFile(io.BytesIO(content)).read("record.sqlite")
    assert b"secret" not in database
    assert str(home).encode() not in database
    moved = unpack(content)
    assert [moved.records(layout) for layout in ("labels", "reviews")] == exports
    assert moved.project.reviews.log(2) == work.project.reviews.log(2)
    assert moved.counts() == work.counts()
    assert moved.project.images.find(moved.case(13).image).pixel_size == (0.1, 0.1)
    assert stored_pictures(moved.store.folder) == set(work.project.images.pictures())
    assert library.load("first").version == latest.version
    assert library.load("first-2").version == first.version
    assert moved.do("undo", 2).what == "your note"
    moved.add([as_file("new.png", photo(51))])
    assert moved.case(15).name == "new.png"


def test_a_second_copy_needs_a_name_and_shares_the_models(work, unpack):
    content = packed(work)
    unpack(content)
    with pytest.raises(EcbmError, match="already a project named 'study'"):
        unpack(content)
    one, other = Work.open(unpack.store), unpack(content, "again")
    assert other.counts() == {"open": 12}
    assert len({work.project.id, one.project.id, other.project.id}) == 3
    image = one.case(1).image
    assert one.project.pictures.path(image).samefile(other.project.pictures.path(image))
    assert set(library.available()) - set(library.bundled()) == {"first"}


def test_a_missing_image_is_counted_and_its_case_is_packed(work, unpack):
    work.project.pictures.discard(work.case(1).image)
    assert packing.pack(work.project, io.BytesIO()) == 1
    moved = unpack(packed(work))
    assert moved.add(photo_files(1)).restored == 1


WRITE = """
import itertools
from ecbm_core import Project
project = Project.open("study")
for n in itertools.count():
    project.answer(n % 12 + 1, "crest", "yes", reviewer=f"reader {n}")
    if n == 0:
        print("writing", flush=True)
"""


def test_it_is_of_one_moment_while_another_process_writes(work, unpack):
    work.use(None)  # so that the other process needs no torch
    with processes.start(WRITE) as writer:
        try:
            assert writer.stdout.readline() == "writing\n"
            contents = [packed(work) for _ in range(4)]
            assert writer.poll() is None
        finally:
            writer.kill()
    for place, content in enumerate(contents):
        moved = unpack(content, f"copy {place}")
        for case in moved.project.cases:
            reviews = moved.project.reviews.of_case(case.number)
            logged = {entry.reviewer for entry in moved.project.reviews.log(case.number)}
            assert logged == {name for name, review in reviews.items() if review.answers}


def with_entry(content, ending, change):
    """The ZIP with each entry of this ending changed, or left out if the change gives None."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            entry = change(old.read(name)) if name.endswith(ending) else old.read(name)
            if entry is not None:
                new.writestr(name, entry)
    return file.getvalue()


def with_sql(content, sql):
    def change(record):
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(record)
            connection.execute(sql)
            return connection.serialize()

    return with_entry(content, ".sqlite", change)


def another_programs_database(version):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"CREATE TABLE projects (x); PRAGMA user_version = {version}")
        return connection.serialize()


def test_a_damaged_or_foreign_file_is_refused_and_leaves_nothing(work, first, unpack):
    content = packed(work)
    middle = len(content) // 2
    for bad, cause in [
        (b"", "not a ZIP"),
        (content[:middle], "not a ZIP"),
        (content[:middle] + bytes(99) + content[middle + 99 :], "damaged"),
        (library.pack(first), "not a packed project"),
        (with_entry(content, ".sqlite", lambda _: b""), "not a packed project"),
        (with_entry(content, ".sqlite", lambda _: b"text" * 999), "damaged"),
        (with_entry(content, ".sqlite", lambda old: old[:30_000]), "damaged"),
        (with_entry(content, ".sqlite", lambda _: another_programs_database(3)), "not a packed"),
        (with_entry(content, ".sqlite", lambda _: another_programs_database(4)), "Update ECBM"),
        (with_entry(content, "name.txt", lambda _: None), "damaged"),
        (with_sql(content, "UPDATE project SET form = '[1]'"), "damaged"),
        (with_sql(content, "DELETE FROM project"), "damaged"),
        (with_sql(content, "DELETE FROM images"), "damaged"),
        (with_sql(content, "DROP TABLE answers"), "damaged"),
        (with_sql(content, "UPDATE models SET is_learned = 1, folder = '../..'"), "damaged"),
        (with_entry(content, "energies.safetensors", lambda _: None), "damaged"),
    ]:
        with pytest.raises(EcbmError, match=cause):
            unpack(bad)
        assert unpack.store.projects() == {}
        left = [path.name for path in unpack.store.folder.rglob("*") if path.is_file()]
        assert set(left) <= {"reviews.sqlite", ".lock"}


def test_a_pack_holds_nothing_derived_and_no_backup(work):
    work.project.backups.make()
    names = zipfile.ZipFile(io.BytesIO(packed(work))).namelist()
    tops = {name.partition("/")[0] for name in names}
    assert tops == {"name.txt", "record.sqlite", "pictures", "library"}


def test_only_the_disk_limits_a_pack(work, unpack, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FILES", 3)
    monkeypatch.setattr(archives, "MAX_UNPACKED", 1000)
    content = packed(work)
    assert unpack(content).project.cases.count() == 12
    usage = shutil.disk_usage(unpack.store.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(EcbmError, match="is full"):
        unpack(content, "again")


def test_a_killed_unpack_leaves_nothing(work, home, tmp_path):
    (tmp_path / "study.ecbm").write_bytes(packed(work))
    work.store.delete(work.project)
    code = """
import pathlib
from ecbm_core.exchange import packing
kill_after(packing, "_assemble")
packing.unpack(packing.Store(), pathlib.Path(sys.argv[1]))
"""
    processes.run_until_killed(code, tmp_path / "study.ecbm")
    with Store() as store:
        assert store.projects() == {}
    assert b"photo1.png" not in stored_bytes(home)


def test_a_large_project_is_moved_by_another_process(work, tmp_path, monkeypatch):
    monkeypatch.setattr(moving, "_FEW_CASES", 0)
    monkeypatch.setattr(moving, "_FEW_BYTES", 0)
    monkeypatch.setattr(moving, "_FEW_SECONDS", 0)
    with (tmp_path / "study.ecbm").open("w+b") as file:
        moving.pack(work.project, file)
        with pytest.raises(EcbmError, match="already a project named 'study'"):
            moving.unpack(work.store, file, None)
        running = set(threading.enumerate())
        with Store(empty_trash=moving.empty_trash) as store:
            store.delete(store.get("study"))
        (remover,) = set(threading.enumerate()) - running
        remover.join()
        assert not list(store.folder.rglob("pictures"))
        assert moving.unpack(work.store, file, None).cases.count() == 12
