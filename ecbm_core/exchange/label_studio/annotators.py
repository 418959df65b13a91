"""Telling apart annotators who have only a number. Every installation has its own user 1.

A person has one annotation on a task, and it keeps the time at which it was made. So annotations
with other such times, on cases that a number has been imported for already, are somebody else's.
"""

import itertools
from collections.abc import Mapping

from ecbm_core.records.imports import annotation_key
from ecbm_core.store.project import ProjectStore


def name_for(project: ProjectStore, number: str, made: Mapping[int, set[str]]) -> str:
    """Return the name of the annotator whose annotations were `made` at these times, by case."""
    free = []
    for count in itertools.count(1):
        name = f"Label Studio user {number}" + f" ({count})" * (count > 1)
        if not project.reviews.first_by(name):
            break
        matches = [
            receipt["made"] in times
            for case, times in made.items()
            if (receipt := project.receipt(annotation_key(case, name)))
        ]
        if any(matches):
            return name
        if not matches:
            free.append(name)
    return free[0] if free else name
