"""Likely errors: the labels that the image and the case's other labels support least."""

from app.shared import components, widgets

current = widgets.project_header(right="reviewer")
widgets.warn_if_unsaved(current, "Until then nothing here is saved.")
components.show(current, "errors")
