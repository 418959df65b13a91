"""Which column of a table names the images, and which one says their folders."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.finder import PICKED, ImageFinder
from ecbm_core.data.tables.formats.grids import names_an_image
from ecbm_core.data.tables.guesses.groups import is_named_as_group, is_patient
from ecbm_core.data.tables.roles import Options, column_named, holds_splits
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import DataError
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.images.paths import FilePath

_ROWS_TO_TRY = 40  # about how many cells of a column are looked up as images
_UNTITLED = re.compile(r"unnamed( column)? \d+")  # the rows' own numbers
_OF_IMAGES = re.compile(r"id|(image|img|file|photo|picture|scan) ?(id|name|no|nr|number)?")
_AS_MANY = 0.9  # of the images that the best column names make another its rival


class WhichColumnError(DataError):
    """Several columns lead to the images, each in its own way, so only the user can say."""

    def __init__(self, table: str, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        listed = " and ".join(f"'{name}'" for name in columns)
        super().__init__(
            f"In {table}, {listed} could each name the images, and they lead to different ones. "
            "Say which it is, with --image-column."
        )


class _Evidence(NamedTuple):
    """That a column names the images. An earlier field outweighs the later."""

    is_mostly_found: bool
    is_no_mask: bool
    with_suffix: int  # cells that end as an image's name does
    found: int  # cells that lead to a file
    telling_name: bool


def guess_image(
    sheet: Sheet, options: Options, finder: ImageFinder[Any], problems: list[Problem] | None = None
) -> str | None:
    """Return the column that names the images. `problems` hears of a rival that was passed over."""
    if options.image_column:
        return column_named(sheet, options.image_column)
    free = [name for name, column in sheet.columns.items() if not column.choices.role]
    if all(sheet.spelling_of(name) in free for name in headers.EXPORT_COLUMNS):
        return sheet.spelling_of("image")

    def evidence_for(name: str) -> _Evidence:
        rows = sheet.columns[name][:: max(1, len(sheet.rows) // _ROWS_TO_TRY)]
        sample = list(set(rows))
        with_suffix = sum(1 for cell in sample if IMAGE_NAME.search(cell))
        found = sum(bool(match.items) for match in finder.match(sample))
        return _Evidence(
            is_mostly_found=found > max(len(sample) / 2, 0 if with_suffix else len(rows) / 4),
            is_no_mask="mask" not in name.lower(),
            with_suffix=with_suffix,
            found=found,
            telling_name="im" in name.lower(),
        )

    evidence = {n: evidence_for(n) for n in free if names_an_image(sheet.columns[n].texts)}
    if not any(each.is_mostly_found for each in evidence.values()):  # they may be their sources
        others = {name: evidence_for(name) for name in free if name not in evidence}
        evidence |= {n: each for n, each in others.items() if each.is_mostly_found or not evidence}
    named = [name for name, each in evidence.items() if each.with_suffix or each.found]
    rivals = [name for name in named if evidence[name].is_mostly_found]
    for name in rivals if len(rivals) > 1 else ():  # a column of masks leads to files as well
        if all(finder.names_mask(cell) for cell in sheet.columns[name].texts[:5] if cell):
            evidence[name] = evidence[name]._replace(is_no_mask=False)
    best = max(named, key=lambda name: evidence[name], default=None)
    ids = [name for name in named if not evidence[name].with_suffix and evidence[name].is_no_mask]
    if best in ids and len(ids) > 1:
        ids.sort(key=lambda name: evidence[name], reverse=True)
        return _among_ids(sheet, ids, finder, [] if problems is None else problems)
    return best


def _among_ids(
    sheet: Sheet, columns: list[str], finder: ImageFinder[Any], problems: list[Problem]
) -> str:
    """Choose among columns of bare ids, such as numbers, by all of their rows. Where several lead
    to the images in different ways, a header may settle it; otherwise the user has to."""
    found = {
        name: [m.items[0] if len(m.items) == 1 else None for m in finder.match(sheet.columns[name])]
        for name in columns
    }
    n_images = {name: len(set(items) - {None}) for name, items in found.items()}
    columns = sorted(columns, key=lambda name: -n_images[name])
    most = n_images[columns[0]]
    # An id differs in each row, and may name many images that are not here.
    rivals = [
        name
        for name in columns
        if n_images[name] >= (_AS_MANY if _repeats(sheet.columns[name]) else 0.5) * most
    ]
    titled = [name for name in rivals if not _UNTITLED.fullmatch(headers.words(name))] or rivals
    telling = [n for n in titled if _OF_IMAGES.fullmatch(headers.words(n))] or titled
    if differing := [name for name in telling if found[name] != found[telling[0]]]:
        raise WhichColumnError(sheet.name, [telling[0], *differing])
    if others := [f"'{name}'" for name in titled if found[name] != found[telling[0]]]:
        note = (
            f"'{telling[0]}' was taken to name the images, and not {' or '.join(others)}. If that "
            "is wrong, give --image-column."
        )
        problems.append(Problem("guessed column", note))
    return telling[0]


def _repeats(column: TextColumn) -> bool:
    return len(column.texts) < len(column)


def with_picks(sheet: Sheet, image: str | None, picks: Mapping[int, str]) -> Sheet:
    """Put in the image column the images that the user has picked for some rows."""
    if not (image and picks):
        return sheet
    names = sheet.columns[image]
    rows = zip(names, sheet.rows, strict=True)
    picked = [f"{name}{PICKED}{picks[row]}" if row in picks else name for name, row in rows]
    return sheet.with_columns({image: TextColumn.of(picked).under(names.choices)})


def _off_other_patients(sheet: Sheet, image: str, finder: ImageFinder[Any]) -> Sheet:
    """Where a row's bare name leads into the folder of another of the table's patients, put its own
    patient before it. A bare number may be any folder's."""
    for header in filter(is_patient, list(sheet.columns)):
        patients = [cell.casefold() for cell in sheet.columns[header]]
        folders = {p for p in set(patients) if not p.isdigit() and finder.images.has_folder(p)}
        if header == image or not folders:
            continue
        names = list(sheet.columns[image])
        for index, match in enumerate(finder.match(names)):
            path = finder.images.path_of.get(match.items[0], "") if len(match.items) == 1 else ""
            there, own = set(FilePath.of(path).folders), patients[index]
            is_bare = not FilePath.of(names[index]).folders
            if is_bare and cells.key(own) and own not in there and there & folders:
                names[index] = f"{sheet.columns[header][index]}/{names[index]}"
        sheet = sheet.with_columns(
            {image: TextColumn.of(names).under(sheet.columns[image].choices)}
        )
    return sheet


def with_folders(
    sheet: Sheet, image: str | None, finder: ImageFinder[Any], problems: list[Problem]
) -> Sheet:
    """Where a file's name is not enough, put another column before it as its folder: `IM1.png` of
    the patient `P2` is `P2/IM1.png`."""
    if image is None:
        return sheet
    sheet = _off_other_patients(sheet, image, finder)
    names = sheet.columns[image]
    matches = finder.match(names.texts)
    is_ambiguous = any(len(match.items) > 1 for match in matches)
    if not (is_ambiguous or _repeats(names)):
        return sheet

    def says_folders(name: str) -> bool:
        column = sheet.columns[name]
        may_be = is_ambiguous or is_named_as_group(name) or holds_splits(name, column)
        return name != image and may_be and any(map(finder.images.has_folder, column.texts))

    def n_images(paths: Sequence[str]) -> int:
        return len({m.items[0] for m in finder.match(paths) if len(m.items) == 1})

    best, used = n_images(names.texts), []
    for name in filter(says_folders, sheet.columns):
        rows = zip(sheet.columns[name], names, strict=True)
        paths = TextColumn.of([f"{a}/{b}" if cells.key(a) and b else b for a, b in rows])
        if len(paths.texts) > len(names.texts) or is_ambiguous:
            count = n_images(paths.texts)
            if count > best or (count == best and len(paths.texts) > len(names.texts)):
                best, names = count, paths.under(names.choices)
                used.append(f"'{name}'")
    if used:
        note = f"The names in '{image}' repeat, so {' and '.join(used)} gave their folders."
        problems.append(Problem("guessed column", note))
    return sheet.with_columns({image: names})
