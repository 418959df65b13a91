"""Images and tables: the one place where a project is given either."""

from app.project import table
from app.shared import blinding, widgets

current = widgets.project_header(takes_images=True, needs_questions=False)
is_unsaved = widgets.warn_if_unsaved(current)
may_change = not is_unsaved and blinding.is_owner(current.project, "add a table")
if may_change and not table.show_kept(current):
    table.offer(current)
