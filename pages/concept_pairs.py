"""p(c_k | c_k'): Prop. 3.5 and Fig. 4c."""

from app.heatmaps.images import choose_images
from app.heatmaps.page import controls_row, show_heatmap
from app.shared import widgets

READING = (
    "Read along a row: of all images with the row's concept, the percentage that also show the "
    "column's. :gray[p(cₖ | cₖ′)]"
)

current = widgets.project_header()
with (row := controls_row()):
    images = choose_images(current, "concept-concept")
show_heatmap(current, images, "concept-concept", row=row, reading=READING)
