"""The controls above a heatmap, and the panels, rows and columns that they choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import streamlit as st

from app.heatmaps import layout
from app.heatmaps.layout import FigureLayout
from app.shared import downloads
from ecbm_core.explain.heatmaps import Heatmap, similarity_order
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.explain.plots import FORMATS, filled

_SOURCES = {"energies": "Probabilities", "hard": "Likeliest values"}
_SIDE_BY_SIDE = "Side by side"
_VIEWS = (_SIDE_BY_SIDE, "Model", "Labels", "Difference")


@dataclass(frozen=True)
class HeatmapChoices:
    view: str  # one of _VIEWS
    source: str  # of the model's heatmap: its probabilities or its hard predictions
    query: str
    by_similarity: bool
    exports_every_part: bool
    download: str | None  # the format whose button was just pressed

    def sources(self, comparison: Comparison) -> list[str]:
        """Those of the panels that the view asks for."""
        if self.view == _SIDE_BY_SIDE:
            return list(comparison.panels) or ["labels"]
        return [self.source if self.view == "Model" else self.view.lower()]

    def matching(self, heatmap: Heatmap) -> tuple[list[int], list[int]]:
        """The rows and the columns that the filter keeps; none if nothing matches.

        An axis in which nothing matches stays whole, so a filter can name classes or concepts.
        """
        rows = _matching(heatmap.rows, self.query)
        columns = _matching(heatmap.columns, self.query)
        if not rows and not columns:
            return [], []
        return rows or list(range(len(heatmap.rows))), columns or list(range(len(heatmap.columns)))

    def in_order(
        self, heatmap: Heatmap, rows: Sequence[int], columns: Sequence[int]
    ) -> tuple[list[int], list[int]]:
        """As the questions list them, or with similar ones together."""
        rows, columns = sorted(rows), sorted(columns)
        if not self.by_similarity:
            return rows, columns
        values = heatmap.values[np.ix_(rows, columns)]
        ordered = [rows[i] for i in similarity_order(values)]
        if heatmap.rows == heatmap.columns and rows == columns:
            return ordered, ordered
        return ordered, [columns[j] for j in similarity_order(values.T)]


def _matching(names: Sequence[str], query: str) -> list[int]:
    words = [word.strip().casefold() for word in query.split(",") if word.strip()]
    if not words:
        return list(range(len(names)))
    return [i for i, name in enumerate(names) if any(word in name.casefold() for word in words)]


def show_controls(whole: Heatmap, *, has_model: bool, model_only: bool) -> HeatmapChoices:
    """In the caller's row. The three panels come first if all of each can be seen at once."""
    view, source = "Model" if model_only else "Labels", "energies"
    if has_model and not model_only:
        rows, columns = filled([whole])
        names = [whole.rows[i] for i in rows], [whole.columns[j] for j in columns]
        fits = bool(rows) and layout.fit(*names, panels=3).holds(len(rows), len(columns))
        view = st.selectbox(
            "Show", _VIEWS, index=0 if fits else 1, label_visibility="collapsed", width=135
        )
    query = st.text_input("Filter", placeholder="Filter by name", label_visibility="collapsed")
    with st.popover("More"):
        if has_model:
            source = st.radio("The model's", _SOURCES, format_func=_SOURCES.__getitem__)
        by_similarity = st.toggle("Put similar ones together")
        every_part = st.toggle("Export a large picture whole, not only the part on screen")
    pressed = [name for name in FORMATS if downloads.button(name.upper())]
    return HeatmapChoices(
        view, source, query, by_similarity, every_part, pressed[0] if pressed else None
    )


class VisiblePart(NamedTuple):
    """The rows and columns on screen."""

    rows: list[int]
    columns: list[int]
    words: str  # what it leaves out; empty if it is the whole


def choose_part(
    comparison: Comparison, rows: list[int], columns: list[int], room: FigureLayout
) -> VisiblePart:
    """All the rows and columns if they fit. Otherwise a line that says so, and offers the rest."""
    if room.holds(len(rows), len(columns)):
        return VisiblePart(rows, columns, "")
    ranked_rows, ranked_columns = layout.most_varied_first(comparison, rows, columns)
    with st.container(horizontal=True, vertical_alignment="center"):
        part_rows, of_rows = _choose_run("Rows", ranked_rows, room.rows)
        part_columns, of_columns = _choose_run("Columns", ranked_columns, room.columns)
        st.caption("Only a part fits. The most varied come first; Filter finds any other.")
    named = " and ".join(filter(None, [of_rows, of_columns])).lower()
    return VisiblePart(part_rows, part_columns, f"A part: {named}, with the most varied first.")


def _choose_run(noun: str, places: list[int], most: int) -> tuple[list[int], str]:
    """One of the equal runs of at most `most` places, and its name; no name if there is one run."""
    if len(places) <= most:
        return places, ""
    runs, first = {}, 1
    for run in np.array_split(places, -(-len(places) // most)):
        runs[f"{noun} {first} to {first + len(run) - 1} of {len(places)}"] = run.tolist()
        first += len(run)
    chosen = st.selectbox(noun, runs, label_visibility="collapsed", width=220)
    return runs[chosen], chosen
