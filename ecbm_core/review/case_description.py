"""One case in words, for one person. The Review page and the case's PDF both draw this and add no
wording of their own, so they can't differ."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from ecbm_core.evaluation.diagnostic import from_confusion
from ecbm_core.inference.posterior import LACKS_REGION, UNCERTAIN_BELOW
from ecbm_core.model.model import Model
from ecbm_core.model.report import as_risk
from ecbm_core.predictions import models
from ecbm_core.printing.blocks import percent
from ecbm_core.records import labels
from ecbm_core.records.checklists import checklists_of, name_within_group
from ecbm_core.records.questions import CLASS
from ecbm_core.review.case_findings import ShownNumber, ShownValue, findings_of, numbers_of
from ecbm_core.review.case_summary import summary
from ecbm_core.review.reading import Reading
from ecbm_core.studies import turns

_TOP_CLASSES = 5
_HOW_TO_MARK = "Press “Add region” under the image, and drag round it."
_NOT_BETTER = ("no better", "not clearly better")  # among the values of `Guessing.verdict`


@dataclass(frozen=True)
class Notice:
    """Something to know before trusting the values. `topic` tells a page what to offer with it."""

    kind: Literal["error", "warning", "notice"]
    text: str
    topic: Literal["flag", "dispute", "acceptance", ""] = ""
    reviewer: str = ""  # who raised a flag


class Verdict(NamedTuple):
    """The class that stands, and who chose it."""

    heading: str
    note: str
    is_doubtful: bool = False


@dataclass(frozen=True)
class ClassChance:
    """A class's probability before any answer, and given the answers about concepts."""

    name: str
    was: float
    now: float
    figure: str  # such as `12% → 80%`
    threshold: float | None = None  # from which the model gives this class


@dataclass(frozen=True)
class Risk:
    """The risk of the class to find against its threshold, and what that was chosen on."""

    text: str
    basis: str


@dataclass(frozen=True)
class Outlook:
    """What to check next, and how likely it is that nothing needs correcting."""

    title: str
    chance: str


@dataclass(frozen=True)
class CaseDescription:
    notices: list[Notice]
    summary: str  # what the person's answers did
    framing: str  # what the model saw
    verdict: Verdict
    risk: Risk | None  # where a sensitivity is asked for
    classes_title: str
    classes: list[ClassChance]  # the likeliest few
    outlook: Outlook | None
    findings: dict[str, ShownValue]  # by concept
    numbers: dict[str, ShownNumber]
    concepts_note: str  # what the model's makers say that its concepts mean
    cautions: dict[str, str]  # by question, where the model does not beat guessing


def describe(reading: Reading, image_size: tuple[int, int] | None) -> CaseDescription:
    """Describe a case. `image_size` is None if its image is missing."""
    is_class_given = reading.review.values.get(CLASS) is not None
    return CaseDescription(
        notices=_notices(reading, has_image=image_size is not None),
        summary=summary(reading),
        framing=_framing(reading, image_size),
        verdict=_verdict(reading),
        risk=_risk(reading),
        classes_title="How likely the model finds each class"
        + (", leaving your choice aside" if is_class_given else ""),
        classes=_classes(reading),
        outlook=_outlook(reading),
        findings=findings_of(reading),
        numbers=numbers_of(reading),
        concepts_note=_concepts_note(reading),
        cautions=_cautions(reading),
    )


def _is_viewer(reading: Reading) -> bool:
    """Notes are free text that may name a patient, and are for those who work on the cases."""
    return reading.project.study.design().role_of(reading.review.reviewer) == "viewer"


def _notices(reading: Reading, *, has_image: bool) -> list[Notice]:
    own = reading.review
    notices = []
    for review in reading.reviews.values():
        if review.flagged:
            is_own = review.reviewer == own.reviewer
            is_quoted = review.note and not is_own and not _is_viewer(reading)
            note = f": “{review.note}”" if is_quoted else "."
            text = f"Flagged by {'you' if is_own else review.reviewer}{note}"
            notices.append(Notice("warning", text, "flag", review.reviewer))
    if own.says_anything and not reading.turn:  # others' opinions must not sway a first one
        if len(reading.reviews) > 1 and reading.final.is_unsettled.any():
            notices.append(Notice("notice", "Reviewers differ on this case.", "dispute"))
        elif reading.project.adjudications.of_case(reading.case.number):
            notices.append(Notice("notice", "This case has been adjudicated.", "dispute"))
    if count := len(reading.overruled):
        values = "1 value" if count == 1 else f"{count} values"
        text = f"What you accepted stands. The model now differs on {values}."
        notices.append(Notice("notice", text, "acceptance"))
    if reading.is_waiting:
        notices.append(Notice("notice", reading.problem))
    elif reading.problem and has_image:
        notices.append(Notice("error", f"The model can't help here. {reading.problem}"))
    for text in reading.warnings:
        can_mark = text == LACKS_REGION and not reading.turn  # a study's reader has no such button
        notices.append(Notice("warning", f"{text} {_HOW_TO_MARK}" if can_mark else text))
    return notices


def _framing(reading: Reading, image_size: tuple[int, int] | None) -> str:
    model = reading.model
    if not (model and reading.after and image_size):
        return ""
    side = model.preprocessing.size
    text = f"What the model saw: {side} × {side} pixels."
    if reading.case.further_views and not reading.review.crop:
        text = f"The model saw {len(reading.case.views):,} views, each at {side} × {side} pixels."
    elif reading.review.crop and not model.finder:
        text = f"What the model saw, from your crop: {side} × {side} pixels."
    elif reading.review.crop:
        is_same = reading.seen_box(image_size) == reading.seen_box(image_size, cropped=False)
        text = (
            "You picked the cell that the model was already looking at, so nothing changes."
            if is_same
            else "The model now looks at what you picked, at its usual magnification."
        )
    if reading.after.is_described:
        return text
    undescribed = "The model has not learned the concepts of this class."
    return f"{text} {undescribed}" if reading.review.crop else undescribed


def _verdict(reading: Reading) -> Verdict:
    verdict = _class_and_origin(reading)
    notes = [verdict.note]
    value = reading.labels.get(CLASS, labels.NO_LABEL).value
    if value and CLASS in reading.questions and value not in reading.questions.classes:
        notes.append("this class is retired")
    if reading.is_by_gradient:
        notes.append("by gradient descent, so the percentages are rough")
    return verdict._replace(note="; ".join(filter(None, notes)))


def _outcome(reading: Reading) -> str | None:
    """Return the class that a table gave as an outcome, once this person is done with the case, so
    that it can't sway their answers. A study's reader is never shown it."""
    question = reading.questions.by_name.get(CLASS)
    if not (question and question.is_outcome):
        return None
    is_done = reading.review.acceptance or not turns.unanswered(
        [each for each in reading.questions.everything if not each.is_outcome],
        reading.questions,
        reading.review,
    )
    return reading.case.reference if is_done else None


def _class_and_origin(reading: Reading) -> Verdict:
    value, source, _ = reading.labels.get(CLASS, labels.NO_LABEL)
    first = reading.first_class
    if listed := _outcome(reading):
        return Verdict(listed, "From the table" + f". The model says {value}." * bool(value))
    if reading.review.is_empty:
        return Verdict("Nothing to describe", "Set by you")
    if value is None or CLASS not in reading.questions:
        return Verdict("No class yet", "You can't tell" if source == "cant_tell" else "", True)
    if source == "confirmed" and reading.is_second_reading and first:
        opinion = "agrees" if first == value else f"says {first}"
        return Verdict(value, f"Set by you. The model {opinion}.")
    if source == "confirmed":
        return Verdict(value, "Set by you")
    if CLASS in reading.overruled:
        inferred = reading.inferred[CLASS].value
        return Verdict(value, f"Accepted by you. The model now says {inferred}.")
    if CLASS in labels.accepted(reading.review):
        return Verdict(value, "Accepted by you")
    if reading.lacks_region:
        return Verdict("No region marked", f"Its guess from the whole image is {value}", True)
    if reading.is_unusual:
        return Verdict("Unfamiliar image", f"Its nearest guess is {value}", True)
    is_unsure = max((shift.now for shift in reading.classes.values()), default=1) < UNCERTAIN_BELOW
    if is_unsure and not _thresholds(reading):
        changed = "" if first in (None, value) else f"; changed from {first}"
        return Verdict("Uncertain", f"Perhaps {value}{changed}", True)
    if source == "cant_tell":
        return Verdict(value, "Predicted; you can't tell")
    return Verdict(value, f"Changed from {first}" if source == "propagated" else "Predicted class")


def _thresholds(reading: Reading) -> dict[str, float]:
    """Return the threshold by which the model decides, if any, by the name of its class."""
    decision = reading.outputs.schema.decision if reading.classes else None
    name = decision and reading.outputs.value_name(CLASS, decision.positive[0])
    return {name: decision.threshold} if decision and name and decision.threshold else {}


def _risk(reading: Reading) -> Risk | None:
    if not (reading.classes and models.wish_of(reading.project).sensitivity):
        return None
    point = models.operating_point(reading.project)
    # What it was chosen on would tell a study's reader how common the class is.
    basis = point.in_words() if point and not reading.turn else ""
    for name, threshold in _thresholds(reading).items():
        risk = reading.classes[name].now
        side = "at or above" if risk >= threshold else "below"
        return Risk(
            f"Risk of {name} {as_risk(risk)}: {side} the threshold of {as_risk(threshold)}", basis
        )
    why = "too few cases to choose it on" if point else "it has yet to be chosen"
    return Risk(f"No threshold: {why}. The model gives the likeliest class.", basis)


def _classes(reading: Reading) -> list[ClassChance]:
    """List the likeliest classes. The first prediction and the class that stands are among them."""
    classes = reading.classes
    thresholds = _thresholds(reading)
    named = {*thresholds, reading.first_class, reading.labels.get(CLASS, labels.NO_LABEL).value}
    ranked = sorted(classes, key=lambda name: (-classes[name].now, -classes[name].was))
    kept = sorted(ranked, key=lambda name: name not in named)[:_TOP_CLASSES]
    chances = []
    for name in sorted(kept, key=ranked.index):
        was, now = classes[name]
        figure = " → ".join(dict.fromkeys([percent(was), percent(now)]))
        chances.append(ClassChance(name, was, now, figure, thresholds.get(name)))
    return chances


def _outlook(reading: Reading) -> Outlook | None:
    after, questions = reading.after, reading.questions
    if not (after and after.is_described and questions.concepts):
        return None
    if reading.is_unusual or reading.lacks_region or reading.turn or reading.review.is_empty:
        return None
    chance = f"{percent(after.confidence)} likely that every value is right"
    if after.confidence < 0.5:
        chance = "At least one value is probably wrong"
    if (name := reading.next_question) is None:
        blank = turns.unanswered(
            [q for q in questions if q.name not in reading.inferred and not q.is_outcome],
            questions,
            reading.review,
        )
        if count := len({each.asked_as for each in blank}):
            return Outlook(f"Questions that only you can answer: {count}", "")
        return Outlook("Nothing more to ask", chance)
    question = questions.by_name[name]
    if checklist := checklists_of(questions).get(name):
        return Outlook(f"Check next: {checklist.label} ({name_within_group(question)}?)", chance)
    return Outlook(f"Check next: {question.label}", chance)


def _concepts_note(reading: Reading) -> str:
    if not (reading.model and reading.inferred.keys() - {CLASS}):
        return ""
    return reading.model.manifest.advice.concepts_note


def _cautions(reading: Reading) -> dict[str, str]:
    if not (reading.model and reading.after):
        return {}
    today = reading.outputs.question
    return {
        today[name]: f"The model is {verdict} than guessing here."
        for name, verdict in _failures_to_beat_guessing(reading.model).items()
        if name in today
    }


@lru_cache(maxsize=4)
def _failures_to_beat_guessing(model: Model) -> dict[str, str]:
    """Return the Model report's verdict, by question, where it is not in the model's favour."""
    if not model.manifest.reports:
        return {}
    *_, report = model.manifest.reports.values()  # the test split's, if there is one
    details = {name: figures.details for name, figures in report.concepts.items()}
    if model.schema.has_classes:  # a model of the first release stored only the confusion
        classes = len(model.schema.classes)
        details[CLASS] = report.class_details or from_confusion(report.confusion, classes)
    if model.schema.threshold and (of_class := details[CLASS]):
        # A threshold gives up accuracy on purpose, so the risk is judged by how it ranks the cases.
        area = of_class.values[model.schema.is_positive.argmax()].auc
        details[CLASS] = None if area and area.low > 0.5 else of_class
    verdicts = {name: figures.guessing.verdict for name, figures in details.items() if figures}
    return {name: verdict for name, verdict in verdicts.items() if verdict in _NOT_BETTER}
