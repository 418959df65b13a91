"""`ecbm app`: Streamlit with the project's theme and safe defaults, from any folder."""

import itertools
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from ecbm_core.cli import common
from ecbm_core.storage.paths import product_root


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


def exposure_warning(arguments: list[str]) -> str | None:
    from ecbm_core.server.api.gate import is_loopback  # loads Starlette

    address = _given("server.address", arguments)
    if address is None or is_loopback(address) or _has_login(arguments):
        return None
    return (
        f"Warning: ECBM is listening on '{address}' with no login, so anyone who can reach it can "
        "see, change and delete every image, review and model. Add an [auth] section to "
        ".streamlit/secrets.toml, or use --server.address 127.0.0.1."
    )


def app(context: typer.Context) -> None:
    """Start the web app. Streamlit's options are passed on, such as --server.port 8600."""
    from streamlit.web import cli

    warning = exposure_warning(context.args)
    if warning:
        common.to_stderr(warning)
    cli.main(streamlit_arguments(context.args), prog_name="streamlit")
