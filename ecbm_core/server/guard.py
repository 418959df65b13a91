"""Who may call the routes. Streamlit's own login does not cover them.

Every call needs a header that another site's page can't add without a permission which is never
given. With a login, that header holds a token which names the person's session.
"""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ecbm_core.server.service import service
from ecbm_core.studies.owners import Person

HEADER = "x-ecbm-token"
SIGNED_OUT = "x-ecbm-signed-out"  # a reply's header, at which the page closes
_TOKEN_SECONDS = 3600  # a page whose token has run out asks Streamlit for another


@dataclass(frozen=True)
class Access:
    secret: str | None = None  # that signs tokens; None without a login
    hosts: Sequence[str] = ()  # names that the app is reached by, besides this machine's own


def _signer(secret: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(secret, salt="ecbm routes")


def token_for(session: str, secret: str) -> str:
    return _signer(secret).dumps(session)


def is_loopback(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def host_name(address: str) -> str:
    """Return the host of a URL, or an empty string if it has none or can't be read."""
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _is_listed(name: str, access: Access) -> bool:
    return any(fnmatchcase(name, pattern.lower()) for pattern in access.hosts)


def _is_this_machine(name: str) -> bool:
    """Return whether a host is an IP address or this machine's own name. Another site can point a
    name of its own at this machine, but it can't own these."""
    own = socket.gethostname().lower()
    if name in ("localhost", own, f"{own}.local"):
        return True
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _person(headers: Headers, access: Access) -> Person | None:
    """Return who is calling, or None on a server without sign-in. Raise if nobody may."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if HEADER not in headers:
        raise HTTPException(403, "Only ECBM's own pages may call this.")
    # A proxy may put its target's address in Host. Then the page's own name must be listed.
    is_own_page = origin is None or origin.partition("://")[2] == host
    if not is_own_page and not _is_listed(host_name(origin or ""), access):
        raise HTTPException(403, _unknown_name(host_name(origin or "")))
    if access.secret is None:
        name = host_name(f"//{host}")
        if not _is_this_machine(name) and not _is_listed(name, access):
            raise HTTPException(403, _unknown_name(name))
        return None
    try:
        session = _signer(access.secret).loads(headers[HEADER], max_age=_TOKEN_SECONDS)
    except BadData:
        raise HTTPException(401, "Log in again to go on.") from None
    if person := service.person_with(session, "session"):
        return person
    raise HTTPException(401, "Your session has ended.", {SIGNED_OUT: "1"})


def _unknown_name(name: str) -> str:
    return (
        f"This server does not answer pages at '{name}'. If that is its address, whoever runs it "
        "must list it under allowedHosts in its settings."
    )


class Guard:
    """Middleware. It leaves the person who is signed in, or None, in the request's state."""

    def __init__(self, app: ASGIApp, access: Callable[[], Access]) -> None:
        self.app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        try:
            person = _person(Headers(scope=scope), self._access())
        except HTTPException as refusal:
            reply = JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, send)
            return
        scope["state"] = {**scope.get("state", {}), "person": person}
        await self.app(scope, receive, send)


class HostGuard:
    """Middleware for Streamlit's own pages and socket, which by default answer under any name.
    With a login they may, since another site's name does not get the login's cookie."""

    def __init__(self, app: ASGIApp, access: Callable[[], Access], *, but: str) -> None:
        """The paths under `but` have a guard of their own."""
        self.app = app
        self._access = access
        self._exempt = f"{but}/"

    def _unknown_host(self, scope: Scope) -> str | None:
        if scope["type"] == "lifespan" or scope["path"].startswith(self._exempt):
            return None
        name = host_name(f"//{Headers(scope=scope).get('host', '')}")
        if _is_this_machine(name) or scope["path"].endswith("/_stcore/health"):
            return None
        access = self._access()
        return None if access.secret or _is_listed(name, access) else name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = self._unknown_host(scope)
        if name is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(_unknown_name(name), 403)(scope, receive, send)
