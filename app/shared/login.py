"""Who is at a tab. People sign in by a link if the app is shared, and through OpenID Connect if the
secrets have an [auth] section. Either way they get a session, which is checked every time."""

import json
import os
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from app.shared.text import plain
from ecbm_core.server.api.gate import TOKEN_SETTING, Policy
from ecbm_core.server.guard import Access, token_for
from ecbm_core.server.service import service
from ecbm_core.server.sign_in.links import cookie_name
from ecbm_core.store.people.accounts import SHARING, id_of
from ecbm_core.studies.owners import Person

_SECRET = secrets.token_hex()  # that signs the pages' tokens; after a restart, a page gets another
_NOBODY = Person("", is_logged_in=True, runs_server=False)
HOW_TO_SIGN_IN = "You are not signed in. Ask this server's lead for a link, and open it here."
NAME = "reviewer_name"  # in the session's state, once the bar has told it


def has_openid() -> bool:
    try:
        return "auth" in st.secrets
    except StreamlitSecretNotFoundError as error:
        # Streamlit raises this for a file that it can't parse too, which must not open the door.
        return "No secrets found" not in str(error)


def configured() -> bool:
    """Return whether people sign in to this server."""
    return SHARING in os.environ or has_openid()


def _claims(cookies: Mapping[str, str]) -> dict[str, Any]:
    # Streamlit has no public way to read its login outside a page. If these names move, nobody can
    # log in, and tests/app/test_access.py fails.
    from streamlit.web.server.starlette import starlette_websocket as streamlits

    signed = streamlits._get_signed_cookie_with_chunks(dict(cookies), streamlits.USER_COOKIE_NAME)
    return json.loads(signed) if signed else {}


def session_of_login(claims: Mapping[str, Any]) -> str | None:
    """Return the session of an OpenID login. Its issuer and subject say who the person is."""
    if not (claims.get("is_logged_in") and {"iss", "sub", "iat"} <= claims.keys()):
        return None
    is_verified = bool(claims.get("email")) and str(claims.get("email_verified")).lower() == "true"
    name = str(claims.get("email") or claims.get("name") or claims["sub"])
    return service.accounts().session_for_login(
        claims["iss"], str(claims["sub"]), claims["iat"], name, is_verified=is_verified
    )


def session_in(cookies: Mapping[str, str]) -> str | None:
    """Return the id of a browser's session; None if it has none that still holds."""
    by_link = id_of(cookies.get(cookie_name(), ""))
    if service.person_with(by_link, "session"):
        return by_link
    by_login = session_of_login(_claims(cookies)) if has_openid() else None
    return by_login if by_login and service.person_with(by_login, "session") else None


def required() -> bool:
    """Return whether this tab must sign in before it is shown anything."""
    return configured() and not session_in(st.context.cookies)


def person() -> Person:
    """Return who is at this tab. Without sign-in, the browser tells the name only where needed."""
    if not configured():
        return Person(st.session_state.get(NAME, ""))
    return service.person_with(session_in(st.context.cookies) or "", "session") or _NOBODY


def identity() -> str | None:
    """Return the name of the account that is signed in; None on a server without sign-in."""
    return person().name if configured() else None


def is_known() -> bool:
    """Return whether `person` is right yet. Without sign-in, the browser must first tell it."""
    return configured() or NAME in st.session_state


def warn_if_on_trust() -> None:
    if not configured():
        st.warning(
            "Nobody signs in here, so names are on trust: anybody at this computer can type an "
            "owner's. For a team, start the app with `ecbm app --share`.",
            icon=":material/lock_open:",
        )


def access() -> Access:
    """Who may call our own routes."""
    hosts = list(st.get_option("server.allowedHosts"))
    if not configured():
        return Access(hosts=hosts)
    try:
        settings = st.secrets.get("auth", {})
    except StreamlitSecretNotFoundError:
        settings = {}
    if public_name := urlsplit(settings.get("redirect_uri", "")).hostname:
        hosts.append(public_name)
    return Access(_SECRET, hosts)


def api_policy() -> Policy:
    """Who may call the public routes."""
    return Policy(os.environ.get(TOKEN_SETTING), is_shared=configured())


def token() -> str:
    """What this page shows to our own routes."""
    session = session_in(st.context.cookies) if configured() else None
    return token_for(session, _SECRET) if session else "no login"


def show_account() -> None:
    """Draw the menu of the person who is signed in."""
    name = person().name
    with st.popover(plain(name), icon=":material/person:"):
        if st.button("Make an API token"):
            st.code(service.accounts().new_token(name), language=None)
            st.caption("It has your rights, and lasts a year. It is shown only now.")
        st.button("Log out", on_click=_log_out)


def _log_out() -> None:
    service.accounts().end(session_in(st.context.cookies) or "")
    if st.user.get("is_logged_in"):
        st.logout()


def page() -> None:
    st.title("ECBM")
    if not has_openid():
        st.write(HOW_TO_SIGN_IN)
        return
    try:
        providers = [
            name for name, value in st.secrets["auth"].items() if "client_id" in _keys(value)
        ]
    except StreamlitSecretNotFoundError:
        st.error(
            "secrets.toml can't be read, so nobody can log in. Correct it and restart the app."
        )
        return
    st.write("Log in to review images on this server.")
    for name in providers:
        st.button(f"Log in with {name}", type="primary", on_click=st.login, args=(name,))
    if not providers:
        st.button("Log in", type="primary", on_click=st.login)


def _keys(value: object) -> list[str]:
    return list(value.keys()) if hasattr(value, "keys") else []
