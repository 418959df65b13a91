"""The files that a user means by a folder."""

import os
import unicodedata
from pathlib import Path, PurePosixPath

_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def readable_name(name: str) -> str:
    """A file's name as text that can be stored and shown. Python hands over the bytes of a name
    that is not UTF-8 as lone surrogates, and macOS keeps accents apart from their letters."""
    return unicodedata.normalize("NFC", name.translate(_AS_LATIN_1))


def is_clutter(path: PurePosixPath) -> bool:
    """Return whether a file is hidden, or one that an operating system leaves in folders."""
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return hidden or path.name.lower() in ("thumbs.db", "desktop.ini") or path.name.startswith("~$")


def files_under(folder: Path, *, follow_links: bool = False) -> list[Path]:
    """Every file in a folder and below it, but for clutter. Links that lead outside are passed
    over, unless they are to be followed."""
    root = folder.resolve()
    walked = [root]
    found = []
    for parent, folders, names in os.walk(root, followlinks=follow_links):
        # The walk goes on into these alone.
        folders[:] = [n for n in _without_clutter(folders) if _is_new(Path(parent, n), walked)]
        for name in _without_clutter(names):
            path = Path(parent, name)
            if follow_links or not path.is_symlink() or path.resolve().is_relative_to(root):
                found.append(path)
    return found


def _is_new(folder: Path, walked: list[Path]) -> bool:
    """False for a link into, or round, what is walked anyway. Another link joins `walked`."""
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    if any(target.is_relative_to(other) or other.is_relative_to(target) for other in walked):
        return False
    walked.append(target)
    return True


def _without_clutter(names: list[str]) -> list[str]:
    return sorted(name for name in names if not is_clutter(PurePosixPath(name)))
