"""`ecbm serve`."""

import socket
from typing import Annotated

import typer

from ecbm_core.cli import common
from ecbm_core.errors import EcbmError
from ecbm_core.networks.devices import chosen_device


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise EcbmError(f"Can't listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply waits for 40 ms
    return listener


def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="ECBM_TOKEN", help="What every caller must send.")
    ] = None,
) -> None:
    """Serve the models and the projects over HTTP."""
    import uvicorn  # these are slow to import

    from ecbm_core.server.api.app import PREFIX, server_app
    from ecbm_core.server.api.gate import Policy
    from ecbm_core.server.guard import is_loopback

    if not token and not is_loopback(host):
        raise EcbmError(f"Other computers can reach '{host}', so set a token in ECBM_TOKEN first.")
    device = chosen_device()
    with _listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}{PREFIX}"
        common.to_stderr(f"Serving on {device}. The routes are listed at {address}/openapi.json")
        config = uvicorn.Config(server_app(Policy(token)), log_level="warning", ws="none")
        uvicorn.Server(config).run([listener])
