"""Guesses at what a table's columns and values mean, and warnings where they may be wrong."""
