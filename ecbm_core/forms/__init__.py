"""Drafting and editing a project's questions."""
