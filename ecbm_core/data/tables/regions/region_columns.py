"""The columns that give each row its region: a box, or the names of masks."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ecbm_core.data.choices import BoxUnit, ColumnChoices
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.regions.box_columns import BoxColumns, find_boxes, lists_boxes
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.images.formats import IMAGE_NAME, SUFFIXES
from ecbm_core.images.paths import is_named_as_mask, scan_stems, stem_of

_CELLS_TO_TRY = 12
_BETWEEN_FILES = re.compile(
    rf"(\.(?:{'|'.join(SUFFIXES)}))['\"]? ?[^\w\s/\\.?'\"()\]-]", re.IGNORECASE
)


class RegionColumns(NamedTuple):
    box: BoxColumns | None = None
    # The first names the masks of the row's own lesion, and the others those of further lesions.
    masks: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # further boxes, and columns that were given this role in vain

    @property
    def names(self) -> tuple[str, ...]:
        box = (*self.box.names, *self.box.size) if self.box else ()
        return (*box, *self.masks, *self.unused)

    def without_further_lesions(self, sheet: Sheet) -> "RegionColumns":
        """Keep only the row's own masks, since its labels are not about the other lesions."""
        chosen = tuple(name for name in self.masks[1:] if sheet.columns[name].choices.role)
        return self._replace(masks=self.masks[:1], unused=(*self.unused, *chosen))


def files_in(cell: str) -> list[str]:
    """Return the file names that a cell lists, as `a_1.png&a_2.png` does."""
    if not cells.key(cell):
        return []
    parts = [part.strip(" '\"[]") for part in _BETWEEN_FILES.sub("\\1\n", cell).split("\n")]
    if all(IMAGE_NAME.search(part) for part in parts if part):
        return [part for part in parts if part]
    return [cell] if IMAGE_NAME.search(cell) else [part.strip() for part in re.split("[&;|]", cell)]


def find_regions(
    sheet: Sheet,
    image: str | None,
    finder: ImageFinder[Any] | None,
    taken: Collection[str | None] = (),
    unit: BoxUnit | None = None,
) -> RegionColumns:
    """Find the region's columns, among those that have no other role and are not `taken`."""
    used = {loose(name) for name in (image, *taken) if name}
    free = [
        name
        for name, column in sheet.columns.items()
        if column.choices.role in (None, "region") and loose(name) not in used
    ]
    if exports.is_export(sheet):  # its other columns are from tables that its project has used
        spelled = filter(None, map(sheet.spelling_of, exports.BOX_COLUMNS))
        listed = [name for name in spelled if name in free and lists_boxes(sheet.columns[name])]
        return RegionColumns(BoxColumns(tuple(listed), "listed") if listed else None)
    boxes = find_boxes(sheet, free, unit)
    masks = [name for name in free if image and finder and names_masks(sheet, name, image, finder)]
    masks.sort(key=lambda name: -sheet.columns[name].each(lambda c: bool(cells.key(c)), bool).sum())
    found = RegionColumns(boxes[0] if boxes else None, tuple(masks))
    others = {name for box in boxes for name in box.names}
    unused = [name for name in free if name in others or sheet.columns[name].choices.role]
    return found._replace(unused=tuple(name for name in unused if name not in found.names))


def with_role(sheet: Sheet, regions: RegionColumns) -> Sheet:
    """Mark the region's columns, so that no other role is guessed for them."""
    role = ColumnChoices(role="region")
    return sheet.with_columns({name: sheet.columns[name].under(role) for name in regions.names})


def names_masks(sheet: Sheet, name: str, image: str, finder: ImageFinder[Any]) -> bool:
    """Whether a column names masks. On disk their pixels decide. A project may be given its table
    before the masks, so there it is enough that the names are those of masks for the rows' images.
    """
    column = sheet.columns[name]
    sample = [files[0] for text in _spread(column.texts) if (files := files_in(text))]
    has_suffix = any(IMAGE_NAME.search(file) for file in sample)
    is_called_so = is_named_as_mask(name) or column.choices.role == "region"
    if not (has_suffix or is_called_so) or cells.yes_or_no(column):
        return False
    n_masks = sum(finder.names_mask(file) for file in sample)
    n_pictures = sum(not finder.names_mask(file) and bool(finder.find(file)) for file in sample)
    if finder.is_on_disk or n_masks or n_pictures or not has_suffix:
        return n_masks > n_pictures
    stems = set(map(stem_of, sheet.columns[image].texts))
    return is_called_so or any(not stems.isdisjoint(scan_stems(file)) for file in sample)


def _spread(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: max(1, len(texts) // _CELLS_TO_TRY)]
