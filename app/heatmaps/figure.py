"""A heatmap's panels as one interactive Plotly figure."""

import html
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from app.heatmaps.layout import FONT_SIZE, TITLE_HEIGHT, WIDTH, FigureLayout
from ecbm_core.explain import cell_words, plots
from ecbm_core.explain.heatmaps import Heatmap
from ecbm_core.schema import Array

_BAR_LENGTH = 150  # pixels


class _Tile(NamedTuple):
    """A panel, or one half of a folded one."""

    panel: int
    rows: range
    columns: range


def _tiles(panels: Sequence[Heatmap], layout: FigureLayout) -> list[_Tile]:
    rows, columns = map(range, panels[0].values.shape)
    if not layout.is_folded:
        return [_Tile(panel, rows, columns) for panel in range(len(panels))]
    if layout.down > 1:
        half = (len(columns) + 1) // 2
        return [_Tile(0, rows, columns[:half]), _Tile(0, rows, columns[half:])]
    half = (len(rows) + 1) // 2
    return [_Tile(0, rows[:half], columns), _Tile(0, rows[half:], columns)]


def draw(panels: Sequence[Heatmap], layout: FigureLayout) -> Any:
    """The panels must have the same rows and columns."""
    for_bars = _BAR_LENGTH * min(2, len(panels)) + TITLE_HEIGHT + layout.names_height
    height = min(layout.room, max(layout.height(len(panels[0].rows)), for_bars))
    gap_across = layout.names_width if layout.is_folded else 10
    figure = make_subplots(
        rows=layout.down,
        cols=layout.across,
        shared_xaxes=not layout.is_folded,
        shared_yaxes=not layout.is_folded,
        subplot_titles=[panel.source for panel in panels],
        horizontal_spacing=min(0.5, gap_across / (WIDTH - layout.names_width)),
        vertical_spacing=min(0.5, layout.gap_down / (height - layout.names_height - TITLE_HEIGHT)),
    )
    for k, tile in enumerate(_tiles(panels, layout)):
        panel, place = panels[tile.panel], (k // layout.across + 1, k % layout.across + 1)
        percents = (100 * plots.shown(panel.values)).astype(np.float32)
        figure.add_trace(_layer(tile, percents, coloraxis=_scale_name(panel)), *place)
        figure.add_trace(_veil(panel, tile), *place)
        figure.add_trace(_numbers(panel, tile), *place)
        across = _axis(panel.columns, tile.columns, layout.longest)
        down = _axis(panel.rows, tile.rows, layout.longest)
        down["range"].reverse()
        figure.update_xaxes(across, tickangle=-45, row=place[0], col=place[1])
        figure.update_yaxes(down, row=place[0], col=place[1])
        figure.update_layout({_scale_name(panel): _scale(panel, alone=len(panels) == 1)})
    figure.update_annotations(font_size=14)
    return figure.update_layout(
        height=height,
        margin={"t": TITLE_HEIGHT, "b": layout.names_height, "l": layout.names_width, "r": 60},
        margin_pad=0,
        plot_bgcolor="rgba(128, 128, 128, 0.3)",  # a blank cell must not look like no difference
        showlegend=False,
        hovermode="closest",
        hoverdistance=-1,  # so that every spot of a cell belongs to its number
        hoverlabel={"font_size": 13, "align": "left"},
    )


def clicked(point: Mapping[str, Any]) -> tuple[int, int, int]:
    """The panel, the row and the column of a point that Streamlit reports as selected."""
    return int(point["customdata"]), int(point["y"]), int(point["x"])


def _as_text(name: str) -> str:
    """Plotly reads a few HTML tags in any text."""
    return html.escape(name, quote=False)


def _layer(tile: _Tile, values: Array, **colours: Any) -> Any:
    """Draw the tile's part of a whole panel's `values` as coloured cells."""
    return go.Heatmap(
        z=values[np.ix_(tile.rows, tile.columns)],
        x0=tile.columns.start,
        y0=tile.rows.start,
        hoverinfo="skip",
        xgap=1,
        ygap=1,
        **colours,
    )


def _veil(panel: Heatmap, tile: _Tile) -> Any:
    """Translucent white over the cells that rest on very few images."""
    is_pale = plots.is_pale(panel).astype(np.uint8)
    white = ["rgba(255, 255, 255, 0)", f"rgba(255, 255, 255, {plots.PALENESS})"]
    return _layer(tile, is_pale, zmin=0, zmax=1, colorscale=white, showscale=False)


def _numbers(panel: Heatmap, tile: _Tile) -> Any:
    """Each cell's number, as a point, since Plotly can select points but not a heatmap's cells."""
    rows, columns = zip(*itertools.product(tile.rows, tile.columns), strict=True)
    colours = np.where(plots.is_dark(panel), "white", "black")

    def words(i: int, j: int) -> str:
        names = [f"{panel.row_title}: {panel.rows[i]}", panel.columns[j]]
        figures = [f"<b>{cell_words.estimate(panel, i, j)}</b>", cell_words.counts(panel, i, j)]
        return "<br>".join([*map(_as_text, names), *figures])

    return go.Scatter(
        x=columns,
        y=rows,
        customdata=[tile.panel] * len(rows),
        mode="markers+text",
        text=[cell_words.number(panel, i, j) for i, j in zip(rows, columns, strict=True)],
        textfont={"size": 11, "color": colours[rows, columns]},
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


def _axis(names: Sequence[str], places: range, longest: int) -> dict[str, Any]:
    """Very long names are shortened; pointing at a cell gives them whole."""
    short = plots.short_labels(names, longest)
    return {
        "tickvals": list(places),
        "ticktext": [_as_text(short[k]) for k in places],
        "tickfont": {"size": FONT_SIZE},
        "ticks": "",
        "ticklabelstandoff": 3,
        "showgrid": False,
        "zeroline": False,
        "automargin": True,
        "range": [places.start - 0.5, places.stop - 0.5],
        "fixedrange": True,
    }
