"""A thread that predicts the cases which are waiting, and makes backups."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ecbm_core.errors import EcbmError, MissingError
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.home import Store
from ecbm_core.store.staging import sweep_abandoned

_BATCH = 8  # cases; a click may wait for this many
_IDLE_SECONDS = 1.0
_RECENTLY = 3.0  # seconds since a click, within which it takes only a third of the time
_RETRY_SECONDS = 30.0
_DRAWING_SECONDS = 0.03  # that a browser on this machine needs after a reply
_LONGEST_WAIT = 0.2


class Background:
    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store
        self._watched: dict[int, float] = {}  # projects, each with when to look at it next
        self.problems: dict[int, str] = {}  # why a project's cases can't be predicted
        self._requests = 0
        self._last_request = 0.0
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def watch(self, project: int) -> None:
        self._watched.setdefault(project, 0.0)

    def watched(self) -> list[int]:
        return list(self._watched)

    def wait_for_people(self) -> None:
        """For other work to call between its steps. It waits while requests are being served, but
        not for ever."""
        give_up = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < give_up:
            if not self._requests and time.monotonic() - self._last_request > _DRAWING_SECONDS:
                return
            time.sleep(0.01)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """No batch starts while a person is waiting."""
        with self._lock:
            self._requests += 1
        try:
            yield
        finally:
            with self._lock:
                self._requests -= 1
                self._last_request = time.monotonic()

    def start(self) -> None:
        self._stopped.clear()
        threading.Thread(target=self._run, name="ecbm-background", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        pause = _IDLE_SECONDS
        while not self._stopped.wait(pause):
            if self._requests:
                pause = 0.05
                continue
            started = time.monotonic()
            try:
                has_worked = bool(self._watched) and self._work()
            except EcbmError:  # the pages say what is wrong with the store
                has_worked = False
            except Exception:
                logging.getLogger("ecbm").exception("Background work failed")
                self._stopped.wait(_RETRY_SECONDS)
                continue
            now = time.monotonic()
            if not has_worked:
                pause = _IDLE_SECONDS
            elif now - self._last_request < _RECENTLY:
                pause = min(2 * (now - started), _IDLE_SECONDS)
            else:
                pause = 0.001

    def _work(self) -> bool:
        """One batch for each project. Whether there was anything to predict."""
        store = self._store()
        predicted = 0
        for project, due in list(self._watched.items()):
            if due > time.monotonic():
                continue
            try:
                predicted += Predictions(store.by_id(project)).refresh_some(_BATCH)
                self.problems.pop(project, None)
            except MissingError:
                del self._watched[project]
            except EcbmError as error:
                self.problems[project] = str(error)
                self._watched[project] = time.monotonic() + _RETRY_SECONDS
        if not predicted:
            store.back_up_if_due()
            sweep_abandoned(store.by_id(0))
            store.sweep_waiting_masks()
        return predicted > 0
