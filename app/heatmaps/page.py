"""What every heatmap page shows: the controls, the figure, the lists beside it, and the files."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app.heatmaps import figure, layout
from app.heatmaps.cell_dialog import open_cell
from app.heatmaps.controls import HeatmapChoices, VisiblePart, choose_part, show_controls
from app.heatmaps.lists import show_lists
from app.shared import downloads, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.explain import findings, plots
from ecbm_core.explain.heatmaps import Heatmap
from ecbm_core.explain.image_sets import Comparison, ImageSet

_BESIDE = 330  # pixels, for the caption and the lists


def controls_row() -> DeltaGenerator:
    """The one line above the picture. A page puts its own choices first."""
    return st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", key="heatmap_controls"
    )


def show_heatmap(
    current: Current,
    images: ImageSet,
    kind: str,
    class_name: str | None = None,
    *,
    row: DeltaGenerator,
    reading: str,
) -> Comparison:
    """`kind` is one of `heatmaps.KINDS`, `row` is from `controls_row`, and `reading` is Markdown
    that says how to read the picture. The page ends here if no image counts in it."""
    with st.spinner("Drawing..."):
        comparison = Comparison.of(images, kind, class_name)
    if not comparison.panels:
        widgets.show_empty(comparison.why_blank(), "Label the images", "label")
        st.stop()
    with row:
        leading = comparison.predicted or comparison.labelled
        has_model = comparison.predicted is not None
        choices = show_controls(leading, has_model=has_model, model_only=images.model_only)
    if choices.source != comparison.source:
        comparison = Comparison.of(images, kind, class_name, choices.source)
    sources = choices.sources(comparison)
    rows, columns = choices.matching(leading)
    if sources[0] not in comparison.panels:
        st.info(plain(comparison.why_blank(sources[0])))
    elif all(comparison.panels[each].select(rows, columns).is_blank for each in sources):
        st.info("Nothing that has images matches the filter.")
    else:
        _show_panels(current, comparison, choices, VisiblePart(rows, columns, ""), reading)
    return comparison


def _show_panels(
    current: Current,
    comparison: Comparison,
    choices: HeatmapChoices,
    matching: VisiblePart,
    reading: str,
) -> None:
    sources = choices.sources(comparison)
    leading = comparison.predicted or comparison.labelled

    def panels_of(rows: Sequence[int], columns: Sequence[int]) -> list[Heatmap]:
        return [comparison.panels[source].select(rows, columns) for source in sources]

    filtered = panels_of(matching.rows, matching.columns)
    among = np.zeros(leading.values.shape, dtype=bool)
    among[np.ix_(matching.rows, matching.columns)] = True
    kept_rows, kept_columns = plots.filled(filtered)
    rows, columns = (
        [matching.rows[i] for i in kept_rows],
        [matching.columns[j] for j in kept_columns],
    )
    room = layout.fit(
        [leading.rows[i] for i in rows], [leading.columns[j] for j in columns], len(sources)
    )
    caption = f"{comparison.caption()} {plots.about_empty_lines(filtered)}".strip()

    with st.container(horizontal=True, key="heatmap"):
        with st.container(key="heatmap_picture"):
            part = choose_part(comparison, rows, columns, room)
            rows, columns = choices.in_order(leading, part.rows, part.columns)
            drawn = panels_of(rows, columns)
            click = _show_figure(drawn, room)
        with st.container(width=_BESIDE, gap="xsmall", key="heatmap_lists"):
            st.write(f"{reading} Click a cell for its images.")
            st.caption(plain(f"{caption} {plots.about_weak_cells(drawn)}".strip()))
            opened = show_lists(comparison, sources, among)
            if choices.download:
                described = (
                    f"{comparison.caption()} {findings.average_difference(comparison, among)}"
                )
                if choices.download == "csv" or choices.exports_every_part or not part.words:
                    exported = panels_of(*choices.in_order(leading, *matching[:2]))
                else:
                    exported, described = drawn, f"{described} {part.words}"
                make = partial(plots.export, exported, choices.download, caption=described)
                downloads.send(
                    f"{comparison.images.owner}-{comparison.kind}.{choices.download}", make
                )
    if click:
        panel, i, j = click
        opened = sources[panel], rows[i], columns[j]
    if opened:
        open_cell(current, comparison, *opened)


def _show_figure(
    panels: Sequence[Heatmap], room: layout.FigureLayout
) -> tuple[int, int, int] | None:
    """Returns the panel, the row and the column that have just been clicked, if any."""
    state = st.session_state
    # A new key after each click clears Plotly's selection, so that the cell can be clicked again.
    clicks = state.get("heatmap_clicks", 0)
    key = f"heatmap_figure_{clicks}"

    def note_click() -> None:
        if points := state[key].selection.points:
            state.heatmap_click = figure.clicked(points[-1])
            state.heatmap_clicks = clicks + 1

    st.plotly_chart(
        figure.draw(panels, room),
        key=key,
        on_select=note_click,
        selection_mode="points",
        config={"displayModeBar": False, "showAxisDragHandles": False, "scrollZoom": False},
    )
    return state.pop("heatmap_click", None)
