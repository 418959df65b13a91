"""Label: answer what the model asks, round after round."""

from app.shared import components, widgets

current = widgets.project_header(takes_images=True, right="reviewer")
if not widgets.warn_if_unsaved(current, "Until then nothing can be labelled here."):
    components.show(current, "label")
