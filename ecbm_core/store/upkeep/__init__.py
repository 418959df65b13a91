"""Copies of a project's record, and the removal of what has been deleted."""
