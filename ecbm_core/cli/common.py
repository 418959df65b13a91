"""Arguments and output that several commands share."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

from ecbm_core.data.dataset import Problem
from ecbm_core.model.model import Model
from ecbm_core.model.report import HEADLINE, Guessing, Rates, Report
from ecbm_core.progress import Progress, Step

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model's name, or its folder.")]
Data = Annotated[
    str, typer.Argument(help="A table or a data set's folder, also under ECBM_DATA; or a project.")
]
Files = Annotated[
    str, typer.Argument(help="A table, or a data set's folder; also found under ECBM_DATA.")
]
RedCell = Annotated[
    float | None,
    typer.Option(metavar="PIXELS", help="A red cell's width, if not the one that is measured."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SolverOption = Annotated[
    Literal["exact", "gradient"] | None, typer.Option(help="exact, or gradient (Algorithm 1).")
]

BAD_INPUT = 2  # the exit status
_MOST_PROBLEMS = 10


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def note(message: object) -> None:
    to_stderr(f"Note: {message}")


def note_problems(problems: Sequence[Problem]) -> None:
    for problem in problems[:_MOST_PROBLEMS]:
        note(problem)
    if len(problems) > _MOST_PROBLEMS:
        note(f"and {len(problems) - _MOST_PROBLEMS} more; `ecbm data check` lists them all.")


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere a line for each stage and epoch."""
    import rich.progress
    from rich.console import Console

    console = Console(stderr=True)
    on_terminal = console.is_terminal
    bars = rich.progress.Progress(
        console=console, transient=True, disable=not on_terminal, redirect_stdout=False
    )
    bar_of_stage: dict[str, rich.progress.TaskID] = {}

    def show(step: Step) -> None:
        if step.stage not in bar_of_stage:
            bar_of_stage[step.stage] = bars.add_task(step.stage)
            if not on_terminal:
                to_stderr(f"{step.stage}...")
        bars.update(bar_of_stage[step.stage], completed=step.done, total=step.total)
        if step.figures:
            to_stderr(", ".join(f"{name} {value:.4g}" for name, value in step.figures.items()))

    with bars:
        yield show


def print_report(split: str, report: Report) -> None:
    print(f"On {report.images:,} images ({split}), with 95% intervals:")
    for field, name in HEADLINE.items():
        if figure := getattr(report, field):
            print(f"  {name:<20}{figure}{beside_guessing(report.guessing.get(field))}")
    for each in report.after_answers:
        print(
            f"  {each.title:<20}class log loss {each.log_loss.value:.3f}; {each.sure_and_wrong:,} "
            f"of {each.sure:,} calls over 99% wrong; {each.from_image:.0%} of the evidence from "
            "the image directly"
        )


def print_decision(model: Model, report: Report) -> None:
    """Print how a model's threshold was chosen, and what it does on the report's images."""
    if point := model.manifest.operating_point:
        print(point.in_words())
    if model.schema.decision and report.class_details:
        (name, *_) = model.schema.decision.positive
        found = report.class_details.values[model.schema.class_index(name)]
        if found.sensitivity:
            rates = Rates(sensitivity=found.sensitivity, specificity=found.specificity)
            print(f"For {name}, on the {report.images:,} images that were measured, {rates}.")


def beside_guessing(guessing: Guessing | None) -> str:
    if guessing is None:
        return ""
    return f"; {guessing.compared_with('guessing the commonest value')} ({guessing.value:.1%})"
