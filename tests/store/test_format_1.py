"""What release 93dffc2 stored must keep opening. Never regenerate these fixtures."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import ecbm_core
from ecbm_core.explain import heatmaps
from ecbm_core.model import library
from ecbm_core.predictions import models
from ecbm_core.records.questions import CLASS
from ecbm_core.store.home import Store
from tests.support import processes
from tests.support.projects import (
    FIXTURES,
    TINY_MODEL,
    Work,
    as_file,
    assert_holds,
    photo,
    stored_bytes,
    values_of,
)

QUEUES = FIXTURES / "format-1-queues"
EXPECTED = json.loads((QUEUES / "expected.json").read_text("utf-8"))
PROJECTS = {"first": "first", "second": "second", "gone": "gone", "folder": "first-2"}  # by queue
LOGGED = "reviewer at model_version action concept value predicted predicted_probability"


def reviews_in(export):
    """Format 1 also exported untouched and skipped cases, and named models otherwise."""
    rows = [row for row in export if row["reviewer"] and row["review_status"] != "skipped"]
    return [{name: row[name] for name in row if name != "model_version"} for row in rows]


REVIEWS = {queue: reviews_in(rows) for queue, rows in EXPECTED["exports"].items()}


def log_of(work, case):
    entries = work.project.reviews.log(case)
    return [{name: getattr(entry, name) for name in LOGGED.split()} for entry in entries]


def dump_of(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("PRAGMA user_version").fetchone(), list(connection.iterdump())


def test_format_1_opens_whole(home):
    shutil.copytree(FIXTURES / "format-1" / "home", home)
    expected = json.loads((FIXTURES / "format-1" / "expected.json").read_text("utf-8"))
    with Store() as store:
        work = Work.open(store, "closed-form")
        assert log_of(work, 1) == expected["log"]
        assert_holds(work.records("reviews"), reviews_in(expected["export"]))
        review = work.review(1, "first")
        assert review.values == {"crest": "yes", "grade": None, CLASS: "warbler"}
        assert (review.note, review.crop) == ("A note", (4, 4, 40, 40))
        assert review.acceptance
        work.do("withdraw", 1, "first")
        assert work.review(1, "first").acceptance is None
        image = work.project.pictures.path(work.case(3).image)
    for name, classes in expected["classes"].items():
        model = ecbm_core.load(name)
        post = model.observe(image).posterior({"crest": "yes"})
        assert post.classes == pytest.approx(classes, abs=0.01)
        assert heatmaps.class_concept(model.tables("labels")).values.shape == (4, 5)
        assert model.manifest.reports["test"].curves


@pytest.fixture
def old_home(home, tmp_path):
    """Its README says what is in it. The folder model is moved to `elsewhere/first`."""
    folder_model = (tmp_path / "elsewhere" / "first").resolve()
    shutil.copytree(QUEUES / "home", home)
    shutil.copytree(QUEUES / "folder-model", folder_model)
    for model in (folder_model, *(home / "models").iterdir()):
        shutil.copy(TINY_MODEL / "backbone.safetensors", model)
    with closing(sqlite3.connect(home / "reviews.sqlite")) as connection, connection:
        connection.execute("UPDATE cases SET queue = ? WHERE queue LIKE '/%'", [str(folder_model)])
    return home


def peoples_part(record):
    """Of an exported review: all that no model may change."""
    class_cell = {"value": record["class"], "source": record["class_source"]}
    cells = {"class": class_cell} | record["concepts"]
    kept = ("image", "image_id", "reviewer", "review_time", "review_status", "review_crop", "note")
    return {name: record[name] for name in kept} | {
        "confirmed": {
            q: cell["value"] for q, cell in cells.items() if cell["source"] == "confirmed"
        },
        "cant_tell": [q for q, cell in cells.items() if cell["source"] == "cant_tell"],
    }


def assert_is_whole(store):
    assert set(store.projects()) == set(PROJECTS.values())
    logs = {}
    for name in PROJECTS.values():
        work = Work.open(store, name)
        logs |= {str(case.number): log_of(work, case.number) for case in work.project.cases}
        assert work.project.database.is_sound()
        assert work.project.database.run("PRAGMA foreign_key_check") == []
        assert all(map(work.project.pictures.read, work.project.images.pictures()))
    assert len(logs) == 18
    assert {case: log for case, log in logs.items() if log} == EXPECTED["logs"]


def test_every_queue_becomes_a_project_with_all_that_people_said(old_home):
    expected = {queue: list(map(peoples_part, rows)) for queue, rows in REVIEWS.items()}
    # The release logged these answers, and left them out of its export.
    left_out = {"photo07.png": {"class": "wren", "bill": "hook"}, "photo08.png": {"tail": "short"}}
    for row in expected["second"]:
        if row["reviewer"] == "ann":
            row["confirmed"] |= left_out.get(row["image"], {})
    with Store() as store:
        assert_is_whole(store)
        assert Work.open(store, "second").review(4).skipped
        for queue, name in PROJECTS.items():
            records = Work.open(store, name).records("reviews")
            assert list(map(peoples_part, records)) == expected[queue]


def test_a_queue_whose_model_has_not_changed_exports_just_as_it_did(old_home, tmp_path):
    with Store() as store:
        for queue in ("first", "folder"):
            assert_holds(Work.open(store, PROJECTS[queue]).records("reviews"), REVIEWS[queue])
        assert models.named_after(store, tmp_path / "elsewhere" / "first").name == "first-2"


@pytest.mark.parametrize("queue", ["second", "gone"])
def test_accepted_values_stay_but_for_those_that_a_later_model_overwrote(old_home, queue):
    with Store() as store:
        work = Work.open(store, queue)
        numbers = {case.name: case.number for case in work.project.cases}
        for old in REVIEWS[queue]:
            review = work.review(numbers[old["image"]], old["reviewer"])
            assert bool(review.acceptance) == old["review_status"].endswith("accepted")
            if old["note"] == "Written under the second model":
                assert review.acceptance.labels == {}
            elif review.acceptance:
                shown = {name: cell["value"] for name, cell in old["concepts"].items()}
                stood = values_of(review.acceptance.labels) | review.values
                assert stood == shown | {CLASS: old["class"]}


def test_a_moved_queue_has_both_models_in_its_history(old_home):
    with Store() as store:
        work = Work.open(store, "second")
        latest, earlier = work.project.history.entries()
        assert (latest.name, earlier.name) == ("second", "first")
        assert latest.at >= earlier.at
        library.delete("second")
        assert work.predictions.model.name == "first"


def test_work_goes_on_and_no_old_link_leads_to_a_new_case(old_home):
    with Store() as store:
        work = Work.open(store, "gone")
        work.answer(16, "class", "elm")
        work.add([as_file("new.png", photo(99))])
        assert [case.number for case in work.project.cases] == [13, 14, 15, 16, 20]
        assert work.labels(16)[CLASS].value == "elm"


def test_the_old_files_are_kept_exactly_until_something_is_deleted(old_home):
    before = dump_of(old_home / "reviews.sqlite")
    with Store() as store:
        assert dump_of(next(old_home.glob("before-upgrade/*/reviews.sqlite"))) == before
        assert b"Only in the first queue" in stored_bytes(old_home / "before-upgrade")
        Work.open(store, "first").do("delete", 11)
        assert b"Only in the first queue" not in stored_bytes(old_home)
        store.delete(store.get("gone"))
        assert b"lobed" not in stored_bytes(old_home)


def test_an_upgrade_that_is_killed_between_the_formats_starts_again(old_home):
    processes.run_until_killed("""
from ecbm_core.store import home, migrations
kill_after(migrations.format_1, "migrate")
home.Store()
""")
    with Store() as store:
        assert_is_whole(store)
