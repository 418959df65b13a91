"""The region that each row of a training table is about.

It is the row's box; else the box round all that its masks mark. Its masks are those that it names
or, if the table names none, those that lie beside its image.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ecbm_core.data.choices import CHANGE_IT
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import exports
from ecbm_core.data.tables.finder import FolderFinder
from ecbm_core.data.tables.formats.grids import names_an_image
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.data.tables.regions.box_columns import lists_boxes
from ecbm_core.data.tables.regions.region_columns import RegionColumns, files_in, names_masks
from ecbm_core.data.tables.roles import Roles
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images import files
from ecbm_core.images.boxes import Box, around
from ecbm_core.images.matching import Matcher
from ecbm_core.images.paths import is_named_as_mask, scan_stems, stem_of

BAD_REGION = "bad region"  # a kind of problem
_OVERHANGS = "The box reaches beyond its image."


class RowRegion(NamedTuple):
    box: Box | None = None  # None is the whole image
    masks: tuple[Path, ...] = ()


def regions_of_rows(
    sheet: Sheet, roles: Roles, paths: Sequence[Path], finder: FolderFinder, problems: list[Problem]
) -> dict[int, RowRegion]:
    """Return each row's region by its index. A row whose region can't be read is left out."""
    columns = roles.regions
    problems += _unused_columns(sheet, roles)
    beside = {}
    if not (columns.box or columns.masks or _has_no_masks_beside(sheet, roles, finder)):
        beside = masks_beside(paths, finder, problems)
    if not (columns.box or columns.masks or beside):
        return dict.fromkeys(range(len(paths)), RowRegion())

    def attempt(index: int) -> RowRegion | str:
        try:
            return _region(sheet, index, columns, paths[index], finder, beside)
        except (DataError, ImageError) as error:
            return str(error)[0].upper() + str(error)[1:]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(attempt, range(len(paths))))
    rows_by_cause = defaultdict(list)
    for row, result in zip(sheet.rows, results, strict=True):
        if isinstance(result, str):
            rows_by_cause[result].append(row)
    bad = [
        Problem(BAD_REGION, f"{cause} Left out.", tuple(rows))
        for cause, rows in rows_by_cause.items()
    ]
    found = {index: each for index, each in enumerate(results) if isinstance(each, RowRegion)}
    n_overhanging = len(rows_by_cause.get(_OVERHANGS, ()))
    if columns.box and n_overhanging > sum(bool(each.box) for each in found.values()):
        raise DataError(
            f"Most boxes of {sheet.name} reach beyond their images. {columns.box.reading()} If "
            "they mean something else, rename them, as in x_center, y_center, w and h. If they "
            'are no box, train on whole images, with "regions": false in the choices.'
        )
    if not found:
        raise DataError(f"No row of {sheet.name} has a region that can be read. {bad[0]}")
    problems += bad
    return found


def _region(
    sheet: Sheet,
    index: int,
    columns: RegionColumns,
    image: Path,
    finder: FolderFinder,
    beside: dict[Path, list[Path]],
) -> RowRegion:
    given = columns.box.cells_of(sheet, index) if columns.box else []
    names = files_in(sheet.columns[columns.masks[0]][index]) if columns.masks else []
    described = files.describe(image) if given or names or image in beside else None
    if described is None:  # if it is broken, that is reported when it is decoded
        return RowRegion()
    if columns.box and given:
        placed = columns.box.place(sheet, index, described.geometry)
        if placed.is_cut:
            raise DataError(_OVERHANGS)
        if placed.frame is not None:
            raise DataError(
                "The box is on one frame of several. Add the table to a project, and train on that."
            )
        return RowRegion(placed.box)
    found = [_named_mask(name, image, finder) for name in names] or beside[image]
    boxes = [box for mask in found for box in files.regions_in(mask, described.size)]
    return RowRegion(around(boxes) if boxes else None, tuple(found))


def _named_mask(name: str, image: Path, finder: FolderFinder) -> Path:
    found = finder.masks_for(name, image)
    if len(found) > 1:
        raise DataError(f"The mask '{name}' fits {len(found)} files. Give its folder too.")
    if not found:
        raise DataError(f"The mask '{name}' was not found.")
    return found[0]


def _has_no_masks_beside(sheet: Sheet, roles: Roles, finder: FolderFinder) -> bool:
    """An export gives every region itself, and a user who sets a mask column aside wants none."""
    set_aside = [name for name, column in sheet.columns.items() if column.choices.role == "ignored"]
    return exports.is_export(sheet) or any(
        names_masks(sheet, name, roles.image or "", finder) for name in set_aside
    )


def _unused_columns(sheet: Sheet, roles: Roles) -> Iterable[Problem]:
    """Report what looks like a region and is not read as one."""
    if exports.is_export(sheet):
        return
    if unused := roles.regions.unused:
        note = (
            f"No region is taken from {quoted(list(unused))}. A row has one column of masks, or "
            "one box in four columns such as left, top, right and bottom."
        )
        yield Problem("unused region", note)
    for name in roles.ignored:
        column = sheet.columns[name]
        if column.choices.role:
            continue
        if lists_boxes(column):
            note = (
                f"'{name}' seems to hold boxes, but does not say which number is which, so it is "
                "not used. Split it into four columns, such as x, y, width and height."
            )
            yield Problem("unused region", note)
        elif is_named_as_mask(name) and names_an_image(column.texts):
            masks_used = roles.regions.masks
            note = (
                f"A row's region is from '{masks_used[0]}', and not from '{name}'. {CHANGE_IT}"
                if masks_used
                else f"The masks that '{name}' names were not found."
            )
            yield Problem("unused region", note)


def masks_beside(
    images: Sequence[Path], finder: FolderFinder, problems: list[Problem]
) -> dict[Path, list[Path]]:
    """Match the files that no row names to the rows' images, as a project would."""
    listed = set(images)
    name_of = finder.files_around(listed)
    stems = {stem_of(name_of[path]) for path in listed}
    named = Matcher((name_of[path], path) for path in listed)
    candidates = [
        path
        for path, name in name_of.items()
        if path not in listed
        and (not stems.isdisjoint(scan_stems(name)) or named.may_pair_by_folder(name))
    ]
    with ThreadPoolExecutor(4) as pool:
        are_masks = list(pool.map(files.is_mask, candidates))
    found = dict.fromkeys(path for path, ok in zip(candidates, are_masks, strict=True) if ok)
    masks, scans = Matcher((name_of[path], name_of[path]) for path in found), Matcher[Path]()
    for path, name in name_of.items() if found else ():
        if path not in found:
            scans.add(name, path, may_be_mask=path not in listed)
    masks_of = defaultdict(list)
    for mask in found:
        try:
            scan = scans.scan_of(name_of[mask], partial(_fits, mask), masks)
        except ImageError as error:
            problems.append(Problem("ambiguous mask", str(error)))
            continue
        if scan in listed:
            masks_of[scan].append(mask)
    return dict(masks_of)


def _fits(mask_path: Path, scan_path: Path) -> bool:
    mask, scan = files.describe(mask_path), files.describe(scan_path)
    return bool(mask and scan and mask.fits(scan))
