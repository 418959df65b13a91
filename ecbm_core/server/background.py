"""The one thread that works for the projects which people have open: it computes features and
predictions, refits the model, makes the signatures of near copies, and makes backups. It gives way
to people's requests."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from ecbm_core.errors import EcbmError, MissingError, StorageError
from ecbm_core.images.levels import digest_of
from ecbm_core.labelling.accuracy import measure_and_note
from ecbm_core.labelling.learning.refit import (
    compute_features_to_adapt,
    compute_missing_features,
    refit,
)
from ecbm_core.labelling.likely_errors import scoring
from ecbm_core.networks.devices import chosen_device, cpu_threads
from ecbm_core.predictions import copies
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Step
from ecbm_core.store.answer_matrix import READING
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore

_IDLE_SECONDS = 1.0
# A project that nobody has asked about for a while, and that has no work, is looked at seldom.
_LEFT_SECONDS, _REST_SECONDS = 30.0, 60.0
_THROTTLE_SECONDS = 3.0  # since a click, within which the backbone takes only a third of the time
_RETRY_SECONDS = 30.0
_DRAWING_SECONDS = 0.03  # that a browser on this machine needs after a reply
_LONGEST_WAIT = 0.2
# New answers that are worth a refit while people work: a share of all, within these bounds.
_NEW_SHARE, _FEWEST_NEW, _MOST_NEW = 0.04, 8, 100
_PAUSE_SECONDS = 15.0  # without an answer, after which any change is worth one
_LEAST_GAP = 3.0  # seconds between two refits; it is longer only where a refit is


def _batch() -> int:
    """Return how many images fill the device for one step. A click may wait for them."""
    return 4 * max(2, cpu_threads()) if chosen_device() == "cpu" else 128


@dataclass
class Watch:
    """What the thread remembers of a project."""

    asked: float = 0.0  # when a page or a program last asked about it
    found_idle: float = -math.inf  # when the last step was, if it left no work
    problem: str = ""  # why its cases can't be predicted
    learning_problem: str = ""  # why it can't learn
    predict_after: float = 0.0
    learn_after: float = 0.0
    seen: object = None  # the model and how many cases it had predicted, when pages last heard
    revision: int = -1  # at which there was nothing left to learn
    digest: str = ""  # of the answers when it last looked
    changed: float = 0.0  # when that was new
    learned: tuple[str, str] = ("", "")  # the digest and the model after the last refit
    answers: int = 0  # at the last refit
    is_widening: bool = False  # another backbone's features are being computed
    wants_scores: bool = (
        False  # somebody is looking for likely errors, and the answers have changed
    )
    score_after: float = 0.0
    scoring_step: str = ""
    scoring_problem: str = ""


class Background:
    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store
        self._watches: dict[int, Watch] = {}
        self._requests = 0
        self._last_request = 0.0
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def watch(self, project: int) -> Watch:
        """Work for this project from now on."""
        watch = self._watches.setdefault(project, Watch())
        watch.asked = time.monotonic()
        return watch

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """No step of the work starts while a person is waiting."""
        with self._lock:
            self._requests += 1
        try:
            yield
        finally:
            with self._lock:
                self._requests -= 1
                self._last_request = time.monotonic()

    def _give_way(self, step: Step | None = None) -> None:
        """Wait while requests are being served, but not for ever."""
        if step and step.stage == READING:  # they may be waiting for this very work
            return
        give_up = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < give_up:
            if not self._requests and time.monotonic() - self._last_request > _DRAWING_SECONDS:
                return
            time.sleep(0.01)

    def start(self) -> None:
        # With a core busy in this thread, a request's BLAS threads would wait for each other.
        threadpool_limits(1, "blas")
        self._stopped = stopped = threading.Event()  # an earlier thread keeps its own, and ends
        threading.Thread(
            target=self._run, args=[stopped], name="ecbm-background", daemon=True
        ).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self, stopped: threading.Event) -> None:
        pause = _IDLE_SECONDS
        while not stopped.wait(pause):
            started = time.monotonic()
            has_more = self.work()
            now = time.monotonic()
            if not has_more:
                pause = _IDLE_SECONDS
            elif now - self._last_request < _THROTTLE_SECONDS:
                pause = min(2 * (now - started), _IDLE_SECONDS)
            else:
                pause = 0.001

    def work(self) -> bool:
        """Take one step for each project. Return whether there may be more to do at once."""
        has_more = False
        for project, watch in list(self._watches.items()):
            now = time.monotonic()
            if now - watch.asked < _LEFT_SECONDS or now - watch.found_idle > _REST_SECONDS:
                is_busy = self._step(project, watch)
                watch.found_idle = -math.inf if is_busy else now
                has_more |= is_busy
        return has_more

    def _step(self, project: int, watch: Watch) -> bool:
        has_more = False
        if time.monotonic() >= watch.predict_after:
            is_busy, watch.problem = self._attempt(self._predict, project, watch)
            watch.predict_after = time.monotonic() + _RETRY_SECONDS * bool(watch.problem)
            has_more |= is_busy
        if not watch.learning_problem or time.monotonic() >= watch.learn_after:
            is_busy, problem = self._attempt(self._learn, project, watch)
            watch.learning_problem = problem and f"The model can't learn now. {problem}"
            if problem:
                watch.learn_after = time.monotonic() + 2 * _RETRY_SECONDS
            has_more |= is_busy
        if not has_more:
            has_more, _ = self._attempt(self._sign, project, watch)
        if watch.wants_scores and (started := time.monotonic()) >= watch.score_after:
            _, watch.scoring_problem = self._attempt(self._score, project, watch)
            gap = _RETRY_SECONDS if watch.scoring_problem else 3 * (time.monotonic() - started)
            watch.score_after = time.monotonic() + gap
        return has_more

    def _sign(self, project: ProjectStore, watch: Watch) -> bool:
        return copies.sign_some(project, Predictions(project).matrix)

    def _score(self, project: ProjectStore, watch: Watch) -> bool:
        def report(step: Step) -> None:
            count = f": {step.done:,} of {step.total:,}" if step.total > 1 else ""
            watch.scoring_step = f"{step.stage}{count}."
            self._give_way()

        watch.wants_scores = False
        scoring.score(project, report)
        return False

    def _attempt(
        self, job: Callable[[ProjectStore, Watch], bool], project: int, watch: Watch
    ) -> tuple[bool, str]:
        """Return whether a job has more to do, and what went wrong."""
        self._give_way()
        try:
            return job(self._store().by_id(project), watch), ""
        except MissingError:
            self._watches.pop(project, None)
            return False, ""
        except EcbmError as error:
            return False, error.for_page if isinstance(error, StorageError) else str(error)
        except Exception:
            logging.getLogger("ecbm").exception("Background work failed")
            return False, "Something went wrong, and will be tried again. Your answers are safe."

    def _predict(self, project: ProjectStore, watch: Watch) -> bool:
        predictions = Predictions(project)
        waiting = predictions.refresh(self._give_way, most=_batch())
        seen = predictions.version, predictions.model and int(predictions.table.is_seen.sum())
        if seen != watch.seen:
            watch.seen = seen
            with project.transaction():  # so that open pages draw the new predictions
                pass
        project.finish_erasing()
        project.backups.make_if_due()
        if not waiting:
            project.sweep_abandoned()
        return waiting > 0

    def _learn(self, project: ProjectStore, watch: Watch) -> bool:
        revision = project.record().revision
        if revision == watch.revision:
            return False
        predictions = Predictions(project)
        learns = project.learning.settings().learns and not project.study.design().is_frozen
        has_cases = bool(predictions.questions) and project.cases.count() > 0
        if learns and has_cases and (not predictions.model or project.reviews.reviewers()):
            is_settled = self._refit_if_due(predictions, watch)
            # Once there is a model, predicting computes the features.
            has_model = Predictions(project).model is not None
            if not has_model and compute_missing_features(project, self._give_way, 2 * _batch()):
                return True
            if has_model and compute_features_to_adapt(project, self._give_way, _batch()):
                watch.is_widening = True
                return True
            if watch.is_widening:  # the same answers are worth another refit
                watch.is_widening, watch.learned, watch.answers = False, ("", ""), 0
                return True
            if not is_settled:
                return False
        watch.revision = revision
        return False

    def _refit_if_due(self, predictions: Predictions, watch: Watch) -> bool:
        """Return whether every answer has been dealt with."""
        project, matrix = predictions.project, predictions.matrix
        now, answers = time.monotonic(), matrix.lessons
        lessons = f"{matrix.digest} {digest_of(project.settings.display().scales)}"
        if (lessons, predictions.version) == watch.learned:
            return True
        if matrix.digest != watch.digest:
            watch.digest, watch.changed = matrix.digest, now
        enough = min(max(_FEWEST_NEW, _NEW_SHARE * watch.answers), _MOST_NEW)
        has_paused = now - watch.changed > _PAUSE_SECONDS
        is_wanted = abs(answers - watch.answers) >= enough or has_paused or not predictions.model
        if now < watch.learn_after or not is_wanted:
            return False

        outcome = refit(project, self._give_way)
        if outcome == "overtaken":
            return False
        watch.learned, watch.answers = (lessons, Predictions(project).version), answers
        if outcome in ("took over", "not better"):
            measure_and_note(project)
            watch.learn_after = time.monotonic() + max(_LEAST_GAP, time.monotonic() - now)
        return True
