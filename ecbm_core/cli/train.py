"""`ecbm train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ecbm_core.cli import common
from ecbm_core.cli.sources import ProjectData, open_project, with_marks_of
from ecbm_core.cli.table_options import with_table_options
from ecbm_core.cli.trained import give_project, keep_features
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.inspect import regions_in_words
from ecbm_core.data.sources import locate, open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import EcbmError
from ecbm_core.evaluation.threshold import as_share
from ecbm_core.labelling.learning.dataset import Selection, leaks_in_concepts
from ecbm_core.labelling.learning.new_model import learnable
from ecbm_core.model import library
from ecbm_core.model.kept import KeptModel, kept_in
from ecbm_core.model.model import Model
from ecbm_core.progress import Progress, Step
from ecbm_core.records import form_specs
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.training.jobs import ProgressFile
from ecbm_core.training.settings import PRESETS, Settings, make_settings

_AFRESH = "none"  # as the model to start from


def _setting(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings (each overrides the preset)")


def _describe(dataset: Dataset) -> None:
    common.note(f"{len(dataset):,} images, {dataset.schema.size_in_words()}.")
    if dataset.columns:
        common.note("; ".join(f"{name}: {role}" for name, role in dataset.columns.items()))
    if dataset.has_region.any():
        common.note(regions_in_words(dataset, int(dataset.has_region.sum()), len(dataset)))
    common.note_problems(dataset.problems)


def _mention(kept: KeptModel) -> None:
    replaced = f"The earlier model named '{kept.name}' was replaced, and is kept."
    if kept in library.kept_models():
        common.note(f"{replaced} The app restores it, under Model > Library.")
    else:
        common.note(f"{replaced} It is in {kept.folder}.")


def _model_to_start_from(name: str | None, source: ProjectData | None) -> Model | None:
    if name is None:
        return source.model if source else None
    return None if name == _AFRESH else library.load(name)


def _read_as(specs: form_specs.Specs, data: str, options: Options) -> Dataset:
    """Read labels for a form's questions, and for no others."""
    schema = schema_of(form_specs.form_of(specs))
    read = open_dataset(data, replace(options, asked=schema, is_form=True)).in_terms_of(schema)
    return replace(read, problems=(*read.problems, *leaks_in_concepts(read)))


def _offer_project(model: Model, table: Path | None, dataset: Dataset, progress: Progress) -> None:
    try:
        give_project(model, table, dataset, progress)
    except EcbmError as error:
        common.note(f"The model is saved, but its project could not be made. {error}")


def _say_how_to_use(model: Model, source: ProjectData) -> None:
    choose = f"choose '{model.name}' for it under Model > Library"
    if model.folder not in [folder.resolve() for folder in library.available().values()]:
        choose = f"import the folder as a ZIP, and {choose}"
    common.note(f"The project '{source.name}' is unchanged. To use the new model there, {choose}.")


@with_table_options
def train(
    context: typer.Context,
    data: common.Data,
    out: Annotated[str, typer.Option(help="A name under ECBM_HOME, or a folder (with a slash).")],
    preset: Annotated[str, typer.Option(help=f"One of: {', '.join(PRESETS)}.")] = "default",
    devices: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one per GPU.")
    ] = None,
    nodes: Annotated[int, typer.Option(min=1, help="Machines, under torchrun or SLURM.")] = 1,
    project: Annotated[bool, typer.Option(help="Put a table's images in a project.")] = True,
    from_project: Annotated[
        bool, typer.Option("--from-project", help="DATA is a project, even if a file has its name.")
    ] = False,
    start_from: Annotated[
        str | None, typer.Option(help="A model to go on from, or 'none'; by default a project's.")
    ] = None,
    form: Annotated[
        Path | None, typer.Option(help="A JSON file of the questions to learn, with their kinds.")
    ] = None,
    positive: Annotated[str | None, typer.Option(help="The class to find.")] = None,
    sensitivity: Annotated[
        float | None, typer.Option(help="Such as 0.95: choose a threshold that finds so many.")
    ] = None,
    *,
    options: Options,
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
    components: Annotated[int | None, _setting("Typical appearances per class.")] = None,
    dropout: Annotated[float | None, _setting("On the features.")] = None,
    epochs: Annotated[int | None, _setting("Passes over the data.")] = None,
    batch_size: Annotated[int | None, _setting("Images per step, over all processes.")] = None,
    optimizer: Annotated[str | None, _setting("adamw or sgd.")] = None,
    lr: Annotated[float | None, _setting("Peak learning rate.")] = None,
    weight_decay: Annotated[float | None, _setting("On matrices and kernels.")] = None,
    seed: Annotated[int | None, _setting("The same seed repeats a run.")] = None,
    concept_loss: Annotated[float | None, _setting("Neural: lambda_c of Eq. 2.")] = None,
    global_loss: Annotated[float | None, _setting("Neural: lambda_g of Eq. 2.")] = None,
    negatives: Annotated[int | None, _setting("Neural: negative samples per step.")] = None,
    perturb: Annotated[float | None, _setting("Neural: share of pairs perturbed.")] = None,
    weights: Annotated[str | None, _setting("Inference weights: validation or paper.")] = None,
    # For the Train page:
    progress_file: Annotated[Path | None, typer.Option(hidden=True)] = None,
    selection: Annotated[str | None, typer.Option(hidden=True)] = None,  # of a project, as JSON
    confined: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Train a model. Run the same command again to resume after an interruption."""
    overrides = {
        name: context.params[name] for name in Settings.model_fields.keys() & context.params.keys()
    }
    folder = library.destination(out)
    selected = Selection.model_validate_json(selection) if selection else None
    source = open_project(data, options, required=from_project, selection=selected)
    start = _model_to_start_from(start_from, source)
    settings = make_settings(preset, start=start.manifest if start else None, **overrides)
    sensitivity = None if sensitivity is None else as_share(sensitivity)
    if source and form:
        raise EcbmError("A project has a form of its own. Drop --form, or give a table.")
    if source:
        dataset = source.data if start else learnable(source.data)
        if positive is None and source.positive in dataset.schema.classes:
            positive, sensitivity = source.positive, sensitivity or source.sensitivity
    elif form:
        specs = form_specs.read(form)
        dataset = with_marks_of(folder, _read_as(specs, data, replace(options, confined=confined)))
        dataset = dataset if start else learnable(dataset)
        positive = positive or form_specs.positive_in(specs)
    else:
        dataset = with_marks_of(folder, open_dataset(data, replace(options, confined=confined)))
    kept_before = kept_in(folder.parent)

    from ecbm_core.training import pipeline  # loads torch

    fabric = pipeline.start_fabric(devices, nodes)
    if fabric.is_global_zero:
        if not progress_file:  # else the Train page has shown it
            _describe(dataset)
        if source:
            source.cache_features()
    with common.shown_progress() as bars:
        progress = ProgressFile(progress_file) if progress_file else bars
        model = pipeline.train(
            dataset,
            folder,
            settings,
            start=start,
            positive=positive,
            sensitivity=sensitivity,
            fabric=fabric,
            progress=progress,
            notify=common.note,
        )
        if model is None:  # only the first of several processes saves the model
            return
        for kept in kept_in(folder.parent):
            if kept.name == model.name and kept not in kept_before:
                _mention(kept)
        if source:
            keep_features(source.name, model, dataset, progress)
            if not progress_file:  # else the page has a button for it
                _say_how_to_use(model, source)
        else:
            is_table_of_images = bool(dataset.columns) and dataset.features is None
            table = locate(data, options) if project and is_table_of_images else None
            _offer_project(model, table, dataset, progress)
        progress(Step("Finished", 1))
    for caution in model.manifest.cautions:
        common.note(caution)
    split, report = list(model.manifest.reports.items())[-1]
    print(f"Saved {model.folder}")
    common.print_report(split, report)
    common.print_decision(model, report)
