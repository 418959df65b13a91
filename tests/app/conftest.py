import itertools
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.predictions import models
from ecbm_core.records.clock import now
from ecbm_core.store.home import Store
from tests.app.steps import add_files, bird
from tests.support.browser import LAPTOP, Server, chromium, settle
from tests.support.random_models import random_model

PATIENCE = 60_000  # ms
expect.set_options(timeout=PATIENCE)
_NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """No data sets, as on a fresh machine."""
    with Server(tmp_path_factory.mktemp("server") / "home") as server:
        yield server
    log = server.log.read_text()
    assert "Traceback" not in log, log


@pytest.fixture
def running(browser):
    """Runs a server of the test's own. The tabs close before it stops, since a script that they
    are still fetching from it would raise an error."""

    @contextmanager
    def run(server):
        with server:
            yield server
            for context in browser.contexts:
                context.close()

    return run


@pytest.fixture
def home(server, monkeypatch):
    """The test's own calls share the server's home."""
    monkeypatch.setenv("ECBM_HOME", str(server.home))
    yield server.home
    # A study that is left running would close other tests' projects, which have the same birds.
    with Store(server.home) as store:
        for project in models.readable(store).values():
            if project.study.design().is_running:
                project.study.change(unblinded=now())


@pytest.fixture
def new_page(browser, home):
    """Opens tabs, none of which may raise an error or make a request beyond loopback."""
    contexts, faults = [], []

    def watch(request):
        own = "http://127.0.0.1", "https://127.0.0.1", "http://localhost", "data:", "blob:"
        if not request.url.startswith(own):
            faults.append(request.url)

    def make(url, **options):
        context = browser.new_context(**{"viewport": LAPTOP} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        context.on("request", watch)
        page = context.new_page()
        page.goto(url)
        return page

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def new_project(home):
    """With a drawn bird for each seed, as cases 1, 2 and so on. The bundled model of birds helps,
    unless the options say otherwise."""

    def make(*seeds, **options):
        project = Project.create(f"study-{next(_NUMBERS)}", **options or {"model": "drawn-birds"})
        add_files(project, {f"bird{seed}.png": bird(seed) for seed in seeds})
        return project

    return make


@pytest.fixture
def visit(new_page, server):
    """Opens a page of a project in a browser of its own. With a `case`, waits until it is shown."""

    def open_page(project, path="", *, reviewer="ann", **query):
        if reviewer:
            query["reviewer"] = reviewer
        page = new_page(f"{server.url}/{path}?{urlencode({'project': project.name} | query)}")
        if "case" in query:
            settle(page)
        return page

    return open_page


@pytest.fixture
def rival(home, birds_model):
    """A model with the birds' questions and other opinions."""
    number = next(_NUMBERS)
    folder = home / "models" / f"rival-{number}"
    spec = EnergySpec(features=1)
    return random_model(folder, birds_model.schema, spec, seed=number, sees_like="drawn-birds")
