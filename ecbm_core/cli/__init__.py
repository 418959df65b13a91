"""The `ecbm` command. Results go to standard output and progress to standard error."""

import errno
import io
import os
import sys

import typer

from ecbm_core.cli import (
    common,
    count,
    data,
    doctor,
    evaluate,
    export,
    heatmap,
    launch,
    people,
    predict,
    project,
    report,
    serve,
    train,
)
from ecbm_core.errors import EcbmError, shortened

_INTERRUPTED = 130  # the exit status after Ctrl-C

cli = typer.Typer(
    help="Check and correct an image model in your own terms.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(launch.app)
cli.command()(train.train)
cli.command()(predict.predict)
cli.command()(count.count)
cli.command()(evaluate.evaluate)
cli.command()(export.export)
cli.command()(heatmap.heatmap)
cli.command()(serve.serve)
cli.command()(doctor.doctor)
project.commands.command()(report.report)
project.commands.command()(report.find)
cli.add_typer(data.commands, name="data")
cli.add_typer(project.commands, name="project")
cli.add_typer(people.commands, name="people")


def run(arguments: list[str]) -> int:
    """The exit status. Bad input gets one line and status 2."""
    try:
        status = cli(arguments or ["--help"], prog_name="ecbm", standalone_mode=False)
        return status or 0
    except EcbmError as error:
        message = str(error)
    except typer.Abort:
        return _INTERRUPTED
    except typer.TyperException as error:
        cause = error.format_message() if hasattr(error, "format_message") else str(error)
        message = shortened(f"{cause} See --help.")
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        message = shortened(f"'{error.filename}' is too long to be the name of a file.")
    one_line = " ".join(message.split())
    common.to_stderr(f"Error: {one_line}")
    return common.BAD_INPUT


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash a narrow console
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
