"""The two lists beside a heatmap. Each entry opens its cell."""

from collections.abc import Sequence

import streamlit as st

from app.shared.text import plain
from ecbm_core.explain import findings
from ecbm_core.explain.findings import NotableCell
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.schema import Array


def show_lists(
    comparison: Comparison, sources: Sequence[str], among: Array
) -> tuple[str, int, int] | None:
    """List the strongest dependencies, and where the model and the labels differ most.

    Both lists are drawn from the cells that are True in `among`, on screen or not.
    Return the source, the row and the column of the entry that has just been clicked, if any.
    """
    own = comparison.source if sources[0] == "difference" else sources[0]
    st.write(f"**Strongest dependencies**, by the {'labels' if own == 'labels' else 'model'}")
    strongest = findings.strongest_dependencies(comparison, own, among)
    opened = _show_entries(strongest, own, "None shows in these images.")
    st.write("**Where the model and the labels differ most**")
    if "difference" not in comparison.panels:
        st.caption(plain(comparison.why_blank("difference")))
        return opened
    largest = findings.largest_differences(comparison, among)
    opened = _show_entries(largest, "difference", "Nowhere by half a point or more.") or opened
    st.caption(findings.average_difference(comparison, among))
    return opened


def _show_entries(
    entries: Sequence[NotableCell], source: str, if_none: str
) -> tuple[str, int, int] | None:
    opened = None
    with st.container(gap=None, key=f"findings_{'gaps' if source == 'difference' else 'links'}"):
        if not entries:
            st.caption(if_none)
        for i, entry in enumerate(entries):
            label = f"{plain(entry.names)} :gray[{plain(entry.figures)}]"
            if st.button(label, key=f"finding_{source}_{i}", type="tertiary", width="stretch"):
                opened = source, entry.row, entry.column
    return opened
