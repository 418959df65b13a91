"""A document's blocks on a page."""

from collections.abc import Iterable
from html import escape
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from app.shared.charts import PERCENT_AXIS, show_chart
from app.shared.text import plain
from ecbm_core.printing.blocks import (
    Block,
    Cell,
    Heading,
    Paragraph,
    Roc,
    Table,
    interval_of,
    text_of,
)


def show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Heading():
                heading(block.text, block.term)
            case Paragraph(style="warning"):
                st.warning(plain(block.text), icon=":material/warning:")
            case Paragraph(style="small"):
                st.caption(plain(block.text))
            case Paragraph():
                st.write(plain(block.text))
            case Table():
                _table(block)
            case Roc():
                heading(block.title, "ROC curve; the dotted line is guessing")
                show_chart(_roc(block), block.title, width=720)


def heading(text: str, term: str = "") -> None:
    """In everyday words, with the technical term beneath."""
    st.html(f'<div class="titled"><h3>{escape(text)}</h3><small>{escape(term)}</small></div>')


def _table(table: Table) -> None:
    columns = range(len(table.columns))
    is_text = [any(isinstance(row[c], str) for row in table.rows) for c in columns]

    def tag(name: str, c: int, text: str, beneath: str) -> str:
        kind = "text" if is_text[c] else "number"
        inside = f"{escape(text)} <small>{escape(beneath)}</small>"
        return f'<{name} class="{kind}">{inside}</{name}>'

    def line(row: Iterable[Cell]) -> str:
        cells = (tag("td", c, text_of(cell), interval_of(cell)) for c, cell in enumerate(row))
        return f"<tr>{''.join(cells)}</tr>"

    header = "".join(tag("th", c, *column) for c, column in enumerate(table.columns))
    heading(table.title, table.term)
    st.html(
        f'<div class="figures" tabindex="0" role="region" aria-label="{escape(table.title)}">'
        f'<table data-name="{escape(table.name)}"><thead><tr>{header}</tr></thead>'
        f"<tbody>{''.join(map(line, table.rows))}</tbody></table></div>"
    )
    if table.note:
        st.caption(plain(table.note))


def _roc(chart: Roc) -> Any:
    names = [*chart.curves, *chart.dots]
    whole = alt.Scale(domain=[0, 1])
    x = alt.X("x:Q", scale=whole, axis=PERCENT_AXIS, title="False alarms (1 − specificity)")
    y = alt.Y("y:Q", scale=whole, axis=PERCENT_AXIS, title="Found (sensitivity)")
    legend = alt.Legend(title=None, labelLimit=280)
    colour = alt.Color("Who:N", scale=alt.Scale(domain=names, scheme="category10"), legend=legend)

    def drawn(points: Iterable[tuple[str, float, float]]) -> Any:
        table = pd.DataFrame(points, columns=["Who", "x", "y"]).reset_index()
        return alt.Chart(table, height=380).encode(x=x, y=y)

    diagonal = drawn([("", 0, 0), ("", 1, 1)]).mark_line(color="grey", strokeDash=[2, 3])
    curves = drawn((name, *point) for name, points in chart.curves.items() for point in points)
    dots = drawn((name, *point) for name, point in chart.dots.items())
    return (
        diagonal
        + curves.mark_line().encode(color=colour, order="index:Q")
        + dots.mark_circle(size=90, opacity=1).encode(color=colour, tooltip=["Who:N"])
    )
