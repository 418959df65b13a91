"""The labelled data that `evaluate` and `heatmap` run a trained model over."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import ValidationError

from ecbm_core.cli import common
from ecbm_core.cli.sources import open_project, with_marks_of
from ecbm_core.data.choices import Choices, ColumnChoices, Role
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.inspect import regions_in_words
from ecbm_core.data.sources import locate, open_dataset
from ecbm_core.data.tables.roles import NO_COLUMN, Options
from ecbm_core.errors import DataError
from ecbm_core.model.folder import damaged
from ecbm_core.model.model import Model
from ecbm_core.training import fingerprints

if TYPE_CHECKING:
    from ecbm_core.evaluation.evaluate import HeldOut

_ROLES: dict[str, Role] = {"image": "image", "class": "class", "split": "split", "patient": "group"}


class _Opened(NamedTuple):
    data: Dataset  # every split
    is_as_in_training: bool = False  # the same images, each in the same split
    is_seeded: bool = False  # its split is ECBM's, and not that of training


def _choices_in_training(model: Model) -> Choices:
    """Format 1 kept only the columns' roles, and neither joined columns nor excluded rows."""
    card = model.manifest.data
    if not card.choices:
        roles = {name: _ROLES.get(role, "ignored") for name, role in card.columns.items()}
        columns = {name: ColumnChoices(role=role, exclude=()) for name, role in roles.items()}
        return Choices(joined={}, columns=columns)
    try:
        return Choices.model_validate(card.choices)
    except ValidationError as error:
        raise damaged(model.folder, "its choices for a table can't be read") from error


def _for_another_table(trained: Choices) -> Choices:
    """Values mean what they meant, and a group is still one. Other roles are guessed afresh."""
    columns = {
        name: each.model_copy(
            update={
                "role": each.role if each.role in ("group", "view", "case") else None,
                "exclude": each.exclude or None,
            }
        )
        for name, each in trained.columns.items()
    }
    return trained.for_another_table().but(columns=columns, joined=trained.joined or None)


def _open_table(model: Model, data: str, split: str, options: Options) -> _Opened:
    """The table that a model was trained on keeps its split, whatever it is called now."""
    card, said = model.manifest.data, options.choices
    trained = _choices_in_training(model)
    is_left_to_the_model = said.but(encoding=None) == Choices()
    options = replace(options, asked=model.schema, keeps_split=not card.choices)
    options = replace(options, is_form=model.schema.has_kinds)
    has_its_name = bool(card.columns) and locate(data, options).name == card.name
    if card.columns and is_left_to_the_model:
        with suppress(DataError):  # then it is another table
            choices = trained.but(
                encoding=said.encoding or trained.encoding, regions=bool(trained.regions)
            )
            dataset = with_marks_of(
                model.folder, open_dataset(data, replace(options, choices=choices))
            )
            if dataset.split_digest() == card.split_digest or (
                has_its_name and not card.split_digest
            ):
                return _Opened(dataset, is_as_in_training=True)
        options = replace(options, choices=_for_another_table(trained).but(encoding=said.encoding))
    if has_its_name:
        column_of = {role: column for column, role in card.columns.items()}
        options = replace(
            options,
            image_column=options.image_column or column_of.get("image"),
            class_column=options.class_column or column_of.get("class"),
            split_column=options.split_column or column_of.get("split", NO_COLUMN),
        )
    dataset = open_dataset(data, options)
    if dataset.split_digest() == card.split_digest:
        return _Opened(dataset, is_as_in_training=True)
    is_seeded = bool(dataset.columns) and "split" not in dataset.columns.values() and split != "all"
    if is_seeded and has_its_name and not card.knows_its_images:
        raise DataError(
            f"{card.name} has changed since training, so its {split} split would now hold other "
            "images, some of them trained on. Give a table of new images, with --split all."
        )
    return _Opened(dataset, is_seeded=is_seeded)


def _split_of(opened: _Opened, split: str) -> Dataset:
    if opened.is_seeded:
        common.note(
            f"{opened.data.name} has no split column, so its {split} split is a seeded part of "
            "it. --split all takes every row."
        )
    return opened.data.split(split)


def _unseen(model: Model, opened: _Opened, split: str) -> Dataset:
    """The split, less the images that the model was trained on, and the rest of their groups."""
    data = opened.data
    if not (model.manifest.data.knows_its_images or (opened.is_as_in_training and split == "test")):
        common.note(
            f"'{model.name}' can't recognise every image that it learned from, so these rows may "
            "have been trained on. If they were, the figures are too high."
        )
    in_split = np.ones(len(data), dtype=bool) if split == "all" else data.splits == split
    groups = np.arange(len(data)) if data.patients is None else data.patients
    to_look_at = np.isin(groups, groups[in_split]) | opened.is_seeded
    is_known = np.zeros(len(data), dtype=bool)
    is_known[to_look_at] = fingerprints.trained_on(model, data.take(to_look_at))
    if opened.is_seeded and split == "test" and is_known.any():  # its own table, since edited
        wanted, in_split = data, np.ones(len(data), dtype=bool)
    else:
        wanted = _split_of(opened, split)
    is_spoilt = np.isin(groups, groups[is_known])[in_split]
    if is_spoilt.all() and split in ("train", "val"):  # which were asked for by name
        common.note(f"It was trained or tuned on these {len(wanted):,} images, which flatters it.")
        return wanted
    if is_spoilt.all():
        raise DataError(
            f"'{model.name}' was trained on all of these {len(wanted):,} images, or on others of "
            "their groups. Give new images, or measure it on its own with --split train."
        )
    if n_known := is_known[in_split].sum():
        common.note(f"{n_known:,} of {len(wanted):,} images were trained on, and are left out.")
    if n_related := is_spoilt.sum() - n_known:
        common.note(
            f"{n_related:,} images are left out since another of the same patient or group was "
            "trained on."
        )
    return wanted.take(~is_spoilt)


def open_held_out(
    model: Model,
    data: str,
    split: str,
    options: Options,
    *,
    solver: str | None = None,
    only_unseen: bool = False,
) -> "HeldOut":
    project = open_project(data, options)
    if project:
        project.cache_features()
    opened = _Opened(project.data) if project else _open_table(model, data, split, options)
    dataset = _unseen(model, opened, split) if only_unseen else _split_of(opened, split)

    # These load torch, which a mistake in the data should not have to wait for.
    from ecbm_core.evaluation.evaluate import HeldOut, Part
    from ecbm_core.training.features import as_seen_by

    with common.shown_progress() as progress:
        dataset = as_seen_by(model, dataset, progress)
    common.note_problems(dataset.problems)
    if dataset.has_region.any():
        common.note(regions_in_words(dataset, int(dataset.has_region.sum()), len(dataset)))
    elif model.manifest.data.on_regions and dataset.images is not None:
        common.note(
            f"Warning: '{model.name}' was trained on regions, and these are whole images, so the "
            "figures say little. Give the table a box or a mask for each row."
        )
    return HeldOut([Part(model.solver, dataset)], solver)
