"""Cases: a project's cases, least certain first."""

from app.shared import components, widgets

current = widgets.project_header(takes_images=True, needs_questions=False, right="reader")
widgets.warn_if_unsaved(current, "Until then nothing here is saved.")
components.show(current, "queue")
