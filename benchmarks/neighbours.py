"""Clicks in a small project, while the same server packs, deletes and unpacks a large one."""

import io
import statistics
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import requests
import uvicorn
from PIL import Image

import ecbm_core
from benchmarks.results import Measurement, Result, at_most
from benchmarks.timing import picture
from ecbm_core.exchange import moving
from ecbm_core.images.encode import to_png
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import form_specs
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.clock import now
from ecbm_core.server.guard import HEADER, Access
from ecbm_core.server.routes import actions_app
from ecbm_core.server.service import service
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore
from tests.support.browser import free_port

_LARGE, _SMALL = 200_000, 20
_PAUSE = 0.1  # seconds between clicks


def _fill(project: ProjectStore) -> None:
    content = to_png(Image.new("RGB", (8, 8), "grey"))
    with project.transaction():
        for number in range(_LARGE):
            image, name = image_id(str(number).encode()), f"{number}.png"
            project.images.save(image)
            project.images.add_name(image, name)
            project.cases.save(CaseRecord(project.cases.new_number(), image, name, now()))
            project.pictures.path(image).parent.mkdir(parents=True, exist_ok=True)
            project.pictures.path(image).write_bytes(content)


def _click_until(stop: Path, url: str, project: int) -> list[float]:
    """Return the milliseconds that each answer took. It runs in a process of its own."""
    times: list[float] = []
    with requests.Session() as session:
        session.trust_env = False
        while not stop.exists():
            action = {"project": project, "key": uuid.uuid4().hex, "reviewer": "ann"}
            action |= {"kind": "answer", "cases": [{"number": 1 + len(times) % _SMALL}]}
            action |= {"question": "crest", "value": ("no", "yes")[len(times) // _SMALL % 2]}
            start = time.perf_counter()
            body = {"actions": [action], "tab": "ann"}
            session.post(url, json=body, headers={HEADER: "no login"}).raise_for_status()
            times.append(1e3 * (time.perf_counter() - start))
            time.sleep(_PAUSE)
    return times


def run(scratch: Path) -> Result:
    store = service.store()
    small = models.create(store, "small", model=ecbm_core.load("drawn-birds"))
    add_files(small, [Incoming(f"{i}.jpg", partial(picture, i)) for i in range(_SMALL)])
    Predictions(small).refresh()
    large = models.create(store, "large", form_specs.as_typed(["one", "other"], {}))
    _fill(large)
    port, packed = free_port(), scratch / "large.ecbm"
    server = uvicorn.Server(uvicorn.Config(actions_app(Access), port=port, log_level="warning"))
    threading.Thread(target=server.run, daemon=True).start()
    url = f"http://127.0.0.1:{port}/actions"

    def pack() -> None:
        with packed.open("wb") as file:
            moving.pack(large, file)

    def delete() -> None:
        store.delete(large)
        while any(store.folder.glob("projects/.deleted-*")):
            time.sleep(0.5)

    with ProcessPoolExecutor(1, get_context("spawn")) as clicker:

        def during(work: Callable[[], object]) -> tuple[list[float], float]:
            stop, start = scratch / uuid.uuid4().hex, time.perf_counter()
            clicks = clicker.submit(_click_until, stop, url, small.id)
            try:
                work()
            finally:
                stop.touch()
            return clicks.result(), time.perf_counter() - start

        during(partial(time.sleep, 10))  # so that both processes have warmed up
        usual = statistics.median(during(partial(time.sleep, 10))[0])
        measured = {
            "Packing": during(pack),
            "Deleting": during(delete),
            "Unpacking": during(
                lambda: moving.unpack(store, io.BytesIO(packed.read_bytes()), None)
            ),
        }
    server.should_exit = True
    return Result(
        [
            Measurement(
                what,
                statistics.median(times) / usual,
                detail=f"{statistics.median(times):.0f} ms against {usual:.0f}; 95% within "
                f"{np.quantile(times, 0.95):.0f} ms; it took {seconds:.0f} s",
                target=at_most(2),
            )
            for what, (times, seconds) in measured.items()
        ]
    )
