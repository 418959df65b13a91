"""Tables that are made from a layout: files of boxes, or a folder for each class."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.formats import box_files
from ecbm_core.data.tables.formats.box_files import CLASS, IMAGE, Row
from ecbm_core.data.tables.sheets import Sheet, loose, of_rows
from ecbm_core.errors import EcbmError
from ecbm_core.images.matching import Matcher
from ecbm_core.images.paths import FilePath, crossing, lie_apart, shown_name, without_mark

FOLDER = "folder"  # the column of each image's own folder
FOLDERS = "The folders"  # the name of their table
_SUFFIXES = (".json", ".xml", ".txt", ".yaml", ".yml", ".names", ".labels")
_CLASS_LIST = re.compile(
    r"(^|/)(_?(classes|labels|labelmap)\.txt|[^/]*\.(names|labels|ya?ml))$", re.I
)


def may_hold_boxes(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


@dataclass
class BoxTables:
    sheets: list[Sheet] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # a message for each file that is not used


def box_tables(files: Mapping[str, Callable[[], bytes]], images: Matcher[Any]) -> BoxTables:
    """Return a table for each format among these files, which are given by their paths. Where two
    formats describe an image, as a data set may ship them, only the first does."""
    found = BoxTables()
    stems = Matcher((path.rpartition(".")[0], path) for path in files)
    settings = {}
    for path in filter(_CLASS_LIST.search, files):
        try:
            if read := box_files.yolo_settings(files[path](), path):
                settings[without_mark(path)] = read
        except EcbmError as error:
            found.skipped.append(str(error))
    by_format: dict[str, list[Row]] = {"COCO": [], "VOC": [], "YOLO": []}
    for path in (path for path in files if without_mark(path) not in settings):
        name = shown_name(path)
        try:
            kind, rows = _rows_of(path, files[path](), images, stems, settings)
        except EcbmError as error:
            found.skipped.append(str(error))
            continue
        if rows is None:
            found.skipped.append(f"{name} is not an image, nor boxes as COCO, YOLO or VOC.")
        elif not all(row[IMAGE] for row in rows):
            found.skipped.append(f"{name} holds boxes, but no one image here has its name.")
        elif kind == "COCO" and (other := _namesake_elsewhere(rows, path, images)):
            found.skipped.append(
                f"{name} was not used, since its images are not beside it. {other} has one of "
                "their names, but may be another picture. If it is about those, add it by itself."
            )
        else:
            by_format[kind] += rows
    described: set[str] = set()
    for kind, rows in by_format.items():
        names = [row[IMAGE] for row in rows]
        matched = [next(iter(match.items), "") for match in images.match(names)]
        if own := [row for row, image in zip(rows, matched, strict=True) if image not in described]:
            found.sheets.append(_with_splits(own, f"The {kind} boxes"))
        described |= set(matched) - {""}
    return found


def _rows_of(
    path: str,
    content: bytes,
    images: Matcher[Any],
    stems: Matcher[str],
    settings: Mapping[str, tuple[dict[str, str], bool]],
) -> tuple[str, list[Row] | None]:
    """Return a file's format and its rows, each with its image's path, if that is known."""
    stem, _, suffix = path.rpartition(".")
    folder = without_mark(path).rpartition("/")[0]
    if suffix.lower() == "json":
        rows = box_files.coco_rows(content, shown_name(path))
        return "COCO", rows and _with_coco_paths(rows, path, images)
    beside = without_mark(images.path_beside(stem, stems) or "")
    if suffix.lower() == "xml":
        rows = box_files.voc_rows(content, shown_name(path))
        # The name within the file is often stale, so it counts only if its own name is no image's.
        if rows and not beside and not images.count_with_stem(stem.rpartition("/")[2].casefold()):
            within = f"{path.rpartition('/')[0]}/{rows[0][IMAGE]}".lstrip("/")
            found = images.path_beside(within, stems)
            is_free = found and not stems.count_with_stem(
                rows[0][IMAGE].rpartition(".")[0].casefold()
            )
            beside = without_mark(found or "") if is_free else ""
        return "VOC", rows and [row | {IMAGE: beside} for row in rows]
    # The list of classes that lies nearest counts.
    lists = sorted(settings, key=lambda each: -len(set(each.split("/")) & set(folder.split("/"))))
    names, has_keypoints = settings[lists[0]] if lists else ({}, False)
    rows = (
        box_files.yolo_rows(content, has_keypoints=has_keypoints)
        if suffix.lower() == "txt"
        else None
    )
    return "YOLO", rows and [
        {IMAGE: beside} | row | {CLASS: names.get(row.get(CLASS, ""), row.get(CLASS, ""))}
        for row in rows
    ]


def _with_coco_paths(rows: list[Row], path: str, images: Matcher[Any]) -> list[Row]:
    """COCO gives only a file's name. Its folder is the one that the COCO file lies in, or is named
    after, as `train2017` for `instances_train2017.json`."""
    *folders, name = without_mark(path).rpartition(".")[0].split("/")
    words = re.split(r"[ ._-]", name)
    endings = ["_".join(words[start:]) for start in range(len(words))]
    for folder in filter(images.has_folder, [*endings, *reversed(folders), *words]):
        names = [f"{folder}/{row[IMAGE]}" for row in rows]
        if any(match.items and not match.elsewhere for match in images.match(names)):
            return [row | {IMAGE: each} for row, each in zip(rows, names, strict=True)]
    return rows


def _namesake_elsewhere(rows: list[Row], path: str, images: Matcher[Any]) -> str | None:
    """Return an image that a COCO file's names would lead to, though it is of another split or may
    be another patient's."""
    names, own = list(dict.fromkeys(row[IMAGE] for row in rows)), FilePath.of(path)
    matches = zip(names, images.match(names), strict=True)
    found = {name: images.path_of[m.items[0]] for name, m in matches if len(m.items) == 1}
    for name, written in found.items():
        image = FilePath.of(written)
        folders, theirs = crossing(own, image), _splits_in({*image.folders} - {*own.folders})
        splits = _splits_in({own.stem, *own.folders} - {*image.folders})
        if folders and folders[1] in FilePath.of(name).folders:  # the COCO file says so
            folders = None
        is_apart = splits.isdisjoint(theirs) if splits and theirs else lie_apart(own, image)
        if is_apart or (folders and not splits & theirs):
            return without_mark(written)
    return None


def _splits_in(names: Iterable[str]) -> set[str]:
    return {_split_of([word]) for name in names for word in re.findall("[a-z]+", name)} - {""}


def folder_table(paths: Iterable[str]) -> Sheet | None:
    """Return a table of each image's own folder, and of its split if a folder names one."""
    rows = []
    for path in map(without_mark, paths):
        own = [folder for folder in path.split("/")[:-1] if not _split_of([folder])]
        rows.append({IMAGE: path, FOLDER: own[-1] if own else ""})
    return _with_splits(rows) if len({row[FOLDER] for row in rows} - {""}) else None


def class_table(paths: Iterable[str], classes: Collection[str]) -> Sheet | None:
    """Return a table of the images that lie in a folder which is named after one of these classes.

    Most of the folders beside it must be so too; all, where numbers could as well be patients'.
    """
    class_of = {loose(name) + plural: name for plural in ("s", "") for name in classes}
    listed = [without_mark(path).split("/") for path in paths] if classes else []
    beside: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in listed:
        for depth, folder in enumerate(parts[:-1]):
            beside[*parts[:depth]].add(folder)
    named: dict[tuple[str, ...], str] = {}
    for parent, folders in beside.items():
        found = {folder: class_of[loose(folder)] for folder in folders if loose(folder) in class_of}
        are_numbers = all(len(folder) < 2 or folder.isdigit() for folder in found)
        if len(found) >= (max(2, len(folders)) if are_numbers else len(folders) / 2):
            named |= {(*parent, folder): name for folder, name in found.items()}
    rows = []
    for parts in listed if named else ():
        within = {named.get(tuple(parts[:depth])) for depth in range(1, len(parts))} - {None}
        if len(within) == 1:
            rows.append({IMAGE: "/".join(parts), CLASS: within.pop() or ""})
    return _with_splits(rows) if rows else None


def with_classes(folders: Sheet, classes: Collection[str]) -> Sheet:
    """Give a `folder_table` a column of classes, if folders are named after these."""
    paths = folders.columns[IMAGE]
    found = class_table(paths, classes)
    if found is None:
        return folders
    class_of = dict(zip(found.columns[IMAGE], found.columns[CLASS], strict=True))
    return folders.with_columns({CLASS: [class_of.get(path, "") for path in paths]})


def _split_of(folders: Iterable[str]) -> str:
    return next(filter(None, (cells.SPLIT_NAMES.get(each.casefold()) for each in folders)), "")


def _with_splits(rows: list[Row], name: str = FOLDERS) -> Sheet:
    splits = [_split_of(reversed(row[IMAGE].split("/")[:-1])) for row in rows]
    sheet = of_rows(rows, name)
    return sheet.with_columns({"split": splits}) if len(set(splits) - {""}) > 1 else sheet
