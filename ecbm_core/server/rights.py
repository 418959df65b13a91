"""Who may do what in a project. Pages, routes, pictures, downloads and the API all ask `refusal`.

Each route declares the role that it takes. One that does not is for owners, so it leaks nothing.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from inspect import unwrap
from typing import Any, Literal, TypeVar

from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from ecbm_core.errors import DataError, MissingError, StorageError
from ecbm_core.predictions import models
from ecbm_core.server.requests import InProject, person_at
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design, Role
from ecbm_core.studies.owners import NOT_A_MEMBER, Person
from ecbm_core.studies.shared_pictures import share_a_picture

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
# "reader" is any member, a study's blind ones too. What takes it must itself keep them blind.
Right = Role | Literal["reader"]
CLOSED_TO_READERS = "That is closed to readers while the study is running."
NO_EXAMPLES = "A model's examples may be a study's images, so they are closed to its readers."
STILL_COMPARING = "This project opens once its images have been compared with those of your study."
DECLARED: dict[object, Right | None] = {}  # by endpoint


def refusal(project: ProjectStore, person: Person, right: Right, deed: str = "do that") -> str:
    """Return why a person may not do what takes this right; nothing if they may."""
    if service.practice.holds(project.id):
        return NO_EXAMPLES if studies_read_by(person) else ""
    design = project.study.design()
    if stranger := person.refusal(design, "viewer"):
        return stranger
    if closed := _unblinds_a_study(project, design, person):
        return closed
    if right == "reader":
        return ""
    return CLOSED_TO_READERS if design.blinds(person.name) else person.refusal(design, right, deed)


def check_may(project: ProjectStore, person: Person, right: Right) -> None:
    """Raise the refusal, if there is one. After a StorageError, a page sends its request again."""
    if why := refusal(project, person, right):
        raise (StorageError if why == STILL_COMPARING else DataError)(why)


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


def studies_read_by(person: Person) -> dict[ProjectStore, Design]:
    """Return the running studies in which this person reads blind."""
    found = {}
    for study in service.running_studies():
        with suppress(MissingError):  # it has been deleted since
            if person.reads_blind(design := study.study.design()):
                found[study] = design
    return found


def _unblinds_a_study(project: ProjectStore, design: Design, person: Person) -> str:
    """Return why a project is closed, if it may show this person the labels of a study's images."""
    is_blind, why = design.blinds(person.name), ""
    if is_blind and design.mode == "blind":  # it shows them no label at all
        return ""
    for study, theirs in studies_read_by(person).items():
        # Blind here, they see only the model, which an assisted study shows them anyway.
        if study.id == project.id or (is_blind and theirs.mode == "assisted"):
            continue
        if (is_shared := share_a_picture(study, project)) is None:
            why = STILL_COMPARING
        elif is_shared and person.name:
            return f"This project is closed while you read its images in the study {study.name}."
        elif is_shared:
            return "This project has images of a running study, so give your name first."
    return why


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
    """Before every route: raise unless the caller has its right in each project that is named."""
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
