"""The public routes as one application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Mount

from ecbm_core.errors import EcbmError
from ecbm_core.server.api import models, projects
from ecbm_core.server.api.gate import Gate, Policy, refusal
from ecbm_core.server.api.shapes import SEND_JSON, Refusal
from ecbm_core.server.requests import explain, status_of
from ecbm_core.server.service import service

PREFIX = "/api/v1"
_DESCRIPTION = (
    "Predict concepts and a class, correct them, and work on projects. If the server has a token, "
    "send it as `Authorization: Bearer TOKEN`. A refusal has the status 401 or 403 (not allowed), "
    "404 (no such thing), 413 (too large), 422 (bad input) or 503 (send it again later)."
)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid" or tuple(first["loc"]) == ("body",):
            return refusal(HTTPException(422, SEND_JSON))
        return refusal(HTTPException(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}."))
    return refusal(HTTPException(status_of(error, if_missing=404), explain(error)))


async def health() -> Response:
    """Does nothing, to show that the server is up."""
    return Response(b"{}", media_type="application/json")


def api_app(policy: Callable[[], Policy]) -> Gate:
    app = FastAPI(
        title="ECBM",
        version="1",
        description=_DESCRIPTION,
        docs_url=None,  # those pages would fetch their scripts from the internet
        redoc_url=None,
        responses={status: {"model": Refusal} for status in ("4XX", "5XX")},
    )
    app.get("/health")(health)
    app.include_router(models.corrections)
    app.include_router(models.router)
    app.include_router(projects.router)
    for kind in (HTTPException, EcbmError, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    return Gate(app, policy)


@asynccontextmanager
async def background_work(_: object) -> AsyncIterator[None]:
    """Predicting and learning, for as long as a server runs."""
    service.background.start()
    yield
    service.background.stop()


def server_app(policy: Policy) -> Starlette:
    """For `ecbm serve`."""
    return Starlette(routes=[Mount(PREFIX, api_app(lambda: policy))], lifespan=background_work)
