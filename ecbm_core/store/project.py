"""One project's folder: its record, and the files beside it. docs/reference/deployment.md lists
them."""

import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ecbm_core.errors import StorageError
from ecbm_core.records import form
from ecbm_core.records.form import Form
from ecbm_core.records.names import spellings_of
from ecbm_core.records.projects import Estimate, ProjectRecord
from ecbm_core.records.reviews import WHOLE_CASE
from ecbm_core.storage.files import write_file
from ecbm_core.store.adjudications import Adjudications
from ecbm_core.store.assignments import Assignments
from ecbm_core.store.bulk import Bulk
from ecbm_core.store.cases import Cases
from ecbm_core.store.database import Database, from_json, to_json
from ecbm_core.store.examples import ExamplePictures
from ecbm_core.store.features import FeatureStore
from ecbm_core.store.holds import Holds
from ecbm_core.store.images import Images
from ecbm_core.store.layout import NAME, RECORD
from ecbm_core.store.model_history import ModelHistory
from ecbm_core.store.pictures import Pictures, Staging
from ecbm_core.store.reviews import Reviews
from ecbm_core.store.settings import Learning, ProjectSettings, Study
from ecbm_core.store.upkeep import trash
from ecbm_core.store.upkeep.additions import ADDITIONS, Additions
from ecbm_core.store.upkeep.backups import Backups
from ecbm_core.store.upkeep.erasures import Erasure, Erasures
from ecbm_core.store.upkeep.imports import Imports
from ecbm_core.store.waiting_masks import WaitingMasks

_ESTIMATES = "estimates.json"
_CURVE = TypeAdapter(list[Estimate])


class ProjectStore:
    """All that is stored of one project. Threads share one; processes each open their own."""

    def __init__(self, folder: Path, project: int) -> None:
        self.id = project  # random, so that an action meant for another home's project finds none
        self.folder = folder
        self.derived = folder / "derived"
        self.database = database = Database(folder / RECORD)
        self.waiting_masks = WaitingMasks(folder, partial(database.before_changing, "file"))
        self.waiting_files = folder / "waiting-files"
        self.waiting_tables = folder / "waiting-tables"
        self.backups = Backups(database)
        self.erasures = Erasures(folder)
        self.examples = ExamplePictures(database)
        self.images = Images(database)
        self.settings = settings = ProjectSettings(database)
        self.pictures = Pictures(
            folder / "pictures", self.images.checksum, lambda: settings.display().scales
        )
        self.cases = Cases(database)
        self.reviews = Reviews(database)
        self.imports = Imports(database)
        self.additions = Additions(database, folder)
        self.bulk = Bulk(database)
        self.holds = Holds(database)
        self.history = ModelHistory(database)
        self.learning = Learning(database)
        self.study = Study(database)
        self.assignments = Assignments(database)
        self.adjudications = Adjudications(database)

    @property
    def name(self) -> str:
        with suppress(OSError, ValueError):
            if name := (self.folder / NAME).read_text("utf-8").strip():
                return name
        with suppress(StorageError):
            self.database.check()
        return f"project {self.id}"

    def rename(self, name: str) -> None:
        with self.transaction():
            write_file(self.folder / NAME, name.encode())

    def record(self) -> ProjectRecord:
        """Return the project's state, or raise a MissingError if it has been deleted."""
        self.database.check()
        sql = (
            "SELECT form, revision, coalesce(json_extract(settings, '$.study.mode'), "
            "json_extract(settings, '$.study.readers')) FROM project"
        )
        ((questions, revision, study),) = self.database.run(sql)
        return ProjectRecord(form.from_json(questions), revision, bool(study))

    @contextmanager
    def transaction(self, *, notify: bool = True) -> Iterator[None]:
        """Write all or nothing. With `notify`, open pages hear of it, and it is on disk at the end.

        A revision is the time in microseconds, as far as that rises. So none is used twice, even
        after a backup has been restored.
        """
        with self.database.transaction(durable=notify):
            if notify:
                sql = "UPDATE project SET revision = max(revision + 1, :now)"
                self.database.run(sql, now=time.time_ns() // 1000)
            yield

    @property
    def is_writing(self) -> bool:
        return self.database.is_writing

    def reading(self) -> AbstractContextManager[None]:
        """Make a few quick reads see one moment."""
        return self.database.transaction(writing=False)

    @contextmanager
    def snapshot(self) -> Iterator["ProjectStore"]:
        """Yield the project as it is at this moment, for a long read that holds nobody up."""
        copy = ProjectStore(self.folder, self.id)
        with closing(copy.database), copy.reading():
            copy.record()  # the moment is that of the first read
            yield copy

    def spelling(self, person: str) -> str:
        """Return a person's name as it was first spelled in this project.

        An earlier release may have stored work under two spellings. Each still leads to its own,
        except that a running study's reader is that reader under any spelling.
        """
        design = self.study.design()
        person = design.name_of(person)
        if design.is_running and (as_reader := spellings_of(person, design.readers)):
            return person if person in as_reader else as_reader[0]
        if not person or self.reviews.first_by(person):
            return person
        if as_reviewer := spellings_of(person, self.reviews.reviewers()):
            return min(as_reviewer, key=lambda name: self.reviews.first_by(name) or 0)
        sql = (
            "SELECT adjudicator FROM adjudications "
            f"UNION SELECT reviewer FROM holds WHERE question != {WHOLE_CASE}"
        )
        others = [
            *design.readers,
            *design.owners,
            *design.members,
            *(name for (name,) in self.database.run(sql)),
        ]
        return next(iter(spellings_of(person, others)), " ".join(person.split()))

    def needed_questions(self, questions: Form) -> set[str]:
        """Return the questions that make a case `answered`: a study's required ones, or else the
        project's own. A borrowed one never counts, so no change of model changes a status."""
        required = {question.name for question in self.study.design().required_among(questions)}
        askable = {q.name for q in questions.everything if not (q.is_outcome or q.retired)}
        own = askable & {*questions.own, *questions.numbers}
        return required & own or own

    def save_questions(self, questions: Form) -> None:
        """Within a transaction: save a changed form as its next edition."""
        stored = self.database.form()
        if questions.everything != stored.everything:
            edited = Form(questions.everything, stored.edition + 1)
            self.database.run("UPDATE project SET form = :form", form=edited.to_json())

    def receipt(self, key: str) -> dict[str, Any] | None:
        """Return what came of the action with this key, if it has been applied."""
        result = self.database.value("SELECT result FROM receipts WHERE key = :key", key=key)
        return result and from_json(result)

    def save_receipt(self, key: str, result: dict[str, Any]) -> None:
        self.database.put("receipts", key=key, result=to_json(result))

    def curve(self) -> list[Estimate]:
        """Return the share of right labels as it was estimated along the way, the earliest
        first."""
        with suppress(OSError, ValueError):
            return _CURVE.validate_json((self.folder / _ESTIMATES).read_bytes())
        return []

    def add_to_curve(self, estimate: Estimate) -> None:
        """Add an estimate to the Progress page's curve. Points for more answers go, since answers
        have been taken back."""
        with self.transaction(notify=False):
            points = [point for point in self.curve() if point.answers < estimate.answers]
            write_file(self.folder / _ESTIMATES, _CURVE.dump_json([*points, estimate]))

    def features(self, key: str) -> FeatureStore:
        """Return the stored features of the backbone that has this `features_key`."""
        return FeatureStore(self.derived / "features" / key)

    def erase_features(self, images: list[str]) -> None:
        for folder in (self.derived / "features").glob("*") if images else ():
            FeatureStore(folder).erase(images)

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        """Yield a place for new pictures. However the block ends, none is left without a case."""
        staging = Staging(self.pictures)
        try:
            yield staging
        finally:
            self.database.check()  # so that an add to a project that has been deleted says so
            self._clear(staging)
            self.sweep_abandoned()

    def sweep_abandoned(self) -> None:
        """Clear what killed adds have left."""
        for staging in Staging.abandoned(self.pictures):
            self._clear(staging)

    def _clear(self, staging: Staging) -> None:
        if pictures := staging.pictures():
            self.discard_unused(pictures)
        staging.remove()

    def discard_unused(self, pictures: list[str]) -> None:
        """Delete those of these pictures that no case holds, with their features."""
        with self.transaction(notify=False):  # so that nobody adds one of them meanwhile
            unused = [picture for picture in pictures if not self.images.is_in_use(picture)]
            for picture in unused:
                self.pictures.discard(picture)
                self.waiting_masks.forget_case(picture)
            self.erase_features(unused)

    def finish_erasing(self) -> None:
        """Remove from the disk what is left of deleted cases, as far as the erasures ask for it."""
        if not self.is_writing:
            self.erasures.finish(self._erase, self.database.forget_deleted)

    def _erase(self, erasure: Erasure) -> None:
        self.discard_unused(list(erasure.pictures))  # which waits for the deletion's commit
        if not erasure.has_copies:
            return
        self.sweep_abandoned()
        for kind in ("answers", "predictions", "signatures", "finder", "cache", ADDITIONS):
            shutil.rmtree(self.derived / kind, ignore_errors=True)
        for folder in self.waiting_tables.glob("*"):
            if not any(folder.glob("[!.]*")):  # only choices are left, and may quote the case's row
                shutil.rmtree(folder, ignore_errors=True)
        self.backups.forget_deleted()
        home = self.folder.parents[1]
        with self.database.explained():
            trash.put_old_copies(home)
        trash.empty(home)

    def restore(self) -> str:
        """Replace a damaged record by its latest backup, and return when that was made. What has
        been added since then leaves the disk."""
        if self.database.is_sound():
            raise StorageError("The project's record is not damaged, so it was left as it is.")
        when = self.backups.restore()
        shutil.rmtree(self.derived / ADDITIONS, ignore_errors=True)
        strays = set(self.pictures.listed()).difference(self.images.pictures())
        self.erasures.add(Erasure(pictures=tuple(strays)))
        self.finish_erasing()
        self.history.sweep()
        return when
