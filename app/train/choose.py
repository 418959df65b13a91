"""The Train page's first step: where the data is."""

import streamlit as st

from app.shared import folders
from app.shared.text import plain
from app.train.source import TrainingSource
from app.train.uploads import ask_for_uploads
from ecbm_core.data.tables.roles import Options

_UPLOAD = "Upload a table and a ZIP"
_FOLDER = "A folder on the server"


def choose_source() -> TrainingSource | None:
    """None until the user has given enough."""
    place = st.radio(
        "Your data",
        [_UPLOAD, _FOLDER],
        horizontal=True,
        label_visibility="collapsed",
        key="data_place",
        persist_state="session",
    )
    return ask_for_uploads() if place == _UPLOAD else _choose_on_server()


def _choose_on_server() -> TrainingSource | None:
    data_sets = folders.data_sets()
    if not data_sets:
        st.info(
            plain("The server's data folder holds no table yet. Whoever runs it can put one there.")
        )
        return None
    left, right = st.columns(2)
    path = left.selectbox(
        "Table or data set on the server",
        data_sets,
        index=None,
        format_func=folders.label,
        key="data_set",
        persist_state="session",
    )
    if path is None:
        return None
    other_tables = []
    if path.is_file():
        other_tables = [other for other in data_sets if other.is_file() and other != path]
    class_table = right.selectbox(
        "Concepts per class (optional)",
        other_tables,
        index=None,
        format_func=folders.label,
        key="class_table",
        persist_state="session",
    )
    return TrainingSource(path, Options(class_table=class_table, confined=True))


def show_example_table() -> None:
    st.caption("For example. An empty cell is an unknown, and a cell may hold several values.")
    example = {
        "photo": ["img_001.jpg", "img_002.jpg"],
        "species": ["Finch", "Wagtail"],
        "bill": ["cone", "thin"],
        "crest": ["yes", ""],
        "colours": ["red; brown", "black"],
    }
    st.dataframe(example, hide_index=True, width=620)
