"""A file of answers that was imported in one step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ImportRecord:
    number: int
    at: str
    people: str  # whose answers they are
    file: str
    answers: int  # how many it saved
    is_undone: bool = False


def annotation_key(case: int, annotator: str) -> str:
    """Return the key of the receipt that says when an imported annotation was made."""
    return f"annotation {case} {annotator}@file"


def import_key(number: int) -> str:
    """Return the key of an import's entries in the log, and of its steps to undo."""
    return f"import {number}@file"
