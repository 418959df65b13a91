"""Each class's top concepts, as bars (Fig. 3)."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from app.shared.charts import PERCENT_AXIS, colour_by, names_axis, show_chart
from app.shared.text import plain
from ecbm_core.explain.heatmaps import Heatmap
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.explain.plots import filled, short_labels, shown

_MOSTLY = 0.5


def show_top_concepts(comparison: Comparison) -> None:
    leading = comparison.predicted or comparison.labelled
    classes = leading.rows
    offered = [classes[y] for y in filled([leading])[0]]
    with st.container(horizontal=True):
        chosen = st.multiselect("Classes", offered, default=offered[:6])
        count = st.number_input("Concepts per class", min_value=1, max_value=20, value=5, width=160)
    columns = st.container(key="top_concepts").columns(3)
    for i, name in enumerate(chosen):
        y = classes.index(name)
        if top := top_concepts(leading, y)[:count]:
            with columns[i % 3]:
                show_chart(_bars(comparison, y, top), f"The top concepts of {leading.rows[y]}")
        else:
            columns[i % 3].write(f"**{plain(name)}** has no value that most of its images show.")


def top_concepts(heatmap: Heatmap, y: int) -> list[int]:
    """The values that class y mostly has; first those that set it apart from the others."""
    p = np.nan_to_num(heatmap.values)
    others = np.isfinite(np.delete(heatmap.values, y, axis=0)).sum(0)
    in_other_classes = (p.sum(0) - p[y]) / np.maximum(others, 1)
    order = np.argsort(in_other_classes - p[y], kind="stable")
    return [k for k in order.tolist() if p[y, k] > _MOSTLY]


def _bars(comparison: Comparison, y: int, top: list[int]) -> Any:
    labelled = comparison.labelled
    both = {"Model": comparison.predicted, "Labels": labelled}
    series = {name: heatmap for name, heatmap in both.items() if heatmap and not heatmap.is_blank}
    names = short_labels([labelled.columns[k] for k in top])
    rows = [
        {"Concept": concept, "From": name, "Share": shown(heatmap.values)[y, k]}
        for k, concept in zip(top, names, strict=True)
        for name, heatmap in series.items()
    ]
    return (
        alt.Chart(pd.DataFrame(rows), title=labelled.rows[y], height=alt.Step(11))
        .mark_bar()
        .encode(
            x=alt.X("Share:Q", scale=alt.Scale(domain=[0, 1]), axis=PERCENT_AXIS, title=None),
            y=names_axis("Concept"),
            yOffset=alt.YOffset("From:N", sort=list(series)),
            color=colour_by("From", list(series)),
            tooltip=["Concept", "From", alt.Tooltip("Share:Q", format=".1%")],
        )
    )
