"""Run a script on an earlier release, so that one benchmark can time it beside today's code."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

RELEASE = "a4dd14e"
TODAY = Path(__file__).resolve().parent.parent


def checkout(scratch: Path) -> Path:
    """Return a folder in `scratch` with the files of `RELEASE`, from this clone's history."""
    folder = scratch / RELEASE
    if not folder.exists():
        archive = scratch / f"{RELEASE}.zip"
        subprocess.run(["git", "archive", "-o", archive.resolve(), RELEASE], cwd=TODAY, check=True)
        with zipfile.ZipFile(archive) as files:
            files.extractall(folder)
    return folder


def output_of(script: Path, *arguments: object, code: Path, home: Path | None = None) -> str:
    """Run `script` in a new process, and return what it prints.

    It imports `ecbm_core`, `benchmarks` and `tests` from `code`, which is `TODAY` or a `checkout`.
    Its ECBM_HOME is `home`, or else an empty folder that is deleted afterwards.
    """
    command = [sys.executable, "-P", str(script.resolve()), *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"PYTHONPATH": str(code), "ECBM_HOME": str(home or empty)}
        return subprocess.check_output(command, env=environment, cwd=code, text=True)
