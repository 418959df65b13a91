"""What a click on a heatmap's cell opens: its figures, and the images that it counts."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

from app.heatmaps.held_out import find_held_out
from app.heatmaps.images import ALL_CASES
from app.shared import blinding, confusion, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.explain import cell_words
from ecbm_core.explain.cell_cases import HeatmapCell, ImageWeights
from ecbm_core.explain.heatmaps import KINDS
from ecbm_core.explain.image_sets import Comparison, StoredImages
from ecbm_core.printing.blocks import percent
from ecbm_core.reports.heatmap_tables import ProjectTables
from ecbm_core.schema import Array

_LEAST_LISTED = 0.005  # an image that adds less would be shown as "<1%"
_SHORTFALL = 0.5  # images; a smaller gap between a cell and its recount is rounding
_CHOOSE_THE_PROJECT = (
    f"To see the cases behind a cell, add images to the project, and choose “{ALL_CASES}” above "
    "the heatmap."
)


class _Found(NamedTuple):
    items: Sequence[Any]  # the project's case numbers, or else files
    weights: dict[str, ImageWeights]  # of those, by source


def open_cell(current: Current, comparison: Comparison, source: str, row: int, column: int) -> None:
    """`source` is a key of the comparison's panels, and the place is in the whole heatmap."""
    heatmap = comparison.labelled
    link = "→" if KINDS[comparison.kind].is_conditional else "with"
    title = f"{heatmap.rows[row]} {link} {heatmap.columns[column]}"
    if comparison.within is not None:
        title += f", in {comparison.images.schema.classes[comparison.within]}"
    cell = HeatmapCell(comparison.kind, comparison.within, row, column)
    sources = [comparison.source, "labels"] if source == "difference" else [source]
    find = cache(lambda: _find(current, comparison, sources, cell))  # not again for each page
    st.dialog(plain(title), width="large")(_show_cell)(current, comparison, source, cell, find)


def _show_cell(
    current: Current,
    comparison: Comparison,
    source: str,
    cell: HeatmapCell,
    find: Callable[[], _Found | str],
) -> None:
    # A click in a dialog reruns only this function, and a study may have begun meanwhile.
    blinding.guard(current.project, "viewer")
    place = cell.row, cell.column
    lines = [
        f"**{panel.source}**: {plain(cell_words.estimate(panel, *place))}"
        + (
            f", {counts}"
            if (counts := cell_words.counts(panel, *place)) and not panel.signed
            else ""
        )
        for panel in comparison.panels.values()
    ]
    st.write("  \n".join(lines))
    if np.isnan(comparison.panels[source].values[place]):
        st.info("This cell has no images, so there are none to show.")
        return
    with widgets.explained_errors():
        with st.spinner("Finding the images. The first time, this can take a minute or two."):
            found = find()
        if isinstance(found, str):
            st.info(plain(found))
            return
        if source != "labels" and comparison.source not in found.weights:
            source = "labels"
            st.write(
                "**These are the cases that are labelled so.** The model's figure comes from "
                "cross-validation, whose predictions for each case were not kept."
            )
        for each, weights in found.weights.items():
            _warn_if_short(comparison, each, cell, weights)
        _show_images(current, found.items, _groups(comparison, source, cell, found.weights))


def _find(
    current: Current, comparison: Comparison, sources: Sequence[str], cell: HeatmapCell
) -> _Found | str:
    """The images and each source's weights for them; or why there are none to show.

    Cross-validated predictions are not kept, so those images get the labels' weights alone.
    """
    images = comparison.images
    if isinstance(images, ProjectTables):
        return _Found(images.numbers.tolist(), {s: images.weights(s, cell) for s in sources})
    assert isinstance(images, StoredImages)
    with widgets.progress_bar() as progress:
        held_out = find_held_out(current, images, progress)
        if held_out is None:
            return (
                f"There are no images to show. A model keeps only sums, and the {images.noun} of "
                f"{images.owner} were not found, whole and unchanged, in this project or on this "
                f"computer. {_CHOOSE_THE_PROJECT}"
            )
        if images.is_cross_validated:
            sources = ["labels"]
        return _Found(held_out.items, {s: held_out.weights(s, cell) for s in sources})


def _warn_if_short(
    comparison: Comparison, source: str, cell: HeatmapCell, weights: ImageWeights
) -> None:
    """Some of a model's held-out images may be elsewhere, such as those without concept labels."""
    panel = comparison.labelled if source == "labels" else comparison.panels[source]
    place = cell.row, cell.column
    counted, among = weights.counted.sum(), weights.among.sum()
    if max(abs(counted - panel.counts[place]), abs(among - panel.support[place])) >= _SHORTFALL:
        st.warning(
            f"The cell counts {cell_words.counts(panel, *place)}, but those on this computer give "
            f"{cell_words.images(counted)} of {cell_words.images(among)}. Only they are shown."
        )


def _groups(
    comparison: Comparison, source: str, cell: HeatmapCell, weights: dict[str, ImageWeights]
) -> dict[str, Array]:
    """By title, how far each image belongs to each group that can be shown."""
    if source == "difference":
        model, labels = weights[comparison.source], weights["labels"]
        groups = {
            "Make the model's share higher": model.raised_over(labels),
            "Make the model's share lower": labels.raised_over(model),
        }
        is_lower = comparison.panels[source].values[cell.row, cell.column] < 0
        return dict(reversed(groups.items())) if is_lower else groups
    whose = "the labels" if source == "labels" else "the model"
    return {f"Counted by {whose}": weights[source].counted, "The rest": weights[source].others}


def _show_images(current: Current, items: Sequence[Any], groups: dict[str, Array]) -> None:
    title = st.radio(
        "Show the images",
        groups,
        format_func=lambda title: f"{title} ({cell_words.images(groups[title].sum())})",
        horizontal=True,
        label_visibility="collapsed",
    )
    weights = groups[title]
    listed = [i for i in np.argsort(-weights, kind="stable") if weights[i] >= _LEAST_LISTED]
    notes = {}
    if not np.isin(weights, (0, 1)).all():
        notes = {items[i]: f"Counts {percent(weights[i])}" for i in listed}
        st.caption(
            "Each image counts by the model's probability, and the likeliest come first. Those "
            f"that count under 0.5% add {weights[weights < _LEAST_LISTED].sum():,.1f} together, "
            "and are not shown."
        )
    chosen = [items[i] for i in listed]
    if not chosen:
        st.info("There are no such images.")
    elif isinstance(chosen[0], Path):
        blinding.guard_labelled_data()
        confusion.show_files(chosen, "Images", notes)
    else:
        confusion.show_cases(current, chosen, "Cases", notes)
