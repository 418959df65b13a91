"""The `ecbm` command. Results go to standard output and progress to standard error."""

import errno
import importlib
import io
import os
import sys

import typer

from ecbm_core.cli import common
from ecbm_core.errors import EcbmError, shortened

_INTERRUPTED = 130  # the exit status after Ctrl-C
# A command is a function, and a group is a Typer called `commands`. Each lies in the module of its
# own name, except for those in _ELSEWHERE.
_COMMANDS = "app", "train", "predict", "count", "evaluate", "export", "heatmap", "serve", "doctor"
_GROUPS = "data", "project", "people"
_ELSEWHERE = {"app": "launch", "project": "report"}  # `report` completes the group `project`


def _program(wanted: str) -> typer.Typer:
    """Return a program with one command, so that the others' libraries are not loaded; or with all,
    if there is none of that name."""
    cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    cli.callback(help="Check and correct an image model in your own terms.")(lambda: None)
    every = *_COMMANDS, *_GROUPS
    for name in [wanted] if wanted in every else every:
        module = importlib.import_module(f"{__name__}.{_ELSEWHERE.get(name, name)}")
        if name in _GROUPS:
            cli.add_typer(module.commands, name=name)
        else:  # `app` hands further options on to Streamlit
            settings = dict.fromkeys(["allow_extra_args", "ignore_unknown_options"], name == "app")
            cli.command(context_settings=settings)(getattr(module, name))
    return cli


def run(arguments: list[str]) -> int:
    """The exit status. Bad input gets one line and status 2."""
    arguments = arguments or ["--help"]
    try:
        status = _program(arguments[0])(arguments, prog_name="ecbm", standalone_mode=False)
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
