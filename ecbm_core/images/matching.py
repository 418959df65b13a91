"""The one matcher: which image a table's row, a task, a mask or a file of boxes belongs to.

It goes by whole relative paths, for projects and for training. What is not one to one is never
guessed: the caller gets all that fit, or none, with the reason.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice, starmap
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import unquote

from ecbm_core.errors import ImageError
from ecbm_core.images.paths import (
    FRAME,
    SCAN_WORDS,
    FilePath,
    crossing,
    folders_agree,
    is_named_as_mask,
    key_of,
    lie_apart,
    says_only_mask,
    scan_stems,
    shown_name,
    stem_of,
    without_mark,
    words_cut,
)

Item = TypeVar("Item", bound=Hashable)  # whatever the caller knows a file by

_UPLOAD = re.compile(r"(.*/)?upload/(\d+/)?(?P<name>[^/]+)")  # a file that Label Studio has renamed
_UPLOAD_MARKS = (re.compile(r"^[0-9a-f]{8}-"), re.compile(r"_[A-Za-z0-9]{7}(?=\.\w+$)"))
_FEW_NAMESAKES = 8  # more files of one name are not compared one by one
_STRAY_REPEATS = 0.1  # of a table's names may repeat, without showing that its folders matter
_MASKS_PER_SCAN = 4  # a folder with more masks to a picture is a folder of masks


class _File(NamedTuple, Generic[Item]):
    path: FilePath
    written: str
    item: Item


class WhichScanError(ImageError):
    """A mask fits several images, or one that may be another patient's, so only the user can say.
    `paths` are those of a few of them, by their items."""

    def __init__(self, mask: str, paths: Mapping[Any, str]) -> None:
        self.paths = paths
        first, *others = map(without_mark, paths.values())
        many = len(paths) if len(paths) <= _FEW_NAMESAKES else "many"
        if others:
            why = (
                f"{many} images, such as {first} and {others[0]}, so it was not used. Put it in "
                "its image's folder and name it after that image, or name it in a table."
            )
        elif FilePath.of(mask).folders == FilePath.of(first).folders:
            why = (
                f"{first}, but has another name, so it was not used. If they belong together, name "
                "it after that image, or name it in a table."
            )
        else:
            why = (
                f"{first}, but that is in another folder and may be another patient's, so it was "
                "not used. If they belong together, call its folder “masks”, or name it with its "
                "folder in a table."
            )
        super().__init__(f"{shown_name(mask)} is a mask that fits {why}")


class Match(NamedTuple, Generic[Item]):
    """What a name leads to."""

    items: Sequence[Item] = ()  # none, one, or several if the name is ambiguous
    # The path of a file of that name in other folders: the one that was taken, or else refused.
    elsewhere: str = ""


class _Claim(NamedTuple, Generic[Item]):
    wanted: FilePath
    files: list[_File[Item]]
    fit: tuple[int, ...] = ()  # more is better, and an earlier number outweighs the later
    elsewhere: str = ""


class Matcher(Generic[Item]):
    """Files by their paths. A search looks at few of them, however many share a name."""

    def __init__(self, files: Iterable[tuple[str, Item]] = ()) -> None:
        self._by_ending: dict[tuple[str, ...], list[_File[Item]]] = defaultdict(list)
        self._by_path: dict[tuple[str, ...], list[_File[Item]]] = defaultdict(list)
        self._by_folder: dict[tuple[str, str], list[_File[Item]]] = defaultdict(list)
        self._n_in_folder = Counter[str]()
        self._pictures_in: dict[tuple[str, ...], list[_File[Item]]] = defaultdict(list)
        self.paths: dict[str, Item] = {}
        self.path_of: dict[Item, str] = {}  # the latest of each
        for path, item in files:
            self.add(path, item)

    def add(self, written: str, item: Item, *, may_be_mask: bool = False) -> None:
        """One that `may_be_mask` does not show that its folder is one of pictures."""
        path = FilePath.of(written)
        file, key = _File(path, written, item), path.key
        self.paths[written], self.path_of[item] = item, written
        for start in range(len(path.folders) + 1):
            self._by_ending[*path.folders[start:], key].append(file)
        self._by_path[*path.folders, key].append(file)
        if path.folders and (path.suffix or not may_be_mask) and not FRAME.search(written):
            self._pictures_in[path.folders].append(file)
        for folder in set(path.folders):
            self._by_folder[folder, key].append(file)
            self._n_in_folder[folder] += not may_be_mask

    def has_folder(self, name: str) -> bool:
        return any(map(self._n_in_folder.get, FilePath.of(f"{name}/-").folders[-1:]))

    def count_with_stem(self, stem: str) -> int:
        return len(self._by_ending.get((key_of(stem),), ()))

    # Rows and tasks

    def match(
        self,
        names: Sequence[str],
        is_mask: Callable[[Item], bool] | None = None,
        *,
        own_folders: Collection[str] = (),
    ) -> list[Match[Item]]:
        """Match all of a table's names at once, since one row may show that another is not meant.

        A name and a file agree if the folders of one are the end of the other's. A name in other
        folders is taken only where folders tell nothing: see `_is_only_moved`. Files for which
        `is_mask` holds give way to their namesakes. `own_folders` are known to be the table's own,
        and so not another patient's.
        """
        wanted = {name: self._path_in(name) for name in dict.fromkeys(names)}
        paths = set(wanted.values())
        table_folders = {folder for path in paths for folder in path.folders}

        @cache
        def folders_matter(depth: int) -> bool:
            n_paths = len({(*path.folders, path.key) for path in paths})
            return len({path.ending(depth) for path in paths}) < (1 - _STRAY_REPEATS) * n_paths

        def claim(path: FilePath) -> _Claim[Item]:
            depth, nearest = self._longest_ending(path)
            if agreeing := nearest if depth == len(path.folders) else self._agreeing(path, depth):
                return _best(path, agreeing, is_mask)
            found = _best(path, nearest[: _FEW_NAMESAKES + 1], is_mask)
            is_moved = 0 < len(nearest) <= _FEW_NAMESAKES and not folders_matter(depth)
            if is_moved and all(self._is_only_moved(path, f, table_folders) for f in found.files):
                return found._replace(elsewhere=found.files[0].written)
            return _Claim(path, [], elsewhere=nearest[0].written if nearest else "")

        matches = _one_to_one(_unless_siblings(list(map(claim, paths)), own_folders))
        uploads = Counter(path for name, path in wanted.items() if _UPLOAD.fullmatch(name))
        for path in (path for path, count in uploads.items() if count > 1):
            matches[path] = Match()  # several files had this name, and their folders are lost
        return [matches[wanted[name]] for name in names]

    def find(self, name: str) -> Sequence[Item]:
        return self.match([name])[0].items

    def _path_in(self, cell: str) -> FilePath:
        """Return the path that a cell holds: as it is written, or within an address."""
        path = FilePath.of(cell)
        if (path.key,) in self._by_ending and "?" not in cell:
            return path
        within = _without_address(cell)
        unquoted = FilePath.of(within)
        if (unquoted.key,) in self._by_ending:
            return unquoted
        if upload := _UPLOAD.fullmatch(within):
            for marks in _UPLOAD_MARKS:
                names = self._by_uploaded_name.get(_as_uploaded(marks.sub("", upload["name"])), ())
                if len(names) == 1:
                    return FilePath.of(next(iter(names)))
        return path

    @cached_property
    def _by_uploaded_name(self) -> dict[str, set[str]]:
        index = defaultdict(set)
        for path in self.paths:
            name = path.replace("\\", "/").rpartition("/")[2]
            index[_as_uploaded(name)].add(name)
        return index

    def _longest_ending(self, path: FilePath) -> tuple[int, list[_File[Item]]]:
        """Return how many of a path's last folders some files of its name share, and those."""
        for depth in range(len(path.folders), -1, -1):
            if files := self._by_ending.get(path.ending(depth)):
                return depth, files
        return 0, []

    def _agreeing(self, path: FilePath, depth: int) -> list[_File[Item]]:
        """Return the files that lie in all of a path's folders, in order, with others between;
        or else those whose whole path is its end."""
        within = min((self._by_folder.get((f, path.key), []) for f in path.folders), key=len)
        if inside := [file for file in within if _lies_in(file.path, path.folders)]:
            return inside
        shorter = (self._by_path.get(path.ending(n)) for n in range(depth, -1, -1))
        return next(filter(None, shorter), [])

    def _is_only_moved(self, wanted: FilePath, file: _File[Item], table_folders: set[str]) -> bool:
        """Whether a file in other folders than a row says is the row's all the same, as after a
        folder was renamed. It is not if the row's folder is here too, if other rows name the file's
        folder, if their folders come in another order, or if the two are of one kind."""
        _, said, actual = _difference(wanted, file.path)
        is_other_folder = self._n_in_folder[said] and said not in file.path.folders
        is_named = actual in table_folders and actual not in wanted.folders
        is_swapped = not _lies_in(file.path, [f for f in wanted.folders if f in file.path.folders])
        return not (is_other_folder or is_named or is_swapped or lie_apart(wanted, file.path))

    # Masks and files of boxes

    def scan_of(
        self, mask: str, fits: Callable[[Item], bool], masks: "Matcher[str]"
    ) -> Item | None:
        """Return the one scan that a mask belongs to, or None. Raise a WhichScanError if several
        fit, or only one that may be another patient's.

        `fits` tests a scan's size. `masks` are all that came with this one: a scan goes to those of
        one name that lie nearest to it.
        """
        own = stem_of(mask)
        stems = [stem for stem in scan_stems(mask) if not _names_another(own, stem, masks)]
        found = self._beside(mask, stems, fits, masks)
        doubtful = [] if found else self._beside(mask, stems, fits, masks, may_cross=True)
        if not (found or doubtful):
            found, is_sure = self._in_same_folder(mask, fits, masks)
            doubtful = [] if is_sure else found
        if doubtful or len({file.item for file in found}) > 1:
            raise WhichScanError(mask, {file.item: file.written for file in found or doubtful})
        return found[0].item if found else None

    def may_pair_by_folder(self, mask: str) -> bool:
        """Whether a mask could belong to a picture in its folder that it is not named after. A
        number in its name is taken for that of a scan."""
        path = FilePath.of(mask)
        most = _FEW_NAMESAKES if says_only_mask(path.stem) else 1
        is_small = 0 < len(self._pictures_in.get(path.folders, ())) <= most
        return is_small and not re.search(r"\d", path.stem)

    def _in_same_folder(
        self, mask: str, fits: Callable[[Item], bool], masks: "Matcher[str]"
    ) -> tuple[list[_File[Item]], bool]:
        """Return the pictures that fit in a mask's folder, and whether the mask can only be theirs.
        It can if its name is nobody's, as `segmentation.nii` beside `imaging.nii`; or if both names
        recur in other folders, and so name no patient."""
        path = FilePath.of(mask)
        pictures = self._pictures_in[path.folders] if self.may_pair_by_folder(mask) else []
        if not (found := [file for file in pictures if fits(file.item)]):
            return [], False
        if says_only_mask(path.stem):
            return found, True
        stem, beside = found[0].path.stem, masks._pictures_in.get(path.folders, ())
        if (
            len(beside) > _FEW_NAMESAKES  # a folder of drawings
            or any(stem in scan_stems(other.written) for other in beside)  # it has its own mask
            or any(map(self.count_with_stem, scan_stems(mask)))  # its scan's name is known
        ):
            return [], False
        return found, min(self.count_with_stem(stem), masks.count_with_stem(path.stem)) > 1

    def path_beside(self, file: str, others: "Matcher[str]") -> str | None:
        """Return the path of the one image that has the name of a file of boxes. `file` and the
        `others` of its kind are given without their extensions."""
        found = self._beside(file, [stem_of(file)], lambda _: True, others)
        return found[0].written if len({each.item for each in found}) == 1 else None

    def namesakes(self, written: str, stems: Iterable[str]) -> Iterator[Item]:
        """Yield a few other files of each stem, the nearest first, that do not lie apart."""
        path = FilePath.of(written)
        for stem in filter(self.count_with_stem, stems):
            near = (
                f for _, files in self._by_nearness(path, stem, others_only=True) for f in files
            )
            yield from (f.item for f in islice(near, _FEW_NAMESAKES) if not lie_apart(path, f.path))

    def _beside(
        self,
        written: str,
        stems: Iterable[str],
        fits: Callable[[Item], bool],
        others: "Matcher[str]",
        *,
        may_cross: bool = False,
    ) -> list[_File[Item]]:
        path = FilePath.of(written)
        # Where a folder has pictures of its own, what lies in it is about those.
        binding = {
            folder
            for folder in path.folders
            if _MASKS_PER_SCAN * self._n_in_folder[folder] >= max(1, others._n_in_folder[folder])
        }
        for stem in stems:
            for shared, files in self._by_nearness(path, stem):
                near = (f for f in files if binding <= set(f.path.folders))
                near = (f for f in near if may_cross or not crossing(path, f.path))
                allowed = (f for f in near if _may_belong(path, f.path) and fits(f.item))
                found = list(islice(allowed, _FEW_NAMESAKES + 1))
                found = [file for file in found if file.path.stem == stem] or found
                if len({file.item for file in found}) == 1:
                    nearest, _ = next(
                        others._by_nearness(found[0].path, path.stem, others_only=True), (0, [])
                    )
                    return [] if nearest > shared else found
                if found:
                    return found
        return []

    def _by_nearness(
        self, path: FilePath, stem: str, *, others_only: bool = False
    ) -> Iterator[tuple[int, list[_File[Item]]]]:
        """Yield the files of a stem by how many folders they share with a path, the most first.
        With `others_only`, a file of that very path is left out."""
        key = key_of(stem)
        files = self._by_ending.get((key,), [])
        if len(files) > _FEW_NAMESAKES:
            _, ending = self._longest_ending(path._replace(stem=stem))
            within = filter(None, (self._by_folder.get((f, key)) for f in path.folders))
            files = min([ending, *within], key=len)
        by_shared, folders = defaultdict(list), set(path.folders)
        for file in files:
            if not (others_only and file.path == path):
                by_shared[len(folders.intersection(file.path.folders))].append(file)
        return iter(sorted(by_shared.items(), key=lambda pair: -pair[0]))

    def named_for(self, name: str, image: str) -> list[Item]:
        """Return the files that a row's cell can mean as the mask of its image, which has this
        path. Of several, those that lie nearest to it. Only a cell that gives the folder leads to
        one that may be another patient's."""
        wanted, scan = FilePath.of(name), FilePath.of(image)

        def is_near(path: FilePath) -> bool:
            return not (lie_apart(scan, path) or crossing(scan, path))

        (match,) = self.match([name], own_folders=scan.folders) if wanted.folders else [None]
        if match and len(match.items) < 2:
            is_meant = not match.elsewhere or is_near(FilePath.of(match.elsewhere))
            return list(match.items) if is_meant else []
        for _, files in self._by_nearness(scan, wanted.stem, others_only=True):
            files = [f for f in files if folders_agree(wanted.folders, f.path.folders)]
            if files := [f for f in files if is_near(f.path)]:
                return list(dict.fromkeys(f.item for f in _best(wanted, files, None).files))
        return []


def _lies_in(path: FilePath, folders: Sequence[str]) -> bool:
    remaining = iter(path.folders)
    return all(folder in remaining for folder in folders)


def _names_another(mask_stem: str, scan_stem: str, masks: Matcher[str]) -> bool:
    """Whether a number after a scan's name makes it another scan's, as in `case1_2_mask`. At the
    very end it counts the scan's masks, unless masks have just their scans' names."""
    first, *more = words_cut(mask_stem, scan_stem) or [""]
    return first.isdigit() and bool(more or masks.count_with_stem(scan_stem))


def _may_belong(mask: FilePath, scan: FilePath) -> bool:
    """A name such as `image.png` tells nothing, so its mask must lie with it, or in a folder that
    is called so."""
    if scan.stem in SCAN_WORDS and scan.stem != mask.stem:
        apart = set(mask.folders[mask.outer :] or mask.folders) - set(scan.folders)
        if scan.folders and not all(map(is_named_as_mask, apart)):
            return False
    return not lie_apart(mask, scan)


def _best(
    wanted: FilePath, files: list[_File[Item]], is_mask: Callable[[Item], bool] | None
) -> _Claim[Item]:
    """Return those of some files that fit a name best: by their folders, then by its spelling."""
    roots = {file.path.folders[: file.path.outer] for file in files}

    def is_same_path(path: FilePath) -> bool:
        inner = path.folders[path.outer :] if len(roots) == 1 else path.folders
        return wanted.folders in (path.folders, inner) and path.suffix == wanted.suffix

    if (
        is_mask
        and 1 < len(files) <= _FEW_NAMESAKES
        and not any(is_same_path(f.path) for f in files)
    ):
        files = [file for file in files if not is_mask(file.item)] or files

    def fit(path: FilePath) -> tuple[int, ...]:
        agrees = folders_agree(wanted.folders, path.folders)
        is_within = agrees and len(path.folders) >= len(wanted.folders)
        spelling = path.stem == wanted.stem, path.suffix == wanted.suffix
        return is_within, agrees, *spelling, is_same_path(path)

    fits = [fit(file.path) for file in files]
    best = max(fits, default=())
    return _Claim(wanted, [f for f, each in zip(files, fits, strict=True) if each == best], best)


def _difference(one: FilePath, other: FilePath) -> tuple[int, str, str]:
    """Return how far from the end two paths' folders first differ, and the folder of each there."""
    pairs = enumerate(zip(reversed(one.folders), reversed(other.folders), strict=False))
    return next((depth, a, b) for depth, (a, b) in pairs if a != b)


def _unless_siblings(
    claims: list[_Claim[Item]], own_folders: Collection[str]
) -> list[_Claim[Item]]:
    """Refuse the files of a folder that stands in for just one of a table's, as `bert` for `anna`.
    It may have been renamed, or be a further patient's. One that pools several is neither."""
    moved = {c.wanted: c.files[0].path for c in claims if c.files and c.elsewhere}
    in_table, stood_for = defaultdict(set), defaultdict(set)
    for claim in claims if moved else ():
        for depth, folder in enumerate(reversed(claim.wanted.folders)):
            in_table[depth].add(folder)
    for _, said, actual in starmap(_difference, moved.items()):
        stood_for[actual].add(said)

    def is_sibling(wanted: FilePath) -> bool:
        depth, _, actual = _difference(wanted, moved[wanted])
        there = moved[wanted]
        if len(in_table[depth]) == 1:
            there = there._replace(folders=tuple(f for f in there.folders if f not in own_folders))
        return len(stood_for[actual]) == 1 and bool(crossing(wanted, there))

    refused = set(filter(is_sibling, moved))
    return [claim._replace(files=[]) if claim.wanted in refused else claim for claim in claims]


def _one_to_one(claims: list[_Claim[Item]]) -> dict[FilePath, Match[Item]]:
    """Where names that can't mean one file lead to the same, it goes to the one that fits it best,
    or else to none."""
    matches, rivals = {}, defaultdict(list)
    for claim in claims:
        items = list(dict.fromkeys(file.item for file in claim.files))
        matches[claim.wanted] = Match(items, claim.elsewhere)
        if len(items) == 1:
            rivals[items[0], claim.wanted.key].append(claim)
    for some in (some for some in rivals.values() if len(some) > 1):
        some.sort(key=lambda claim: claim.fit[:4], reverse=True)
        for claim in some:
            is_exact = all(claim.fit[:4])
            as_good = (other for other in some if other.fit[:4] >= claim.fit[:4])
            if not is_exact and any(_exclude(claim.wanted, other.wanted) for other in as_good):
                matches[claim.wanted] = Match((), claim.files[0].written)
    return matches


def _exclude(one: FilePath, other: FilePath) -> bool:
    """Whether two rows' names are those of two files."""
    differ = one.stem != other.stem or len({one.suffix, other.suffix} - {""}) > 1
    return differ or not folders_agree(one.folders, other.folders)


def _without_address(cell: str) -> str:
    """Return the path in a URL, such as Label Studio's `/data/local-files/?d=caf%C3%A9.png`."""
    path, _, query = cell.partition("?")
    local_file = re.search(r"(?:^|&)d=([^&]*)", query)
    return unquote(local_file[1] if local_file else path)


def _as_uploaded(name: str) -> str:
    """Label Studio turns spaces into underscores, and drops other punctuation."""
    path = FilePath.of(name)
    return re.sub(r"[^-\w.]", "", (path.stem + path.suffix).replace(" ", "_"))
