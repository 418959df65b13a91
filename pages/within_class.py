"""p(c_k | c_k', y) and p(c_k, c_k' | y): Props. 3.3 and 3.4, and Fig. 4a and b."""

import streamlit as st

from app.heatmaps.images import choose_class, choose_images
from app.heatmaps.page import controls_row, show_heatmap
from app.heatmaps.typical import show_typical
from app.shared import blocks, widgets

READINGS = {
    "within-class": "Read along a row: of this class's images with the row's concept, the "
    "percentage that also show the column's. :gray[p(cₖ | cₖ′, y)]",
    "joint": "The percentage of this class's images that show both the row's concept and the "
    "column's. :gray[p(cₖ, cₖ′ | y)]",
}

current = widgets.project_header()
with (row := controls_row()):
    images = choose_images(current, "within-class")
    class_name = choose_class(images)
    kind = "joint" if st.toggle("Both together", help="The joint probability") else "within-class"
show_heatmap(current, images, kind, class_name, row=row, reading=READINGS[kind])

blocks.heading("Its most typical combinations", "All the concepts at once, p(c | y)")
show_typical(images, class_name)
