"""What the pages' charts have in common. Series differ in dash or position as well as in colour."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import streamlit as st

COLOURS = ["#14968a", "#d97706", "#8b6cf6"]
PERCENT_AXIS = alt.Axis(format=".0%")


def show_chart(chart: Any, description: str, width: int | None = None) -> None:
    """Draw a chart. A screen reader gets its `description`, in place of every mark."""
    st.altair_chart(chart.configure_mark(aria=False), alt=description, width=width)


def colour_by(field: str, order: Sequence[str], legend: Any = None) -> Any:
    scale = alt.Scale(domain=list(order), range=COLOURS[: len(order)])
    legend = legend or alt.Legend(orient="bottom", title=None)
    return alt.Color(f"{field}:N", scale=scale, legend=legend)


def names_axis(field: str) -> Any:
    """A y axis with every name, in the order of the data."""
    axis = alt.Axis(labelLimit=300, labelOverlap=False)
    return alt.Y(f"{field}:N", sort=None, title=None, axis=axis)
