"""Who may do what in a project. Pages, routes, pictures, downloads and the API all ask `refusal`.

Each route declares the role that it takes. One that does not is for owners, so it leaks nothing.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from inspect import unwrap
from typing import Any, Literal, TypeVar

from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from ecbm_core.errors import DataError, EcbmError, MissingError
from ecbm_core.predictions import models
from ecbm_core.server.requests import InProject, person_at
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Role
from ecbm_core.studies.owners import NOT_A_MEMBER, Person

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
# "reader" is any member, a study's blind ones too. What takes it must itself keep them blind.
Right = Role | Literal["reader"]
CLOSED_TO_READERS = "That is closed to readers while the study is running."
DECLARED: dict[object, Right | None] = {}  # by endpoint


def refusal(project: ProjectStore, person: Person, right: Right, deed: str = "do that") -> str:
    """Return why a person may not do what takes this right; nothing if they may."""
    if service.practice.holds(project.id):
        return ""
    design = project.study.design()
    if stranger := person.refusal(design, "viewer"):
        return stranger
    is_blind = design.blinds(person.name)
    study = None if is_blind and design.mode == "blind" else _study_with_its_images(project, person)
    # As a reader here they see only the model, which an assisted study shows them anyway.
    if study and not (is_blind and study.study.design().mode == "assisted"):
        if not person.name:
            return "This project has images of a running study, so give your name first."
        return f"This project is closed while you read its images in the study {study.name}."
    if right == "reader":
        return ""
    return CLOSED_TO_READERS if is_blind else person.refusal(design, right, deed)


def check_may(project: ProjectStore, person: Person, right: Right) -> None:
    if why := refusal(project, person, right):
        raise DataError(why)


def projects_of(person: Person) -> dict[str, ProjectStore]:
    """Return the projects of which this person is a member, by name. One whose record is damaged
    names no members, and is for whoever runs the server."""
    projects, readable = service.store().projects(), models.readable(service.store())
    return {
        name: each
        for name, each in projects.items()
        if (person.role_in(each.study.design()) if name in readable else person.runs_server)
    }


def named_project(name: str, person: Person, right: Right) -> ProjectStore:
    """Return a project, or raise if this person lacks the right. A stranger can't tell it from one
    that does not exist."""
    if (project := projects_of(person).get(name)) is None:
        raise MissingError(NOT_A_MEMBER)
    check_may(project, person, right)
    return project


def _study_with_its_images(project: ProjectStore, person: Person) -> ProjectStore | None:
    """Return a study in which this person is blind, and whose images another project would show
    with their labels. Without a name, they may be any of its readers."""
    for study in service.running_studies():
        with suppress(EcbmError):  # it has been deleted or damaged since
            design = study.study.design()
            is_blind = design.blinds(person.name) and (
                design.has_reader(person.name) or not person.name
            )
            if study.id != project.id and is_blind:
                sizes = (
                    (each.cases.last_number(), each.cases.count()) for each in (study, project)
                )
                if _share_images(study, project, tuple(sizes)):
                    return study
    return None


@lru_cache(maxsize=256)
def _share_images(one: ProjectStore, other: ProjectStore, _sizes: object) -> bool:
    return not one.images.ids().isdisjoint(other.images.ids())


def _declaring(right: Right | None) -> Callable[[Endpoint], Endpoint]:
    def declare(endpoint: Endpoint) -> Endpoint:
        DECLARED[endpoint] = right
        return endpoint

    return declare


for_readers, for_viewers = _declaring("reader"), _declaring("viewer")
for_reviewers, for_adjudicators = _declaring("reviewer"), _declaring("adjudicator")
for_owners = _declaring("owner")
checks_each_part = _declaring(None)  # of a request that is about several projects


async def check(request: Request) -> None:
    """Runs before every route."""
    route = request.scope["route"]
    if (right := DECLARED.get(unwrap(route.endpoint), "owner")) is None:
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
        await run_in_threadpool(_check, project, person_at(request), right)


def _check(project: int, person: Person, right: Right) -> None:
    check_may(service.project(project), person, right)
