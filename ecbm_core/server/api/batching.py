"""Images that arrive together go through the backbone together."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from starlette.exceptions import HTTPException

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box
from ecbm_core.model.case import Case, notes_on
from ecbm_core.model.model import Model
from ecbm_core.networks.batch import features_of
from ecbm_core.schema import Array

MOST_WAITING = 64  # requests, from their first byte to their reply
Views = Iterable[tuple[Image.Image, Box | None]]  # of one case, each with its region


@dataclass(eq=False)
class _Job:
    model: Model
    read: Callable[[], Views]
    case: Future[Case] = field(default_factory=Future)
    notes: list[str] = field(default_factory=list)
    is_whole: bool = False
    is_at_home: bool = False

    def pixels(self) -> Array:
        pixels: list[Array] = []
        for image, region in self.read():
            if not pixels:
                self.notes = notes_on(image, region, self.model.finder)
                self.is_at_home = bool(self.model.finder and self.model.finder.is_from_home(image))
                self.is_whole = region is None
            pixels.append(self.model.preprocessing.pixels(image, region))
        return np.stack(pixels)


class Batcher:
    """One thread runs the backbone. Each time, it takes all that has come meanwhile."""

    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(MOST_WAITING)
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "ecbm-batches")

    @contextmanager
    def place(self) -> Iterator[None]:
        """In the queue, or a refusal at once."""
        if not self._places.acquire(blocking=False):
            message = f"{MOST_WAITING} images are waiting already. Send it again in a moment."
            raise HTTPException(503, message, {"Retry-After": "1"})
        try:
            yield
        finally:
            self._places.release()

    def observe(self, model: Model, read: Callable[[], Views]) -> Future[Case]:
        job = _Job(model, read)
        with self._lock:
            self._waiting.append(job)
        self._worker.submit(self._work)
        return job.case

    def _work(self) -> None:
        with self._lock:
            taken, self._waiting = self._waiting, []
        jobs = [job for job in taken if job.case.set_running_or_notify_cancel()]
        for model in dict.fromkeys(job.model for job in jobs):
            _run(model, [job for job in jobs if job.model is model])


def _run(model: Model, jobs: list[_Job]) -> None:
    try:
        for job, result in features_of(lambda: model.extractor, jobs, _Job.pixels):
            if isinstance(result, ImageError):
                job.case.set_exception(result)
            else:
                case = Case(
                    model, result, notes=job.notes, is_whole=job.is_whole, is_at_home=job.is_at_home
                )
                job.case.set_result(case)
    except Exception as error:  # such as a backbone that can't be loaded
        for job in jobs:
            if not job.case.done():
                job.case.set_exception(error)
