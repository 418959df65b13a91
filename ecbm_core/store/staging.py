"""A place for the pictures of one add, which is cleared however that add ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from ecbm_core.store.pictures import Staging
from ecbm_core.store.project import ProjectStore


@contextmanager
def staging_for(project: ProjectStore) -> Iterator[Staging]:
    """However the block ends, no picture is left without a case. Nor is one of a killed add."""
    staging = Staging(project.pictures)
    try:
        yield staging
    finally:
        project.clear(staging)
        sweep_abandoned(project)


def sweep_abandoned(project: ProjectStore) -> None:
    """Clear what killed adds have left, in the whole of this project's home."""
    for staging in Staging.abandoned(project.pictures):
        project.clear(staging)
