"""Cases: a project's cases, least certain first."""

from app.project import plan
from app.shared import components, widgets

current = widgets.project_header(takes_images=True, needs_questions=False, right="reader")
widgets.warn_if_unsaved(current, "Until then nothing here is saved.")
plan.point_to_uploads(current.project)
components.show(current, "queue")
