"""Starts the bare page of bare_page.py, and gives it what a real page was sent."""

import json
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.timing import click, picture, timed_page
from ecbm_core.images.encode import jpeg_url
from tests.support.browser import Server, script, settle


def bare_server(scratch: Path) -> Server:
    command = script("streamlit"), "run", "benchmarks/bare_page.py"
    return Server(scratch / "bare", command=command, environment={"RECORDINGS": str(scratch)})


def bare_twin(browser: Browser, server: Server, real: Page, name: str, scratch: Path) -> Page:
    """A bare page that shows the real one's case. The real one is clicked twice."""
    views = []
    for _ in range(2):
        view = real.evaluate("rootOf('panel').component.live")
        views.append(view | {"schema": None, "revision": 0})
        click(real)
    first = views[0] | {"schema": real.evaluate("rootOf('panel').component.schema")}
    model = first["model"]
    recording = {
        "views": views,
        "page": {
            "base": "/ecbm",
            "token": "",
            "identity": first["reviewer"],
            "project": first["project"],
            "projectName": name,
            "modelVersion": model["version"],
            "expects": "",
            "role": "owner",
        },
        "routes": {
            "open": {"view": first, "passedOver": [], "upcoming": None},
            "state": {"revision": 0, "open": 1, "model": model, "isBlind": False},
            "picture": jpeg_url(picture(0)),
            "examples": [],
            "better-model": None,
        },
    }
    (scratch / f"{name}.json").write_text(json.dumps(recording), "utf-8")
    page = timed_page(browser, f"{server.url}/?project={name}")
    page.locator(".row").first.wait_for()
    settle(page)
    return page
