"""`ecbm train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ecbm_core.cli import common
from ecbm_core.model import library
from ecbm_core.progress import Step
from ecbm_core.training.settings import PRESETS, Settings, make_settings


def _setting(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings (each overrides the preset)")


def train(
    context: typer.Context,
    data: common.Data,
    out: Annotated[str, typer.Option(help="A name under ECBM_HOME, or a folder (with a slash).")],
    preset: Annotated[str, typer.Option(help=f"One of: {', '.join(PRESETS)}.")] = "default",
    devices: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one a GPU.")
    ] = None,
    nodes: Annotated[int, typer.Option(min=1, help="Machines, under torchrun or SLURM.")] = 1,
    image_column: common.ImageColumn = None,
    class_column: common.ClassColumn = None,
    split_column: common.SplitColumn = None,
    patient_column: common.PatientColumn = None,
    concepts: common.Concepts = None,
    images: common.Images = None,
    class_table: common.ClassTable = None,
    features: common.Features = None,
    kind: Annotated[str | None, _setting("closed-form, or neural (the paper's energies).")] = None,
    backbone: Annotated[str | None, _setting("facebook/dinov2-small, or any timm name.")] = None,
    finetune: Annotated[bool | None, _setting("Train the backbone too.")] = None,
    pretrained: Annotated[bool | None, _setting("Start from the published weights.")] = None,
    stages: Annotated[int | None, _setting("Keep only a timm backbone's first stages.")] = None,
    size: Annotated[int | None, _setting("Pixels a side.")] = None,
    centre: Annotated[
        float | None, _setting("Use only this share of the image, in the middle.")
    ] = None,
    turns: Annotated[bool | None, _setting("The images have no up or down.")] = None,
    hidden: Annotated[int | None, _setting("Width of the energies' hidden layer.")] = None,
    components: Annotated[int | None, _setting("Typical appearances a class.")] = None,
    dropout: Annotated[float | None, _setting("On the features.")] = None,
    epochs: Annotated[int | None, _setting("Passes over the data.")] = None,
    batch_size: Annotated[int | None, _setting("Images a step, over all processes.")] = None,
    optimizer: Annotated[str | None, _setting("adamw or sgd.")] = None,
    lr: Annotated[float | None, _setting("Peak learning rate.")] = None,
    weight_decay: Annotated[float | None, _setting("On matrices and kernels.")] = None,
    seed: Annotated[int | None, _setting("The same seed repeats a run.")] = None,
    concept_loss: Annotated[float | None, _setting("Neural: lambda_c of Eq. 2.")] = None,
    global_loss: Annotated[float | None, _setting("Neural: lambda_g of Eq. 2.")] = None,
    negatives: Annotated[int | None, _setting("Neural: negative samples a step.")] = None,
    perturb: Annotated[float | None, _setting("Neural: share of pairs perturbed.")] = None,
    weights: Annotated[str | None, _setting("Inference weights: validation or paper.")] = None,
    # For the Train page:
    progress_file: Annotated[Path | None, typer.Option(hidden=True)] = None,
    confined: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Train a model. Run the same command again to resume after an interruption."""
    from ecbm_core.data.sources import open_dataset
    from ecbm_core.training.jobs import ProgressFile

    settings = make_settings(
        preset, **{name: context.params[name] for name in Settings.model_fields}
    )
    folder = library.destination(out)
    dataset = open_dataset(data, common.table_options(context))

    from ecbm_core.training import pipeline

    fabric = pipeline.start_fabric(devices, nodes)
    if fabric.is_global_zero:
        counts = len(dataset), len(dataset.schema.classes), len(dataset.schema.concepts)
        common.note("{:,} images, {} classes, {} concepts.".format(*counts))
        if dataset.columns:
            common.note("; ".join(f"{name}: {role}" for name, role in dataset.columns.items()))
        common.note_problems(dataset.problems)
    with common.shown_progress() as bars:
        progress = ProgressFile(progress_file) if progress_file else bars
        model = pipeline.train(
            dataset, folder, settings, fabric=fabric, progress=progress, notify=common.note
        )
        if model is None:
            return
        progress(Step("Finished", 1))
    for caution in model.manifest.cautions:
        common.note(caution)
    split, report = list(model.manifest.reports.items())[-1]
    print(f"Saved {model.folder}")
    common.print_report(split, report)
