"""The `ecbm` command. Results go to standard output and progress to standard error."""

import io
import os
import sys

import typer

from ecbm_core.cli import data, launch, queue, train, use
from ecbm_core.errors import EcbmError

cli = typer.Typer(
    help="Check and correct an image model in your own terms.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(launch.app)
for command in (train.train, use.predict, use.evaluate, use.heatmap):
    cli.command()(command)
cli.add_typer(data.commands, name="data")
cli.add_typer(queue.commands, name="queue")


def run(arguments: list[str]) -> int:
    """The exit status. Bad input gets one line and status 2."""
    try:
        return cli(arguments or ["--help"], prog_name="ecbm", standalone_mode=False) or 0
    except EcbmError as error:
        message = str(error)
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        message = f"{getattr(error, 'format_message', error.__str__)()} See --help."
    print("Error:", " ".join(message.split()), file=sys.stderr)
    return 2


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash a narrow console
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
