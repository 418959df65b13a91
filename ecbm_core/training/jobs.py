"""Training in a process of its own, which outlives the tab and the server that started it.

A job is a folder under ECBM_HOME/jobs: the command, its process, and what it has reported.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import psutil

from ecbm_core.errors import ModelError, StorageError, storage_error
from ecbm_core.model.library import free_folder
from ecbm_core.progress import Step
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import data_home, home, product_root

_RECORD = "job.json"
_PROGRESS = "progress.json"
_LOG = "log.txt"
_FINISHED = "Finished"  # the last stage
_TRIES = 100

_CRASHED = (
    "Error: Training stopped on an unexpected error, perhaps for lack of memory. Trying again "
    "goes on from where it was."
)
_SECONDS_BETWEEN_REPORTS = 0.5
_START_TIME_TOLERANCE = 2  # seconds; the start time that a system reports drifts with its clock


class ProgressFile:
    """The training process's end: a `Progress` that keeps a small JSON file up to date."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written_at = 0.0
        self._first_step = Step("")  # of the present stage
        self._first_step_at = 0.0
        self._curve: list[dict[str, float]] = []

    def __call__(self, step: Step) -> None:
        now = time.monotonic()
        new_stage = step.stage != self._first_step.stage or step.done < self._first_step.done
        if new_stage:
            self._first_step = step
            self._first_step_at = now
        if step.figures:
            self._curve.append(step.figures)
        if new_stage or step.figures or now - self._written_at > _SECONDS_BETWEEN_REPORTS:
            report = asdict(step)
            report["seconds_left"] = self._seconds_left(step, now)
            report["curve"] = self._curve
            self._write(json.dumps(report).encode(), is_last=step.stage == _FINISHED)
            self._written_at = now

    def _write(self, content: bytes, *, is_last: bool) -> None:
        """On Windows a file can't be replaced while a page reads it. The next report makes up for
        a lost one, so only the last is tried again."""
        for _ in range(_TRIES if is_last else 1):
            with suppress(StorageError):
                return write_file(self._path, content)
            time.sleep(0.05)
        return None

    def _seconds_left(self, step: Step, now: float) -> float | None:
        """At the pace since the stage's first step, which in a resumed run is not step 0."""
        steps_taken = step.done - self._first_step.done
        if steps_taken == 0:
            return None
        seconds_per_step = (now - self._first_step_at) / steps_taken
        return seconds_per_step * (step.total - step.done)


@dataclass(frozen=True)
class _Record:
    """What job.json holds."""

    name: str = ""
    arguments: list[str] = field(default_factory=list)  # of `ecbm train`
    pid: int | None = None
    born: float | None = None  # when the process started; another may get its id later
    cancelled: bool = False
    project: int | None = None

    @classmethod
    def read(cls, folder: Path) -> "_Record":
        content = _read_json(folder / _RECORD)
        known = content.keys() & {each.name for each in fields(cls)}
        return cls(**{name: content[name] for name in known})

    def write(self, folder: Path) -> None:
        content = {key: value for key, value in asdict(self).items() if value is not None}
        write_file(folder / _RECORD, json.dumps(content).encode())


def _read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


@dataclass(frozen=True)
class Job:
    """It reads its folder each time, so any process can watch or cancel it."""

    folder: Path

    @property
    def name(self) -> str:
        """Of the model that it trains."""
        return _Record.read(self.folder).name

    @property
    def project(self) -> int | None:
        """The id of the project that it trains on, if any."""
        return _Record.read(self.folder).project

    @property
    def progress(self) -> dict[str, Any]:
        """The last `Step`'s fields, `seconds_left`, and as `curve` every epoch's figures."""
        return _read_json(self.folder / _PROGRESS)

    @property
    def messages(self) -> list[str]:
        """What the command wrote to standard error, with a sentence in place of a traceback."""
        try:
            lines = (self.folder / _LOG).read_text("utf-8", errors="replace").splitlines()
        except OSError:
            return []
        messages = [line for line in lines if line.startswith(("Error: ", "Note: "))]
        if any(line.startswith("Traceback ") for line in lines):
            messages.append(_CRASHED)
        return messages

    @property
    def was_cancelled(self) -> bool:
        return _Record.read(self.folder).cancelled

    def _process(self) -> psutil.Process | None:
        """The job's process, if it is still running."""
        record = _Record.read(self.folder)
        if record.pid is None or record.born is None:
            return None
        with suppress(psutil.Error):
            process = psutil.Process(record.pid)
            is_ours = abs(process.create_time() - record.born) < _START_TIME_TOLERANCE
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    @property
    def status(self) -> str:
        """running, finished, failed, or stopped (cancelled or killed; it can be resumed)."""
        # Look at the process first, or one that finishes between the two looks would seem stopped.
        running = self._process() is not None
        if self.progress.get("stage") == _FINISHED:
            return "finished"
        if running:
            return "running"
        if any(line.startswith("Error") for line in self.messages):
            return "failed"
        return "stopped"

    def run(self) -> None:
        """Start the command, or start it again: it goes on from its last checkpoint."""
        record = _Record.read(self.folder)
        check_name(record.name)
        command = [sys.executable, "-m", "ecbm_core", "train"]
        command += ["--progress-file", str(self.folder / _PROGRESS), *record.arguments]
        try:
            with (self.folder / _LOG).open("wb") as log:
                process = psutil.Popen(
                    command,
                    cwd=product_root(),
                    env=os.environ | {"ECBM_HOME": str(home()), "ECBM_DATA": str(data_home())},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    # Ctrl+C in the server's terminal must not reach it, on POSIX or on Windows.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            raise storage_error(error, self.folder) from error
        started = replace(record, pid=process.pid, born=process.create_time(), cancelled=False)
        started.write(self.folder)

    def cancel(self) -> None:
        """Kill the process and its children. The folder stays, so that `run` can resume."""
        process = self._process()
        if process is None:
            return
        with suppress(psutil.Error):
            for child in process.children(recursive=True):
                child.kill()
            process.kill()
            process.wait(5)
        with suppress(StorageError):
            replace(_Record.read(self.folder), cancelled=True).write(self.folder)

    def dismiss(self) -> None:
        """Stop the job, and remove its folder."""
        self.cancel()
        shutil.rmtree(self.folder, ignore_errors=True)


def check_name(name: str) -> Path:
    """The folder for a new model, unless a model or a running job has that name."""
    if any(job.name == name and job.status == "running" for job in all_jobs()):
        raise ModelError(f"'{name}' is being trained already. Choose another name.")
    return free_folder(name)


def start(name: str, arguments: list[str], *, project: int | None = None) -> Job:
    """Run `ecbm train` with these arguments. `project` is the id of the one that it trains on."""
    folder = home() / "jobs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    _Record(name, arguments, project=project).write(folder)
    job = Job(folder)
    job.run()
    return job


def all_jobs() -> list[Job]:
    """The newest first."""
    records = sorted((home() / "jobs").glob(f"*/{_RECORD}"), reverse=True)
    return [Job(path.parent) for path in records]


def dismiss_finished(name: str) -> None:
    """Forget the runs that made this model."""
    for job in all_jobs():
        if job.name == name and job.status == "finished":
            job.dismiss()
