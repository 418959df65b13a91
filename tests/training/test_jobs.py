"""Background runs. Most tests start a stand-in for `ecbm train`, which needs no time to load."""

import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

import ecbm_core
from ecbm_core import ModelError, Project
from ecbm_core.progress import Step
from ecbm_core.training import jobs

# It writes its arguments as its progress, and then does what the first one says.
STAND_IN = """
import json, pathlib, subprocess, sys, time

_, _, _, progress_file, action, *arguments = sys.argv
report = {"stage": "Finished" if action == "finish" else "Training", "arguments": arguments}
print("Note: 3 images.", file=sys.stderr, flush=True)
if action == "fail":
    print("A library's warning", "Error: No good.", sep="\\n", file=sys.stderr)
if action == "crash":
    raise MemoryError
if action == "wait":
    report["child"] = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid
pathlib.Path(progress_file).write_text(json.dumps(report))
if action == "wait":
    time.sleep(60)
"""


@pytest.fixture(autouse=True)
def no_job_outlives_its_test(home):
    yield
    for job in jobs.all_jobs():
        job.cancel()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """`python -m ecbm_core` looks in the working folder first."""
    package = tmp_path / "stand-in" / "ecbm_core"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(STAND_IN)
    monkeypatch.setattr(jobs, "product_root", lambda: package.parent)


def wait_until(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_waiting(name):
    job = jobs.start(name, ["wait"])
    wait_until(lambda: job.progress)
    return job


def run_to_the_end(name, arguments, **options):
    job = jobs.start(name, arguments, **options)
    wait_until(lambda: job.status != "running")
    return job


def record_of(job):
    return json.loads((job.folder / "job.json").read_text())


def test_a_real_run_reports_its_epochs_and_saves_a_model(table):
    job = jobs.start("m", [*map(str, table), "--out=m", "--epochs=2", "--hidden=8"])
    wait_until(lambda: job.status != "running", seconds=300)
    assert job.status == "finished", job.messages
    assert [figures["epoch"] for figures in job.progress["curve"]] == [1, 2]
    assert ecbm_core.load("m").manifest.training["epochs"] == 2


@pytest.mark.parametrize(
    ("action", "status"),
    [("finish", "finished"), ("fail", "failed"), ("crash", "failed"), ("exit", "stopped")],
)
def test_the_status_says_how_a_run_ended(stand_in, action, status):
    assert run_to_the_end("m", [action]).status == status


def test_messages_are_the_notes_and_the_errors(stand_in):
    assert run_to_the_end("m", ["fail"]).messages == ["Note: 3 images.", "Error: No good."]


def test_a_crash_gets_a_sentence_in_place_of_its_traceback(stand_in):
    note, error = run_to_the_end("m", ["crash"]).messages
    assert note == "Note: 3 images."
    assert error.startswith("Error: Training stopped on an unexpected error")


def test_a_deleted_projects_runs_go_with_it(stand_in, store):
    Project.create("gone", allow_empty=True)
    run_to_the_end("m", ["finish"], project=store.get("gone").id)
    other = run_to_the_end("other", ["finish"], project=7)
    store.delete(store.get("gone"))
    assert jobs.all_jobs() == [other]


def test_a_models_finished_runs_are_dismissed(stand_in):
    assert run_to_the_end("m", ["finish"], project=7).project == 7
    other = run_to_the_end("other", ["finish"])
    jobs.dismiss_finished("m")
    assert jobs.all_jobs() == [other]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no sessions")
def test_a_run_is_detached_from_the_server(stand_in):
    assert os.getsid(record_of(start_waiting("m"))["pid"]) != os.getsid(0)


def test_cancelling_ends_the_children_too_and_the_run_can_resume(stand_in):
    job = start_waiting("m")
    assert job.status == "running"
    child = psutil.Process(job.progress["child"])
    (seen_by_another_server,) = jobs.all_jobs()
    seen_by_another_server.cancel()
    assert job.status == "stopped"
    wait_until(lambda: has_ended(child))

    job.run()
    assert job.status == "running"
    wait_until(lambda: job.progress.get("child") not in (None, child.pid))
    assert job.messages == ["Note: 3 images."]  # of this attempt only


def test_another_process_with_the_same_id_is_left_alone(stand_in):
    job = run_to_the_end("m", ["exit"])
    other = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    try:
        record = record_of(job) | {"pid": other.pid, "born": time.time() - 3600}
        (job.folder / "job.json").write_text(json.dumps(record))
        assert job.status == "stopped"
        job.cancel()
        assert other.poll() is None
    finally:
        other.kill()
        other.wait()


def test_a_name_is_taken_while_its_run_is_going(stand_in):
    job = start_waiting("m")
    with pytest.raises(ModelError, match="being trained already"):
        jobs.check_name("m")
    with pytest.raises(ModelError, match="being trained already"):
        job.run()
    assert jobs.check_name("other").name == "other"
    job.cancel()
    assert jobs.check_name("m").name == "m"


def test_a_run_never_replaces_a_model(stand_in, home):
    job = run_to_the_end("m", ["exit"])
    (home / "models" / "m").mkdir(parents=True)
    with pytest.raises(ModelError, match="already a model"):
        job.run()


def test_dismissing_ends_a_run_and_removes_its_folder(stand_in):
    job = start_waiting("m")
    process = psutil.Process(record_of(job)["pid"])
    job.dismiss()
    assert has_ended(process)
    assert not job.folder.exists()


def test_jobs_are_listed_newest_first(home):
    for folder, name in (("20250101-090000-ffffff", "old"), ("20250102-090000-000000", "new")):
        (home / "jobs" / folder).mkdir(parents=True)
        (home / "jobs" / folder / "job.json").write_text(json.dumps({"name": name}))
    assert [job.name for job in jobs.all_jobs()] == ["new", "old"]


def test_a_damaged_job_is_stopped(tmp_path):
    (tmp_path / "job.json").write_text('{"name": ')
    job = jobs.Job(tmp_path)
    assert job.status == "stopped"
    assert job.progress == {}
    assert job.messages == []


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Report a step at a time in seconds; returns what a job then shows."""
    progress = jobs.ProgressFile(tmp_path / "progress.json")

    def report(step, *, at):
        monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: at))
        progress(step)
        return jobs.Job(tmp_path).progress

    return report


def test_the_time_left_follows_the_pace_of_the_present_stage(report):
    report(Step("Reading images", 0, 10), at=100)
    assert report(Step("Training", 40, 100), at=200)["seconds_left"] is None  # a resumed run
    assert report(Step("Training", 50, 100), at=220)["seconds_left"] == 100
    assert report(Step("Training", 0, 10), at=300)["seconds_left"] is None  # it starts over
    assert report(Step("Training", 5, 10), at=305)["seconds_left"] == 5


def test_quick_steps_are_skipped_but_never_a_stage_or_an_epoch(report):
    report(Step("Training", 0, 9), at=100)
    assert report(Step("Training", 1, 9), at=100.1)["done"] == 0
    assert report(Step("Training", 2, 9), at=101)["done"] == 2
    assert report(Step("Training", 3, 9, {"epoch": 1}), at=101.1)["curve"] == [{"epoch": 1}]
    last = report(Step("Finished", 1), at=101.2)
    assert last["stage"] == "Finished"
    assert last["curve"] == [{"epoch": 1}]
