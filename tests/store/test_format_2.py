"""What was stored or packed in format 2 must keep opening. Never regenerate these fixtures."""

import ast
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest

from ecbm_core import StorageError
from ecbm_core.exchange import packing
from ecbm_core.forms import question_edits
from ecbm_core.store.home import Store
from ecbm_core.store.migrations import format_1, format_2
from tests.support import processes
from tests.support.projects import (
    FIXTURES,
    TINY_MODEL,
    Work,
    as_file,
    assert_holds,
    photo,
    stored_bytes,
)

FORMAT_2 = FIXTURES / "format-2"
EXPECTED = json.loads((FORMAT_2 / "expected.json").read_text("utf-8"))
PROJECTS = FIXTURES / "format-2-projects"
EXPORTED = json.loads((PROJECTS / "expected.json").read_text("utf-8"))


def as_a_home(home):
    model = home / "models" / "first"
    shutil.copytree(FORMAT_2 / "home", home)
    shutil.copytree(FIXTURES / "format-1-queues" / "home" / "models" / "first", model)
    shutil.copy(TINY_MODEL / "backbone.safetensors", model)


def as_a_packed_file(home):
    with Store(home) as store:
        packing.unpack(store, FORMAT_2 / "study.ecbm")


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
        logged = [entry | {"change": ANY} for entry in EXPECTED["log"]]  # which now holds ids
        assert_holds(map(vars, work.project.reviews.log(4)), logged)
        images = work.project.images
        assert all(map(work.project.pictures.read, images.pictures()))
        assert images.find(work.case(1).image).pixel_size == (0.07, 0.07)
        assert len(images.masks(work.case(2).image)) == 1
        assert work.review(1).answers["crest"].seconds == 2.5
        assert work.do("redo", 4).what == "your note"
        work.do("note", 5, "bob", note="Sent again", key="sent once")
        assert work.review(5, "bob").note == "A drawn region"


@pytest.fixture
def old_home(home):
    """Its README says what is in it."""
    shutil.copytree(PROJECTS / "home", home)
    for manifest in list(home.rglob("manifest.json")):
        shutil.copy(TINY_MODEL / "backbone.safetensors", manifest.parent)
    return home


@pytest.fixture
def upgraded(old_home):
    with Store() as store:
        yield store


def assert_is_as_exported(work, expected):
    assert work.predictions.model.version == expected["model"]
    assert work.predictions.waiting() == 0
    assert work.counts() == expected["counts"]
    for layout in ("labels", "reviews"):
        assert_holds(work.records(layout), expected[layout], retired=[("eye", "red")])
    assert list(map(list, work.project.curve())) == expected["curve"]
    assert all(map(work.project.pictures.read, work.project.images.pictures()))
    form = work.project.record().questions
    held = [
        vars(hold)
        | {"question": form.question_by_id[hold.question].name}
        | {"predicted": form.value_names[hold.predicted or 0]}
        for hold in work.project.holds.questions()
    ]
    assert_holds(held, expected["holds"])


def assert_is_whole(store):
    ids = {name: project.id for name, project in store.projects().items()}
    assert ids == {name: expected["id"] for name, expected in EXPORTED.items()}
    for name, expected in EXPORTED.items():
        assert_is_as_exported(Work.open(store, name), expected)
    left = {path.name for path in store.folder.iterdir()} - {"cache"}
    assert left == {"before-upgrade", "models", "projects", "reviews.sqlite"}


def test_every_project_exports_what_it_did(upgraded):
    assert_is_whole(upgraded)


def test_a_pack_keeps_its_learned_model(store):
    project = packing.unpack(store, PROJECTS / "learned.ecbm")
    assert_is_as_exported(Work(store, project), EXPORTED["learned"])
    assert not (store.folder / "models").exists()


def test_undo_and_redo_go_on_under_the_new_names(upgraded):
    work = Work.open(upgraded, "edited")
    for _ in range(3):
        work.do("undo", 1)
    assert work.review(1).values == {"bill": "cone"}
    assert work.review(1).answers["bill"].given_as == ("bill", "needle")
    work.do("redo", 1)
    assert work.review(1).values == {"bill": "hooked"}
    work.do("redo", 4)
    assert work.review(4).values == {"": "jay", "tail": "long"}
    accepted = work.review(5).acceptance
    work.do("undo", 5)
    assert work.review(5).acceptance is None
    work.do("redo", 5)
    assert work.review(5).acceptance == accepted


def test_merges_can_be_undone(upgraded):
    work = Work.open(upgraded, "edited")
    for fields in ({"name": "beak"}, {"value": "cone", "name": "needle"}):
        edit = question_edits.Edit(kind="unmerge", question="bill", **fields)
        question_edits.apply(work.project, edit)
    assert work.review(3).values == {"beak": "conical", "bill": "needle", "head tuft": "yes"}
    (example,) = work.project.record().questions.by_name["bill"].values[1].examples
    assert work.project.examples.picture(example).startswith(b"\xff\xd8")


def test_work_goes_on(upgraded):
    work = Work.open(upgraded, "edited")
    work.do("note", 7, note="Sent again", key="sent once")
    assert work.review(7).note == "A note"
    work.add([as_file("late.png", photo(21))])
    assert work.case(12).name == "late.png"
    study = upgraded.get("study")
    assert study.needed_questions(study.record().questions) == {"", "crest"}
    image = work.case(1).image
    assert study.pictures.path(image).samefile(work.project.pictures.path(image))


def test_waiting_masks_move_into_their_project(old_home):
    folder = old_home / "waiting-masks" / str(EXPORTED["edited"]["id"])
    folder.mkdir(parents=True)
    (folder / "key.json").write_text(json.dumps({"name": "late_mask.png", "picture": "0" * 64}))
    with Store() as store:
        assert [mask.name for mask in store.get("edited").waiting_masks.listed()] == [
            "late_mask.png"
        ]


def test_the_old_files_go_after_a_month(upgraded, old_home):
    os.utime(old_home / "before-upgrade", (0, 0))
    Store().close()
    assert not list(old_home.rglob("images"))


def test_a_stored_name_that_the_form_lacks_is_kept(old_home):
    with closing(sqlite3.connect(old_home / "reviews.sqlite")) as old, old:
        old.execute("UPDATE answers SET value = 'grey' WHERE question = 'eye'")
        old.execute("UPDATE answers SET question = 'leg' WHERE question = 'tail' AND value ISNULL")
    with Store() as store:
        work = Work.open(store, "edited")
        assert (work.review(2).values["eye"], work.review(1).values["leg"]) == ("grey", None)
        assert len(work.records("labels")) == len(EXPORTED["edited"]["labels"])


def test_a_disk_without_hard_links_gets_copies(old_home, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    with Store() as store:
        assert_is_whole(store)


def test_an_earlier_release_refuses_the_home_and_can_write_no_more(old_home):
    with closing(sqlite3.connect(old_home / "reviews.sqlite")) as running:
        running.execute("SELECT * FROM cases").fetchall()
        Store().close()
        with pytest.raises(sqlite3.DatabaseError):
            running.execute("SELECT * FROM cases")
    with closing(sqlite3.connect(old_home / "reviews.sqlite")) as started:
        assert started.execute("PRAGMA user_version").fetchone() == (3,)


def test_going_back_and_upgrading_again_loses_neither_copy(old_home):
    Store().close()
    for path in old_home.glob("before-upgrade/*/*"):
        path.replace(old_home / path.name)
    with Store() as store:
        assert set(store.projects()) == {name + end for name in EXPORTED for end in ("", "-2")}
        assert_is_as_exported(Work.open(store, "learned-2"), EXPORTED["learned"])


UPGRADE = """
import pathlib
from ecbm_core.store import home
from ecbm_core.store.migrations import format_2, runner
{}
home.Store().close()
"""


def test_an_upgrade_that_is_killed_again_and_again_ends_whole(old_home):
    for moment in (
        "format_2, '_copy_pictures', 2",
        "format_2, 'migrate_home'",
        "runner, '_build'",
        "pathlib.Path, 'rename', 2",
        "pathlib.Path, 'rename', 2",
    ):
        processes.run_until_killed(UPGRADE.format(f"kill_after({moment})"))
    with Store() as store:
        assert_is_whole(store)


def test_two_processes_at_once_upgrade_once(old_home):
    processes.run_twice_at_once(UPGRADE.format("wait_for_the_others()"))
    with Store() as store:
        assert_is_whole(store)


def test_a_failed_upgrade_changes_nothing(old_home, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="is full"):
        patch.setattr(format_2, "_write", fill_the_disk)
        Store()
    with Store() as store:
        assert_is_whole(store)


@pytest.mark.parametrize("kept", [0, 100_000])
def test_a_damaged_database_is_restored_from_its_old_backups(old_home, ecbm, kept):
    database, backups = old_home / "reviews.sqlite", old_home / "backups"
    backups.mkdir()
    shutil.copy(database, backups / "reviews-1.sqlite")
    os.truncate(database, kept)
    shutil.copy(database, backups / "reviews-2.sqlite")
    assert "ecbm project restore" in ecbm("project", "list", fails=True)
    assert ecbm("project", "restore").startswith("Restored the backup of ")
    with Store() as store:
        assert_is_whole(store)
        store.delete(store.get("edited"))
    assert b"Plain at full size" not in stored_bytes(old_home)


def test_the_migrations_write_the_tables_of_a_new_project(upgraded, first):
    def tables_of(project):
        sql = "SELECT type, name, tbl_name FROM sqlite_master"
        run = project.database.run
        return {
            tuple(row): [
                list(map(tuple, run(f"PRAGMA {pragma}({row['name']})")))
                for pragma in ("table_info", "foreign_key_list", "index_info")
            ]
            for row in run(sql)
        }

    assert tables_of(upgraded.get("study")) == tables_of(
        Work.start(upgraded, first, [], "new").project
    )


@pytest.mark.parametrize("migration", [format_1, format_2])
def test_a_migration_imports_nothing_that_may_change(migration):
    tree = ast.parse(Path(migration.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [text for text in map(ast.unparse, imports) if "ecbm_core" in text] == []


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_learned_model_is_packed_and_a_damaged_one_does_not_spoil_the_pack(upgraded, is_damaged):
    project, file = upgraded.get("learned"), io.BytesIO()
    if is_damaged:
        next(project.folder.glob("models/*/*/energies.safetensors")).unlink()
    packing.pack(project, file)
    upgraded.delete(project)
    moved = Work(upgraded, packing.unpack(upgraded, file))
    version = moved.predictions.model and moved.predictions.model.version
    assert version == (None if is_damaged else EXPORTED["learned"]["model"])
    assert list(map(list, moved.project.curve())) == EXPORTED["learned"]["curve"]
