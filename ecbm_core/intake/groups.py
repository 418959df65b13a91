"""Which patient or slide added files go to, and which of its files could not be added.

A name that a person gives is followed. Otherwise, where the model finds cells, a folder or a ZIP is
a patient, and never joins an earlier one just because both have the same name.
"""

import hashlib
import itertools
import uuid
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from ecbm_core.data.tables.cells import folded
from ecbm_core.intake import regions
from ecbm_core.intake.sources import Incoming
from ecbm_core.records.cases import CaseRecord
from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

LONGEST = 200  # characters in a name
UNREADABLE = "Files that could not be read"
PARTLY_READ = "Files whose later frames could not be read"
ELSEWHERE = "Files that are under another patient or slide"
_LOOSE = "Unnamed"
_SECTION = "files_not_added"  # of the project's settings
_MOST_NAMED = 100  # of a group's files that were not added; every click reads the settings


def tidied(name: str | None) -> str | None:
    return " ".join((name or "").split())[:LONGEST] or None


class Addition(NamedTuple):
    """What a person adds in one go, though it may arrive a file at a time."""

    key: str = ""  # the same for all of its parts; empty if it has only one
    group: str | None = None  # the patient or slide that they named


class Grouping:
    """Gives the files of one addition their groups. Use it within a transaction."""

    def __init__(self, project: ProjectStore, addition: Addition, *, by_folder: bool) -> None:
        self._project, self._key, self._by_folder = project, addition.key, by_folder
        self._id = addition.key or uuid.uuid4().hex
        self.named = tidied(addition.group)
        self._of_folder: dict[PurePosixPath, str] = {}
        classes = map(folded, project.record().questions.classes if by_folder else ())
        self._classes = {name + plural for name in classes for plural in ("", "s")}

    def of(self, file: Incoming, held_by: str | None = None) -> tuple[str | None, str]:
        """Return a file's group, and a note if its name was taken. `held_by` is the group that has
        the file already, and which it stays in if its folder is only being added again."""
        if self.named or not self._by_folder:
            return self.named, ""
        folder, names = self._folder_of(file)
        if not names:
            return None, ""
        if group := self._of_folder.get(folder) or self._of_earlier_part(folder):
            return group, ""
        taken = set(map(folded, self._project.cases.groups())) - {folded(held_by or "")}
        numbered = (f"{names[0]} ({n})" for n in itertools.count(2))
        group = next(n for n in itertools.chain(names, numbered) if folded(n) not in taken)
        if group == names[0] or group == held_by:
            return group, ""
        return group, f"“{names[0]}” had images already, so the new ones are apart, as “{group}”."

    def keep(self, file: Incoming, group: str, image: str) -> None:
        """Send the rest of a file's folder to the group that has its image."""
        folder, names = self._folder_of(file)
        if self.named or not names or folder in self._of_folder:
            return
        self._of_folder[folder] = group
        if self._key:  # a receipt outlives its cases, so it holds no name
            self._project.save_receipt(self._receipt_key(folder), {"image": image})

    def is_loose(self, file: Incoming) -> bool:
        """Return whether neither a person nor a folder has named a file's patient."""
        return not (self.named or self._folder_of(file)[0].parts)

    def note(self, file: Incoming, group: str, why_not: str = "") -> None:
        """Record why a file is not in its group or, with no reason, that it now is."""
        stored = files = not_added(self._project, group)
        if files and files.addition != self._id and _is_gone(self._project, group):
            files = NotAdded()  # of an earlier addition, of which nothing arrived
        reasons = {name: why for name, why in files.reasons.items() if name != file.name}
        files = files.model_copy(update={"reasons": reasons})
        if why_not:
            files = files.including({file.name: why_not}).model_copy(update={"addition": self._id})
        if files != stored:
            _save(self._project, group, files)

    def _receipt_key(self, folder: PurePosixPath) -> str:
        return hashlib.sha256(f"{self._key}/{folder}".encode(errors="replace")).hexdigest()

    def _of_earlier_part(self, folder: PurePosixPath) -> str | None:
        receipt = self._project.receipt(self._receipt_key(folder)) if self._key else None
        return group_holding(self._project, receipt["image"]) if receipt else None

    def _folder_of(self, file: Incoming) -> tuple[PurePosixPath, list[str]]:
        """Return the folder that stands for a file's patient, and names for it, the best first. A
        folder that is named after a class is no patient."""
        source = PurePosixPath(file.source)
        inner = PurePosixPath(file.name).parent.parts
        if source.suffix.lower() == ".zip":  # its name may be all that tells the patient
            inner = inner if inner[:1] == (source.stem,) else (source.stem, *inner)
            source = source.parent
        parts = [part for part in (*source.parts, *inner) if part != "/"]
        depth = len(inner)
        while parts and folded(parts[-1]) in self._classes:
            parts.pop()
            depth -= 1
        if not parts:
            return PurePosixPath(), [_LOOSE] if self._key else []
        names = ["/".join(parts[-max(depth, 1) - more :])[-LONGEST:] for more in (0, 1)]
        return PurePosixPath(*parts), names


def group_holding(project: ProjectStore, image: str) -> str | None:
    return next((case.group for case in project.cases.showing(image) if case.group), None)


def move(project: ProjectStore, cases: Iterable[CaseRecord], group: str | None) -> None:
    """Within a transaction: put cases in a group. If that leaves one empty, as renaming does, its
    files that were not added follow."""
    for case in cases:
        project.cases.save(regions.in_group(case, group))
        if (files := not_added(project, case.group)) and _is_gone(project, case.group):
            _save(project, case.group, NotAdded())
            earlier = not_added(project, group)
            _save(project, group, earlier.including(files.reasons, files.unnamed))


def forget_if_gone(project: ProjectStore, group: str | None) -> None:
    """Within a transaction: keep no names of a group whose last case has been deleted."""
    if not_added(project, group) and _is_gone(project, group):
        _save(project, group, NotAdded())


def _is_gone(project: ProjectStore, group: str | None) -> bool:
    return bool(group and not len(project.cases.in_group(group)))


class NotAdded(Spec):
    """The files that were meant for a group, and are not in it."""

    reasons: dict[str, str] = {}  # noqa: RUF012  # by the file's name
    unnamed: int = 0  # how many more there are
    addition: str = ""  # that brought the latest

    def __len__(self) -> int:
        return len(self.reasons) + self.unnamed

    def including(self, reasons: dict[str, str], unnamed: int = 0) -> "NotAdded":
        every = list((self.reasons | reasons).items())
        unnamed += self.unnamed + len(every[_MOST_NAMED:])
        return NotAdded(reasons=dict(every[:_MOST_NAMED]), unnamed=unnamed)


class _ByGroup(Spec):
    groups: dict[str, NotAdded] = {}  # noqa: RUF012  # by folded name


def not_added(project: ProjectStore, group: str | None) -> NotAdded:
    return project.settings.get(_SECTION, _ByGroup).groups.get(folded(group or ""), NotAdded())


def _save(project: ProjectStore, group: str | None, files: NotAdded) -> None:
    every = project.settings.get(_SECTION, _ByGroup).groups | {folded(group or ""): files}
    kept = {name: each for name, each in every.items() if name and each}
    project.settings.put(_SECTION, _ByGroup(groups=kept))
