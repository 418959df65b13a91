"""Questions: adding, explaining, renaming, merging and retiring them."""

from app.shared import blinding, components, widgets

current = widgets.project_header(needs_questions=False)
is_unsaved = widgets.warn_if_unsaved(current, "Until then the questions can't be changed.")
if not is_unsaved and blinding.is_owner(current.project, "change its questions"):
    components.questions(current)
