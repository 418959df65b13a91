"""Packing, unpacking and deleting a project for a page.

Each handles every picture of the project. In a thread of the server that would hold Python's lock
against people's clicks, so a large project gets a process of its own, at a low priority.
"""

import io
import pickle
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from ecbm_core.errors import EcbmError, StorageError
from ecbm_core.exchange import packing
from ecbm_core.storage import scratch
from ecbm_core.storage.database import explained
from ecbm_core.storage.paths import product_root
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.upkeep import trash

# Below these, the work is not worth starting a process.
_FEW_CASES = 1000
_FEW_BYTES = 4 * 1024**2
_FEW_SECONDS = 2
_OUTCOME = "Outcome:"


def pack(project: ProjectStore, file: IO[bytes]) -> None:
    if project.cases.count() < _FEW_CASES:
        packing.pack(project, file)
    else:
        _in_a_process(_pack_to_output, project.folder, project.id, output=file)


def unpack(store: Store, file: IO[bytes], name: str | None) -> ProjectStore:
    if file.seek(0, io.SEEK_END) < _FEW_BYTES:
        return packing.unpack(store, file, name)
    file.seek(0)
    with scratch.for_packing(store.folder) as folder:
        with explained(folder), (folder / "upload").open("wb") as copy:
            shutil.copyfileobj(file, copy)
        return store.by_id(_in_a_process(_unpack, store.folder, folder / "upload", name))


def empty_trash(home: Path) -> None:
    """Remove deleted projects. Of a large one, the pictures go after this has returned."""
    if not trash.empty(home, _FEW_SECONDS):
        threading.Thread(target=_in_a_process, args=(trash.empty, home), daemon=True).start()


def _pack_to_output(folder: Path, project: int) -> None:
    with explained(folder):
        packing.pack(ProjectStore(folder, project), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _unpack(home: Path, path: Path, name: str | None) -> int:
    with Store(home) as store:
        return packing.unpack(store, path, name).id


def _in_a_process(function: Callable[..., Any], *arguments: object, output: Any = None) -> Any:
    """Return what a function returns in a new process, or raise its EcbmError. It needs no file,
    so it works on a full disk: the call goes to its input, and the outcome comes on its stderr."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=product_root(),
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.PIPE,
    ) as process:
        with suppress(psutil.Error):
            psutil.Process(process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
        _, reply = process.communicate(pickle.dumps((function, arguments)))
    printed, _, outcome = reply.decode(errors="replace").rpartition(_OUTCOME)
    if process.returncode:
        raise StorageError(
            f"The work stopped unexpectedly. {outcome}",
            for_page="The work stopped unexpectedly, perhaps for lack of memory. Try again.",
        )
    sys.stderr.write(printed)
    result = pickle.loads(bytes.fromhex(outcome.split()[0]))
    if isinstance(result, EcbmError):
        raise result
    return result


def _serve_one_call() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except EcbmError as error:
        result = error
    print(_OUTCOME, pickle.dumps(result).hex(), file=sys.stderr)


if __name__ == "__main__":
    _serve_one_call()
