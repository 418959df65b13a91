"""The roles of a table's columns, in the form in which a project applies them."""

import re
from dataclasses import dataclass

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.exports import is_export, is_question
from ecbm_core.data.tables.guesses.groups import group_names
from ecbm_core.data.tables.guesses.identifying import why_identifying, why_perhaps_names
from ecbm_core.data.tables.regions.box_columns import BoxColumns
from ecbm_core.data.tables.roles import Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError
from ecbm_core.images.scale import MILLIMETRES

_PIXEL_SIZE = re.compile(r"pixel (size|spacing)\b.*")


@dataclass(frozen=True)
class Columns:
    """Which column of a table is what. Every other one is kept as it is."""

    image: str
    group: str | None = None
    reference: str | None = None
    split: str | None = None
    pixel_size: str | None = None
    has_unit: bool = True  # without which the pixel size is not used
    box: BoxColumns | None = None
    masks: tuple[str, ...] = ()  # the first names the row's own, and the others further lesions'
    concepts: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    views: tuple[str, ...] = ()  # further images of the row's case
    case: str | None = None  # an id that the rows of one case share
    withheld: tuple[str, ...] = ()  # are not stored, since they may tell who a patient is
    names_of_people: frozenset[str] = frozenset()  # groups that are stored as pseudonyms

    @property
    def box_names(self) -> tuple[str, ...]:
        return self.box.names if self.box else ()

    def __str__(self) -> str:
        used = {
            "image": self.image,
            "further views": ", ".join(self.views),
            "case": self.case,
            "group": self.group,
            "reference label": self.reference,
            "split": self.split,
            "pixel size": self.pixel_size if self.has_unit else None,
            "region": ", ".join(self.box_names),
            "mask": self.masks[0] if self.masks else None,
        }
        return "; ".join(f"{role}: {column}" for role, column in used.items() if column)


def identifying(sheet: Sheet, roles: Roles) -> dict[str, str]:
    """Return, with the reason, the columns that would be stored as they are written, and that look
    like names or dates of birth."""
    found, patients = {}, cells.keys(sheet.columns[roles.groups[0]]) if roles.groups else None
    for name, column in sheet.columns.items():
        is_as_written = roles.role_of(name) in ("ignored", "group", "case")
        if is_as_written and not (is_question(sheet, name) or name in roles.as_folders):
            found[name] = why_identifying(name, column)
            if not (found[name] or is_export(sheet)):  # whose other columns were stored before
                found[name] = why_perhaps_names(column, patients)
    return {name: why for name, why in found.items() if why}


def columns_of(sheet: Sheet, found: Roles) -> tuple[Sheet, Columns]:
    """Return a table and its columns' roles. A case has one group, so several columns that group
    are joined into one more."""
    if found.image is None:
        raise DataError(f"No column of {sheet.name} names images that are here.")
    withheld = tuple(n for n in identifying(sheet, found) if not sheet.columns[n].choices.keep)
    groups = sorted(found.groups, key=withheld.__contains__)
    people = {
        c for n in groups if n in withheld for t in sheet.columns[n].texts for c in (t, f"{n} {t}")
    }
    group = " and ".join(groups) or None
    if group and len(groups) > 1:
        sheet = sheet.with_columns({group: group_names(sheet, groups)})
    box, pixel_size = found.regions.box, pixel_size_column(sheet)
    if box and box.form == "listed":  # a reviewer's crop is no case of its own
        names = tuple(name for name in box.names if loose(name) == "region")
        box = box._replace(names=names) if names else None
    return sheet, Columns(
        image=found.image,
        group=group,
        reference=found.class_.name if found.class_ else None,
        split=found.split,
        pixel_size=pixel_size,
        has_unit=not (pixel_size and lacks_unit(sheet, pixel_size)),
        box=box,
        masks=found.regions.masks,
        concepts=found.concepts,
        numbers=found.numbers,
        views=found.views,
        case=found.case,
        withheld=withheld,
        names_of_people=frozenset(filter(cells.key, people)),
    )


def units_of_length(sheet: Sheet, column: str, cell: str) -> list[float]:
    """Return in millimetres each unit that a column's header, its choices and a cell name."""
    said = f"{column} {sheet.columns[column].choices.unit or ''} {cell}"
    return [MILLIMETRES[w] for w in re.findall(r"[^\W\d_]+", said.lower()) if w in MILLIMETRES]


def pixel_size_column(sheet: Sheet) -> str | None:
    return next((name for name in sheet.columns if _PIXEL_SIZE.fullmatch(loose(name))), None)


def lacks_unit(sheet: Sheet, column: str) -> bool:
    """Return whether some of a column's lengths are in no unit that is named anywhere."""
    filled = filter(cells.key, sheet.columns[column].texts)
    return not all(units_of_length(sheet, column, cell) for cell in filled)
