"""Finding images by the names that a table gives them."""

import re
from collections.abc import Sequence
from pathlib import Path

from ecbm_core.data.tables.finder import FolderFinder, ImageFinder
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.intake import scans, sources
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.tables.understanding import understand
from ecbm_core.store.project import ProjectStore


def finder_of(project: ProjectStore) -> ImageFinder[str]:
    """Return a finder of the project's images' ids, by the paths that they were added under."""
    return ImageFinder(scans.matcher_of(project), scans.mask_names(project))


def images_among(finder: ImageFinder[str], names: Sequence[str]) -> list[set[str]]:
    """Return, for each name, the image that it fits; none; or two of the several."""
    return [set(match.items[:2]) for match in finder.match(list(names))]


def images_named(project: ProjectStore, names: Sequence[str]) -> list[set[str]]:
    return images_among(finder_of(project), names)


def named_beside(path: Path, sheet: Sheet, options: Options) -> list[Incoming]:
    """Return the images that a table names, in or below its folder, and the masks that it names."""
    finder = FolderFinder(path.absolute().parent, confined=False)
    understood = understand(sheet, finder, options)
    columns, roles = understood.sheet.columns, understood.roles
    if roles.image is None:  # its images may be in the project already
        return []
    names = [cell for name in (roles.image, *roles.views) for cell in columns[name].texts]
    found = {
        m.items[0]: n for n, m in zip(names, finder.match(names), strict=True) if len(m.items) == 1
    }
    image_of = {name: file for file, name in found.items()}
    for column in roles.regions.masks:
        for image, cell in zip(columns[roles.image], columns[column], strict=True):
            for name in files_in(cell) if image in image_of else ():
                if len(masks := finder.masks_for(name, image_of[image])) == 1:
                    found.setdefault(masks[0], name)
    return [as_named(file, name, finder.root) for file, name in found.items()]


def as_named(file: Path, cell: str, root: Path | None = None) -> Incoming:
    """Return a file under the name that a table gives it, unless that is an address of Label
    Studio's. Its further folders below `root` are kept for matching."""
    name = file.name if re.search(r"\?d=|/upload/", cell) else cell
    folders = file.parent.relative_to(root).parts if root and file.is_relative_to(root) else ()
    has_folders = "/" in name or "\\" in name
    return sources.from_path(file, name, outer="" if has_folders else "/".join(folders))
