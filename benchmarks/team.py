"""Twenty signed-in people who each answer every second, against one, on a shared app."""

import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import requests

import ecbm_core
from benchmarks.results import Measurement, Result, at_most
from benchmarks.timing import picture
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.server.guard import HEADER
from ecbm_core.storage.paths import home
from ecbm_core.store.home import Store
from ecbm_core.store.people.accounts import Accounts
from ecbm_core.studies import owners
from tests.support.browser import LAPTOP, Server, chromium, script

_PEOPLE, _CLICKS, _CASES = 20, 30, 200
_POLL_EVERY = 2  # clicks, about as often as an open page asks for the project's state


def _click(url: str, project: int, place: int, token: str) -> list[float]:
    """Send what the Review page sends for each click. Return the milliseconds that each took."""
    name, times = f"person {place}", []
    with requests.Session() as session:
        session.trust_env, session.verify = False, str(home() / "certificate" / "server.pem")
        session.headers[HEADER] = token
        began = time.perf_counter() + place / _PEOPLE
        for click in range(_CLICKS):
            time.sleep(max(0, began + click - time.perf_counter()))
            case = 1 + (place * 10 + click // 3) % _CASES
            who = {"project": project, "reviewer": name}
            action = who | {"key": uuid.uuid4().hex, "kind": "answer", "cases": [{"number": case}]}
            action |= {"question": "crest", "value": ("no", "yes")[click % 2]}
            body = {"actions": [action], "tab": name, "then_view": who | {"case": case}}
            start = time.perf_counter()
            session.post(f"{url}/ecbm/actions", json=body).raise_for_status()
            times.append(1e3 * (time.perf_counter() - start))
            if click % _POLL_EVERY == 0:
                session.post(f"{url}/ecbm/state", json={"project": project})
    return times


def _tokens(url: str) -> list[str]:
    """Sign each person in with a browser, and return what their page sends with its requests."""
    tokens = []
    with closing(Accounts()) as accounts, chromium() as browser:
        for place in range(_PEOPLE):
            with browser.new_context(viewport=LAPTOP, ignore_https_errors=True) as context:
                page = context.new_page()
                with page.expect_request(
                    lambda sent: HEADER in sent.headers, timeout=90_000
                ) as got:
                    page.goto(f"{url}/ecbm/sign-in/{accounts.invite(f'person {place}')}")
                tokens.append(got.value.headers[HEADER])
    return tokens


def run(scratch: Path) -> Result:
    with Store() as store:
        project = models.create(store, "team", model=ecbm_core.load("drawn-birds"))
        add_files(project, [Incoming(f"{i}.jpg", partial(picture, i)) for i in range(_CASES)])
        Predictions(project).refresh()
        for place in range(_PEOPLE):
            owners.set_role(project, f"person {place}", "reviewer")
        command = [script("ecbm"), "app", "--share", "--server.address", "127.0.0.1"]
        with Server(home(), command=command) as server, ThreadPoolExecutor(_PEOPLE) as pool:
            tokens, click = _tokens(server.url), partial(_click, server.url, project.id)
            alone = statistics.median(click(0, tokens[0]))
            times = pool.map(click, range(_PEOPLE), tokens)
            together = statistics.median(each for own in times for each in own)
        saved = sum(len(project.reviews.log(case.number)) for case in project.cases)
    made, detail = (_PEOPLE + 1) * _CLICKS, f"{together:.0f} ms against {alone:.0f}"
    return Result(
        [
            Measurement(
                "A click, against one person's", together / alone, detail=detail, target=at_most(2)
            ),
            Measurement(
                "Clicks lost", made - saved, form="d", detail=f"of {made}", target=at_most(0)
            ),
        ]
    )
