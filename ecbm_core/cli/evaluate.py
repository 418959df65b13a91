"""`ecbm evaluate`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ecbm_core.cli import common
from ecbm_core.cli.held_out import open_held_out
from ecbm_core.cli.table_options import with_table_options
from ecbm_core.data.tables.roles import Options
from ecbm_core.model.library import load
from ecbm_core.model.report import QuestionFigures, Report


@with_table_options
def evaluate(
    name: common.ModelName,
    data: common.Data,
    split: Annotated[str, typer.Option(help="train, val, test or all.")] = "test",
    solver: common.SolverOption = None,
    curves: Annotated[bool, typer.Option(help="Simulate interventions.")] = True,
    as_json: common.Json = False,
    *,
    options: Options,
) -> None:
    """Measure accuracy, calibration and the effect of corrections on labelled data."""
    model = load(name)
    held_out = open_held_out(model, data, split, options, solver=solver, only_unseen=True)

    from ecbm_core.evaluation.evaluate import evaluate as measure

    report = measure(held_out, model.manifest.rules, curves=curves)
    if as_json:
        print(report.model_dump_json())
        return
    common.print_report(split, report)
    common.print_decision(model, report)
    if report.class_details:
        _print_classes(model.schema.classes, report.class_details)
    if report.macro_f1:
        _print_concepts(report)
    for line in report.findings():
        print(line)


def _print_classes(classes: Sequence[str], details: QuestionFigures) -> None:
    print("Each class against all the others:")
    for name, figures in zip(classes, details.values, strict=True):
        print(f"  {name}: {figures.found + figures.missed:,} images")
        shares = {
            "Sensitivity": figures.sensitivity,
            "Specificity": figures.specificity,
            "Positive predictive value": figures.ppv,
            "Negative predictive value": figures.npv,
        }
        for title, share in shares.items():
            print(f"    {title:<28}{share or 'no images to count'}")
        if area := figures.auc:
            print(f"    {'AUC':<28}{area.value:.3f} ({area.low:.3f} to {area.high:.3f})")


def _print_concepts(report: Report) -> None:
    print("Each concept:")
    for name, figures in report.concepts.items():
        if figures.details is None:
            print(f"  {name}: no labels")
            continue
        print(f"  {name}: macro-F1 {figures.macro_f1}")
        print(f"    Accuracy {figures.accuracy}{common.beside_guessing(figures.details.guessing)}")
