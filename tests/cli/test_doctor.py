import json

import numpy as np

from ecbm_core import cli
from ecbm_core.cli import trials


def test_each_trial_runs_and_a_second_device_is_compared_with_the_cpu(ecbm, home, monkeypatch):
    monkeypatch.setattr("ecbm_core.networks.devices.present_devices", lambda: ("cpu", "cpu"))
    report = json.loads(ecbm("doctor", "--json"))
    assert report["installation"]["Chosen device"] == "cpu"
    assert [trial["passed"] for trial in report["trials"]] == [True] * 6
    assert all("0.0000 from the CPU's" in trial["detail"] for trial in report["trials"][3:])
    assert not home.exists()


def test_a_trial_that_fails_is_named_and_sets_the_status(monkeypatch, capsys):
    monkeypatch.setattr(trials, "_TRIALS", {"prediction": lambda model, birds: 1 / 0})
    assert cli.run(["doctor"]) == 1
    assert "FAILED  ZeroDivisionError" in capsys.readouterr().out


def test_a_device_whose_figures_differ_from_the_cpus_fails(monkeypatch):
    figures = iter([np.zeros(3), np.full(3, 0.5)])
    trial = {"prediction": lambda model, birds: trials._Result(next(figures), "quick")}
    monkeypatch.setattr(trials, "_TRIALS", trial)
    on_cpu, on_other = trials.run_trials(("cpu", "cpu"))
    assert (on_cpu.passed, on_other.passed) == (True, False)
    assert "0.5000 from the CPU's" in on_other.detail
