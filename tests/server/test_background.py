"""The worker that predicts and learns for open projects, and what the pages are told of it."""

import threading
import time
from itertools import islice
from types import SimpleNamespace

from ecbm_core import Project
from ecbm_core.errors import ModelError
from ecbm_core.model import finding
from ecbm_core.predictions import models
from ecbm_core.server import background
from ecbm_core.server.service import service
from tests.support.projects import photo_files


def work_until_idle():
    while service.background.work():
        pass


def test_a_damaged_learned_model_is_reported_and_learned_again(tab, project):
    project.learning.change(is_offline=True)
    Project(project).add_files(photo_files(10))
    for case in range(1, 13):
        tab.act("answer", case, question="crest", value=("no", "yes")[case % 2])
    assert tab.ask("/state")["problem"] == ""
    work_until_idle()
    learned = models.current(project)
    (learned.folder / "energies.safetensors").write_bytes(b"torn")

    finding._versions.cache_clear()  # as after a restart
    service.background = background.Background(service.store)
    assert "damaged or missing" in tab.ask("/state")["problem"]
    work_until_idle()
    state = tab.ask("/state")
    assert (state["problem"], state["waiting"]) == ("", 0)
    assert state["model"]["version"] == learned.version


def test_the_pages_are_told_why_the_worker_cannot_predict_or_learn(helped_tab, monkeypatch):
    def fail(*_, **__):
        raise ModelError("It is out of order.")

    monkeypatch.setattr(background.Predictions, "refresh", fail)
    monkeypatch.setattr(background.Background, "_refit_if_due", fail)
    helped_tab.act("answer", question="crest", value="yes")
    helped_tab.ask("/state")
    work_until_idle()
    assert helped_tab.ask("/state")["problem"] == "The model can't run. It is out of order."
    assert helped_tab.ask("/progress")["advice"] == "The model can't learn now. It is out of order."


def test_a_project_that_was_left_is_looked_at_seldom_but_its_work_is_finished(
    helped_tab, helped_project, monkeypatch
):
    helped_tab.ask("/state")
    work_until_idle()
    now = time.monotonic()
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(background, "time", clock)
    monkeypatch.setattr(background.Background, "_give_way", lambda *_: None)
    photos = iter(photo_files(12))

    def waiting_after(seconds, new_cases=0):
        nonlocal now
        now += seconds
        Project(helped_project).add_files(list(islice(photos, new_cases)))
        work_until_idle()
        return background.Predictions(helped_project).waiting()

    assert waiting_after(40, new_cases=10) == 10
    assert waiting_after(40) == 0  # more than one step's worth
    assert waiting_after(1, new_cases=2) == 2
    helped_tab.ask("/state")
    assert waiting_after(1) == 0


def test_every_thread_that_was_started_ends_when_stopped():
    before = set(threading.enumerate())
    service.background.start()
    (first,) = set(threading.enumerate()) - before
    service.background.stop()
    service.background.start()
    first.join(30)
    (second,) = set(threading.enumerate()) - before
    service.background.stop()
    second.join(30)
    assert not second.is_alive()
