"""The routes as one application, to be mounted beside Streamlit's."""

from collections.abc import Callable

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from ecbm_core.errors import EcbmError, shortened
from ecbm_core.server import (
    adjudicating,
    counting,
    labelling,
    listing,
    pictures,
    questioning,
    reasons,
    reviewing,
    rights,
    uploads,
)
from ecbm_core.server.checking import likely_errors
from ecbm_core.server.guard import Access, Guard
from ecbm_core.server.requests import explain, status_of
from ecbm_core.server.sign_in import links
from ecbm_core.storage.paths import product_root

PREFIX = "ecbm"
_MODULES = (
    reviewing,
    uploads,
    listing,
    counting,
    reasons,
    questioning,
    labelling,
    adjudicating,
    likely_errors,
    pictures,
)
ROUTERS = [module.router for module in _MODULES]


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": shortened(f"{first['loc'][-1]}: {first['msg']}.")}, 422)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=503)
    return JSONResponse({"error": explain(error)}, status_of(error, if_missing=410))


def actions_app(access: Callable[[], Access]) -> Guard:
    app = FastAPI(openapi_url=None, dependencies=[Depends(rights.check)])
    for router in ROUTERS:
        app.include_router(router)
    for kind in (EcbmError, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refusal)
    return Guard(app, access)


class _Scripts(StaticFiles):
    """The pages' own scripts, which hold nothing private. A browser checks for a newer one."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        if path.endswith(".js"):  # Windows' registry may give it another type
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def mounts(base: str, access: Callable[[], Access]) -> list[BaseRoute]:
    """`base` is the path that they go under."""
    return [
        Mount(f"{base}/web", _Scripts(directory=product_root() / "assets" / "web")),
        links.route(base),
        Mount(base, actions_app(access)),
    ]
