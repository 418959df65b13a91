"""A heatmap's panels as one interactive Plotly figure."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from app.heatmaps.layout import FONT_SIZE, TITLE_HEIGHT, Layout
from ecbm_core.explain import cell_words, plots
from ecbm_core.explain.heatmaps import Heatmap

_BAR_LENGTH = 150  # pixels


def draw(panels: Sequence[Heatmap], layout: Layout) -> Any:
    """The panels must have the same rows and columns."""
    height = layout.height(len(panels[0].rows))
    height = max(height, _BAR_LENGTH * min(2, len(panels)) + TITLE_HEIGHT + layout.names_height)
    height = min(height, layout.room)
    figure = make_subplots(
        rows=layout.down,
        cols=layout.across,
        shared_xaxes="all",
        shared_yaxes="all",
        subplot_titles=[panel.source for panel in panels],
        horizontal_spacing=0.015,
        vertical_spacing=TITLE_HEIGHT / (height - layout.names_height),
    )
    for i, panel in enumerate(panels):
        row, column = divmod(i, layout.across)
        figure.add_traces([_cells(panel), _targets(panel)], rows=row + 1, cols=column + 1)
        figure.update_layout({_scale_name(panel): _scale(panel, alone=len(panels) == 1)})
    axis = {"showgrid": False, "zeroline": False, "automargin": True}
    axis |= {"tickfont_size": FONT_SIZE, "ticks": "", "ticklabelstandoff": 3}
    rows, columns = panels[0].rows, panels[0].columns
    figure.update_xaxes(**axis, **_axis(columns), tickangle=-45, range=[-0.5, len(columns) - 0.5])
    figure.update_yaxes(**axis, **_axis(rows), range=[len(rows) - 0.5, -0.5])
    figure.update_annotations(font_size=14)
    return figure.update_layout(
        height=height,
        margin={
            "t": TITLE_HEIGHT,
            "b": layout.names_height,
            "l": layout.names_width,
            "r": 60,
            "pad": 0,
        },
        plot_bgcolor="rgba(128, 128, 128, 0.3)",  # a blank cell must not look like no difference
        showlegend=False,
        hovermode="closest",
        hoverdistance=-1,  # so that every spot of a cell belongs to its target
        hoverlabel={"font_size": 13, "align": "left"},
    )


def clicked(point: Mapping[str, Any]) -> tuple[int, int, int]:
    """The panel, the row and the column of a point that Streamlit reports as selected."""
    return int(point["curve_number"]) // 2, int(point["y"]), int(point["x"])


def _as_text(name: str) -> str:
    """Plotly reads a few HTML tags in any text."""
    return html.escape(name, quote=False)


def _cells(panel: Heatmap) -> Any:
    return go.Heatmap(
        z=(100 * plots.shown(panel.values)).astype(np.float32),
        coloraxis=_scale_name(panel),
        hoverinfo="skip",
        xgap=1,
        ygap=1,
    )


def _targets(panel: Heatmap) -> Any:
    """Each cell's number, as a point, since Plotly can select points but not a heatmap's cells."""
    rows, columns = np.indices(panel.values.shape).reshape(2, -1).tolist()

    def words(i: int, j: int) -> str:
        names = [f"{panel.row_title}: {panel.rows[i]}", panel.columns[j]]
        figures = [f"<b>{cell_words.estimate(panel, i, j)}</b>", cell_words.counts(panel, i, j)]
        return "<br>".join([*map(_as_text, names), *figures])

    return go.Scatter(
        x=columns,
        y=rows,
        mode="markers+text",
        text=[cell_words.number(panel, i, j) for i, j in zip(rows, columns, strict=True)],
        textfont={"size": 11, "color": np.where(plots.is_dark(panel), "white", "black").ravel()},
        marker={"color": "rgba(0, 0, 0, 0)", "size": 1},
        hovertext=list(map(words, rows, columns)),
        hoverinfo="text",
    )


def _scale_name(panel: Heatmap) -> str:
    """Probabilities share one colour scale, and differences have another."""
    return "coloraxis2" if panel.signed else "coloraxis"


def _scale(panel: Heatmap, *, alone: bool) -> dict[str, Any]:
    is_second = panel.signed and not alone  # two bars, one above the other
    bar: dict[str, Any] = {
        "title": {"text": "Points" if panel.signed else "Share", "font_size": FONT_SIZE},
        "ticksuffix": "" if panel.signed else "%",
        "tickfont_size": FONT_SIZE,
        "thickness": 10,
        "lenmode": "pixels",  # or long names would squeeze it with the cells
        "len": _BAR_LENGTH,
        "x": 1,
        "xpad": 6,
        "y": 0 if is_second else 1,
        "yanchor": "bottom" if is_second else "top",
    }
    low, high = plots.colour_range(panel)
    colours = plots.colour_scale(panel)
    return {"colorscale": colours, "cmin": 100 * low, "cmax": 100 * high, "colorbar": bar}


def _axis(names: Sequence[str]) -> dict[str, object]:
    """Very long names are shortened; pointing at a cell gives them whole."""
    short = [_as_text(name) for name in plots.short_labels(names)]
    # These stop a drag from moving the cells. `fixedrange` would stop clicks too.
    limits = {"minallowed": -0.5, "maxallowed": len(names) - 0.5}
    return {"tickvals": list(range(len(names))), "ticktext": short, **limits}
