"""Finds the image that a cell names, whatever its slashes, its case or its extension."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ecbm_core.images import files as image_files
from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.images.matching import lie_apart
from ecbm_core.storage.folders import files_under, readable_name

Parts = tuple[str, ...]  # a path's folders and then its file's name, in the form that is compared

_UPLOAD = re.compile(r"(.*/)?upload/(\d+/)?(?P<name>[^/]+)")  # a file that Label Studio has renamed
_UPLOAD_MARKS = (re.compile(r"^[0-9a-f]{8}-"), re.compile(r"_[A-Za-z0-9]{7}(?=\.\w+$)"))
_FEW_NAMESAKES = 8  # more files of one name are not opened to tell a scan from its masks


class _File(NamedTuple):
    parts: Parts  # from the root down
    path: Path


class _Fit(NamedTuple):
    """How well a file fits a cell. More is better, and an earlier field outweighs the later."""

    shared_folders: int
    same_name: bool
    same_path: bool


class ImageFinder:
    """Looks under `root`. When `confined`, nothing outside the root is ever returned."""

    def __init__(self, root: Path, *, confined: bool) -> None:
        self.root = root.resolve()
        self.confined = confined
        self._listed_masks: ImageFinder | None = None

    @classmethod
    def among(cls, root: Path, files: list[Path], masks: Collection[Path] = ()) -> "ImageFinder":
        """Among these names of images and of masks under `root`, without looking at the disk."""
        finder = cls(root, confined=True)
        finder._files = files
        finder._listed_masks = cls(root, confined=True)
        finder._listed_masks._files = list(masks)
        return finder

    @property
    def is_on_disk(self) -> bool:
        return self._listed_masks is None

    @cached_property
    def _files(self) -> list[Path]:
        return files_under(self.root, follow_links=not self.confined)

    @property
    def has_barred_link(self) -> bool:
        """Whether images may lie behind a link that is not followed."""
        return self.confined and any(path.is_symlink() for path in self.root.glob("*"))

    @cached_property
    def _by_stem(self) -> dict[str, list[_File]]:
        index = defaultdict(list)
        depth = len(self.root.parts)
        for path in self._files:
            parts = _parts("/".join(path.parts[depth:]))
            index[_stem(parts[-1])].append(_File(parts, path))
        return index

    @cached_property
    def _by_uploaded_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self._files:
            index[_as_uploaded(path.name)].append(path)
        return index

    def find(self, cell: str) -> list[Path]:
        """The files that fit best: none, one, or several if the name is ambiguous."""
        found = self._find_as_written(cell)
        path = cell if found else _without_address(cell)
        if path != cell:
            found = self._find_as_written(path)
        upload = None if found else _UPLOAD.fullmatch(path)
        if upload:
            names = (_as_uploaded(marks.sub("", upload["name"])) for marks in _UPLOAD_MARKS)
            found = next(filter(None, map(self._by_uploaded_name.get, names)), [])
        return found

    def _find_as_written(self, cell: str) -> list[Path]:
        """`a.png` means the scan `images/a.jpg`, rather than its mask `masks/a.png`."""
        if exact := self._exact(cell):
            return [exact]
        fits = self._nearest(cell)
        if self.is_on_disk and 1 < len(fits) <= _FEW_NAMESAKES:
            scans = {path: fit for path, fit in fits.items() if not image_files.is_mask(path)}
            fits = fits if any(fit.same_path for fit in fits.values()) else scans or fits
        return _best(fits)

    def _exact(self, cell: str) -> Path | None:
        if self.confined or not _parts(cell):
            return None
        exact = self.root / cell.replace("\\", "/")
        with suppress(OSError, ValueError):  # such as a name too long
            return exact if exact.is_file() else None
        return None

    def _nearest(self, cell: str) -> dict[Path, _Fit]:
        """The files of the cell's name, with any extension, that share most of its folders."""
        wanted = _parts(cell)
        candidates = self._by_stem.get(_stem(wanted[-1]), []) if wanted else []
        fits = {file.path: _fit(wanted, file.parts) for file in candidates}
        most = max((fit.shared_folders for fit in fits.values()), default=0)
        return {path: fit for path, fit in fits.items() if fit.shared_folders == most}

    def find_masks(self, cell: str) -> list[Path]:
        """As `find`, but only among the files that are masks."""
        if self._listed_masks:
            return _best(self._listed_masks._nearest(cell))
        exact = self._exact(cell)
        if exact and image_files.is_mask(exact):
            return [exact]
        return _best({p: fit for p, fit in self._nearest(cell).items() if image_files.is_mask(p)})

    def masks_for(self, cell: str, image: Path) -> list[Path]:
        """Return the files that a cell can mean as the mask of this image: those nearest to it."""
        found = self.find_masks(cell) or [path for path in self.find(cell) if path != image]
        found = [path for path in found if not lie_apart(cell, self._name_of(path))]
        nearness = [len(set(path.parents) & set(image.parents)) for path in found]
        found = [path for path, n in zip(found, nearness, strict=True) if n == max(nearness)]
        has_folder = len(_parts(cell)) > 1
        return [p for p in found if has_folder or not lie_apart(image.as_posix(), p.as_posix())]

    def _name_of(self, path: Path) -> str:
        is_inside = path.is_relative_to(self.root)
        return readable_name((path.relative_to(self.root) if is_inside else path).as_posix())

    def files_around(self, images: Collection[Path]) -> dict[Path, str]:
        """Return every file under the root or in these images' folders, with its relative path."""
        found = dict.fromkeys([*self._files, *images])
        for folder in {path.parent for path in set(images).difference(self._files)}:
            with suppress(OSError):
                found |= dict.fromkeys(sorted(filter(Path.is_file, folder.glob("[!.]*"))))
        return {path: self._name_of(path) for path in found}

    def find_all(self, cells: list[str]) -> list[list[Path]]:
        """As `find`. But a cell whose folders differ from its file's gives the file up if another
        cell names it too: then its own image is missing, and this is a namesake."""
        found = [self.find(cell) for cell in cells]
        folders_given = defaultdict(set)  # for each file, by the cells that led to it alone
        for cell, paths in zip(cells, found, strict=True):
            if len(paths) == 1:
                folders_given[paths[0]].add(_parts(cell)[:-1])
        for i, paths in enumerate(found):
            contested = len(paths) == 1 and len(folders_given[paths[0]]) > 1
            if contested and self._is_elsewhere(cells[i], paths[0]):
                found[i] = []
        return found

    def _is_elsewhere(self, cell: str, path: Path) -> bool:
        """Whether the cell names other folders than those that the file is in."""
        wanted = _parts(_without_address(cell))
        if not path.is_relative_to(self.root) or ".." in wanted:
            return False  # found by its exact path
        actual = _parts(path.relative_to(self.root).as_posix())
        comparable_folders = min(len(wanted), len(actual)) - 1
        return _shared_folders(wanted, actual) < comparable_folders


def _best(fits: dict[Path, _Fit]) -> list[Path]:
    best = max(fits.values(), default=None)
    return [path for path, fit in fits.items() if fit == best]


def _without_address(cell: str) -> str:
    """The path in a URL, such as Label Studio's `/data/local-files/?d=scans/caf%C3%A9.png`."""
    path, _, query = cell.partition("?")
    local_file = re.search(r"(?:^|&)d=([^&]*)", query)
    return unquote(local_file[1] if local_file else path)


def _as_uploaded(name: str) -> str:
    """Label Studio turns spaces into underscores, and drops other punctuation."""
    return re.sub(r"[^-\w.]", "", readable_name(name).casefold().replace(" ", "_"))


def _parts(text: str) -> Parts:
    folded = readable_name(text).casefold().replace("\\", "/")
    return tuple(" ".join(part.split()) for part in folded.split("/") if part not in ("", "."))


def _stem(name: str) -> str:
    stem = IMAGE_NAME.sub("", name)
    return stem.lstrip("0") if stem.isdigit() else stem  # spreadsheets drop leading zeros


def _shared_folders(one: Parts, other: Parts) -> int:
    """How many folders two paths have in common, counting outwards from the file."""
    return len(commonprefix([one[:-1][::-1], other[:-1][::-1]]))  # noqa: RUF071


def _fit(wanted: Parts, actual: Parts) -> _Fit:
    return _Fit(_shared_folders(wanted, actual), wanted[-1] == actual[-1], wanted == actual)
