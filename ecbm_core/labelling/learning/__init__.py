"""Refitting a project's model to its answers."""
