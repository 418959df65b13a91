"""Adjudicate: each dispute beside its image, to be settled."""

from app.shared import components, widgets

components.adjudication(widgets.project_header(right="adjudicator"))
