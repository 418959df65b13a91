"""Who reaches Streamlit's own pages, socket and downloads."""

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit import config

from app.shared import login
from ecbm_core.errors import EcbmError
from ecbm_core.server.guard import is_loopback
from ecbm_core.server.service import service
from ecbm_core.server.sign_in.links import plain_page

_NOT_SHARED = "This app is not shared. To share it, start it with: ecbm app --share"
_SESSION_ENDED = 1008  # a socket's closing code


def check_settings() -> None:
    """Refuse to listen beyond loopback without sign-in, and keep this computer's own names open
    beside any that are listed."""
    address = st.get_option("server.address")
    if address and not (is_loopback(address) or address.startswith("unix:") or login.configured()):
        raise EcbmError(f"Other computers can reach '{address}', so start with: ecbm app --share")
    if hosts := st.get_option("server.allowedHosts"):
        config.set_option("server.allowedHosts", [*hosts, "localhost", "127.0.0.1", "::1"])


class Door:
    """Middleware. Without sign-in it lets in this computer alone. With links it lets in those who
    have a session. With OpenID the login is on a page, so only downloads need the session here."""

    def __init__(self, app: ASGIApp, *, api: str, routes: str) -> None:
        """The paths under `api` and `routes` check who is signed in themselves."""
        self.app = app
        self._api, self._routes = f"{api}/", f"{routes}/"
        base = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
        self._media, self._open = f"{base}/media/", {f"{base}/_stcore/health"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "lifespan" or scope["path"] in self._open:
            pass
        elif not login.configured():
            is_foreign = scope.get("client") and not is_loopback(scope["client"][0])
            if is_foreign and not scope["path"].startswith(self._api):
                refusal = plain_page(_NOT_SHARED, 403)
        elif not scope["path"].startswith((self._api, self._routes)):
            if session := login.session_in(HTTPConnection(scope).cookies):
                receive = (
                    _while_it_holds(session, receive, send)
                    if scope["type"] == "websocket"
                    else receive
                )
            elif scope["path"].startswith(self._media) or not login.has_openid():
                refusal = plain_page(login.HOW_TO_SIGN_IN, 401)
        reply = refusal and (WebSocketClose() if scope["type"] == "websocket" else refusal)
        await (reply or self.app)(scope, receive, send)


def _while_it_holds(session: str, receive: Receive, send: Send) -> Receive:
    """Return a socket's `receive`, which closes it at the first message after its session ends."""

    async def checked() -> Message:
        message = await receive()
        if message["type"] != "websocket.receive" or service.person_with(session, "session"):
            return message
        await send({"type": "websocket.close", "code": _SESSION_ENDED})
        return {"type": "websocket.disconnect", "code": _SESSION_ENDED}

    return checked
