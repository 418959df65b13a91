"""The images that a table may name: those of a project, or those in a folder on the disk."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Generic, cast

from ecbm_core.data.dataset import Problem
from ecbm_core.images import files as image_files
from ecbm_core.images.matching import Item, Match, Matcher
from ecbm_core.images.paths import FilePath, whole_path, without_mark
from ecbm_core.storage.folders import files_under, readable_name

PICKED = (
    " → "  # in a cell, between its name and the path or the id of the image that the user picked
)
NO_IMAGE = "none"  # as a pick


class ImageFinder(Generic[Item]):
    """Among images that are listed by their paths, and the paths of the masks that came too."""

    is_on_disk = False

    def __init__(self, images: Matcher[Item], masks: Iterable[str] = ()) -> None:
        self._images = images
        self.masks = Matcher((path, path) for path in masks)

    @property
    def images(self) -> Matcher[Item]:
        return self._images

    def match(self, cells: Sequence[str]) -> list[Match[Item]]:
        """A cell that holds a pick leads to that image. Its name still counts as it is written, so
        that a pick changes no other row's match."""
        parts = [cell.partition(PICKED) for cell in cells]
        matches = self.images.match([name for name, _, _ in parts])
        return [
            self._picked(pick) if pick else match
            for (_, _, pick), match in zip(parts, matches, strict=True)
        ]

    def _picked(self, pick: str) -> Match[Item]:
        if pick in self.images.paths or pick in self.images.path_of:
            return Match([self.images.paths.get(pick, cast("Item", pick))])
        return Match(() if pick == NO_IMAGE else self.images.find(pick))

    def find(self, cell: str) -> Sequence[Item]:
        """Return the files that fit best: none, one, or several if the name is ambiguous."""
        return self.match([cell])[0].items

    def names_mask(self, cell: str) -> bool:
        return bool(self.masks.find(cell))


class FolderFinder(ImageFinder[Path]):
    """Looks under `root`. When `confined`, nothing outside the root is ever returned."""

    is_on_disk = True

    def __init__(self, root: Path, *, confined: bool) -> None:
        super().__init__(Matcher())
        self.root = root.resolve()
        self.confined = confined

    @cached_property
    def _files(self) -> list[Path]:
        return files_under(self.root, follow_links=not self.confined)

    @cached_property
    def _listed(self) -> Matcher[Path]:
        return Matcher((self.path_of(file), file) for file in self._files)

    @property
    def images(self) -> Matcher[Path]:
        return self._listed

    @property
    def has_barred_link(self) -> bool:
        """Whether images may lie behind a link that is not followed."""
        return self.confined and any(path.is_symlink() for path in self.root.glob("*"))

    def path_of(self, file: Path) -> str:
        """Return the path by which a file is matched."""
        depth = len(self.root.parts)
        if file.parts[:depth] != self.root.parts:
            return readable_name(file.as_posix())
        return readable_name(whole_path(self.root.name, "/".join(file.parts[depth:])))

    def match(self, cells: Sequence[str]) -> list[Match[Path]]:
        """A path that exists as it is written is that file. Otherwise `a.png` means the scan
        `images/a.jpg`, rather than its mask `masks/a.png`."""
        exact = list(map(self._exact, cells))
        if all(exact):  # which spares listing the folder
            return [Match([path]) for path in exact if path]
        root = FilePath.of(f"{self.root.name}/-").folders  # the table's, or the one given for it
        matches = self.images.match(cells, image_files.is_mask, own_folders=root)
        return [Match([path]) if path else each for path, each in zip(exact, matches, strict=True)]

    def _exact(self, cell: str) -> Path | None:
        if self.confined or not cell:
            return None
        exact = self.root / cell.replace("\\", "/")
        with suppress(OSError, ValueError):  # such as a name too long
            return exact if exact.is_file() else None
        return None

    def names_mask(self, cell: str) -> bool:
        found = [exact] if (exact := self._exact(cell)) else self.images.find(cell)
        return any(map(image_files.is_mask, found[:2]))

    def masks_for(self, cell: str, image: Path) -> list[Path]:
        """Return the files that a cell can mean as the mask of this image."""
        exact = self._exact(cell)
        if exact and exact != image and (exact.parent != self.root or image.parent == self.root):
            return [exact]
        found = self.images.named_for(cell, self.path_of(image))
        return list(filter(image_files.is_mask, found)) or found

    def files_around(self, images: Collection[Path]) -> dict[Path, str]:
        """Return every file under the root or in these images' folders, with its `path_of`."""
        found = dict.fromkeys([*self._files, *images])
        for folder in {path.parent for path in set(images).difference(self._files)}:
            with suppress(OSError):
                found |= dict.fromkeys(sorted(filter(Path.is_file, folder.glob("[!.]*"))))
        return {path: self.path_of(path) for path in found}


def about_other_folders(
    cells: Sequence[str], matches: Sequence[Match[Item]], rows: Sequence[int]
) -> list[Problem]:
    """Name the rows whose folders are not those of the file that has their name: those that were
    matched all the same, and those that were not."""
    problems = []
    for is_taken, result in ((True, "is taken for"), (False, "is not taken for")):
        places = [i for i, m in enumerate(matches) if m.elsewhere and bool(m.items) == is_taken]
        if places:
            why = (
                "Its name is the only one"
                if is_taken
                else "That may be another patient's. If not, give its path, or rename its folder"
            )
            note = (
                f"The folder or the extension differs from the file's: '{cells[places[0]]}' "
                f"{result} '{without_mark(matches[places[0]].elsewhere)}'. {why}."
            )
            problems.append(Problem("other folder", note, tuple(rows[i] for i in places)))
    return problems
