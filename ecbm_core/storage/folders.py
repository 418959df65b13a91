"""The files that a user means by a folder."""

import os
import re
import unicodedata
from pathlib import Path, PurePosixPath

_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
# Folders of hidden files, and those that systems and file servers keep, such as Synology's @eaDir
_SYSTEM_FOLDER = re.compile(r"\..*|__MACOSX|[@#$][^\W\d_]{3}[^\d]*|System Volume Information")


def readable_name(name: str) -> str:
    """A file's name as text that can be stored and shown. Python hands over the bytes of a name
    that is not UTF-8 as lone surrogates, and macOS keeps accents apart from their letters."""
    return unicodedata.normalize("NFC", name.translate(_AS_LATIN_1))


def is_clutter(path: PurePosixPath) -> bool:
    """Return whether a file is hidden, or one that an operating system leaves in folders."""
    return bool(system_folder_in(path)) or _is_clutter_file(path.name)


def system_folder_in(path: PurePosixPath) -> str | None:
    return next(filter(_SYSTEM_FOLDER.fullmatch, path.parts[:-1]), None)


def _is_clutter_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in ("thumbs.db", "desktop.ini")


def files_under(
    folder: Path, *, follow_links: bool = False, clutter: list[str] | None = None
) -> list[Path]:
    """Every file in a folder and below it, but for clutter. Links that lead outside are passed
    over, unless they are to be followed. `clutter` gains the folders that are left out."""
    root = folder.resolve()
    walked = [root]
    found = []
    for parent, folders, names in os.walk(root, followlinks=follow_links):
        left_out = set(filter(_SYSTEM_FOLDER.fullmatch, folders))
        if clutter is not None:
            clutter += left_out
        # The walk goes on into these alone.
        folders[:] = [n for n in sorted({*folders} - left_out) if _is_new(Path(parent, n), walked)]
        for name in sorted(name for name in names if not _is_clutter_file(name)):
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
