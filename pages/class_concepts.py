"""p(c_k | y): Prop. 3.2 and Fig. 3; and turned round, p(y | c_k)."""

import streamlit as st

from app.heatmaps.images import choose_images
from app.heatmaps.page import controls_row, show_heatmap
from app.heatmaps.top_concepts import show_top_concepts
from app.shared import blocks, widgets
from ecbm_core.explain.image_sets import Comparison

READINGS = {
    "class-concept": "Read along a row: the percentage of that class's images that show the "
    "column's concept. :gray[p(cₖ | y)]",
    "concept-class": "Read along a row: the chance of each class, given that value. It depends on "
    "how common each class is among these images. :gray[p(y | cₖ)]",
}

current = widgets.project_header()
with (row := controls_row()):
    images = choose_images(current, "class-concept")
    is_turned = st.toggle("Turn round", help="The chance of each class, given a value")
kind = "concept-class" if is_turned else "class-concept"
shown = show_heatmap(current, images, kind, row=row, reading=READINGS[kind])

blocks.heading("Each class's top concepts")
st.caption("Values that more than half its images show; first those that other classes lack.")
show_top_concepts(Comparison.of(images, "class-concept", source=shown.source))
