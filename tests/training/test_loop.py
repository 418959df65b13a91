"""A run gives the same model however it is interrupted or spread over processes."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ecbm_core
from ecbm_core.model.folder import ENERGIES, read_arrays
from ecbm_core.progress import Step
from ecbm_core.training import launch
from ecbm_core.training.jobs import ProgressFile
from tests.support.browser import free_port
from tests.support.commands import TINY, ecbm_process

SLOW_ECBM = """
import sys
import time

from ecbm_core import cli
from ecbm_core.training import loop

def slow_rate(done, rate=loop._rate):
    time.sleep(0.05)
    return rate(done)

loop._rate = slow_rate
loop._CHECKPOINT_SECONDS = 0
cli.run(sys.argv[1:])
"""


def weights_of(name):
    return read_arrays(ecbm_core.load(name).folder, ENERGIES)


def test_a_killed_run_resumes_to_the_same_model(ecbm, table, home):
    arguments = ["train", *table, "--epochs=40", "--hidden=8"]
    ecbm(*arguments, "--out", "whole")
    process = subprocess.Popen([sys.executable, "-c", SLOW_ECBM, *arguments, "--out", "resumed"])
    while not list(home.glob("cache/checkpoints/[!.]*.pt")):
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert [path.name for path in (home / "models").iterdir()] == ["whole"]
    assert "Resuming" in ecbm_process(*arguments, "--out", "resumed").stderr
    assert ecbm_core.load("resumed").version == ecbm_core.load("whole").version


def on_two_nodes(*arguments):
    """Under torchrun, which alone says how many processes there are. Returns what they print."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={rank}", "-m", "ecbm_core", *map(str, arguments)],
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in (0, 1)
    ]
    printed = "".join(node.communicate(timeout=300)[0] for node in nodes)
    assert [node.returncode for node in nodes] == [0, 0]
    return printed


def test_two_processes_or_two_nodes_train_the_same_model_as_one(ecbm, birds):
    arguments = ["train", birds, *TINY, "--epochs=4", "--dropout=0", "--batch-size=16"]
    result = ecbm_process(*arguments, "--out", "two", "--devices", 2)
    assert result.stdout.count("Saved") == 1, result.stderr
    assert on_two_nodes(*arguments, "--out", "nodes").count("Saved") == 1
    ecbm(*arguments, "--out", "one")
    one = weights_of("one")
    assert np.abs(one["head.weight"]).max() > 1e-3
    for several in map(weights_of, ("two", "nodes")):
        for name in one:
            np.testing.assert_allclose(several[name], one[name], atol=2e-3, err_msg=name)


def test_slurm_says_how_many_processes_there_are(monkeypatch):
    for name, value in {"NTASKS": 8, "NNODES": 2, "NTASKS_PER_NODE": 4, "JOB_NAME": "a"}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert launch.launched_layout() == launch.ProcessLayout(devices=4, nodes=2)
    with pytest.raises(ecbm_core.EcbmError, match="Leave out --devices"):
        launch.start_fabric(devices=2)


def test_a_progress_file_that_is_being_read_does_not_end_the_run(tmp_path, monkeypatch):
    refusals = [PermissionError(13, "in use")] * 3
    replace = Path.replace

    def replace_as_on_windows(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    progress = ProgressFile(tmp_path / "progress.json")
    progress(Step("Training"))
    progress(Step("Finished"))
    assert "Finished" in (tmp_path / "progress.json").read_text()
