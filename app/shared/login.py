"""OpenID Connect, which is on whenever the secrets have an [auth] section."""

import os
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from ecbm_core.server.api.gate import TOKEN_SETTING, Policy
from ecbm_core.server.guard import Access, token_for
from ecbm_core.studies.owners import Person

_OWN_SECRET = secrets.token_hex()  # for want of a configured one; no token outlives the server
NAME = "reviewer_name"  # in the session's state, once the bar has told it


def configured() -> bool:
    try:
        return "auth" in st.secrets
    except StreamlitSecretNotFoundError as error:
        # Streamlit raises this for a file that it can't parse too, which must not open the door.
        return "No secrets found" not in str(error)


def is_let_in(user: Mapping[str, object]) -> bool:
    """Answers stand under the address, so it must not be one that the provider calls unverified."""
    is_unverified = str(user.get("email_verified")).lower() == "false"
    return bool(user.get("is_logged_in")) and not is_unverified


def required() -> bool:
    return configured() and not is_let_in(st.user)


def identity() -> str | None:
    if not configured():
        return None
    return str(st.user.get("email") or st.user.get("sub"))


def person() -> Person:
    """Without a login only the browser knows the name, and tells it where a study needs it."""
    if name := identity():
        return Person(name, is_logged_in=True)
    return Person(st.session_state.get(NAME, ""))


def is_known() -> bool:
    return configured() or NAME in st.session_state


def warn_if_on_trust() -> None:
    if not configured():
        st.warning(
            "This server has no login, so names are on trust. Anybody who types an owner's name "
            "sees everything, and anybody can answer under a reader's.",
            icon=":material/lock_open:",
        )


def access() -> Access:
    """Who may call our own routes."""
    hosts = list(st.get_option("server.allowedHosts"))
    if not configured():
        return Access(hosts=hosts)
    try:
        settings = st.secrets["auth"]
    except StreamlitSecretNotFoundError:
        settings = {}
    public_name = urlsplit(settings.get("redirect_uri", "")).hostname
    if public_name:
        hosts.append(public_name)
    return Access(settings.get("cookie_secret") or _OWN_SECRET, hosts)


def api_policy() -> Policy:
    """Who may call the public routes."""
    return Policy(os.environ.get(TOKEN_SETTING), is_shared=configured())


def token() -> str:
    """What this page shows to our own routes."""
    name, secret = identity(), access().secret
    return token_for(name, secret) if name and secret else "no login"


def page() -> None:
    st.title("ECBM")
    if st.user.get("is_logged_in"):
        st.error(
            "Your email address is not verified. Verify it with your provider, and log in again."
        )
        st.button("Log out", on_click=st.logout)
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
