"""The page that an invitation's link leads to. It trades the invitation for a session's cookie."""

import html
from urllib.parse import urlencode, urljoin

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from ecbm_core.errors import DataError
from ecbm_core.server.service import service
from ecbm_core.storage.paths import home
from ecbm_core.store.people.accounts import DAYS, id_of

PATH = "sign-in"  # under the app's own routes
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
# Mail and chat programs fetch a link to preview it, which must not use it up.
_ACCEPT = (
    '<form method="post"><button>Sign in</button></form><script>document.forms[0].submit()</script>'
)


def cookie_name() -> str:
    """Return the name of the session's cookie. A browser sends a computer's cookies to all its
    ports, so each home has its own."""
    return f"ecbm_session_{id_of(str(home()))[:8]}"


def link_to(address: str, invitation: str, project: str = "") -> str:
    """Return an invitation's link. `address` is that of any of the app's pages."""
    query = f"?{urlencode({'project': project})}" if project else ""
    return urljoin(address, f"ecbm/{PATH}/{invitation}{query}")


def plain_page(text: str, status: int, markup: str = "") -> HTMLResponse:
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>ECBM</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<body style="font: 16px/1.5 system-ui; max-width: 34em; margin: 15vh auto; padding: 1em">'
        f"<main><h1>ECBM</h1><p>{html.escape(text)}</p>{markup}</main>"
    )
    return HTMLResponse(page, status, _HEADERS)


def _sign_in(request: Request) -> Response:
    onward = f"../../?{urlencode(request.query_params.multi_items())}"
    accounts, invitation = service.accounts(), request.path_params["invitation"]
    is_signed_in = accounts.holder(id_of(request.cookies.get(cookie_name(), "")), "session")
    is_open = accounts.holder(id_of(invitation), "invitation")
    if is_signed_in and not is_open:  # people keep the link, and click it again
        return RedirectResponse(onward, 303, _HEADERS)
    if is_open and request.method != "POST":
        return plain_page(f"Signing in as {is_open.name}.", 200, _ACCEPT)
    try:
        session = accounts.accept(invitation)
    except DataError as refusal:
        return plain_page(str(refusal), 403)
    reply = RedirectResponse(onward, 303, _HEADERS)
    seconds, is_https = DAYS["session"] * 24 * 3600, request.url.scheme == "https"
    reply.set_cookie(cookie_name(), session, seconds, secure=is_https, httponly=True)
    return reply


def route(base: str) -> Route:
    return Route(f"{base}/{PATH}/{{invitation}}", _sign_in, methods=["GET", "POST"])
