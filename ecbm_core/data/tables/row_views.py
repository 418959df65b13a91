"""The views of each row of a training table, and the joining of rows that are one case."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.finder import FolderFinder
from ecbm_core.data.tables.roles import Roles
from ecbm_core.data.tables.row_regions import masks_beside
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.views import VIEWS, rows_by_case
from ecbm_core.errors import ImageError
from ecbm_core.images import files
from ecbm_core.images.boxes import Box, around, parse_box
from ecbm_core.storage.paths import stored_picture


def further_views(
    sheet: Sheet,
    roles: Roles,
    first: Sequence[View],
    finder: FolderFinder,
    problems: list[Problem],
) -> list[list[View]]:
    """Return each row's views after its `first`: its further images, and every file's frames."""
    if ids := exports.is_export(sheet) and sheet.spelling_of(exports.VIEW_IDS):
        return _exported(sheet, ids, problems)
    named: list[list[Path]] = [[] for _ in first]
    for name in roles.views:
        column, lost = sheet.columns[name], []
        for index, (found, _) in enumerate(finder.match(list(column))):
            if len(found) == 1:
                named[index] += found
            elif cells.key(column[index]):
                lost.append(sheet.rows[index])
        if lost:
            note = f"'{name}' names no one file, so the case lacks that view."
            problems.append(Problem("missing image", note, tuple(lost)))
    others = [path for paths in named for path in paths]
    has_regions = others and any(view.crop for view in first)
    masks = masks_beside(others, finder, problems) if has_regions else {}
    cases = []
    for view, paths in zip(first, named, strict=True):
        own = [view]
        own += [View(p, _marked(p, masks.get(p, []))) for p in paths if p != view.path]
        frames = (range(files.contents(each.path).frames) for each in own)
        cases.append(
            [v._replace(frame=n) for v, some in zip(own, frames, strict=True) for n in some]
        )
    if rows := [
        row for row, case in zip(sheet.rows, cases, strict=True) if any(v.frame for v in case)
    ]:
        note = "The file has several frames, which are pooled as the views of one case."
        problems.append(Problem(VIEWS, note, tuple(rows)))
    return [case[1:] for case in cases]


def _marked(image: Path, masks: Sequence[Path]) -> Box | None:
    """Return the box round all that an image's masks mark."""
    described = files.describe(image) if masks else None
    try:
        boxes = (
            [box for m in masks for box in files.regions_in(m, described.size)] if described else []
        )
    except ImageError:
        return None
    return around(boxes) if boxes else None


def _exported(sheet: Sheet, column: str, problems: list[Problem]) -> list[list[View]]:
    """Read the views that an export lists from the pictures that its project keeps."""
    cases, lost = [], []
    for row, cell in zip(sheet.rows, sheet.columns[column], strict=True):
        listed = [text.partition(":") for text in cell.split()]
        views = [
            View(p, parse_box(box)) for image, _, box in listed if (p := stored_picture(image))
        ]
        cases.append(views)
        lost += [row] * (len(views) < len(listed))
    if lost:
        note = "No project here has all of the case's views, so it lacks some."
        problems.append(Problem("missing image", note, tuple(lost)))
    return cases


def as_cases(data: Dataset, sheet: Sheet, column: str) -> Dataset:
    """Return one row for each case: its first, with the others as further views. A case whose rows
    are in several splits is held out."""
    rows, views = rows_by_case(sheet, column), data.cases
    ids = splits.linked_groups(cells.keys(sheet.columns[column]))
    whole = replace(data, splits=splits.following_marks(data.splits, data.splits, ids))
    joined = [list(dict.fromkeys(view for index in some for view in views[index])) for some in rows]
    first = whole.take(np.array([some[0] for some in rows]))
    return first.with_further_views([case[1:] for case in joined])
