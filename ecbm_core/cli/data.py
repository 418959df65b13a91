"""`ecbm data`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ecbm_core.cli import common
from ecbm_core.cli.table_options import with_table_options
from ecbm_core.data import inspect
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import download
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError
from ecbm_core.storage.files import write_file

commands = typer.Typer(help="Check your data, or get a public set.")


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        print(f"{title}:", *lines, sep="\n  ")


def _print_findings(data: Dataset, found: inspect.Findings) -> None:
    columns = [f"{name}: {role}" for name, role in found.columns.items()]
    concepts = [f"{name}: {inspect.listed(counts)}" for name, counts in found.concepts.items()]
    problems = [str(problem) for problem in found.problems]
    print(f"{found.n_images:,} images: {inspect.listed(found.splits)}")
    if data.images is not None:
        print(inspect.regions_in_words(data, found.n_regions, found.n_images))
    if found.encoding:
        print(f"Encoding: {found.encoding}")
    print(f"Classes: {inspect.listed(found.classes)}")
    _print_section("Columns", columns)
    _print_section("Concepts", concepts)
    _print_section("Problems", problems or ["none"])


@commands.command()
@with_table_options
def check(
    data: common.Files,
    as_json: common.Json = False,
    save_choices: Annotated[
        Path | None,
        typer.Option(help="Write how the table was read, to edit and give as --choices."),
    ] = None,
    *,
    options: Options,
) -> None:
    """Show what ECBM understands of a table or a data set, and what looks wrong."""
    dataset = open_dataset(data, options)
    if save_choices:
        if dataset.choices is None:
            raise DataError(f"{dataset.name} is a known data set, so there are no choices to save.")
        write_file(save_choices.expanduser(), dataset.choices.as_file())
    with common.shown_progress() as progress:
        found = inspect.check(dataset, progress)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        _print_findings(dataset, found)


@commands.command()
def get(name: Annotated[str, typer.Argument(help="wbcatt, or drawn-birds (synthetic).")]) -> None:
    """Download or draw a data set into ECBM_DATA."""
    with common.shown_progress() as progress:
        folder = download.get(name, progress)
    print(folder)
