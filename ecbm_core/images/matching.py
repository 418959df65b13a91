"""Which scan a mask belongs to, by their paths. Projects and training both match with this."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TypeVar

from ecbm_core.errors import ImageError
from ecbm_core.images.formats import IMAGE_NAME

Scan = TypeVar("Scan", bound=Hashable)  # whatever the caller knows an image by

_MASK_WORD = r"(?<![a-z])(masks?|seg|segs|segmentations?|gt|ground[ _-]?truth)(?![a-z])"
_SCAN_WORDS = ("image", "img", "scan", "bus", "")  # in its place; BUS is breast ultrasound
_SEPARATORS = " ._-"


def stem_of(file_name: str) -> str:
    """Return a file's name without its folders, its extension or its letter case."""
    folded = unicodedata.normalize("NFC", file_name).casefold().replace("\\", "/")
    return IMAGE_NAME.sub("", PurePosixPath(folded).name)


def _folders_of(file_name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", file_name.casefold())[:-1] if part not in ("", ".")]


def is_same_file(one: str, other: str) -> bool:
    """Whether two paths can mean one file, if either may lack folders or have another extension."""
    folders = zip(reversed(_folders_of(one)), reversed(_folders_of(other)), strict=False)
    return stem_of(one) == stem_of(other) and all(a == b for a, b in folders)


def is_named_as_mask(name: str, added_folder: str = "") -> bool:
    """Whether a path or a header has a word such as "mask". Pixels decide what a mask is; such a
    word only makes that test more lenient. `added_folder` must be called nothing else."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    in_name = re.search(_MASK_WORD, spaced.casefold())
    return bool(in_name or re.fullmatch(_MASK_WORD, added_folder.casefold()))


@lru_cache(maxsize=65536)
def scan_stems(mask_name: str) -> tuple[str, ...]:
    """Return the stems that a mask's scan may have, the likeliest first."""
    return tuple(dict.fromkeys(_scan_stems(stem_of(mask_name))))


def _scan_stems(stem: str) -> Iterator[str]:
    yield stem
    for word in _SCAN_WORDS:
        yield re.sub(_MASK_WORD, word, stem).strip(_SEPARATORS)
    ends = [
        m.start() for m in re.finditer(rf"[{_SEPARATORS}]|mask|seg|(?<=\d)(?=[a-z]{{2}})", stem)
    ]
    yield from (stem[:end] for end in reversed(ends) if end)
    for own_word in (r"[^\W\d_]{2,}$", r"^[^\W\d_]{2,}"):  # as in 07_lesion and in lesion_07
        for word in _SCAN_WORDS:
            yield re.sub(own_word, word, stem).strip(_SEPARATORS)


def _shared_folders(one: str, other: str) -> int:
    return len(set(_folders_of(one)).intersection(_folders_of(other)))


def lie_apart(one: str, other: str) -> bool:
    """Whether two files are in folders that differ only by a number, as two patients' do."""
    ours, theirs = set(_folders_of(one)), set(_folders_of(other))
    only_ours = {re.sub(r"\d+", "#", folder) for folder in ours - theirs}
    return any(re.sub(r"\d+", "#", folder) in only_ours for folder in theirs - ours)


def scan_of(
    mask_name: str,
    scans_with_stem: Callable[[str], Iterable[tuple[str, Scan]]],
    fits: Callable[[Scan], bool],
    namesakes: Iterable[str] = (),
) -> Scan | None:
    """Return the one scan that a mask belongs to, or None. Raise an ImageError if several fit.

    `scans_with_stem` gives paths, each with its scan, and `fits` tests a scan's size. `namesakes`
    are the paths of masks with the same file name: a scan goes to those that lie nearest to it.
    """
    for stem in scan_stems(mask_name):
        by_nearness = defaultdict(list)
        for name, scan in scans_with_stem(stem):
            by_nearness[_shared_folders(mask_name, name)].append((name, scan))
        for shared in sorted(by_nearness, reverse=True):
            fitting = {
                scan: name
                for name, scan in by_nearness[shared]
                if not lie_apart(mask_name, name) and fits(scan)
            }
            if len(fitting) > 1:
                raise ImageError(
                    f"{mask_name} is a mask that fits {len(fitting)} images, so it was not used."
                )
            for scan, name in fitting.items():
                rivals = (other for other in namesakes if other != name)
                is_taken = any(_shared_folders(other, name) > shared for other in rivals)
                return None if is_taken else scan
    return None
