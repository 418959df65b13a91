"""One project's part of the store."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ecbm_core.errors import MissingError
from ecbm_core.predictions import learned
from ecbm_core.records import form, labels
from ecbm_core.records.cases import Mark
from ecbm_core.records.clock import now
from ecbm_core.records.form import Form
from ecbm_core.records.projects import ModelUse, ProjectRecord
from ecbm_core.store.adjudications import Adjudications
from ecbm_core.store.assignments import Assignments
from ecbm_core.store.cases import Cases
from ecbm_core.store.database import Database, Rows, from_json, to_json
from ecbm_core.store.examples import ExamplePictures
from ecbm_core.store.holds import Holds
from ecbm_core.store.images import Images, is_in_use
from ecbm_core.store.learning import Learning
from ecbm_core.store.pictures import Pictures, Staging
from ecbm_core.store.reviews import Reviews
from ecbm_core.store.search import Filter, Search
from ecbm_core.store.settings import ProjectSettings
from ecbm_core.store.study import Study
from ecbm_core.store.tallies import Tallies
from ecbm_core.store.waiting_masks import WaitingMasks


def new_id() -> int:
    return 1 + secrets.randbits(48)  # small enough for JavaScript's numbers


class ProjectStore(Rows):
    def __init__(self, database: Database, pictures: Pictures, project: int) -> None:
        super().__init__(database, project)
        self.id = project
        self.home = database.path.parent
        self.pictures = pictures
        self.examples = ExamplePictures(database, project)
        self.images = Images(database, project)
        self.waiting_masks = WaitingMasks(self.home, project)
        self.cases = Cases(database, project)
        self.reviews = Reviews(database, project)
        self.tallies = Tallies(database, project)
        self.search = Search(database, project)
        self.holds = Holds(database, project)
        self.learning = Learning(database, project)
        self.settings = ProjectSettings(database, project)
        self.study = Study(database, project)
        self.assignments = Assignments(database, project)
        self.adjudications = Adjudications(database, project)

    def insert(self, name: str, asked: Form, model_folder: str | None = None) -> None:
        sql = (
            "INSERT INTO projects (id, name, model_folder, created, questions) "
            "VALUES (:project, :name, :model_folder, :created, :questions)"
        )
        self._run(
            sql, name=name, model_folder=model_folder, created=now(), questions=asked.to_json()
        )

    def record(self) -> ProjectRecord:
        sql = (
            "SELECT name, questions, revision, coalesce(json_extract(settings, '$.study.mode'), "
            "json_extract(settings, '$.study.readers')) AS study FROM projects WHERE id = :project"
        )
        for row in self._run(sql):
            asked = form.from_json(row["questions"])
            return ProjectRecord(self.id, row["name"], asked, row["revision"], bool(row["study"]))
        raise _deleted()

    @property
    def name(self) -> str:
        return self.record().name

    def rename(self, name: str) -> None:
        """`ecbm queue` no longer finds it by a model's folder."""
        sql = "UPDATE projects SET name = :name, model_folder = NULL WHERE id = :project"
        self._run(sql, name=name)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that open pages will hear of."""
        with self._database.transaction():
            sql = "UPDATE projects SET revision = revision + 1 WHERE id = :project RETURNING id"
            if not self._run(sql):
                raise _deleted()
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """A transaction that changes nothing that a page shows."""
        with self._database.transaction():
            self.record()  # fails if it has been deleted
            yield

    def sweep_learned_models(self) -> None:
        """Delete those that are in no project's history."""
        with self._database.transaction():  # so that nobody adds one meanwhile
            learned.sweep(self.learning.learned_versions_of_all_projects(), self.home)

    @contextmanager
    def snapshot(self) -> Iterator["ProjectStore"]:
        """The project as it is at this moment, for a long read that holds nobody up."""
        database = Database(self._database.path)
        try:
            with database.transaction(writing=False):
                yield ProjectStore(database, self.pictures, self.id)
        finally:
            database.close()

    def needed_questions(self, record: ProjectRecord) -> set[str]:
        """Those that make a case `answered`: a study's required ones, or else the project's own.
        None that a model merely lends is needed, so no change of model changes a status."""
        questions = record.questions
        required = self.study.design().required if record.has_study else ()
        named = (questions.today(name, None) for name in required)
        return {today[0] for today in named if today} & questions.own or questions.own

    def save_questions(self, asked: Form) -> None:
        """Within a transaction. With a further question, an answered case may be open again.
        A new edition leaves that to `Predictions.refresh`."""
        before = self.record().questions
        sql = "UPDATE projects SET questions = :questions WHERE id = :project"
        self._run(sql, questions=asked.to_json())
        if asked.own != before.own and asked.edition == before.edition:
            needed = self.needed_questions(self.record())
            for number in self.search.numbers(Filter(status="answered")):
                reviews = list(self.reviews.of_case(number).values())
                marks = {mark for mark in self.cases.marks(number) if mark.kind != "status"}
                marks.update(Mark("status", each) for each in labels.statuses(reviews, needed))
                self.cases.save(self.cases.get(number), marks)

    def models(self) -> list[ModelUse]:
        """The history of models, the latest first."""
        sql = "SELECT at, name, version, folder, is_learned FROM models WHERE project = :project"
        return [ModelUse(**row) for row in self._run(f"{sql} ORDER BY number DESC")]

    def add_model(self, use: ModelUse) -> None:
        last = self._value("SELECT max(number) FROM models WHERE project = :project")
        self._put("models", number=(last or 0) + 1, **vars(use))

    def receipt(self, key: str) -> dict[str, Any] | None:
        """What came of the action with this key, if it has been applied."""
        sql = "SELECT result FROM receipts WHERE project = :project AND key = :key"
        result = self._value(sql, key=key)
        return result and from_json(result)

    def save_receipt(self, key: str, result: dict[str, Any]) -> None:
        self._put("receipts", key=key, result=to_json(result))

    def all_holding(self, image: str) -> list["ProjectStore"]:
        """The projects of this home that share an image's picture."""
        rows = self._run("SELECT project FROM images WHERE id = :id", id=image)
        return [ProjectStore(self._database, self.pictures, row["project"]) for row in rows]

    def discard_unused(self, pictures: list[str]) -> None:
        """Delete those of the pictures that no project holds."""
        with self._database.transaction():  # so that nobody adds one of them meanwhile
            for picture in pictures:
                if not is_in_use(self._database, picture):
                    self.pictures.discard(picture)

    def clear(self, staging: Staging) -> None:
        """Remove it, and those of its pictures that were published but got no case."""
        if pictures := staging.pictures():
            self.discard_unused(pictures)
        staging.remove()


def _deleted() -> MissingError:
    return MissingError("This project has been deleted. Choose another.")
