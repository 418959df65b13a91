"""Train: a table and images in, a model out."""

import streamlit as st

from app.shared import blinding, widgets
from app.train.choose import choose_source, show_example_table
from app.train.preview import show_preview
from app.train.runs import show_runs

studies = blinding.running_studies()
widgets.toolbar(needs_name=bool(studies))
blinding.guard_labelled_data(studies)
show_runs()
st.write(
    "You need a table with a row for each image: its file name, its class, and a column for each "
    "concept. Training goes on if you close this tab."
)
source = choose_source()
if source is None:
    show_example_table()
else:
    show_preview(source)
