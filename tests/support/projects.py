"""Tiny models and pictures for projects, and ways to act on a project and to read its exports."""

import csv
import gzip
import io
import json
import uuid
from pathlib import Path

import numpy as np
from PIL import Image

from ecbm_core.exchange.export import Export
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.labelling import snapshot
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.predictions import models, table
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import Search
from ecbm_core.review.actions import CaseRef, parse_action, perform
from ecbm_core.review.reading import Reading
from ecbm_core.schema import Concept, Schema
from ecbm_core.store import answer_matrix
from tests.support.random_models import random_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY_MODEL = FIXTURES / "format-1" / "home" / "models" / "closed-form"  # lends its backbone
CLASSES = ("finch", "wren", "jay")
CONCEPTS = {"crest": ("no", "yes"), "bill": ("cone", "hook", "needle"), "tail": ("short", "long")}
# Those of a later model, which drops one concept and brings another.
LATER_CONCEPTS = {"crest": CONCEPTS["crest"], "bill": CONCEPTS["bill"], "wing": ("plain", "barred")}


def tiny_model(folder, *, seed=0, classes=CLASSES, concepts=CONCEPTS):
    listed = tuple(Concept(name=name, values=values) for name, values in concepts.items())
    schema = Schema(concepts=listed, classes=classes)
    return random_model(folder, schema, EnergySpec(features=1), seed=seed, sees_like=TINY_MODEL)


def photo(seed, size=(64, 48)):
    """Smooth random colours, which no mask has."""
    corners = np.random.default_rng(seed).integers(1, 255, (2, 3, 3), dtype=np.uint8)
    return Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR)


def texture(seed, size=(160, 120)):
    """Random blotches, with detail enough to have a near copy."""
    rng = np.random.default_rng(seed)
    blotches = rng.integers(30, 190, (15, 20, 1)) + rng.integers(0, 20, (15, 20, 3))
    return Image.fromarray(blotches.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def encoded(image, file_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def as_file(name, content):
    """`content` is bytes, or an image to be saved as PNG."""
    if isinstance(content, Image.Image):
        content = encoded(content)
    return Incoming(name, lambda: content)


def photo_files(count):
    return [as_file(f"photo{seed}.png", photo(seed)) for seed in range(1, count + 1)]


def save_photos(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for file in photo_files(count):
        (folder / file.name).write_bytes(file.read())
    return folder


def stored_bytes(folder):
    """The content of every file in a folder, with the backups decompressed."""
    contents = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return b"".join(gzip.decompress(c) if c.startswith(b"\x1f\x8b") else c for c in contents)


def assert_holds(found, expected, retired=()):
    """Check exported records against an earlier release's. A later one may have further fields.

    It also leaves a final label empty where the model filled in for "can't tell", and where it was
    one of the `retired` pairs of a question and a value.
    """
    for record, earlier in zip(found, expected, strict=True):
        unsure = record.get("review_cant_tell", "").split("; ")
        emptied = {
            q: "cant_tell" for q in unsure if earlier.get(f"{q}_source") in ("model", "none")
        }
        emptied |= {
            question: "none" for question, value in retired if earlier.get(question) == value
        }
        meant = dict(earlier)
        for name, source in emptied.items():
            meant |= {name: None, f"{name}_source": source, f"{name}_probability": None}
        assert {name: record[name] for name in meant} == meant


def stored_pictures(home):
    """Every file among a home's images, but for the thumbnails."""
    files = [path for path in home.glob("projects/*/pictures/**/*") if path.is_file()]
    return {path.name for path in files if path.suffix != ".jpg"}


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def values_of(labels):
    return {name: label.value for name, label in labels.items()}


def forget_arrays():
    """Drop the derived arrays that are in memory, as a restart does."""
    for module in (answer_matrix, table, snapshot):
        module._CACHE._by_project.clear()


class Work:
    """A project, used as its pages use it."""

    def __init__(self, store, project):
        self.store = store
        self.project = project

    @classmethod
    def start(cls, store, model, files, name="study"):
        """A new project whose cases are predicted, and numbered from 1."""
        work = cls(store, models.create(store, name, None, model))
        work.add(files)
        work.predictions.refresh()
        return work

    @classmethod
    def open(cls, store, name="study"):
        return cls(store, store.get(name))

    @property
    def predictions(self):
        return Predictions(self.project)

    @property
    def search(self):
        return Search(self.predictions)

    def labels(self, case):
        """A case's final labels."""
        predictions = self.predictions
        return predictions.final_labels(predictions.statements([case])).of_row(0)

    def add(self, files):
        return add_files(self.project, files)

    def use(self, model):
        models.use(self.project, model)
        self.predictions.refresh()

    def send(self, action):
        return perform(self.predictions, action)

    def do(self, kind, cases, by="ann", **fields):
        return self.send(action(kind, cases, by, **fields))

    def answer(self, case, question, value, by="ann"):
        return self.do("answer", case, by, question=question, value=value)

    def accept(self, case, by="ann"):
        """Accept what is on this person's screen, and return its values."""
        shown = self.reading(case, by).labels
        self.do("accept", case, by, labels=shown, model_version=self.predictions.version)
        return values_of(shown)

    def reading(self, case, by="ann"):
        return Reading(self.predictions, case, by)

    def review(self, case, by="ann"):
        return self.project.reviews.of_case(case)[by]

    def case(self, number):
        return self.project.cases.get(number)

    def counts(self, kind="status"):
        return self.search.counts(kind)

    def export(self, layout, file_format):
        file = io.BytesIO()
        Export(self.project).write(file, layout, file_format)
        return file.getvalue()

    def records(self, layout):
        return json_lines(self.export(layout, "jsonl"))


def action(kind, cases, by="ann", **fields):
    """`cases` is a number or several."""
    numbers = [cases] if isinstance(cases, int) else cases
    fields.setdefault("key", uuid.uuid4().hex)
    refs = [CaseRef(number=number) for number in numbers]
    return parse_action({"kind": kind, "cases": refs, "reviewer": by, **fields})


def other_value(question, value):
    """One of a tiny model's values that is not this one."""
    return next(each for each in CONCEPTS.get(question, CLASSES) if each != value)
