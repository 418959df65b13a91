"""A data set's README.md: what it holds, where its labels are from, and how right they are."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import yaml

from ecbm_core.data.tables.headers import PROBABILITY_SUFFIX, SOURCE_SUFFIX
from ecbm_core.exchange.dataset import coco
from ecbm_core.exchange.dataset.labels import CROP, REFERENCE_SUFFIX, LabelColumns
from ecbm_core.intake import provenance
from ecbm_core.labelling.accuracy import Accuracy, Share
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.conditions import dependences_of
from ecbm_core.store.project import ProjectStore

_ABOUT = {
    "file_name": "The image. One with several regions has a row for each.",
    "case": "What one set of labels is about. The owner's final table has the same numbers.",
    "view": "Which of its case's pictures this is. They share the labels.",
    "patient": "Stands for a patient or a slide. Keep each in one split.",
    "split": "train, val or test, as a table or the model's training had it",
    "left": "With `top`, `right` and `bottom`: the case's region, in pixels",
    CROP: "The latest crop that a reviewer made of the case's first view: left, top, right and "
    "bottom, in pixels",
    "mask": "The mask that marks the region. It may mark others too. One that numbered its classes "
    "or objects has those numbers, and 255 (in 16 bits, 65535) where it said “ignore”. One with a "
    "negative number, or one over 65,534, is numbered afresh in their order.",
    "pixel_width_mm": "With `pixel_height_mm`: the size of one pixel",
    "own_values": "A TIFF with the image's full depth and all its channels. Its description says "
    "how they are scaled.",
}
_SOURCES = {
    "reference": "An outcome, as a table gave it",
    "adjudicated": "How a dispute between people was settled",
    "answered": "What the people who answered agree on",
    "accepted": "The model's, which somebody saw and let stand",
    "bulk accepted": "The model's, which somebody let stand for many cases at once",
    "model": "The model's, which nobody has checked",
    "disputed": "Empty, since people differ",
    "cant_tell": "Empty, since nobody could tell",
    "not applicable": "Empty, since the question does not apply",
    "none": "Empty, since no reviewer and no model has said",
}
_KINDS = {"one": "One of", "ordered": "From the lowest", "several": "One of several ticks"}


class DatasetContents(NamedTuple):
    cases: int
    left_out: int  # cases whose picture is missing
    images: int
    patients: int
    without_patient: int  # cases
    regions: int
    header: list[str]
    splits: list[str]  # that have a folder of their own


def text(
    predictions: Predictions, contents: DatasetContents, columns: LabelColumns, accuracy: Accuracy
) -> str:
    project = predictions.project
    parts = [
        _front_matter(contents.splits),
        f"# {_plain(project.name)}",
        *_overview(project, contents),
        "## Data dictionary",
        *_dictionary(contents, columns),
        "## Where the labels are from",
        *_sources(columns),
        "## How right they are",
        *_measured(accuracy, columns),
        "## Methods",
        " ".join(_methods(predictions, accuracy)),
    ]
    return "\n\n".join(parts) + "\n"


def _front_matter(splits: Sequence[str]) -> str:
    """Tell the `datasets` library to read the images and their tables, and no masks or COCO."""
    files = [
        {"split": "validation" if split == "val" else split, "path": f"images/{split}/*"}
        for split in splits
    ]
    whole = [{"split": "train", "path": ["images/*", "metadata.csv"]}]
    about = {
        "task_categories": ["image-classification"],
        "configs": [{"config_name": "default", "data_files": files or whole}],
    }
    return f"---\n{yaml.safe_dump(about, sort_keys=False)}---"


def _plain(words: object) -> str:
    """Return a user's text so that Markdown shows it as it is."""
    one_line = " ".join(str(words).split())
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", one_line)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _overview(project: ProjectStore, contents: DatasetContents) -> Iterator[str]:
    counts = {
        "Cases": contents.cases,
        "Images": contents.images,
        "Patients or slides": contents.patients,
        "Cases whose patient is not known": contents.without_patient,
        f"Regions, which `{coco.FILE}` has as COCO, each under its class": contents.regions,
        "Cases left out, since their image was missing": contents.left_out,
    }
    yield "\n".join(f"- {what}: {count:,}" for what, count in counts.items() if count)
    yield '```python\ndata = datasets.load_dataset("path/to/this/folder")\n```'
    if contents.splits:
        yield (
            "Each split has a folder under `images/`, with its own rows of `metadata.csv` as "
            "`metadata.parquet`. A case with no split is with its patient's others, or else in "
            "`train`. An image whose cases differ in theirs is held out."
        )
    yield (
        "File names, patients' ids, reviewers' names, notes and the files' metadata are left out. "
        "Text that is burned into the pixels is not, so check for that before you share it."
    )
    if credit := provenance.of(project).credit:
        yield f"Credit: {_plain(credit)}"


def _dictionary(contents: DatasetContents, columns: LabelColumns) -> Iterator[str]:
    about = [(f"`{name}`", meaning) for name, meaning in _ABOUT.items() if name in contents.header]
    beside = {
        SOURCE_SUFFIX: "Who chose the value",
        PROBABILITY_SUFFIX: "The model's probability of the value; 1 for a person's or a table's",
        REFERENCE_SUFFIX: "What an added table gave for the question. Prefer it to a value of the "
        "model's.",
    }
    about += [
        (f"`...{end}`", meaning)
        for end, meaning in beside.items()
        if any(name + end in contents.header for name in columns.questions)
    ]
    yield _table(["Column of `metadata.csv`", "Holds"], about)
    rows, conditions = [], dependences_of(columns.form)
    for name, question in columns.questions.items():
        if question.kind == "number":
            values = "A number" + f", in {_plain(question.unit)}" * bool(question.unit)
        else:
            values = f"{_KINDS[question.kind]}: {'; '.join(map(_plain, question.value_names))}"
        notes = [
            _plain(question.definition),
            "An outcome: a table's, or else the model's guess." * question.is_outcome,
        ]
        if condition := conditions.get(question.name):
            notes.append(f"Only if {_plain(condition.in_words())}.")
        rows.append((_plain(name), values, " ".join(filter(None, notes))))
    yield _table(["Question", "Values", "Meaning"], rows)


def _sources(columns: LabelColumns) -> Iterator[str]:
    overall = sum(columns.sources.values(), Counter[str]())
    found = [source for source in _SOURCES if overall[source]]

    def shares(counts: Counter[str]) -> list[str]:
        return [f"{counts[each] / counts.total():.1%} ({counts[each]:,})" for each in found]

    rows = zip(found, map(_SOURCES.__getitem__, found), shares(overall), strict=True)
    yield _table(["Source", "The value is", "Share of the labels"], rows)
    yield _table(
        ["Question", *found], ([_plain(n), *shares(c)] for n, c in columns.sources.items())
    )


def _interval(share: Accuracy | Share) -> str:
    """Rounded down, so that nothing claims more than was measured."""
    estimate, low, high = (
        f"{math.floor(1000 * each + 1e-9) / 10:.1f}%"
        for each in (share.estimate, share.low, share.high)
    )
    return f"{estimate} ({low} to {high})"


def _measured(accuracy: Accuracy, columns: LabelColumns) -> Iterator[str]:
    if not accuracy.is_measured:
        why = (
            f"the model has yet to see {accuracy.waiting:,} cases"
            if accuracy.waiting
            else f"there are too few random checks ({accuracy.checks:,})"
        )
        yield f"The accuracy of the labels has not been measured, since {why}."
        return
    yield (
        f"The estimated accuracy of the {accuracy.labels:,} labels, with its 95% interval, is "
        f"{_interval(accuracy)}. It rests on {accuracy.checks:,} random checks and "
        f"{accuracy.second_looks:,} second looks. Right is what the project's reviewers would "
        "answer, and an empty or a disputed label is not right. Left out are outcomes, numbers, "
        "questions that do not apply, and labels that nobody could tell."
    )
    if accuracy.taken_as_right:
        yield f"Answers that were taken as right without a check: {accuracy.taken_as_right:,}."
    column_of = {question.name: name for name, question in columns.questions.items()}
    rows = (
        (_plain(column_of.get(name, name)), _interval(share), f"{share.checks:,}")
        for name, share in accuracy.by_question.items()
    )
    yield _table(["Question", "Right (95% interval)", "Random checks"], rows)


def _methods(predictions: Predictions, accuracy: Accuracy) -> Iterator[str]:
    project, model = predictions.project, predictions.model
    yield (
        f"The cases were labelled in ECBM, with {accuracy.answers:,} answers from "
        f"{len(project.reviews.reviewers()):,} reviewer(s)."
    )
    yield _about_model(model) if model else "The project had no model, and so no backbone."
    if project.settings.display().scales:
        yield (
            "Deep images were shown to people and to the backbone on one display scale, as they "
            "are in `images/`."
        )
    settings = project.learning.settings()
    yield (
        "The stopping rule was that the whole 95% interval of the share of right labels, as "
        f"estimated from random checks, is at least {100 * settings.target:g}%, "
        "that no rare value may be mostly missed, and that every number is measured."
    )
    yield "It was met." if accuracy.can_stop else "It had not been met when this was written."


def _about_model(model: Model) -> str:
    spec, framing = model.manifest.backbone, model.manifest.preprocessing
    backbone = f"the backbone {spec.name}" if spec else "ready-made features"
    if spec and framing:
        backbone += f"{' with weights of its own' * spec.stored}, at {framing.size} pixels"
    if general := model.manifest.general:
        backbone += f", and {general.backbone.name} at {general.size} pixels"
    origin = learned.origin_of(model)
    trained = (
        f"fitted to {origin.answers:,} of the project's labels"
        if origin
        else f"trained on {_plain(model.manifest.data.name)}"
    )
    return (
        "The model's labels are from an energy-based concept bottleneck model (version "
        f"{model.version}) on {backbone}. It was {trained}, and was given each case's answers."
    )
