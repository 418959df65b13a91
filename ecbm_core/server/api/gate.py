"""Who may call the public routes, and how large a request may be."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ecbm_core.errors import shortened
from ecbm_core.images.limits import MAX_BYTES
from ecbm_core.server.guard import host_name, is_loopback
from ecbm_core.server.service import service
from ecbm_core.store.people.accounts import id_of
from ecbm_core.studies.owners import Person

TOKEN_SETTING = "ECBM_TOKEN"
_LARGEST_JSON = 1024**2
_LARGEST_FORM = MAX_BYTES + _LARGEST_JSON


@dataclass(frozen=True)
class Policy:
    token: str | None = None  # the server's own, which has every right
    is_shared: bool = False  # the app has a login, so nobody is trusted for being on this machine


def _caller(scope: Scope, headers: Headers, policy: Policy) -> Person | None:
    """Return the person whose token was sent. None is whoever runs the server, and has every
    right."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    given = given if scheme.lower() == "bearer" else ""
    if policy.token and secrets.compare_digest(given.encode(), policy.token.encode()):
        return None
    if given and policy.is_shared and (person := service.person_with(id_of(given), "token")):
        return person
    if policy.token or policy.is_shared:
        message = "Send your token, as 'Authorization: Bearer TOKEN'."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    _check_local(scope, headers)
    return None


def _check_local(scope: Scope, headers: Headers) -> None:
    peer = scope["client"][0] if scope.get("client") else ""
    if not is_loopback(peer):
        raise HTTPException(403, f"This needs a token. Start the server with {TOKEN_SETTING} set.")
    host = headers.get("host", "")
    if not is_loopback(host_name(f"//{host}")):
        raise HTTPException(403, "Without a token, this server answers only at localhost.")
    is_foreign = headers.get("origin", f"//{host}").partition("//")[2] != host
    if is_foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise HTTPException(403, "Another site's page may not call this.")


def _check_size(size: int, path: str) -> None:
    takes_image = path.endswith("/predict")
    if size > (_LARGEST_FORM if takes_image else _LARGEST_JSON):
        limits = f"{MAX_BYTES // 1024**2} MB for an image, and 1 MB for anything else"
        raise HTTPException(413, f"The request is too large. The limits are {limits}.")


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": shortened(error.detail)}, error.status_code, error.headers)


class Gate:
    """Middleware. It refuses before the body is read, and leaves the caller in the state."""

    def __init__(self, app: ASGIApp, policy: Callable[[], Policy]) -> None:
        self.app = app
        self._policy = policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        headers, policy = Headers(scope=scope), self._policy()
        try:
            person = _caller(scope, headers, policy)
            _check_size(int(headers.get("content-length", 0)), scope["path"])
        except HTTPException as error:
            await refusal(error)(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            """A body that comes in chunks has not said how long it is."""
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, scope["path"])
            return message

        scope["state"] = {
            **scope.get("state", {}),
            "has_token": bool(policy.token),
            "person": person,
        }
        await self.app(scope, counted, send)
