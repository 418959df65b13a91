"""Finding a project's images by the names that a table gives them."""

from collections.abc import Sequence
from pathlib import Path

from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.intake import (
    scans,
)
from ecbm_core.store.project import ProjectStore


def finder_of(project: ProjectStore) -> tuple[ImageFinder, dict[Path, set[str]]]:
    """Return a finder among the names that the project's images were added under, and each name's
    ids."""
    root = Path("/").resolve()
    images: dict[Path, set[str]] = {}
    for named in project.images.names():
        images.setdefault(root / named.name.replace("\\", "/"), set()).add(named.image)
    masks = [root / name.replace("\\", "/").lstrip("/") for name in scans.mask_names(project)]
    return ImageFinder.among(root, list(images), masks), images


def images_named(project: ProjectStore, names: Sequence[str]) -> list[set[str]]:
    """Return, for each name, the project's images that it fits."""
    finder, images = finder_of(project)
    found = finder.find_all(list(names))
    return [{image for path in paths for image in images[path]} for paths in found]
