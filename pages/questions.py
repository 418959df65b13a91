"""Questions: adding, explaining, renaming, merging and retiring them."""

from app.shared import components, widgets

current = widgets.project_header(needs_questions=False, right="owner")
if not widgets.warn_if_unsaved(current, "Until then the questions can't be changed."):
    components.questions(current)
