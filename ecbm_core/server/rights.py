"""What each route is closed to: a study's blind readers, and those who don't own the project.

A route is closed to blind readers unless it is marked `for_readers`, so a new one leaks nothing.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from inspect import unwrap
from typing import Any, TypeVar

from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from ecbm_core.errors import DataError
from ecbm_core.server.requests import InProject, person_at
from ecbm_core.server.service import service
from ecbm_core.studies.owners import Person

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
CLOSED_TO_READERS = "That is closed to readers while the study is running."
_FOR_READERS: set[object] = set()
_FOR_OWNERS: set[object] = set()


def for_readers(endpoint: Endpoint) -> Endpoint:
    """The route itself sees to it that a blind reader gets nothing that they shouldn't."""
    _FOR_READERS.add(endpoint)
    return endpoint


def for_owners(endpoint: Endpoint) -> Endpoint:
    _FOR_OWNERS.add(endpoint)
    return endpoint


async def check(request: Request) -> None:
    """Runs before every route."""
    route = request.scope["route"]
    endpoint = unwrap(route.endpoint)
    if endpoint in _FOR_READERS:
        return
    named: list[object] = list(request.query_params.getlist("project"))
    if route.body_field:  # else the body is a file, which the route reads as it arrives
        with suppress(ValueError, KeyError, TypeError):
            named.append(json.loads(await request.body())["project"])
    try:
        projects = [InProject.model_validate({"project": each}).project for each in named or [None]]
    except ValidationError:
        raise DataError("project: Name the project that this is about.") from None
    for project in projects:
        await run_in_threadpool(_check, project, person_at(request), endpoint in _FOR_OWNERS)


def _check(project: int, person: Person, is_for_owners: bool) -> None:
    design = service.project(project).study.design()
    if design.blinds(person.name):
        raise DataError(CLOSED_TO_READERS)
    if is_for_owners:
        person.check_manages(design)
