"""Answers from Label Studio's exports, and a project as its tasks."""
