"""`ecbm app`: Streamlit with the project's theme and safe defaults, from any folder."""

import getpass
import itertools
import os
import re
import socket
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urljoin

import typer

from ecbm_core.errors import EcbmError
from ecbm_core.predictions import models
from ecbm_core.storage.paths import product_root
from ecbm_core.store.home import Store
from ecbm_core.store.people.accounts import SHARING, Accounts
from ecbm_core.studies import owners

_EVERYWHERE = ("0.0.0.0", "::")


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A TOML table's values, each with its dotted name."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _variable_of(option: str) -> str:
    """server.maxUploadSize -> STREAMLIT_SERVER_MAX_UPLOAD_SIZE"""
    return "STREAMLIT_" + re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", option).upper()


def _given(option: str, arguments: list[str]) -> str | None:
    """What the user set an option to, on the command line or in the environment."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    values = [value for name, value in itertools.pairwise(words) if name == f"--{option}"]
    return values[-1] if values else os.environ.get(_variable_of(option))


def streamlit_arguments(arguments: list[str]) -> list[str]:
    """The project's settings as flags, except for those that the user gave."""
    config = tomllib.loads((product_root() / ".streamlit" / "config.toml").read_text("utf-8"))
    defaults = [
        f"--{key}={value}" for key, value in _flatten(config) if _given(key, arguments) is None
    ]
    return ["run", str(product_root() / "app" / "main.py"), *defaults, *arguments]


def _has_login(arguments: list[str]) -> bool:
    given = _given("secrets.files", arguments)
    if given:
        paths = [Path(given)]
    else:
        paths = [folder / ".streamlit" / "secrets.toml" for folder in (Path.home(), Path.cwd())]
    for path in paths:
        with suppress(OSError, ValueError):
            if "auth" in tomllib.loads(path.read_text("utf-8")):
                return True
    return False


def check_private(arguments: list[str]) -> None:
    """Raise if other computers could reach the app, and nobody would have to sign in."""
    from ecbm_core.server.guard import is_loopback  # loads Starlette

    address = _given("server.address", arguments)
    if not (address is None or is_loopback(address) or _has_login(arguments)):
        raise EcbmError(f"Other computers can reach '{address}', so start with --share.")


def _shared(arguments: list[str], lead: str | None) -> list[str]:
    """Print the lead's link, give them the projects whose owners have no account, and return the
    arguments for serving the network over HTTPS."""
    from streamlit import net_util

    from ecbm_core.server.sign_in import certificate, links

    address = _given("server.address", arguments) or _EVERYWHERE[0]
    on_the_network = net_util.get_internal_ip() if address in _EVERYWHERE else address
    host = _given("browser.serverAddress", arguments) or on_the_network or "localhost"
    port, base = (_given(f"server.{each}", arguments) for each in ("port", "baseUrlPath"))
    wanted = {
        "server.address": address,
        "server.port": port or "8501",  # or Streamlit would take another if this one is in use
        "server.headless": "true",
        "browser.serverAddress": host,
    }
    if not _given("server.sslCertFile", arguments):
        name = socket.gethostname()
        own = certificate.own_certificate({host, name, f"{name}.local", "localhost", "127.0.0.1"})
        wanted |= dict.fromkeys(("server.sslCertFile", "server.sslKeyFile"), str(own.file))
        print(f"Each browser warns once about the certificate. Its SHA-256:\n  {own.fingerprint}")
    place = f"[{host}]" if ":" in host else host
    url = urljoin(
        f"https://{place}:{wanted['server.port']}/",
        f"./{(base or '').strip('/')}/".replace("//", "/"),
    )
    with closing(Accounts()) as accounts:
        first = next((each.name for each in accounts.all() if each.is_lead), None)
        lead = lead or first or getpass.getuser()
        link = links.link_to(url, accounts.invite(lead, as_lead=True))
        accounts.keep_address(url)
        with Store() as store:
            for project in models.readable(store).values():
                design = project.study.design()
                named, tied = design.owners, design.tied.values()
                if named and not any(accounts.find(each) or each in tied for each in named):
                    owners.add_owner(project, lead)  # or nobody could open it
    print(f"Sign in as {lead}, the lead, with this link. It works once:\n  {link}", flush=True)
    os.environ[SHARING] = "1"
    given = {option for option in wanted if _given(option, arguments)}
    return [*(f"--{key}={value}" for key, value in wanted.items() if key not in given), *arguments]


def app(
    context: typer.Context,
    share: Annotated[
        bool, typer.Option("--share", help="Serve the local network, with HTTPS and sign-in.")
    ] = False,
    lead: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --share: whose link to print.")
    ] = None,
) -> None:
    """Start the web app. Streamlit's options are passed on, such as --server.port 8600."""
    from streamlit.web import cli

    if lead and not share:
        raise EcbmError("--lead goes with --share.")
    if not share:
        check_private(context.args)
    arguments = _shared(context.args, lead) if share else context.args
    cli.main(streamlit_arguments(arguments), prog_name="streamlit")
