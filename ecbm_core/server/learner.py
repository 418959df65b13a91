"""A thread that learns from the answers of the projects that people have open."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from ecbm_core.errors import EcbmError, MissingError, StorageError
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Step
from ecbm_core.records.labels import ALL
from ecbm_core.server.background import Background
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore

_IDLE_SECONDS = 1.0
_RETRY_SECONDS = 60.0
_IMAGES_AT_ONCE = 16
_FEWEST_NEW, _NEW_SHARE = 8, 0.04  # of the answers, that are worth a refit while people work
_PAUSE_SECONDS = 15.0  # without an answer, after which any change is worth one
_LEAST_GAP = 3.0  # seconds between two refits
_GAP_PER_CASE = 0.01  # since each new model has to label every case again


@dataclass
class _Watch:
    """What the thread remembers of a project."""

    revision: int = -1  # at which there was nothing left to do
    digest: str = ""  # of the answers when it last looked
    changed: float = 0.0  # when that was new
    learned: tuple[str, str] = ("", "")  # the digest and the model after the last refit
    answers: int = 0  # at the last refit
    not_before: float = 0.0


class Learner:
    def __init__(self, store: Callable[[], Store], background: Background) -> None:
        self._store = store
        self._background = background
        self._watches: dict[int, _Watch] = {}
        self.problems: dict[int, str] = {}  # why a project can't learn
        self._stopped = threading.Event()

    def start(self) -> None:
        self._stopped.clear()
        threading.Thread(target=self._run, name="ecbm-learner", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        has_worked = False
        while not self._stopped.wait(0 if has_worked else _IDLE_SECONDS):
            has_worked = False
            for project in self._background.watched():
                has_worked |= self._try(project)

    def _try(self, project: int) -> bool:
        watch = self._watches.setdefault(project, _Watch())
        if project in self.problems and time.monotonic() < watch.not_before:
            return False
        try:
            has_worked = self._work(self._store().by_id(project), watch)
        except MissingError:
            return False
        except Exception as error:
            if not isinstance(error, EcbmError):
                logging.getLogger("ecbm").exception("Learning failed")
            self.problems[project] = _in_words(error)
            watch.not_before = time.monotonic() + _RETRY_SECONDS
            return False
        self.problems.pop(project, None)
        return has_worked

    def _give_way(self, step: Step) -> None:
        self._background.wait_for_people()

    def _work(self, project: ProjectStore, watch: _Watch) -> bool:
        """Whether there may be more to do at once."""
        record = project.record()
        if record.revision == watch.revision:
            return False
        learns = project.learning.settings().learns and not project.study.design().is_frozen
        has_model = models.current(project) is not None
        has_cases = bool(record.questions) and project.search.count_of(ALL) > 0
        if not (learns and has_cases and (not has_model or project.reviews.reviewers())):
            watch.revision = record.revision
            return False

        from ecbm_core.labelling.learning.refit import look_at_unseen  # slow to import

        is_settled = self._refit_if_due(project, watch)
        # Once there is a model, the thread that predicts does the looking.
        if not models.current(project) and look_at_unseen(project, self._give_way, _IMAGES_AT_ONCE):
            return True
        if is_settled:
            watch.revision = record.revision
        return False

    def _refit_if_due(self, project: ProjectStore, watch: _Watch) -> bool:
        """Whether every answer has been dealt with."""
        from ecbm_core.labelling.accuracy import measure_and_note
        from ecbm_core.labelling.learning.refit import refit
        from ecbm_core.labelling.learning.sheet import matrix_of

        predictions = Predictions(project)
        sheet = matrix_of(project, predictions.questions, self._give_way)
        now, answers = time.monotonic(), len(sheet.trusted)
        if (sheet.digest, predictions.version) == watch.learned:
            return True
        if sheet.digest != watch.digest:
            watch.digest, watch.changed = sheet.digest, now
        has_many_new = abs(answers - watch.answers) >= max(_FEWEST_NEW, _NEW_SHARE * watch.answers)
        is_wanted = has_many_new or not predictions.model or now - watch.changed > _PAUSE_SECONDS
        if now < watch.not_before or not is_wanted:
            return False
        outcome = refit(project, self._give_way)
        if outcome == "overtaken":
            return False
        watch.learned, watch.answers = (sheet.digest, Predictions(project).version), answers
        if outcome in ("took over", "not better"):
            measure_and_note(project)
            gap = max(_LEAST_GAP, _GAP_PER_CASE * len(sheet.numbers), time.monotonic() - now)
            watch.not_before = time.monotonic() + gap
        return True


def _in_words(error: Exception) -> str:
    if isinstance(error, StorageError):
        return f"The model can't learn now. {error.for_page}"
    if isinstance(error, EcbmError):
        return f"The model can't learn now. {error}"
    return "Learning failed, and will be tried again. Your answers are safe."
