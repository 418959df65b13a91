"""Projects whose features and true labels are known already.

All that follows the features is the product's own, through `Project`.
"""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.reviewers import CAREFUL, REVIEWER, Answers, Reviewer, Session
from ecbm_core import Model, Project
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.labelling.learning.backbone import backbone_for, published
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.networks.extractor import Extractor
from ecbm_core.progress import silent
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.clock import now
from ecbm_core.records.form import of_schema
from ecbm_core.records.form_specs import specs_of
from ecbm_core.records.reviews import Answer, LogEntry, Review
from ecbm_core.schema import UNKNOWN, Array, Schema
from ecbm_core.storage.paths import data_home, home
from ecbm_core.store.home import Store
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore
from ecbm_core.training.features import attach, cached_features
from ecbm_core.training.settings import size_for


@contextmanager
def _home_for_features() -> Iterator[None]:
    """The backbone's passes take most of a first run, so they are kept beside the data."""
    before = str(home())
    os.environ["ECBM_HOME"] = os.environ.get("ECBM_FEATURES", str(data_home() / "benchmarks"))
    try:
        yield
    finally:
        os.environ["ECBM_HOME"] = before


def cells(split: str, count: int, model: Model | None = None) -> Dataset:
    """A seeded sample of WBCAtt as a model sees it; by default as a new project does."""
    data = open_dataset("wbcatt").split(split)
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:count])
    return with_features(data.take(rows), model)


def with_features(data: Dataset, model: Model | None = None) -> Dataset:
    """The images with a model's features; by default with those of a new project."""
    backbone = model.backbone if model else published(size_for(0))
    return with_kept_features(data, backbone.features_key, lambda: backbone.extractor)


def with_kept_features(data: Dataset, key: str, extractor: Callable[[], Extractor]) -> Dataset:
    """The images with the features that `key` names, computed only if no run has kept them."""
    with _home_for_features():
        return attach(data, cached_features(data.views, key, extractor, silent))


def repeated(data: Dataset, count: int) -> Dataset:
    """The same cells again and again, each time with a little noise."""
    spread, rng = 0.2 * data.vectors.std(0), np.random.default_rng(0)
    data = data.take(np.arange(count) % len(data))
    features = data.vectors.astype(np.float32, copy=False)
    for part in np.array_split(features, 1 + count // 10_000):
        part += spread * rng.standard_normal(part.shape, np.float32)
    return replace(data, features=features)


def with_concepts(data: Dataset, names: list[str]) -> Dataset:
    columns = [data.schema.concept_index(name) for name in names]
    concepts = tuple(data.schema.concepts[column] for column in columns)
    schema = Schema(classes=data.schema.classes, concepts=concepts)
    return replace(data, schema=schema, concepts=data.concepts[:, columns])


@dataclass
class Simulation:
    project: Project
    rows: ProjectStore
    data: Dataset  # in the order of the cases
    truth: Array  # [N, Q], with the class first
    rng: np.random.Generator

    @classmethod
    def of(cls, data: Dataset, seed: int, *, model: Model | None = None) -> "Simulation":
        """A new project with the cases in a seeded order, and nothing answered."""
        rng = np.random.default_rng(seed)
        data = data.take(rng.permutation(len(data)))
        schema = data.schema
        name = uuid.uuid4().hex
        if model:
            project = Project.create(name, model=model)
        elif schema.has_kinds:
            project = Project.create(name, form=specs_of(of_schema(schema)))
        else:
            concepts = {concept.name: concept.values for concept in schema.concepts}
            project = Project.create(name, classes=schema.classes, concepts=concepts)
        rows = Store().get(name)
        fill(rows, data.vectors)
        truth = np.column_stack([data.classes, data.concepts])
        return cls(project, rows, data, truth, rng)

    def answer(self, case: int, column: int) -> None:
        question = list(self.rows.record().questions)[column]
        value = self.truth[case - 1, column]
        name = question.name or "class"
        self.project.answer(case, name, question.value_names[value], reviewer=REVIEWER)

    def answer_at_once(self, wanted: Array, checks: float = 0) -> None:
        """Write the true answers to the questions `wanted` [N, Q] straight to the store. A share
        of them counts as random checks."""
        questions = list(self.rows.record().questions)
        with self.rows.transaction():
            for row in self.rng.permutation(np.flatnonzero(wanted.any(1))).tolist():
                at = now()
                stored = self.rows.reviews.stored(row + 1)
                before = next((each for each in stored if each.reviewer == REVIEWER), None)
                answers = dict(before.answers) if before else {}
                for column in np.flatnonzero(wanted[row]):
                    value = questions[column].values[self.truth[row, column]].id
                    names = (
                        questions[column].name,
                        questions[column].value_names[self.truth[row, column]],
                    )
                    answer = Answer(value, at, reason="model", given_as=names)
                    if self.rng.random() < checks:
                        answer = replace(answer, reason="check", chance=checks)
                    answers[questions[column].id] = answer
                self.rows.reviews.save(row + 1, Review(REVIEWER, at, answers), before)
                self.rows.reviews.append_to_log(row + 1, LogEntry(REVIEWER, at, "answer"))

    def close(self) -> None:
        with Store() as store:
            store.delete(store.by_id(self.rows.id))

    def session(self, reviewer: Reviewer = CAREFUL, fewest: int = 200) -> Session:
        questions = list(self.rows.record().questions)

        def truth(case: int) -> Answers:
            pairs = zip(questions, self.truth[case - 1], strict=True)
            return {each.name or "class": each.value_names[value] for each, value in pairs}

        return Session(self.project, truth, reviewer, self.rng, fewest=fewest)

    def final_labels(self) -> Array:
        """[N, Q] as places, without writing the model's to the store."""
        snapshot = Snapshot(self.rows)
        stated = snapshot.matrix.stated
        return np.where(stated == UNKNOWN, snapshot.table["value"], stated)

    def share_right(self) -> float:
        return float((self.final_labels() == self.truth).mean())


def learned_in_a_project(data: Dataset) -> Model:
    """The model that a project learns once every question on the training split is answered."""
    simulation = Simulation.of(data, seed=0)
    is_train = simulation.data.splits == "train"
    simulation.answer_at_once(np.broadcast_to(is_train[:, None], simulation.truth.shape))
    simulation.project.learn()
    assert simulation.project.model is not None
    return simulation.project.model


def fill(project: ProjectStore, features: Array) -> None:
    """Add a case `N.jpg` for each row of features, with no picture."""
    images = [image_id(f"{project.id} {row}".encode()) for row in range(len(features))]
    with project.transaction():
        for image in images:
            number = project.cases.new_number()
            project.images.save(image)
            project.images.add_name(image, f"{number}.jpg")
            project.cases.save(CaseRecord(number, image, f"{number}.jpg", now()))
    views = [(image, None) for image in images]
    stored = project.features(backbone_for(project).features_key)
    for start in range(0, len(views), 10_000):
        stored.add(views[start : start + 10_000], features[start : start + 10_000])
