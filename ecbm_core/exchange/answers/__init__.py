"""Importing people's answers from tables and other programs, and undoing an import."""
