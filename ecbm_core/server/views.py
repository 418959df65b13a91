"""What the Review panel is given to draw."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from typing_extensions import TypedDict

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box
from ecbm_core.images.deep import Summary
from ecbm_core.images.levels import DisplayScale, Window
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.predictions.learned import lineage
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.predictor import Predictions, labels_of
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.checklists import checklists_of, group_label, name_within_group
from ecbm_core.records.form import Form
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.review.case_description import (
    CaseDescription,
    ClassChance,
    Notice,
    Outlook,
    Risk,
    describe,
)
from ecbm_core.review.case_findings import ValueOrigin, thousandths
from ecbm_core.review.measures import millimetres_in
from ecbm_core.review.reading import Reading
from ecbm_core.schema import sentence_case
from ecbm_core.server.readers import Reader, ShownLabel, shown_label
from ecbm_core.server.requests import Viewer
from ecbm_core.server.service import service
from ecbm_core.store.cases import Extent
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import turns
from ecbm_core.studies.owners import Person

_NONE = -1  # in place of a value's index


class QuestionView(TypedDict):
    name: str
    label: str
    short: str
    tick: str | None  # its name within a checklist: a group of yes/no concepts, shown as one line
    group: str | None
    values: Sequence[str]
    definition: str
    ordered: bool
    hasGuide: bool
    askedAs: str  # for a tick, the name of its question of several values; else its own
    isOutcome: bool


class NumberQuestionView(TypedDict):
    name: str
    label: str
    definition: str
    unit: str
    millimetres: float | None  # in its unit, if that is one of length


class FormView(TypedDict):
    key: str
    edition: int
    classes: Sequence[str]
    classQuestion: QuestionView | None
    concepts: list[QuestionView]
    numbers: list[NumberQuestionView]


def _question(question: Question, questions: Form) -> QuestionView:
    within_group = name_within_group(question)
    return {
        "name": question.name,
        "label": question.label,
        "short": sentence_case(within_group),
        "tick": within_group if question.name in checklists_of(questions) else None,
        "group": question.group and group_label(question.group),
        "values": question.value_names,
        "definition": question.definition,
        "ordered": question.ordered,
        "hasGuide": question.has_guide,
        "askedAs": question.asked_as,
        "isOutcome": question.is_outcome,
    }


def _number_question(question: Question) -> NumberQuestionView:
    return {
        "name": question.name,
        "label": question.label,
        "definition": question.definition,
        "unit": question.unit or "",
        "millimetres": millimetres_in(question.unit or ""),
    }


@lru_cache(maxsize=16)
def _schema(questions: Form) -> FormView:
    class_question = questions.by_name.get(CLASS)
    return {
        "key": str(zlib.crc32(questions.to_json().encode())),
        "edition": questions.edition,
        "classes": questions.classes,
        "classQuestion": _question(class_question, questions) if class_question else None,
        "concepts": [_question(question, questions) for question in questions.concepts],
        "numbers": [_number_question(q) for q in questions.numbers.values() if not q.is_outcome],
    }


def schema_for(questions: Form, known_key: str) -> FormView | None:
    """None if the tab has these questions already."""
    schema = _schema(questions)
    return None if schema["key"] == known_key else schema


@lru_cache(maxsize=16)
def _places(questions: Form) -> dict[str, dict[str | None, int]]:
    return {
        question.name: {value: place for place, value in enumerate(question.value_names)}
        for question in questions.concepts
    }


def _indices(questions: Form, values: Mapping[str, str | None]) -> list[int]:
    """Each concept's value, by its place among that concept's."""
    return [places.get(values.get(name), _NONE) for name, places in _places(questions).items()]


class Belief(TypedDict):
    """What the model believes of the concepts, with -1 for those that it lacks."""

    p: list[int]  # in thousandths, for every concept's values end to end
    shown: list[int]  # the index of each concept's likeliest value


def _belief(reading: Reading, posterior: Posterior | None) -> Belief:
    return _drawn(reading.questions, posterior and reading.outputs, posterior)


@lru_cache(maxsize=16)
def _drawn(questions: Form, outputs: OutputMap | None, posterior: Posterior | None) -> Belief:
    known = thousandths(outputs, posterior) if outputs and posterior else {}
    predicted = labels_of(posterior, outputs) if outputs and posterior else {}
    return {
        "p": [
            known[question.name][value] if question.name in known else _NONE
            for question in questions.concepts
            for value in question.value_names
        ],
        "shown": _indices(questions, {name: label.value for name, label in predicted.items()}),
    }


class NumberView(TypedDict):
    value: float | None
    origin: ValueOrigin
    remark: str


class _ConceptFields(TypedDict):
    p: list[int]  # as in `Belief`
    percents: list[str]  # the same, in words
    shown: list[int]  # this and the next four have an entry for each concept
    origins: list[ValueOrigin]
    remarks: list[str]
    answered: list[int]
    inferred: list[int]
    cantTell: list[str]
    worthALook: list[str | None]
    question: str | None
    outlook: Outlook | None
    before: Belief
    numbers: dict[str, NumberView]


def _concepts(reading: Reading, description: CaseDescription) -> _ConceptFields:
    questions, after = reading.questions, reading.after
    answers, findings = reading.review.values, description.findings
    now = _belief(reading, after)
    worth_a_look = after.worth_a_look if after else []
    return {
        "p": now["p"],
        "percents": [
            findings[question.name].percents.get(value, "")
            for question in questions.concepts
            for value in question.value_names
        ],
        "shown": _indices(questions, {name: each.value for name, each in findings.items()}),
        "origins": [each.origin for each in findings.values()],
        "remarks": [each.remark for each in findings.values()],
        "answered": _indices(questions, answers),
        "inferred": now["shown"],
        "cantTell": [name for name, value in answers.items() if value is None],
        "worthALook": [reading.outputs.question.get(name) for name in worth_a_look],
        "question": reading.next_question,
        "outlook": description.outlook,
        "before": _belief(reading, reading.baseline),
        "numbers": {
            name: {"value": value, "origin": origin, "remark": remark}
            for name, (value, origin, remark) in description.numbers.items()
        },
    }


class VerdictView(TypedDict):
    heading: str
    note: str
    isDoubtful: bool


class _ClassFields(TypedDict):
    verdict: VerdictView
    shownClass: ShownLabel
    knownClass: str | None
    risk: Risk | None
    classesTitle: str
    classes: list[ClassChance]
    predictedClass: str | None


def _class(reading: Reading, description: CaseDescription) -> _ClassFields:
    shown = reading.labels.get(CLASS, NO_LABEL)
    source = "accepted" if CLASS in labels.accepted(reading.review) else shown.source
    if CLASS not in reading.questions:
        shown, source = NO_LABEL, NO_LABEL.source
    heading, note, is_doubtful = description.verdict
    return {
        "verdict": {"heading": heading, "note": note, "isDoubtful": is_doubtful},
        "shownClass": shown_label(shown._replace(source=source)),
        "knownClass": reading.review.values.get(CLASS),
        "risk": description.risk,
        "classesTitle": description.classes_title,
        "classes": description.classes,
        "predictedClass": reading.first_class,
    }


class LevelsView(TypedDict):
    """What the viewer needs to offer window, level and channels for a deep image."""

    kind: str
    own: Window  # through which it is shown if the project has no scale for its kind
    windows: Sequence[Window]  # its file's
    extent: tuple[float, float]
    colours: Sequence[tuple[float, float, float]]  # of its channels


def _levels(summary: Summary) -> LevelsView:
    return {
        "kind": summary.span.kind,
        "own": summary.own,
        "windows": summary.coding.windows,
        "extent": summary.extent,
        "colours": summary.colours,
    }


class ScalesView(TypedDict):
    scales: Sequence[DisplayScale]
    chosen: Sequence[str]  # the kinds whose scale a person chose
    mayChoose: bool


def scales_view(project: ProjectStore, person: Person) -> ScalesView:
    settings, design = project.settings.display(), project.study.design()
    may_choose = person.manages(design) and not (design.is_running or design.is_frozen)
    return {"scales": settings.scales, "chosen": settings.chosen, "mayChoose": may_choose}


class ImageFacts(TypedDict):
    """What the viewer needs to draw an image."""

    image: str
    size: tuple[int, int] | None
    missing: str  # why the image can't be shown
    pixelSize: tuple[float, float] | None
    masks: Sequence[str]
    levels: LevelsView | None


def facts_of(project: ProjectStore, image: str, name: str) -> ImageFacts:
    record, summary = project.images.find(image), project.pictures.summary(image)
    try:
        project.pictures.check(image, name)
        size = project.pictures.size(image, name)
        missing = ""
    except ImageError as error:
        size, missing = None, str(error)
    return {
        "image": image,
        "size": size,
        "missing": missing,
        "pixelSize": record.pixel_size if record else None,
        "masks": project.images.masks(image),
        "levels": _levels(summary) if summary else None,
    }


class Scan(ImageFacts):
    """What the viewer needs to draw a case. Its image and its box are those of its first view."""

    number: int  # for a study's reader, its position in their order
    name: str
    box: Box | None
    group: str | None
    furtherViews: Sequence[tuple[str, Box | None]]  # each an image and a box


def about_image(project: ProjectStore, case: CaseRecord, name: str) -> Scan:
    return {
        **facts_of(project, case.image, name),
        "number": case.number,
        "name": name,
        "box": case.box,
        "group": case.group,
        "furtherViews": case.further_views,
    }


class RegionView(TypedDict):
    number: int
    box: Box | None


class CaseView(Scan):
    split: str | None
    seen: Box | None  # by the model
    crop: Box | None
    regions: list[RegionView]


def _case(reading: Reading) -> CaseView:
    """Its reference label and its other columns are not for readers."""
    project, case = reading.project, reading.case
    about = about_image(project, case, case.name)
    if reading.turn:
        about["number"] = reading.turn.assignment.position
        regions = [Extent(about["number"], case.box)]
    else:
        regions = project.cases.extents(case.image)
    return {
        **about,
        "split": case.split_in_use,
        "seen": about["size"] and reading.seen_box(about["size"]),
        "crop": reading.review.crop,
        "regions": [{"number": each.number, "box": each.box} for each in regions],
    }


class StudyView(TypedDict):
    """A study reader's progress, on the open case and in all."""

    reading: int
    readings: int  # that follow each other at once
    isFinished: bool
    assigned: int
    finished: int
    unanswered: list[str]  # the questions that must be answered, and are not yet


def _study(reading: Reading) -> StudyView | None:
    turn = reading.turn
    if turn is None:
        return None
    reader = Reader(reading.project, turn.design, reading.review.reviewer)
    return {
        "reading": turn.assignment.reading,
        "readings": turn.assignment.reading if turn.design.has_washout else turn.design.readings,
        "isFinished": bool(turn.assignment.finished),
        "assigned": reader.assigned,
        "finished": reader.finished,
        "unanswered": [each.name for each in turn.unanswered(reading.questions, reading.review)],
    }


class _ReviewFields(TypedDict):
    hasSaid: bool
    hasAnswers: bool
    isEmpty: bool  # they found nothing to describe
    acceptance: Literal["accepted", "bulk accepted"] | None
    skipped: bool
    note: str
    undo: str | None
    redo: str | None
    isFlagged: bool


def _own(reading: Reading) -> _ReviewFields:
    review, number = reading.review, reading.case.number
    to_undo = reading.project.reviews.to_undo(number, review)
    to_redo = reading.project.reviews.to_redo(number, review)
    acceptance = review.acceptance
    return {
        "hasSaid": review.says_anything,
        "hasAnswers": review.has_answers,
        "isEmpty": review.is_empty,
        "acceptance": ("bulk accepted" if acceptance.in_bulk else "accepted")
        if acceptance
        else None,
        "skipped": review.skipped,
        "note": review.note,
        "undo": to_undo.what if to_undo else None,
        "redo": to_redo.what if to_redo else None,
        "isFlagged": review.flagged,
    }


def reading_of(predictions: Predictions, number: int, viewer: Viewer) -> Reading:
    """As much of a case as this person may see. For a blind reader, `number` is its position."""
    project, name = predictions.project, viewer.reviewer
    design = project.study.design()
    if design.blinds(name):
        turn = turns.turn_at(project, design, name, number)
        return Reading(predictions, turn.assignment.case_number, name, viewer.solver, turn)
    reading = Reading(predictions, turns.case_number(project, name, number), name, viewer.solver)
    at = turns.reading_outside(project, name, reading.case.number)
    reading.review = replace(reading.review, reading=max(at, reading.review.reading))
    return reading


class AdvisedModel(TypedDict):
    name: str
    expects: str
    downloads: bool


class NamedModel(TypedDict):
    name: str
    version: str
    lineage: str  # the same for one refit after another


class ModelView(NamedModel):
    unusual: bool
    findsCells: bool
    advised: AdvisedModel | None


def named_model(model: Model) -> NamedModel:
    return {"name": model.name, "version": model.version, "lineage": lineage(model)}


def _model(reading: Reading) -> ModelView | None:
    model = reading.model
    if not (model and reading.after):
        return None
    return {
        **named_model(model),
        "unusual": reading.is_unusual,
        "findsCells": model.finder is not None,
        "advised": _advised_instead(model) if reading.is_unusual else None,
    }


def _advised_instead(model: Model) -> AdvisedModel | None:
    """Describe the bundled model that this one's manifest names for images it finds unusual."""
    folder = library.bundled().get(model.manifest.advice.for_unusual)
    if folder is None:
        return None
    manifest = finding.shared(folder).manifest
    is_stored = manifest.backbone is None or manifest.backbone.stored
    return {"name": folder.name, "expects": manifest.data.expects, "downloads": not is_stored}


class ReviewView(_ReviewFields, _ConceptFields, _ClassFields):
    """One case for one person. Its words come from `CaseDescription`, as the PDF's do."""

    project: int
    revision: int
    reviewer: str  # as their tab spells it
    saved: bool
    study: StudyView | None
    schema: FormView | None
    case: CaseView
    model: ModelView | None
    problem: str
    notices: list[Notice]
    summary: str
    framing: str
    conceptsNote: str
    cautions: dict[str, str]


def view_of(predictions: Predictions, number: int, viewer: Viewer) -> ReviewView:
    project = predictions.project
    record = project.record()  # read first, so that no later change is missed
    if record.has_study:
        reading = reading_of(predictions, number, viewer)
    else:
        reading = Reading(predictions, number, viewer.reviewer, viewer.solver)
    study, case = _study(reading), _case(reading)
    description = describe(reading, case["size"])
    return {
        "project": project.id,
        "revision": record.revision,
        "reviewer": viewer.own_spelling,
        "saved": not service.practice.holds(project.id),
        "study": study,
        "schema": schema_for(predictions.questions, viewer.schema_key),
        "case": case,
        "model": _model(reading),
        "problem": reading.problem,
        "notices": description.notices,
        "summary": description.summary,
        "framing": description.framing,
        "conceptsNote": description.concepts_note,
        "cautions": description.cautions,
        **_own(reading),
        **_concepts(reading, description),
        **_class(reading, description),
    }
