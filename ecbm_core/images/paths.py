"""Files' paths in the form in which they are compared, whatever their slashes or letter case.

A path may be written `P2/./IM1.png`, as rsync does it: the file is called `IM1.png`, and the folder
or the ZIP that was added is `P2`. The whole of it is compared, and only the end is shown.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from ecbm_core.images.formats import IMAGE_NAME
from ecbm_core.storage.folders import readable_name

_ROOT_MARK = "/./"
FRAME = re.compile(r" \(frame \d+\)$")  # after a file's name, for each frame but its first
_MASK_WORD = r"(?<![a-z])(masks?|seg|segs|segmentations?|gt|ground[ _-]?truth)(?![a-z])"
SCAN_WORDS = ("image", "img", "scan", "bus", "")  # in its place; BUS is breast ultrasound
_SEPARATORS = " ._-"
# A word in a folder's name that says what kind of file it holds, and not whose.
_CONTENTS = re.compile(
    rf"{_MASK_WORD}|(label|annotation|box|xml|txt|json|coco|yolo|voc|image|img|scan|photo)(e?s)?"
    r"|data|jpe?g|png|dicom"
)
_JOINED_CONTENTS = "images|labels|masks|segmentations?"  # as in imagesTr and JPEGImages
# What tells the folders of one kind apart: a number, a split, or a letter other than X and y.
_SERIAL = re.compile(
    r"(\d+)|(?<![a-z])(?:(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)|([a-wz]))(?![a-z\d])"
)


class FilePath(NamedTuple):
    folders: tuple[str, ...]  # from the top down
    stem: str
    suffix: str  # an image's extension, or nothing
    outer: int  # how many of the folders stand before the mark

    @classmethod
    def of(cls, path: str) -> "FilePath":
        folded = readable_name(path).casefold().replace("\\", "/")
        outer, _, inner = folded.rpartition(_ROOT_MARK)
        above, (*folders, name) = _parts(outer), _parts(inner) or [""]
        stem = IMAGE_NAME.sub("", name)
        return cls((*above, *folders), stem, name[len(stem) :], len(above))

    @property
    def key(self) -> str:
        """The stem, less what spreadsheets do to a number: `007` becomes `7` or `7.0`."""
        return key_of(self.stem)

    def ending(self, depth: int) -> tuple[str, ...]:
        """Return the last `depth` folders, and the key."""
        return *self.folders[max(0, len(self.folders) - depth) :], self.key


def _parts(text: str) -> list[str]:
    return [" ".join(part.split()) for part in text.split("/") if part not in ("", ".")]


def key_of(stem: str) -> str:
    number = stem.removesuffix(".0")
    return number.lstrip("0") or "0" if number.isdigit() else stem


def whole_path(outer: str, name: str) -> str:
    return f"{outer}{_ROOT_MARK}{name}" if outer else name


def shown_name(path: str) -> str:
    return path.rpartition(_ROOT_MARK)[2]


def without_mark(path: str) -> str:
    return path.replace(_ROOT_MARK, "/")


def stem_of(file_name: str) -> str:
    """Return a file's name without its folders, its extension or its letter case."""
    folded = readable_name(file_name).casefold().replace("\\", "/")
    return IMAGE_NAME.sub("", folded.rpartition("/")[2])


def folders_agree(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether one list of folders is the end of the other."""
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


@lru_cache(maxsize=4096)
def _kind_of(folder: str) -> str:
    return _SERIAL.sub(lambda match: f"<{match.lastindex}>", folder)


def lie_apart(one: FilePath, other: FilePath) -> bool:
    """Whether two files are in different folders of one kind, such as two patients'."""
    ours, theirs = set(one.folders), set(other.folders)
    kinds = {_kind_of(folder) for folder in ours - theirs}
    return bool(kinds) and any(_kind_of(folder) in kinds for folder in theirs - ours)


@lru_cache(maxsize=4096)
def _words_of(folder: str) -> frozenset[str]:
    words = re.findall(r"[^\W_]+", re.sub(f"{_MASK_WORD}|{_JOINED_CONTENTS}", " ", folder))
    return frozenset(word for word in words if not _CONTENTS.fullmatch(word))


def _says_contents(folder: str) -> bool:
    return _words_of(folder) != set(re.findall(r"[^\W_]+", folder))


def _are_alike(one: str, other: str) -> bool:
    """Whether two folders are about the same people, as `2017_Data` and `2017_Part1_Masks` are."""
    if one == other or not (_says_contents(one) or _says_contents(other)):
        return one == other
    return _words_of(one) <= _words_of(other) or _words_of(other) <= _words_of(one)


def _first_lacking(folders: Sequence[str], others: Sequence[str]) -> str | None:
    """Return the first of some folders that is not among the others, in their order."""
    remaining = iter(others)
    return next((f for f in folders if not any(_are_alike(f, o) for o in remaining)), None)


def crossing(one: FilePath, other: FilePath) -> tuple[str, str] | None:
    """Return a folder of each file that the other is not in, if both have one that may be
    somebody's, as `Smith` and `Jones` may, and `masks` and `images` may not."""
    ours, theirs = (list(filter(_words_of, path.folders)) for path in (one, other))
    own, others = _first_lacking(ours, theirs), _first_lacking(theirs, ours)
    return (own, others) if own and others else None


def says_only_mask(stem: str) -> bool:
    """Whether a file's name says that it is a mask and not whose, as `segmentation` does."""
    return not _words_of(stem) and bool(re.search(f"{_MASK_WORD}|label|annotation", stem))


def mask_signs(path: str, scan: str = "") -> frozenset[tuple[str, str]]:
    """Return the words in a mask's folders and name, and its extension, less those of its scan.
    They are what an addition's masks have in common, such as `drawn` in `drawn/7.png`."""

    def signs(file: FilePath) -> set[tuple[str, str]]:
        parts = {"folder": " ".join(file.folders), "name": file.stem, "extension": file.suffix}
        return {(p, word) for p, text in parts.items() for word in re.findall(r"[^\W\d_]+", text)}

    return frozenset(signs(FilePath.of(path)) - signs(FilePath.of(scan)))


def named_like_masks(paths: Iterable[str], matched: Iterable[tuple[str, str]]) -> set[str]:
    """Return those paths that have all the `mask_signs` of one of the `matched` (mask, scan)."""
    patterns = set(filter(None, starmap(mask_signs, matched)))
    return {path for path in paths if any(map(mask_signs(path).issuperset, patterns))}


def words_cut(mask_stem: str, scan_stem: str) -> list[str]:
    """Return the words and numbers that follow a scan's name in a mask's."""
    is_longer = mask_stem.startswith(scan_stem)
    return re.findall(r"[^\W_]+", mask_stem[len(scan_stem) :]) if is_longer else []


def is_loose_match(mask: str, scan: str) -> bool:
    """Whether a mask may as well be that of a missing scan with a longer name, as `a_left_mask` may
    be of `a_left` and not of `a`."""
    first, *more = words_cut(FilePath.of(mask).stem, FilePath.of(scan).stem) or [""]
    return first.isdigit() or bool(more and not re.fullmatch(_MASK_WORD, first))


def is_same_file(one: str, other: str) -> bool:
    """Whether two paths can mean one file, if either may lack folders or have another extension."""
    a, b = FilePath.of(one), FilePath.of(other)
    is_alike = a.stem == b.stem and folders_agree(a.folders[a.outer :], b.folders[b.outer :])
    return is_alike and not lie_apart(a, b)


def is_named_as_mask(path: str) -> bool:
    """Whether a path or a header has a word such as "mask". The added folder must be called
    nothing else."""
    outer, _, name = path.rpartition(_ROOT_MARK)
    in_name = re.search(_MASK_WORD, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return bool(in_name or re.fullmatch(_MASK_WORD, outer.rpartition("/")[2].casefold()))


@lru_cache(maxsize=65536)
def scan_stems(mask_name: str) -> tuple[str, ...]:
    """Return the stems that a mask's scan may have, the likeliest first."""
    return tuple(filter(None, dict.fromkeys(_scan_stems(stem_of(mask_name)))))


def _scan_stems(stem: str) -> Iterator[str]:
    yield stem
    for word in SCAN_WORDS:
        yield re.sub(_MASK_WORD, word, stem).strip(_SEPARATORS)
    ends = [
        m.start() for m in re.finditer(rf"[{_SEPARATORS}]|mask|seg|(?<=\d)(?=[a-z]{{2}})", stem)
    ]
    yield from (stem[:end] for end in reversed(ends) if end)
    for own_word in (r"[^\W\d_]{2,}$", r"^[^\W\d_]{2,}"):  # as in 07_lesion and in lesion_07
        for word in SCAN_WORDS:
            yield re.sub(own_word, word, stem).strip(_SEPARATORS)
