"""What the latest additions of images, masks and tables replaced, so that each can be undone.

An addition has a journal under `derived/`, with a line for each part that arrived by itself. The
journals quote cases, so they all go when a case is deleted for good.
"""

import base64
import hashlib
import sqlite3
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ecbm_core.errors import EcbmError
from ecbm_core.records.cases import MASK_COLUMN, PSEUDONYM
from ecbm_core.records.clock import now
from ecbm_core.storage.files import write_file
from ecbm_core.store.database import Database, Rows, from_json, to_json

ADDITIONS = "additions"  # the folder of the journals
_KEPT = 10  # journals
_DERIVED_FIELDS = ("revision", "model_split")
_EXTENT = ("image", "box", "origin", "views")
State = dict[str, Any]  # a row, with the rows that hang on it


@dataclass
class Journal:
    """The state of each thing before it was first changed; None if it was not there."""

    at: str = ""
    cases: dict[str, State | None] = field(default_factory=dict)  # by number
    images: dict[str, State | None] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)  # in Base64, by relative path
    # A case's digest at the end, and how long its log was when it was first changed.
    after: dict[str, tuple[str, int]] = field(default_factory=dict)

    @property
    def n_new(self) -> int:
        """How many cases it made."""
        return sum(not before and bool(self.after[n][0]) for n, before in self.cases.items())

    @property
    def n_changed(self) -> int:
        return sum(bool(was) and _digest(was) != self.after[n][0] for n, was in self.cases.items())


def _digest(state: State | None) -> str:
    return hashlib.sha256(to_json(state).encode()).hexdigest()[:16] if state else ""


class Additions(Rows):
    def __init__(self, database: Database, project_folder: Path) -> None:
        super().__init__(database)
        self._project_folder = project_folder
        self._folder = project_folder / "derived" / ADDITIONS

    def path_of(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]

    def named(self, name: str) -> Path:
        return self._folder / name

    def listed(self) -> list[Path]:
        """Return the journals, the latest first."""
        times = {}
        for path in self._folder.glob("[!.]*"):
            with suppress(OSError):
                times[path] = path.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)

    def read(self, path: Path) -> Journal:
        whole = Journal()
        with suppress(OSError, ValueError, TypeError):  # a kill may have cut its last line
            for part in (Journal(**from_json(line)) for line in path.read_bytes().splitlines()):
                whole.at = part.at
                for number, (digest, logged) in part.after.items():
                    whole.after[number] = digest, whole.after.get(number, ("", logged))[1]
                for name in ("cases", "images", "files"):
                    for key, before in getattr(part, name).items():
                        getattr(whole, name).setdefault(key, before)
        return whole

    @contextmanager
    def recording(self, key: str | Path = "", *, about: Collection[str] = ()) -> Iterator[None]:
        """Note what this thread changes within the block. Those of one `key`, or of one journal,
        are one addition. If the latest addition brought any of the images that this is `about`, it
        is part of that."""
        journal = Journal(now())
        path = key if isinstance(key, Path) else self.path_of(key or uuid.uuid4().hex)
        for latest in self.listed()[:1] if about else ():
            if not self.read(latest).images.keys().isdisjoint(about):
                path = latest

        def note(kind: str, thing: Any) -> None:
            if kind == "case" and str(thing) not in journal.cases:
                journal.cases[str(thing)] = self._case(thing)
                journal.after[str(thing)] = "", self._logged(thing)
            elif kind == "image" and thing not in journal.images:
                journal.images[thing] = self._image(thing)
            elif kind == "file":
                content = base64.b64encode(thing.read_bytes()).decode() if thing.exists() else None
                journal.files.setdefault(
                    thing.relative_to(self._project_folder).as_posix(), content
                )

        try:
            with self._database.noting_changes(note):
                yield
        finally:
            with suppress(EcbmError, OSError):  # then it can't be undone, but it has been done
                self._save(journal, path)

    def _save(self, journal: Journal, path: Path) -> None:
        for number, (_, logged) in journal.after.items():
            journal.after[number] = _digest(self._case(int(number))), logged
        is_same = all(before and before == self._image(i) for i, before in journal.images.items())
        if is_same and not (journal.n_new or journal.n_changed or journal.files):
            return
        if not path.exists():
            for folder in (self._folder.parent, self._folder):  # but not a deleted project's
                folder.mkdir(exist_ok=True)
            for old in self.listed()[_KEPT - 1 :]:
                old.unlink(missing_ok=True)
        with path.open("ab") as file:
            file.write(to_json(vars(journal)).encode() + b"\n")

    def _case(self, number: int) -> State | None:
        rows = self._run("SELECT * FROM cases WHERE number = :n", n=number)
        if not rows:
            return None
        sql = "SELECT position, image, box FROM views WHERE case_number = :n ORDER BY position"
        own = {name: cell for name, cell in dict(rows[0]).items() if name not in _DERIVED_FIELDS}
        return own | {"views": list(map(list, self._run(sql, n=number)))}

    def _image(self, image: str) -> State | None:
        rows = self._run("SELECT * FROM images WHERE id = :id", id=image)
        if not rows:
            return None
        names = self._run("SELECT name, stem FROM names WHERE image = :id", id=image)
        masks = self._run("SELECT mask FROM masks WHERE image = :id", id=image)
        return dict(rows[0]) | {"names": list(map(list, names)), "masks": [m for (m,) in masks]}

    def _logged(self, number: int) -> int:
        return self._value("SELECT count(*) FROM log WHERE case_number = :n", n=number)

    # Undoing. Each step can be repeated, and all but the first run within a transaction.

    def restore_files(self, journal: Journal) -> None:
        for name, content in journal.files.items():
            if content is None:
                (self._project_folder / name).unlink(missing_ok=True)
            else:
                write_file(self._project_folder / name, base64.b64decode(content))

    def restore_case(self, journal: Journal, key: str) -> bool:
        """Put a case back as it was. Return False if it stays, in whole or in part.

        One that somebody has worked on since keeps the region that their answers are about, and
        only loses what tables said of it. One that has been changed since stays as it is.
        """
        number, before, (after, logged) = int(key), journal.cases[key], journal.after[key]
        present = self._case(number)
        if present == before:
            return True
        if _digest(present) != after:
            return False
        wanted = before
        if present and self._logged(number) != (logged if before else 0):
            wanted = (before or _undescribed(present)) | {name: present[name] for name in _EXTENT}
        if wanted is None:
            self._run("DELETE FROM cases WHERE number = :n", n=number)
            return True
        for image in (wanted["image"], *(view[1] for view in wanted["views"])):
            if (was := journal.images.get(image)) and not self._image(image):
                self._put("images", **_without(was, "names", "masks"))
        try:
            self._put("cases", **_without(wanted, "views"), revision=0)
            self._run("DELETE FROM views WHERE case_number = :n", n=number)
            for position, image, box in wanted["views"]:
                self._put("views", case_number=number, position=position, image=image, box=box)
        except sqlite3.IntegrityError:  # another case has taken its place
            return False
        finally:
            self._database.touch(number)
        return wanted == before

    def restore_image(self, journal: Journal, image: str) -> list[str]:
        """After the cases: put an image back as it was. Return the pictures that may be unused."""
        before, present = journal.images[image], self._image(image)
        if present is None:
            return []
        sql = "SELECT origin FROM cases WHERE image = :id "
        sql += "UNION SELECT '' FROM views WHERE image = :id"
        origins = {origin for (origin,) in self._run(sql, id=image)}
        if not origins:
            self._run("DELETE FROM images WHERE id = :id", id=image)
        elif before:
            sizes = {name: before[name] for name in ("pixel_width_mm", "pixel_height_mm")}
            self._put("images", id=image, **sizes)
            self._run("DELETE FROM names WHERE image = :id", id=image)
            for name, stem in before["names"]:
                self._put("names", image=image, name=name, stem=stem)
            if before["masks"] or "mask" not in origins:  # else a case that stays needs its mask
                self._run("DELETE FROM masks WHERE image = :id", id=image)
            for mask in before["masks"]:
                self._put("masks", image=image, mask=mask)
        return [image, *present["masks"]]


def _without(state: State, *names: str) -> State:
    return {name: cell for name, cell in state.items() if name not in names}


def _undescribed(case: State) -> State:
    """Return a case without what a table or a folder has said of it."""
    columns = {n: cell for n, cell in from_json(case["columns"]).items() if n == MASK_COLUMN}
    group = case["group_name"] if PSEUDONYM.fullmatch(case["group_name"] or "") else None
    blank = {"reference": None, "split": None, "editions": "{}"}
    return case | blank | {"group_name": group, "columns": to_json(columns)}
