"""`ecbm queue`: the project that has a model's name, which is made on first use."""

from pathlib import Path
from typing import Annotated

import typer

from ecbm_core.cli import common
from ecbm_core.cli.project import ExportFile, opened_store, predict_waiting, report, write_export
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import incoming
from ecbm_core.predictions import models

commands = typer.Typer(help="Fill the project that has a model's name, and export its reviews.")


@commands.command()
def add(
    name: common.ModelName,
    sources: Annotated[list[Path], typer.Argument(metavar="FOLDER_OR_ZIP...")],
) -> None:
    """Add images and predict them. Bad files are listed and skipped."""
    with opened_store() as store:
        project = models.for_model(store, name)
        for source in sources:
            with common.shown_progress() as progress, incoming(source) as files:
                added = add_files(project, files, progress)
            report(added)
        predict_waiting(project)


@commands.command()
def export(
    name: common.ModelName,
    out: ExportFile,
    everything: Annotated[
        bool, typer.Option("--all", help="Include cases not yet reviewed.")
    ] = False,
) -> None:
    """Write the reviews, with who or what chose each value."""
    with opened_store() as store:
        write_export(models.for_model(store, name), out, "queue", everything=everything)
