"""`ecbm project report`, and `ecbm project find`, which says what that is about."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from ecbm_core.cli import common
from ecbm_core.cli.project import Name, commands, opened_store
from ecbm_core.errors import EcbmError, ModelError
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.project import Project
from ecbm_core.records.decisions import LIKELIEST, NO_MODEL_YET
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results
from ecbm_core.storage.files import write_file
from ecbm_core.store.project import ProjectStore


@commands.command()
def report(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="A folder, a .pdf or a .zip. By default NAME-report/.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="The class to find, in place of the project's.")
    ] = None,
    accepted: Annotated[
        bool, typer.Option("--accepted", help="Count accepted values in the agreement too.")
    ] = False,
    weights: Annotated[
        Literal["linear", "quadratic"], typer.Option(help="Of kappa, for ordered values.")
    ] = "linear",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, and write files only with --out.")
    ] = False,
) -> None:
    """Write a study's agreement, accuracy and methods as a PDF, and each table as CSV."""
    if out and out.suffix.lower() not in ("", ".pdf", ".zip") and not out.is_dir():
        raise EcbmError(f"Can't write a report as '{out.suffix}'. Give a folder, a .pdf or a .zip.")
    with opened_store() as store:
        project = store.get(name)
        results = Results(project)
        if results.has_references:
            results = up_to_date(project)
        study = StudyReport(results, AgreementOptions(accepted, weights), positive)
        if out or not as_json:
            for path, content in _files(study, out or Path(f"{name}-report")).items():
                write_file(path, content)
                (common.to_stderr if as_json else print)(str(path))
        if as_json:
            print(json.dumps(study.to_dict()))


@commands.command()
def find(
    name: Name,
    positive: Annotated[
        str | None, typer.Option(help="The class to find; by default the project's.")
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(help="Such as 0.95; 0 goes back to the likeliest class.")
    ] = None,
) -> None:
    """Name the class to find, ask for a sensitivity, and print the model's threshold for it."""
    with opened_store() as store:
        project = store.get(name)
        positive = positive or positive_class(project)
        if positive is None:
            raise EcbmError("This project has no class to find yet. Name it with --positive.")
        wanted = models.wish_of(project).sensitivity if sensitivity is None else sensitivity or None
        point = Project(project).find(positive, sensitivity=wanted)
        print(f"The class to find is {positive_class(project)}.")
        print(point.in_words() if point else NO_MODEL_YET if wanted else LIKELIEST)


def up_to_date(project: ProjectStore) -> Results:
    """Once the model has seen every case, if it can run."""
    try:
        with common.shown_progress() as progress:
            Predictions(project).refresh(progress)
    except ModelError as error:
        common.note(error)
    return Results(project)


def _files(study: StudyReport, out: Path) -> Mapping[Path, bytes]:
    if out.is_dir() or not out.suffix:
        return {out / name: content for name, content in study.files().items()}
    if out.suffix.lower() == ".zip":
        return {out: study.zip()}
    tables = {out.with_name(f"{out.stem}-{name}"): csv for name, csv in study.csv_files().items()}
    return {out: study.pdf(), **tables}
